// The past of a table: which versions can still be read, and what each commit says of itself.
#pragma once

#include <cstdint>
#include <vector>

#include "format/format.h"
#include "storage/storage.h"

namespace lechwe::delta {

// The time is the in-commit timestamp, or else the one that the writer's clock gave. Unlike the time of the entry's
// file, both outlast a copy of the table. ErrorKind::kNotFound if there is no such entry.
Result<CommitRecord> ReadCommit(Storage& storage, Version version);

// These three are as in Format.
Result<std::vector<CommitRecord>> ReadHistory(Storage& storage, size_t most);
Result<Version> FindVersionAt(Storage& storage, int64_t unix_millis);
Status CheckAvailable(Storage& storage, Version version);

}  // namespace lechwe::delta
