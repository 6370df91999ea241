// Reads a version from the log: a checkpoint, then the entries after it.
#pragma once

#include <cstdint>
#include <optional>

#include "base/error.h"
#include "format/delta/log_folder.h"
#include "format/delta/log_state.h"
#include "storage/storage.h"

namespace lechwe::delta {

// What it costs to open a version, by which the next checkpoint is timed.
struct LogTail {
  CheckpointHint checkpoint;  // Version zero and no bytes, if there is none.
  int64_t entry_bytes = 0;    // Of the entries after it.
};

struct LogPosition {
  Version version{};
  LogAnchor anchor;
  LogTail tail;
};

struct Replay {
  LogState state;  // Has a protocol and metadata.
  LogPosition position;
};

// Reads `version`, or else the newest one. ErrorKind::kNotFound if there is no table.
Result<Replay> ReplayLog(Storage& storage, std::optional<Version> version, Removes removes);

// The same, given a listing of the whole log. Starts from the newest checkpoint that can be read, or else from the
// first entry.
Result<Replay> ReplayListing(Storage& storage, const LogListing& listing, Version target, Removes removes);

// Applies the entry after the replay's position. ErrorKind::kNotFound, with nothing changed, if there is none.
Status ReplayNextEntry(Storage& storage, Replay& replay);

}  // namespace lechwe::delta
