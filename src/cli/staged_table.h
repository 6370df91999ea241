#pragma once

#include <filesystem>
#include <set>
#include <string>
#include <vector>

#include "base/error.h"

namespace lechwe::cli {

// Lets a new table appear together with its first rows, or not at all. The table is built in a hidden folder inside
// its own, so that no other writer can come to rely on it. Throws std::filesystem::filesystem_error.
class StagedTable {
 public:
  // `folder` is the absolute path that `location` names.
  StagedTable(std::string location, const std::string& folder);
  StagedTable(const StagedTable&) = delete;
  StagedTable& operator=(const StagedTable&) = delete;
  // Removes whatever was not published.
  ~StagedTable();

  // Where to build the table.
  std::string location() const { return staging_; }

  // Moves the table into place, durably. False if another writer has begun a log there.
  Result<bool> Publish();

  // Makes an error name the table, and not the hidden folder.
  Status Reword(const Status& status) const;

 private:
  // Moves all but the log. `to_sync` gets one new name in each folder that has any.
  Status MoveContents(const std::filesystem::path& from, const std::filesystem::path& to,
                      std::set<std::filesystem::path>& to_sync);

  std::string location_;
  std::filesystem::path folder_;
  std::filesystem::path staging_;
  std::vector<std::filesystem::path> made_;  // Folders, then the files moved into them. Parents come first.
};

}  // namespace lechwe::cli
