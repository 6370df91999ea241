// The embedded DuckDB, and the edge at which its exceptions become errors.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "base/error.h"

namespace duckdb {
class Connection;
class ParsedExpression;
class SQLStatement;
}  // namespace duckdb

namespace lechwe {

// Runs code that calls DuckDB. What DuckDB refuses becomes kInvalidInput.
Status CatchDuckDb(const std::function<Status()>& work);

// The zone and calendar of an instance would otherwise follow the machine's locale. Throws as DuckDB does.
void UseUtc(duckdb::Connection& connection);

// A connection, with an open transaction, to the one instance that serves expressions. The instance starts on first
// use, has no threads, keeps UTC, and can neither reach a file nor load an extension. Throws as DuckDB does.
std::unique_ptr<duckdb::Connection> ConnectForExpressions();

// Null unless `sql` is exactly one statement. Throws as DuckDB does.
std::unique_ptr<duckdb::SQLStatement> ParseOneStatement(const std::string& sql);

// Fails if anything follows it. Throws as DuckDB does.
Result<std::unique_ptr<duckdb::ParsedExpression>> ParseOneExpression(const std::string& sql);

// Adds to a syntax error in `sql` the advice to quote the first reserved word that stands for a name. `is_name` takes
// the text before a word, and the word.
Status AdviseQuoting(Status status, const std::string& sql,
                     const std::function<bool(std::string_view before, std::string_view word)>& is_name);

}  // namespace lechwe
