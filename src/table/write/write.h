#pragma once

#include "base/error.h"
#include "lechwe/options.h"
#include "lechwe/row_source.h"
#include "table/realtime/group_commit.h"
#include "table/realtime/live_table.h"

namespace lechwe {

// The two forms of Table::Write.
Result<WriteReport> WriteRows(LiveTable& table, GroupCommit& log, WriteKind kind, RowSource& source,
                              const WriteOptions& options, const Command* command = nullptr);
Result<WriteReport> WriteRow(LiveTable& table, GroupCommit& log, WriteKind kind, const Row& row,
                             const WriteOptions& options);

}  // namespace lechwe
