#include "expr/schema_text.h"

#include <arrow/extension/uuid.h>
#include <arrow/type.h>

#include <duckdb/main/connection.hpp>
#include <duckdb/parser/constraints/check_constraint.hpp>
#include <duckdb/parser/constraints/not_null_constraint.hpp>
#include <duckdb/parser/expression/cast_expression.hpp>
#include <duckdb/parser/parsed_data/create_table_info.hpp>
#include <duckdb/parser/parser.hpp>
#include <duckdb/parser/statement/create_statement.hpp>
#include <duckdb/planner/binder.hpp>
#include <utility>

#include "expr/database.h"
#include "schema/exact.h"
#include "schema/names.h"
#include "schema/types.h"

namespace lechwe {
namespace {

using duckdb::LogicalTypeId;

Result<std::shared_ptr<arrow::DataType>> ToArrow(const duckdb::LogicalType& type) {
  switch (type.id()) {
    case LogicalTypeId::BOOLEAN:
      return arrow::boolean();
    case LogicalTypeId::TINYINT:
      return arrow::int8();
    case LogicalTypeId::SMALLINT:
      return arrow::int16();
    case LogicalTypeId::INTEGER:
      return arrow::int32();
    case LogicalTypeId::BIGINT:
      return arrow::int64();
    case LogicalTypeId::UTINYINT:
      return arrow::uint8();
    case LogicalTypeId::USMALLINT:
      return arrow::uint16();
    case LogicalTypeId::UINTEGER:
      return arrow::uint32();
    case LogicalTypeId::UBIGINT:
      return arrow::uint64();
    case LogicalTypeId::HUGEINT:  // What a sum of integers is.
      return arrow::decimal128(38, 0);
    case LogicalTypeId::ENUM:
      return arrow::utf8();
    case LogicalTypeId::FLOAT:
      return arrow::float32();
    case LogicalTypeId::DOUBLE:
      return arrow::float64();
    case LogicalTypeId::DECIMAL:
      return arrow::decimal128(duckdb::DecimalType::GetWidth(type), duckdb::DecimalType::GetScale(type));
    case LogicalTypeId::VARCHAR:
      if (!duckdb::StringType::GetCollation(type).empty()) return InvalidInput("COLLATE is not supported");
      return arrow::utf8();
    case LogicalTypeId::BLOB:
      return arrow::binary();
    case LogicalTypeId::UUID:
      return arrow::extension::uuid();
    case LogicalTypeId::DATE:
      return arrow::date32();
    case LogicalTypeId::TIMESTAMP_SEC:
    case LogicalTypeId::TIMESTAMP_MS:
    case LogicalTypeId::TIMESTAMP:
      return arrow::timestamp(arrow::TimeUnit::MICRO);
    case LogicalTypeId::TIMESTAMP_TZ:
      return arrow::timestamp(arrow::TimeUnit::MICRO, "UTC");
    case LogicalTypeId::LIST: {
      ARROW_ASSIGN_OR_RAISE(auto element, ToArrow(duckdb::ListType::GetChildType(type)));
      return arrow::list(std::move(element));
    }
    case LogicalTypeId::MAP: {
      ARROW_ASSIGN_OR_RAISE(auto key, ToArrow(duckdb::MapType::KeyType(type)));
      ARROW_ASSIGN_OR_RAISE(auto value, ToArrow(duckdb::MapType::ValueType(type)));
      return arrow::map(std::move(key), std::move(value));
    }
    case LogicalTypeId::STRUCT: {
      arrow::FieldVector fields;
      for (const auto& [name, child] : duckdb::StructType::GetChildTypes(type)) {
        ARROW_ASSIGN_OR_RAISE(auto child_type, ToArrow(child));
        fields.push_back(arrow::field(name, std::move(child_type)));
      }
      return arrow::struct_(fields);
    }
    default:
      return InvalidInput("a table cannot store the type {}", type.ToString());
  }
}

Status AddField(duckdb::Binder& binder, const duckdb::ColumnDefinition& column, arrow::FieldVector& fields) {
  if (column.Type().id() == LogicalTypeId::ANY) return InvalidInput("a generated column needs a type");
  if (column.CompressionType() != duckdb::CompressionType::COMPRESSION_AUTO) {
    return InvalidInput("USING COMPRESSION is not supported");
  }
  duckdb::LogicalType sql_type = column.Type();
  binder.BindLogicalType(sql_type);
  ARROW_ASSIGN_OR_RAISE(auto type, StoredTypeOf(sql_type));
  fields.push_back(arrow::field(column.Name(), std::move(type)));
  return Status::OK();
}

// Null unless the text is a list of columns, and nothing more.
std::unique_ptr<duckdb::CreateTableInfo> ParseColumns(const std::string& text) {
  const auto statement = ParseOneStatement("CREATE TABLE t (" + text + "\n)");
  if (!statement) return nullptr;
  auto& info = statement->Cast<duckdb::CreateStatement>().info;
  const auto* table = dynamic_cast<duckdb::CreateTableInfo*>(info.get());
  if (table == nullptr || table->query || !table->partition_keys.empty() || !table->sort_keys.empty() ||
      !table->options.empty()) {
    return nullptr;
  }
  return duckdb::unique_ptr_cast<duckdb::CreateInfo, duckdb::CreateTableInfo>(std::move(info));
}

// The words of the text as they were written, each with whether it is one of SQL's own.
struct Word {
  bool Is(std::string_view keyword) const { return is_keyword && SameName(text, keyword); }

  std::string_view text;
  bool is_keyword;
};
std::vector<Word> WordsOf(const std::string& text) {
  const auto tokens = duckdb::Parser::Tokenize(text);
  std::vector<Word> words;
  for (size_t i = 0; i < tokens.size(); ++i) {
    const size_t end = i + 1 < tokens.size() ? tokens[i + 1].start : text.size();
    words.push_back({TrimSpaces(std::string_view(text).substr(tokens[i].start, end - tokens[i].start)),
                     tokens[i].type == duckdb::SimplifiedTokenType::SIMPLIFIED_TOKEN_KEYWORD});
  }
  return words;
}

// For each CHECK in turn, the name that CONSTRAINT gives it, which the parser drops. Empty for none.
std::vector<std::string> CheckNamesIn(const std::string& text) {
  const std::vector<Word> words = WordsOf(text);
  std::vector<std::string> names;
  for (size_t i = 0; i < words.size(); ++i) {
    if (!words[i].Is("check")) continue;
    std::erase(names.emplace_back(i >= 2 && words[i - 2].Is("constraint") ? words[i - 1].text : ""), '"');
  }
  return names;
}

Status AddOnce(std::string_view what, const std::string& name, std::string sql,
               std::map<std::string, std::string>& all) {
  if (all.emplace(name, std::move(sql)).second) return Status::OK();
  return InvalidInput("{} {} is given twice", what, Quote(name));
}

Status AddChecks(const std::string& text, const duckdb::CreateTableInfo& table, CreateOptions& options) {
  const std::vector<std::string> names = CheckNamesIn(text);
  size_t count = 0;
  for (const auto& constraint : table.constraints) {
    if (constraint->type != duckdb::ConstraintType::CHECK) continue;
    const std::string& name = names.at(count++);
    ARROW_RETURN_NOT_OK(AddOnce("the check", name.empty() ? "check_" + std::to_string(count) : name,
                                constraint->Cast<duckdb::CheckConstraint>().expression->ToString(), options.checks));
  }
  return Status::OK();
}

Status ParseFields(const std::string& text, arrow::FieldVector& fields, CreateOptions& options) {
  const auto table = ParseColumns(text);
  if (!table) return InvalidInput("must be a list of columns, such as 'id bigint, name string not null'");

  const auto connection = ConnectForExpressions();
  const auto binder = duckdb::Binder::CreateBinder(*connection->context);
  for (const auto& column : table->columns.Logical()) {
    ARROW_RETURN_NOT_OK(
        At("column '" + column.Name() + "'", CatchDuckDb([&] { return AddField(*binder, column, fields); })));
  }
  for (const auto& constraint : table->constraints) {
    if (constraint->type == duckdb::ConstraintType::CHECK) continue;
    if (constraint->type != duckdb::ConstraintType::NOT_NULL) {
      const std::string name = constraint->ToString();
      return InvalidInput(
          "{} is not supported; NOT NULL and CHECK are the only constraints, and the key is given separately",
          name.substr(0, name.find('(')));
    }
    auto& field = fields[constraint->Cast<duckdb::NotNullConstraint>().index.index];
    field = field->WithNullable(false);
  }
  return ReadRules(text, *table, options);
}

Status ParseColumn(const std::string& text, ColumnText& parsed) {
  const auto table = ParseColumns("c " + text);
  if (!table || table->columns.LogicalColumnCount() != 1) return InvalidInput("give one column at a time");
  if (!table->constraints.empty()) return InvalidInput("NOT NULL and other constraints cannot be added");
  if (table->columns.GetColumn(duckdb::LogicalIndex(0)).Generated())
    return InvalidInput("a GENERATED column cannot be added; only a new table can have one");
  const auto connection = ConnectForExpressions();
  arrow::FieldVector fields;
  ARROW_RETURN_NOT_OK(AddField(*duckdb::Binder::CreateBinder(*connection->context),
                               table->columns.GetColumn(duckdb::LogicalIndex(0)), fields));
  parsed.type = fields[0]->type();

  for (const Word& word : WordsOf(text)) {
    if (!word.Is("default")) continue;
    parsed.default_sql = TrimSpaces(std::string_view(text).substr(word.text.data() + word.text.size() - text.data()));
    break;
  }
  return Status::OK();
}

bool StartsField(std::string_view before, std::string_view /*word*/) {
  const size_t last = before.find_last_not_of(" \t\r\n");
  return last == std::string_view::npos || before[last] == ',' || before[last] == '(';
}

}  // namespace

Result<std::shared_ptr<arrow::DataType>> StoredTypeOf(const duckdb::LogicalType& type) {
  ARROW_ASSIGN_OR_RAISE(const auto arrow_type, ToArrow(type));
  return StoredType(arrow_type);
}

std::string DefaultSql(const duckdb::ParsedExpression& expression) {
  if (expression.GetExpressionClass() != duckdb::ExpressionClass::CAST) return expression.ToString();
  const auto& cast = expression.Cast<duckdb::CastExpression>();
  const std::string value = cast.child->ToString();
  switch (duckdb::UnboundType::TryDefaultBind(cast.cast_type).id()) {
    case LogicalTypeId::BOOLEAN:
      return value == "'t'" ? "true" : value == "'f'" ? "false" : expression.ToString();
    case LogicalTypeId::DATE:
      return "DATE " + value;
    case LogicalTypeId::TIMESTAMP:
    case LogicalTypeId::TIMESTAMP_TZ:
      return "TIMESTAMP " + value;
    default:
      return expression.ToString();
  }
}

Status ReadRules(const std::string& text, const duckdb::CreateTableInfo& table, CreateOptions& options) {
  for (const auto& column : table.columns.Logical()) {
    if (column.Generated()) {
      const auto& cast = column.GeneratedExpression().Cast<duckdb::CastExpression>();  // To the column's type.
      ARROW_RETURN_NOT_OK(AddOnce("the expression of", column.Name(), cast.child->ToString(), options.generated));
    } else if (column.HasDefaultValue()) {
      ARROW_RETURN_NOT_OK(
          AddOnce("the default of", column.Name(), DefaultSql(column.DefaultValue()), options.defaults));
    }
  }
  return AddChecks(text, table, options);
}

Result<std::shared_ptr<arrow::Schema>> ParseSchema(const std::string& text, CreateOptions* options) {
  arrow::FieldVector fields;
  CreateOptions unwanted;
  const Status status =
      CatchDuckDb([&] { return ParseFields(text, fields, options != nullptr ? *options : unwanted); });
  ARROW_RETURN_NOT_OK(At("schema", AdviseQuoting(status, text, StartsField)));
  if (!unwanted.checks.empty() || !unwanted.defaults.empty() || !unwanted.generated.empty()) {
    return InvalidInput("schema: CHECK, DEFAULT and GENERATED are only for a new table");
  }
  return arrow::schema(std::move(fields));
}

Result<ColumnText> ParseColumnText(const std::string& text) {
  ColumnText parsed;
  ARROW_RETURN_NOT_OK(CatchDuckDb([&] { return ParseColumn(text, parsed); }));
  return parsed;
}

}  // namespace lechwe
