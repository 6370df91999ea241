#include "sql/lake.h"

#include <duckdb/main/connection.hpp>
#include <duckdb/main/database.hpp>

namespace lechwe {

std::unique_ptr<duckdb::DuckDB> StartLakeDatabase(duckdb::DBConfig& config) {
  return std::make_unique<duckdb::DuckDB>(nullptr, &config);
}

void UseLake(duckdb::Connection& connection, const std::string& /*folder*/) {
  const auto result = connection.Query("ATTACH ':memory:' AS lake; USE lake");
  if (result->HasError()) result->ThrowError();
}

duckdb::unique_ptr<duckdb::QueryResult> RunRedoing(
    duckdb::Connection& /*connection*/, const std::function<duckdb::unique_ptr<duckdb::QueryResult>()>& run) {
  return run();
}

}  // namespace lechwe
