// What a reader of the past needs to know of a version's files.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "format/delta/snapshot.h"

namespace lechwe::delta {

// These are as in Format.
Result<CommitChanges> ReadChanges(const std::shared_ptr<Storage>& storage, const DeltaSnapshot& snapshot);
Result<std::vector<std::string>> RowFiles(const Storage& storage, const DeltaSnapshot& snapshot);

}  // namespace lechwe::delta
