// What the calls of Table take and give back that deal with its past.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace lechwe {

// One of these opens the table as it was, for reading only.
struct OpenOptions {
  std::optional<int64_t> version;
  std::optional<int64_t> as_of_millis;  // Since 1970. The newest version committed by then.
  std::string tag;
};

struct HistoryEntry {
  int64_t version = 0;
  std::optional<int64_t> unix_millis;  // Some engines do not record it.
  std::string operation;
  std::string engine;
  std::map<std::string, std::string> parameters;
  std::map<std::string, std::string> metrics;
  std::vector<std::string> tags;
};

struct ChangesOptions {
  int64_t from = 0;           // Included.
  std::optional<int64_t> to;  // Included. The newest version if not set, unless the feed follows the table.
  // If set, the feed waits for versions to come, for as long as this gives true. Called now and then while it waits.
  std::function<bool()> follow;
};

struct RestoreReport {
  int64_t files_restored = 0;
  int64_t files_removed = 0;
  int64_t rows = 0;     // That the table now has.
  int64_t version = 0;  // The new one.
};

struct VacuumOptions {
  std::optional<std::chrono::milliseconds> retain;  // The table's own retention if not set.
  bool dry_run = false;
  bool force = false;  // Allows a retention under the safe minimum.
};

// Of a dry run, what would have been done.
struct VacuumReport {
  std::vector<std::string> removed;  // Paths in the table's folder.
  int64_t bytes = 0;
  int64_t oldest_version = 0;  // From this one on, every version can be read. So can those with tags.
};

struct EraseReport {
  int64_t rows = 0;  // That were live.
  int64_t files_rewritten = 0;
  int64_t files_removed = 0;
  int64_t version = 0;  // Now the oldest too.
};

}  // namespace lechwe
