#pragma once

#include "base/error.h"
#include "table/table_state.h"
#include "table/write/deaths.h"

namespace lechwe {

// A statement's changes travel by key. So it cannot change a row whose key another engine has given to a second row.
Status RefuseSharedKeys(const TableView& view, const Bitmaps& rows);

}  // namespace lechwe
