// Makes a table's files and commits look older than they are.
#pragma once

#include <fmt/format.h>

#include <chrono>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "table/fixture.h"
#include "table/table_state.h"

namespace lechwe {

class CleanupFixture : public TableTest {
 protected:
  static constexpr std::chrono::hours kDay{24};
  static constexpr VacuumOptions kAtOnce{.retain = std::chrono::milliseconds(0), .force = true};

  // Columns id, ts (the order column) and a. Nothing runs in the background unless the properties ask for it.
  void CreateOrdered(Properties properties = {}) {
    properties.try_emplace("lechwe.autoCompact", "false");
    properties.try_emplace("lechwe.autoVacuum", "false");
    Create({arrow::field("id", arrow::int64()), arrow::field("ts", arrow::int64()), arrow::field("a", arrow::utf8())},
           {{"id"}, "ts", properties});
  }

  static std::string Contents(const std::string& path) {
    std::stringstream text;
    text << std::ifstream(path, std::ios::binary).rdbuf();
    return text.str();
  }

  void Plant(const std::string& path, const std::string& contents = "x") const {
    std::filesystem::create_directories(std::filesystem::path(folder_ / path).parent_path());
    std::ofstream(folder_ / path, std::ios::binary) << contents;
  }

  bool Has(const std::string& path) const { return std::filesystem::exists(folder_ / path); }
  static std::string Entry(int64_t version) { return fmt::format("_delta_log/{:020}.json", version); }
  static std::string Checkpoint(int64_t version) {
    return fmt::format("_delta_log/{:020}.checkpoint.parquet", version);
  }

  // Moves all that the table has so far into the past, and opens it again.
  void Age(std::chrono::milliseconds by);

  // The rows of a version, from a new handle that knows nothing of horizons.
  static Result<Lines> RowsAt(const std::string& location, int64_t version);
  Result<Lines> RowsAt(int64_t version) const { return RowsAt(folder_.path(), version); }

  void ExpectSound() const { EXPECT_THAT(Must(OtherHandle()->Check()).problems, testing::IsEmpty()); }
};

}  // namespace lechwe
