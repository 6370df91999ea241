// One commit: claim an instant, write its files, put the record, and publish it. Only the record's put decides, so a
// writer that was held up past another's commit, lock or no lock, can only lose.
#pragma once

#include <memory>

#include "base/error.h"
#include "format/format.h"
#include "format/hudi/snapshot.h"

namespace lechwe::hudi {

// As Format::TryCommit.
Result<HudiSnapshotPtr> TryCommit(const std::shared_ptr<Storage>& storage, RecentLedger& recent,
                                  const HudiSnapshot& base, const ChangeSet& changes, bool adopting);

}  // namespace lechwe::hudi
