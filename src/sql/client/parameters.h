#pragma once

#include <duckdb/common/case_insensitive_map.hpp>
#include <duckdb/parser/sql_statement.hpp>
#include <duckdb/planner/expression/bound_parameter_data.hpp>
#include <vector>

#include "lechwe/connection.h"

namespace lechwe {

using BoundParameters = duckdb::case_insensitive_map_t<duckdb::BoundParameterData>;

// Gives each statement the parameters that it names. Throws if one is missing, or if no statement takes one.
std::vector<BoundParameters> ShareOutParameters(
    duckdb::ClientContext& context, const SqlOptions& options,
    const duckdb::vector<duckdb::unique_ptr<duckdb::SQLStatement>>& statements);

}  // namespace lechwe
