// What is asked of a write before it reads or writes any row.
#pragma once

#include "base/error.h"
#include "lechwe/options.h"
#include "table/table_state.h"

namespace lechwe {

Status CheckOptionsOf(WriteKind kind, const WriteOptions& options);
Status CheckTakes(const TableView& view, WriteKind kind, const WriteOptions& options);
Status CheckRowsMayDie(const TableView& view);

// Fails if the caller cancels the write.
Status ReportProgress(const WriteOptions& options, const WriteProgress& progress);

}  // namespace lechwe
