// Merges runs so that few cover any one key, and so that merged ones hold mostly segments that are still in the table.
#pragma once

#include <span>

#include "base/error.h"
#include "index/catalog.h"
#include "index/index.h"

namespace lechwe {

// As Index::WantsMerge and Index::Merge.
bool WantsMerge(RunCatalog& catalog, std::span<const Segment> segments);
Result<bool> MergeRuns(RunCatalog& catalog, std::span<const Segment> segments, const MayGoOn& go_on);

}  // namespace lechwe
