// What the calls of Table take and give back that deal with its past.
#pragma once

#include <arrow/result.h>

#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace lechwe {

using UnixTime = std::chrono::sys_time<std::chrono::milliseconds>;

// Hudi's name for a point in its timeline: yyyyMMddHHmmssSSS, or that without the milliseconds.
struct HudiInstant {
  std::string digits;
};

// A point in a table's history. The number is a version.
using Moment = std::variant<int64_t, UnixTime, HudiInstant>;

// Digits are an instant if they spell one, and otherwise a version. A time is in ISO 8601, and by default in UTC.
arrow::Result<Moment> ParseMoment(std::string_view text);

// One of these opens the table as it was, for reading only.
struct OpenOptions {
  static OpenOptions At(const Moment& moment);

  std::optional<int64_t> version;
  std::optional<int64_t> as_of_millis;  // Since 1970. The newest version committed by then.
  std::string tag;
  std::string as_of_instant;  // Of a Hudi table. The newest version at or before it.
};

// Among the parameters of an entry of a Hudi table.
inline constexpr const char* kInstantParameter = "instant";
inline constexpr const char* kActionParameter = "action";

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
  Moment from = 0;  // Included. Of a time or an instant, the first version at or after it.
  // Included, and so the last version at or before it. The newest if not set, unless the feed follows the table.
  std::optional<Moment> to;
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
