// What the log says of the ids of rows (PROTOCOL.md, "Row Tracking").
#pragma once

#include <optional>
#include <string_view>

#include "format/delta/actions.h"
#include "format/format.h"

namespace lechwe::delta {

// For a table whose writers give ids. None unless it also asks them to keep those.
std::optional<RowTracking> ReadRowTracking(const Properties& properties);

bool IsRowTrackingColumn(const Properties& properties, std::string_view name);

std::optional<FreshRowIds> ReadFreshRowIds(const AddFile& add);

}  // namespace lechwe::delta
