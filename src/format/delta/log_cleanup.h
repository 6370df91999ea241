// Which files of the log can go (PROTOCOL.md, "Metadata Cleanup"). They are given oldest first, and each only once a
// durable checkpoint stands in for it. So a removal that stops anywhere leaves each version right or unreadable.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/error.h"
#include "format/delta/snapshot.h"
#include "storage/storage.h"

namespace lechwe::delta {

// What comes before the last checkpoint from which `oldest` can be read. A tagged version there keeps only its
// checkpoint, which is written if `prepare`.
Result<std::vector<StoredFile>> ListExpiredLog(const std::shared_ptr<Storage>& storage,
                                               std::span<const StoredFile> files, const LogListing& log,
                                               const Snapshot& newest, Version oldest, bool prepare);

// Cleaner::RestartLog.
Result<std::vector<std::string>> RestartLogAt(Storage& storage, const DeltaSnapshot& erased);

}  // namespace lechwe::delta
