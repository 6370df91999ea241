// The views of a table other than its snapshot. Each is a list of segments, which a scan reads as it does any other.
#pragma once

#include <cstdint>

#include "base/error.h"
#include "table/table_state.h"

namespace lechwe {

// What the format's readers see of a committed version if they merge nothing.
ViewPtr ReadOptimizedView(const TableState& state, const ViewPtr& committed);

// The rows of `now` that version `since` did not have as they are. All of them if that is -1.
// It reads only the rows that are live on one side alone.
Result<ViewPtr> IncrementalView(TableState& state, const ViewPtr& now, int64_t since);

}  // namespace lechwe
