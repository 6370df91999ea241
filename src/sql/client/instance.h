// DuckDB as Lechwe sets it up for users' statements. Calls throw as DuckDB does.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

namespace duckdb {
class Connection;
class DuckDB;
}  // namespace duckdb

namespace lechwe {

struct Inputs;

// It starts in UTC, fetches no extension, and spills to a folder that only this user can read.
class Instance {
 public:
  // `owner` is what ArrowInput::IsReadingFor knows it by.
  Instance(const std::optional<std::string>& lake, const void* owner);
  Instance(const Instance&) = delete;
  Instance& operator=(const Instance&) = delete;
  ~Instance();

  duckdb::Connection& connection() const { return *connection_; }
  Inputs& inputs() const { return *inputs_; }

  // Sets DuckDB's limits anew if the budget has changed, and otherwise leaves those that a user has SET.
  void FollowMemoryBudget();

  // For an exit that does not destroy the instance.
  void RemoveSpillFolder() const;

 private:
  const std::string spill_folder_;
  int64_t budget_;
  std::shared_ptr<Inputs> inputs_;
  std::unique_ptr<duckdb::DuckDB> database_;
  std::unique_ptr<duckdb::Connection> connection_;
};

}  // namespace lechwe
