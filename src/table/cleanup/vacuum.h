// A vacuum first commits a horizon. From then on a commit can name only new files, or those of a version that is tagged
// or not below the horizon. So the rest can be removed while writers go on.
#pragma once

#include <functional>

#include "base/error.h"
#include "lechwe/history.h"
#include "table/table_state.h"

namespace lechwe {

// As Table::Vacuum, but the table's retention is raised to the safe minimum and never refused. Requires the clean-up
// lock. `go_on` is asked while it waits for writers, and stops it by failing.
Status VacuumUnasked(TableState& state, const std::function<Status()>& go_on);

}  // namespace lechwe
