// The input of a write that a change of columns has overtaken, as input for the table as it now is.
#pragma once

#include <memory>
#include <span>

#include "base/error.h"
#include "format/format.h"
#include "lechwe/row_source.h"
#include "table/write/kept_input.h"

namespace lechwe {

// The input was conformed to `table`, which is that of `start` with any fields that the write itself adds. Those keep
// their names, and the others take the ones that they have in `newest`. The values of a dropped field are left out, as
// if the write had come first. It cannot have come before a restore, which would have undone it; so after one, such a
// value fails the source. Deletes are marked in kReplayedOpColumn.
Result<std::unique_ptr<RowSource>> ReplayInput(std::span<const ChunkLoader> input, const TableDefinition& table,
                                               Format& format, const Snapshot& start, const Snapshot& newest);

}  // namespace lechwe
