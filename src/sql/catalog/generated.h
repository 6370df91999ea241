// DuckDB leaves a generated column out of an INSERT, as is wanted, but computes it anew in each query, where a table
// has it stored and may be partitioned by it. So its expression is wrapped in stored(...), which a query then replaces
// by the column. Only RETURNING computes it.
#pragma once

#include <duckdb/common/unique_ptr.hpp>

#include "schema/definition.h"

namespace duckdb {
class DatabaseInstance;
class LogicalOperator;
class ParsedExpression;
}  // namespace duckdb

namespace lechwe {

// Null for a column that SQL treats as any other: one that is not generated, or only by what Lechwe cannot compute.
duckdb::unique_ptr<duckdb::ParsedExpression> GeneratedExpression(const TableDefinition& table, int column);

void RegisterStored(duckdb::DatabaseInstance& database);
// For a plan that has not been optimized.
void ReadStoredColumns(duckdb::LogicalOperator& plan);

}  // namespace lechwe
