#pragma once

#include <string>

#include "base/error.h"
#include "lechwe/options.h"
#include "table/realtime/live_table.h"

namespace lechwe {

// Table::DeleteWhere.
Result<WriteReport> DeleteRowsWhere(LiveTable& table, const std::string& condition, const Parameters& parameters,
                                    const WriteOptions& options);

}  // namespace lechwe
