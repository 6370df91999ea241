// The metadata domains that ask something of a writer.
#pragma once

#include <cstdint>
#include <vector>

#include "base/error.h"
#include "format/delta/log_state.h"
#include "schema/definition.h"

namespace lechwe::delta {

// The highest row id that has been given out, or -1 (PROTOCOL.md, "Row Tracking").
Result<int64_t> ReadLastRowId(const TableActions& table);
Domain WriteLastRowId(int64_t row_id);

// Every file must have statistics for these (PROTOCOL.md, "Clustered Table"). Refuses one that Lechwe has none for.
Result<std::vector<int>> ReadClusteringColumns(const TableActions& table, const TableDefinition& definition);

}  // namespace lechwe::delta
