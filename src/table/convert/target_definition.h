// What a converted table keeps of the definition of its source.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/error.h"
#include "lechwe/conversion.h"
#include "table/table_state.h"

namespace lechwe {

// All but the checks and generated columns, which are not in the options' dialect. Adds the names of the properties
// that do not carry over to `left_behind`.
CreateOptions TargetOptions(const Snapshot& source, TableFormat source_format, const ConvertOptions& options,
                            std::vector<std::string>& left_behind);

// Given those options.
Result<std::shared_ptr<const TableDefinition>> DefineTarget(const TableDefinition& source,
                                                            const CreateOptions& options);

}  // namespace lechwe
