// Copies one version of a live table, with its history. Files never change, so writers go on meanwhile.
#pragma once

#include <memory>
#include <string>

#include "base/error.h"
#include "lechwe/options.h"
#include "table/table_state.h"

namespace lechwe {

// Copies the newest version, and nothing from the write-ahead log. The copy is durable once this succeeds, and does not
// open as a table until it is whole.
Result<BackupReport> CopyTable(TableState& state, Storage& target);

}  // namespace lechwe
