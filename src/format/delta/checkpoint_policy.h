// When checkpoints are written.
#pragma once

#include "format/delta/snapshot.h"
#include "storage/storage.h"

namespace lechwe::delta {

bool CheckpointIsDue(Version version, const LogTail& tail, int64_t interval);

// Checkpoints a committed version if one is due, and gives its tail from then on. The commit stands whatever happens
// here, so a failure only puts the checkpoint off until the next one is due.
LogTail CheckpointIfDue(Storage& storage, const DeltaSnapshot& snapshot);

}  // namespace lechwe::delta
