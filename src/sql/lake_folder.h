// A folder whose subfolders are tables. No name leads outside it.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "base/error.h"
#include "lechwe/table.h"
#include "table/staged_table.h"

namespace lechwe {

// Any number of threads may share one. It keeps its tables open.
class LakeFolder {
 public:
  struct Found {
    std::string name;  // As the folder spells it.
    std::shared_ptr<Table> table;
  };

  // The folder need not exist until a table is made in it.
  static Result<std::unique_ptr<LakeFolder>> Open(const std::string& location);
  explicit LakeFolder(std::filesystem::path path) : path_(std::move(path)) {}

  const std::filesystem::path& path() const { return path_; }
  // Of the folders that may be tables, in order.
  std::vector<std::string> Names() const;
  // By its very name, or else without regard to case. None if there is no such table.
  Result<std::optional<Found>> Find(const std::string& name);

  Result<std::unique_ptr<StagedTable>> Stage(const std::string& name, const std::shared_ptr<arrow::Schema>& schema,
                                             const CreateOptions& options) const;
  // The table appears whole. ErrorKind::kAlreadyExists if its name is taken, unless by a table that it may `replace`.
  Status Publish(StagedTable& staged, bool replace);
  Status Rename(const Found& table, const std::string& name);
  Status Drop(const Found& table);
  Status FlushAll();

 private:
  // Tells a folder from one that has taken its name.
  using Identity = std::tuple<uint64_t, int64_t, uint32_t>;
  struct Opened {
    Identity identity;
    std::shared_ptr<Table> table;
  };

  Result<std::optional<Found>> FindExactly(const std::string& name);
  Status Move(const Found& table, const std::filesystem::path& to, unsigned flags);

  const std::filesystem::path path_;
  std::mutex mutex_;
  std::map<std::string, Opened> opened_;
};

}  // namespace lechwe
