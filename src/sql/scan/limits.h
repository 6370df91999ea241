#pragma once

namespace duckdb {
class LogicalOperator;
}

namespace lechwe {

// A join, and an ORDER BY with a LIMIT, tell the scans below them which rows they will have no use for. DuckDB 1.5 lets
// that pass through a LIMIT or a DISTINCT ON, which then picks other rows than it should. This takes those hints back.
void KeepHintsAboveLimits(duckdb::LogicalOperator& plan);

}  // namespace lechwe
