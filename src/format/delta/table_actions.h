// Works out the protocol and metaData actions of a new table, or of a new definition of one.
#pragma once

#include <cstdint>

#include "format/delta/snapshot.h"

namespace lechwe::delta {

// With the lowest protocol that the definition allows. Files that it already has keep their names for columns.
Result<TableActions> DefineActions(const TableDefinition& table, bool has_files, int64_t now);

// The protocol stays the same object unless it must rise, which is refused unless it `may_upgrade`. `now` is the
// commit's time.
Result<TableActions> RedefineActions(const DeltaSnapshot& base, TableDefinition table, bool may_upgrade, int64_t now);

}  // namespace lechwe::delta
