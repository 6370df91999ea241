#pragma once

#include "cli/commands.h"
#include "lechwe/table.h"

namespace lechwe::cli {

// The options that would create the table must describe the one that exists.
Status CheckAgreement(const NewTable& wanted, const Table& table);

}  // namespace lechwe::cli
