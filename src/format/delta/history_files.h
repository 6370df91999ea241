// Finds the files that make up a version and the versions before it.
#pragma once

#include "base/error.h"
#include "format/delta/snapshot.h"
#include "format/format.h"
#include "storage/storage.h"

namespace lechwe::delta {

// Format::ListFiles. The history goes back to the oldest start from which the log is whole, and has the tagged
// versions before that.
Result<TableFiles> ListHistoryFiles(Storage& storage, const DeltaSnapshot& snapshot);

}  // namespace lechwe::delta
