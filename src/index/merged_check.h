#pragma once

#include <span>

#include "base/error.h"
#include "index/catalog.h"

namespace lechwe {

// Reads every merged run through, and sets aside those that are damaged or disagree with a member among `segments`.
Status CheckMergedRuns(RunCatalog& catalog, std::span<const Segment> segments);

}  // namespace lechwe
