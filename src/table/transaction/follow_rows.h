#pragma once

#include "base/error.h"
#include "table/table_state.h"
#include "table/write/deaths.h"

namespace lechwe {

// Where rows that were live in `before` are in `now`, a later state of the table with the same columns. Flushes and
// compactions move rows and change none. ErrorKind::kConflict if a write has changed or deleted one.
Result<Bitmaps> FollowRows(const TableView& before, const Bitmaps& rows, const TableView& now);

}  // namespace lechwe
