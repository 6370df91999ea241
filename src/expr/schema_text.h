#pragma once

#include <arrow/type_fwd.h>

#include <memory>
#include <string>

#include "base/error.h"
#include "lechwe/options.h"

namespace duckdb {
class ParsedExpression;
struct CreateTableInfo;
struct LogicalType;
}  // namespace duckdb

namespace lechwe {

// The stored type that holds the values of a bound SQL type.
Result<std::shared_ptr<arrow::DataType>> StoredTypeOf(const duckdb::LogicalType& type);

// Reads columns as CREATE TABLE lists them, such as "id bigint, name string not null, tags string[]", and gives them
// stored types. Checks, defaults and generated columns are added to `options`, and refused if that is null.
Result<std::shared_ptr<arrow::Schema>> ParseSchema(const std::string& text, CreateOptions* options = nullptr);

// These two throw as DuckDB does. The first adds to `options` the checks, defaults and generated columns of a table
// that was parsed from `text`.
Status ReadRules(const std::string& text, const duckdb::CreateTableInfo& table, CreateOptions& options);
// Other engines read a default too, so it does not take DuckDB's spelling.
std::string DefaultSql(const duckdb::ParsedExpression& expression);

struct ColumnText {
  std::shared_ptr<arrow::DataType> type;
  std::string default_sql;  // As it was written. Empty for none.
};

// Reads what follows the name of one column that may hold NULL, such as "int" or "string default 'new'".
Result<ColumnText> ParseColumnText(const std::string& text);

}  // namespace lechwe
