// Gives an existing table a key. It checks everything before it writes anything, and then makes up to three commits:
// a log for a folder that has none, the removal of duplicates, and the key. Each leaves a table that it can go on from.
#pragma once

#include <memory>

#include "base/error.h"
#include "lechwe/adoption.h"
#include "storage/storage.h"

namespace lechwe {

// Table::Adopt.
Result<AdoptReport> AdoptTable(const std::shared_ptr<Storage>& storage, const AdoptOptions& options);

}  // namespace lechwe
