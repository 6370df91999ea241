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

// The txns that record a commit's tags and horizon, and that it erases. `version` is the commit's own.
std::map<std::string, int64_t> RetentionTransactions(const ChangeSet& changes, Version version);
// The log has no way to remove a txn, but a checkpoint can leave it out.
bool IsDeletedTag(const Transaction& transaction);

struct DeltaSnapshot final : Snapshot {
  // Sets the version too.
  void MoveTo(LogPosition to);
  // Sets what the txn stands for too, such as a writer mark or a tag.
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
  // A time, by CoarseMillis, at which there was no later version yet.
  mutable std::atomic<int64_t> newest_at{0};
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
// The same, up to a hundredth of a second behind.
int64_t CoarseMillis();

// No log entry is removed sooner than this after its commit, not even by an erase. So for this long after a version was
// the newest, the absence of the next entry shows that it still is.
inline constexpr int64_t kLeastEntryLifeMillis = 200;

}  // namespace lechwe::delta
