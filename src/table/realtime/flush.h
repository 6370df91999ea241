// A flush commits the writes that wait in the log. Any other commit that changes rows flushes first and holds the log
// still meanwhile, so that all writes have one order. The writers' lock is always taken before the log's.
#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "base/error.h"
#include "table/realtime/live_table.h"

namespace lechwe {

// Commits every write that was acknowledged before the call, while later ones go on.
Status Flush(LiveTable& table);
// The same for the files up to `last`, and perhaps more.
Status FlushThrough(LiveTable& table, LogFileNumber last);
// The same as Flush, for a write that will not be made if this fails.
Status FlushBeforeWrite(LiveTable& table);

// While it is held, the log is empty and Lechwe's other writers wait.
struct CommitTurn {
  std::unique_ptr<StorageLock> writers;
  std::optional<Log::Turn> log;
};
// `go_on` is asked now and then while it waits, and stops it by failing.
Result<CommitTurn> AwaitCommitTurn(LiveTable& table, const std::function<Status()>& go_on = {});

}  // namespace lechwe
