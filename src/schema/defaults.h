// The default of a column is SQL that every engine must agree on, so only the plainest is understood: a number, 'text'
// without quotes or backslashes, TRUE, FALSE, NULL, DATE '...', TIMESTAMP '...', CURRENT_DATE and CURRENT_TIMESTAMP.
#pragma once

#include <string_view>

#include "base/error.h"
#include "lechwe/value.h"
#include "schema/definition.h"

namespace lechwe {

// As of now, in the column's own form. ErrorKind::kUnsupported for any other SQL.
Result<Value> EvaluateDefault(const TableDefinition& table, int column, std::string_view sql);

}  // namespace lechwe
