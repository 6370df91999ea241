#pragma once

#include "lechwe/history.h"

namespace duckdb {
class ClientContext;
class Value;
}  // namespace duckdb

namespace lechwe {

// Digits are a version or an instant, and anything else is cast to a time as DuckDB does it. Throws as DuckDB does.
Moment MomentOf(duckdb::ClientContext& context, const duckdb::Value& value);

}  // namespace lechwe
