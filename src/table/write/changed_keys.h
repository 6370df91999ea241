#pragma once

#include <cstdint>
#include <optional>

#include "base/error.h"
#include "table/table_state.h"

namespace lechwe {

// The keys whose row or tombstone differs between two versions of one definition, or has moved. Sorted; they may
// repeat. None if there are more than `most`, which is found without reading them.
Result<std::optional<Keys>> ChangedKeys(TableState& state, const TableView& before, const TableView& after,
                                        int64_t most);

}  // namespace lechwe
