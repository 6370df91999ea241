// What the ledger says of a table's past.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/error.h"
#include "format/format.h"
#include "format/hudi/snapshot.h"

namespace lechwe::hudi {

// These are as in Format.
Result<std::vector<CommitRecord>> ReadHistory(const Ledger& ledger, size_t most);
Result<Version> FindVersionAt(const Ledger& ledger, int64_t unix_millis);
Result<Version> FindVersionAtInstant(const Ledger& ledger, const std::string& instant);
Result<TableFiles> ListTableFiles(const Ledger& ledger, const HudiSnapshot& snapshot);

}  // namespace lechwe::hudi
