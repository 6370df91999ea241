#pragma once

#include "base/error.h"
#include "lechwe/options.h"
#include "table/realtime/live_table.h"
#include "table/realtime/overlay.h"

namespace lechwe {

// Table::Info, less the failures of the handle's own threads.
Result<TableInfo> DescribeTable(LiveTable& table, Overlay& overlay);

}  // namespace lechwe
