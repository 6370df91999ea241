// Copy-on-write. A commit is worked out as bitmaps in either mode, and this is its last step in a table that cannot
// store them.
#pragma once

#include "base/error.h"
#include "table/new_segments.h"

namespace lechwe {

// Has `changes` drop each file that it would leave with dead rows, and add a copy of the rest of its rows to `files`.
// Files that were to be added stay in the list, with no live row.
Status RewritePartlyDeadFiles(const TableView& base, NewSegments& files, ChangeSet& changes);

}  // namespace lechwe
