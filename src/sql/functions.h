#pragma once

namespace duckdb {
class DatabaseInstance;
}

namespace lechwe {

// The table functions for a table's past and files, and the calls that keep it up.
void RegisterFunctions(duckdb::DatabaseInstance& database);

}  // namespace lechwe
