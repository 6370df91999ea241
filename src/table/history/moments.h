// From times and instants to versions.
#pragma once

#include <cstdint>

#include "base/error.h"
#include "lechwe/history.h"
#include "table/table_state.h"

namespace lechwe {

// Each gives a version as it is, whether or not the table has it.
// The newest version that was committed by then, or -1 if the table did not exist yet.
Result<int64_t> LastVersionBy(TableState& state, const Moment& moment);
// The first that was committed then or later, which may be yet to come.
Result<int64_t> FirstVersionFrom(TableState& state, const Moment& moment);

}  // namespace lechwe
