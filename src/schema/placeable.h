// Private to this folder: the other layers use CheckPlaceable in placement.h, or Conform.
#pragma once

#include "base/error.h"
#include "schema/convert.h"
#include "schema/definition.h"

namespace lechwe {

// Refuses the first used cell that CheckPlaceable would. Costs nothing for a column that decides no place.
Status CheckAllPlaceable(const TableDefinition& table, int column, const ArrayPtr& values, const Site& site);

}  // namespace lechwe
