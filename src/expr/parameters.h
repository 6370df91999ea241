// Hands parameters to DuckDB. Both functions may throw its exceptions.
#pragma once

#include <duckdb/common/types/value.hpp>
#include <duckdb/parser/parsed_expression.hpp>

#include "base/error.h"
#include "lechwe/parameter.h"

namespace lechwe {

Result<duckdb::Value> ValueOfParameter(duckdb::ClientContext& context, const Parameter& parameter);

// Puts a constant in the place of each parameter. Fails if one has no value, or if a value is left over.
Status FillParameters(duckdb::ClientContext& context, const Parameters& parameters,
                      duckdb::unique_ptr<duckdb::ParsedExpression>& expression);

}  // namespace lechwe
