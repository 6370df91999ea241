#include "expr/database.h"

#include <duckdb/main/config.hpp>
#include <duckdb/main/connection.hpp>
#include <duckdb/main/database.hpp>
#include <duckdb/parser/parser.hpp>
#include <duckdb/parser/query_node/select_node.hpp>
#include <duckdb/parser/statement/select_statement.hpp>
#include <exception>
#include <utility>

#include "schema/names.h"

namespace lechwe {
namespace {

void Set(duckdb::Connection& connection, const char* setting) {
  const auto result = connection.Query(setting);
  if (result->HasError()) result->ThrowError();
}

std::unique_ptr<duckdb::DuckDB> StartDatabase() {
  duckdb::DBConfig config;
  config.options.maximum_threads = 1;  // Callers bring their own.
  config.options.use_temporary_directory = false;
  for (const char* option : {"autoinstall_known_extensions", "autoload_known_extensions", "enable_external_access"}) {
    config.SetOptionByName(option, duckdb::Value::BOOLEAN(false));
  }
  auto database = std::make_unique<duckdb::DuckDB>(nullptr, &config);

  duckdb::Connection connection(*database);
  UseUtc(connection);
  Set(connection, "SET GLOBAL lock_configuration = true");
  return database;
}

}  // namespace

void UseUtc(duckdb::Connection& connection) {
  Set(connection, "SET GLOBAL TimeZone = 'UTC'");
  Set(connection, "SET GLOBAL Calendar = 'gregorian'");
}

Status CatchDuckDb(const std::function<Status()>& work) {
  try {
    return work();
  } catch (const std::exception& exception) {
    const duckdb::ErrorData error(exception);
    const bool internal =
        error.Type() == duckdb::ExceptionType::INTERNAL || error.Type() == duckdb::ExceptionType::OUT_OF_MEMORY;
    return Error(internal ? ErrorKind::kInternal : ErrorKind::kInvalidInput, "{}", error.RawMessage());
  }
}

std::unique_ptr<duckdb::Connection> ConnectForExpressions() {
  // Never destroyed, since a scan may still be filtering while the process exits.
  static duckdb::DuckDB* const database = StartDatabase().release();
  auto connection = std::make_unique<duckdb::Connection>(*database);
  connection->BeginTransaction();
  return connection;
}

std::unique_ptr<duckdb::SQLStatement> ParseOneStatement(const std::string& sql) {
  if (sql.find('\0') != std::string::npos) return nullptr;  // The parser would stop there, and ignore the rest.
  duckdb::Parser parser;
  parser.ParseQuery(sql);
  if (parser.statements.size() != 1) return nullptr;
  return std::move(parser.statements[0]);
}

Result<std::unique_ptr<duckdb::ParsedExpression>> ParseOneExpression(const std::string& sql) {
  const auto statement = ParseOneStatement("SELECT 1 WHERE " + sql);
  if (statement && statement->type == duckdb::StatementType::SELECT_STATEMENT) {
    auto& node = *statement->Cast<duckdb::SelectStatement>().node;
    if (node.type == duckdb::QueryNodeType::SELECT_NODE && node.modifiers.empty()) {
      auto& select = node.Cast<duckdb::SelectNode>();
      if (select.where_clause && select.groups.grouping_sets.empty() && !select.having && !select.qualify &&
          !select.sample && select.aggregate_handling == duckdb::AggregateHandling::STANDARD_HANDLING) {
        return std::unique_ptr<duckdb::ParsedExpression>(std::move(select.where_clause));
      }
    }
  }
  return InvalidInput("must be one condition, with nothing after it");
}

Status AdviseQuoting(Status status, const std::string& sql,
                     const std::function<bool(std::string_view before, std::string_view word)>& is_name) {
  if (status.ok() || !status.message().starts_with("syntax error")) return status;
  const std::string folded = FoldCase(sql);
  for (const duckdb::SimplifiedToken& token : duckdb::Parser::Tokenize(sql)) {
    if (token.type != duckdb::SimplifiedTokenType::SIMPLIFIED_TOKEN_KEYWORD) continue;
    const size_t end = folded.find_first_not_of("abcdefghijklmnopqrstuvwxyz_", token.start);
    const std::string word = sql.substr(token.start, end - token.start);
    const duckdb::KeywordCategory category = duckdb::Parser::IsKeyword(word);
    const bool reserved =
        category == duckdb::KeywordCategory::KEYWORD_RESERVED || category == duckdb::KeywordCategory::KEYWORD_TYPE_FUNC;
    if (reserved && is_name(std::string_view(sql).substr(0, token.start), word)) {
      return InvalidInput(R"({0}; {1} is a word of SQL, so as a name it needs double quotes: "{1}")", status.message(),
                          word);
    }
  }
  return status;
}

}  // namespace lechwe
