// A version that comes from a listing would silently lack the rows of a file that has been lost or cut short.
#pragma once

#include <vector>

#include "base/error.h"
#include "format/hudi/snapshot.h"

namespace lechwe::hudi {

// Holds a snapshot's slices against its record or, failing that, against what the active commits say they wrote.
Status VerifySlices(const Ledger& ledger, const HudiSnapshot& snapshot, const Listing& listing,
                    const Replacements& replaced);

// As Format::CheckSources.
std::vector<Status> VerifyLogs(Storage& storage, const HudiSnapshot& snapshot);

}  // namespace lechwe::hudi
