// Which of two rows with one key a get gives depends on which file is newer, and a copy is newer than any. So a file
// that holds such a row is pinned: compaction leaves it alone. Any other may be copied, whoever wrote it.
#pragma once

#include <cstddef>
#include <map>

#include "base/error.h"
#include "table/table_state.h"
#include "table/upkeep/plan.h"

namespace lechwe {

// Only a table with a key and a foreign file can.
bool MayHaveDuplicates(const TableView& view);

// Whether any file of the job is pinned. It looks up all their live keys, if the table may have duplicates.
Result<bool> FindPinned(const TableView& view, const CompactionJob& job);

// For a rewrite, which cannot leave a file alone. Given the segments that it will copy, in order of their position in
// the view, adds the newer ones whose rows win over theirs.
Status KeepWinnersNewer(const TableView& view, std::map<size_t, Segment>& copied);

// Whether FindPinned has found so lately. Reads no file.
bool WasPinned(const TableView& view, const Segment& segment);

}  // namespace lechwe
