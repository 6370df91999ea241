// The table properties that start with "delta.".
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "base/error.h"
#include "format/delta/actions.h"
#include "schema/definition.h"

namespace lechwe::delta {

inline constexpr const char* kAppendOnly = "delta.appendOnly";
inline constexpr const char* kEnableChangeFeed = "delta.enableChangeDataFeed";
inline constexpr const char* kEnableRowTracking = "delta.enableRowTracking";
inline constexpr const char* kEnableTypeWidening = "delta.enableTypeWidening";
inline constexpr const char* kEnableVectors = "delta.enableDeletionVectors";
inline constexpr const char* kMaxColumnId = "delta.columnMapping.maxColumnId";

struct Settings {
  int64_t checkpoint_interval = 100;
  int64_t indexed_columns = 32;  // How many get statistics, beside the key. All, if negative.
  std::optional<int64_t> remove_retention_ms = int64_t{7} * 24 * 60 * 60 * 1000;  // For ever, if empty.
  std::optional<int64_t> log_retention_ms = int64_t{30} * 24 * 60 * 60 * 1000;    // Likewise.

  // What is in force, given the protocol.
  bool vectors = false;
  bool append_only = false;
  bool change_feed = false;
  bool in_commit_timestamps = false;
  bool row_ids = false;
  bool v2_checkpoints = false;
  bool statistics_as_struct = false;  // In checkpoints.
  bool statistics_as_text = true;     // Kept whatever the property says, if there is no struct.
};

// A value that another engine set and that makes no sense here gives the default, or keeps removes for ever.
Settings ReadSettings(const Protocol& protocol, const Properties& properties);

// The features that these properties ask for, apart from column mapping.
StringList FeaturesTurnedOn(const Properties& properties);

// Zero if there is none.
int64_t MaxColumnId(const Properties& properties);

// The spelling of a property of Delta's or Lechwe's that was given in any case. Any other name stays as it is.
std::string SpellProperty(const std::string& name);

// Compares without regard to case.
bool HasValue(const Properties& properties, const char* name, std::string_view value);

// Refuses the properties that would oblige a writer to do what Lechwe does not.
Status CheckPropertiesWritable(const Properties& properties);

// Also refuses what Lechwe does not know, and values that make no sense, unless they are in `before`.
Status CheckNewProperties(const Properties& properties, const Properties& before = {});

}  // namespace lechwe::delta
