// Turns the state of the log into the Snapshot that the engine sees.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "format/delta/properties.h"
#include "format/delta/replay.h"
#include "format/format.h"

namespace lechwe::delta {

// The txns whose versions are Snapshot::tombstones and Snapshot::flushed.
inline constexpr const char* kTombstonesApp = "lechwe.tombstones";
inline constexpr const char* kLogApp = "lechwe.log";

struct DeltaSnapshot final : Snapshot {
  // Sets the version too.
  void MoveTo(LogPosition to);
  // Sets the writer marks, the tombstones and the flush position too.
  void Record(const Transaction& transaction);

  TableActions table;
  std::vector<AddFilePtr> adds;  // One for each segment.
  Settings settings;
  std::vector<int> indexed_columns;            // Those that get statistics.
  std::optional<int64_t> in_commit_timestamp;  // Known only if this process made the commit.
  LogPosition position;
  std::string next_entry;  // Its path, ready for every read to look for.
  // When this version was last known to be the newest, in Unix seconds. Zero once it is known not to be.
  mutable std::atomic<int64_t> confirmed{0};
};

using DeltaSnapshotPtr = std::shared_ptr<const DeltaSnapshot>;

// Refuses a table that Lechwe cannot read. Shares the objects of `previous`, if any, for what has not changed.
Result<DeltaSnapshotPtr> MakeSnapshot(const std::shared_ptr<Storage>& storage, const Replay& replay,
                                      const DeltaSnapshot* previous);

// The same, from its parts. The position is left to the caller.
Result<std::shared_ptr<DeltaSnapshot>> MakeSnapshot(const std::shared_ptr<Storage>& storage, const TableActions& table,
                                                    std::vector<AddFilePtr> adds, const DeltaSnapshot* previous);

// The clock of DeltaSnapshot::confirmed. It makes no system call, and runs on while the machine sleeps.
int64_t CoarseSeconds();

}  // namespace lechwe::delta
