// Upkeep of a format that keeps rows in groups of files. A fold has it merge a group's logs into a new first file; only
// groups without logs are merged with each other. Both hold the other writers back, one bounded job at a time, since
// the format could not carry their changes over to the copies.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "base/error.h"
#include "table/table_state.h"
#include "table/upkeep/plan.h"

namespace lechwe {

struct Folds {
  std::vector<uint64_t> groups;
  int64_t bytes = 0;  // Of their first files.
};

// The groups that `job` needs folded or, if it needs none, some of those whose logs have become a burden.
Folds PlanFolds(const Snapshot& snapshot, const CompactionJob& job);

// In both, `go_on` is asked before the writers are held back and while it waits for them, and stops it by failing.
// Plans and runs one job.
Status CompactGroups(TableState& state, const std::function<Status()>& go_on, CompactReport& report);
// Folds each group that has logs, once.
Status FoldAll(TableState& state, const std::function<Status()>& go_on, CompactReport& report);

}  // namespace lechwe
