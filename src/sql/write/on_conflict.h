// DuckDB binds INSERT OR REPLACE and ON CONFLICT DO UPDATE as a MERGE that keeps any one of the rows with a key, and
// drops the others unseen. Here, one that replaces whole rows becomes an upsert, which needs no join and in which the
// last row wins. Any other keeps all its rows, so that a key that repeats is an error.
#pragma once

#include <duckdb/planner/operator/logical_merge_into.hpp>

namespace lechwe {

// For a plan that has not been optimized.
void RewriteOnConflict(duckdb::ClientContext& context, duckdb::LogicalOperator& plan);

// The one action of a MERGE that has become an upsert. Null for any other.
const duckdb::BoundMergeIntoAction* AsUpsert(const duckdb::LogicalMergeInto& merge);

// What an inserting action gives each column that is not generated.
duckdb::vector<duckdb::unique_ptr<duckdb::Expression>> InsertedValues(const duckdb::LogicalMergeInto& merge,
                                                                      const duckdb::BoundMergeIntoAction& action);

}  // namespace lechwe
