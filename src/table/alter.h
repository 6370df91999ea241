#pragma once

#include <cstdint>

#include "base/error.h"
#include "lechwe/options.h"
#include "table/realtime/live_table.h"

namespace lechwe {

// Table::Alter.
Result<int64_t> AlterTable(LiveTable& table, const Alteration& change);

}  // namespace lechwe
