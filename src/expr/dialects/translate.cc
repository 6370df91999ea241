// Walks what DuckDB's parser makes of either dialect.
#include "expr/dialects/translate.h"

#include <fmt/format.h>

#include <algorithm>
#include <duckdb/parser/expression/list.hpp>
#include <duckdb/parser/parsed_expression_iterator.hpp>
#include <utility>

#include "expr/database.h"
#include "expr/dialects/spark_words.h"
#include "expr/dialects/term.h"
#include "expr/schema_text.h"
#include "schema/definition.h"
#include "schema/names.h"
#include "schema/row_rules.h"
#include "schema/types.h"

namespace lechwe {
namespace dialects {
namespace {

using duckdb::ExpressionClass;
using duckdb::ExpressionType;
using duckdb::LogicalTypeId;
using duckdb::ParsedExpression;

// Some translations repeat an operand, and so double in size at each level.
constexpr size_t kMaxSqlBytes = 64 << 10;
constexpr size_t kMaxTermBytes = 1 << 20;
constexpr int kMaxDepth = 100;

template <typename T>
T OrThrow(Result<T> result) {
  if (!result.ok()) throw duckdb::InvalidInputException(result.status().message());
  return *std::move(result);
}

class Walker {
 public:
  Walker(Dialect from, const arrow::Schema& schema, bool for_generated)
      : to_spark_(from == Dialect::kDuckDb), schema_(schema), translator_(from, for_generated) {}

  Translation Run(const ParsedExpression& expression, const arrow::Field* generated) && {
    Term term = Walk(expression, 0);
    if (generated != nullptr) {
      term = translator_.Cast(term, generated->type());
    } else if (term.id() != arrow::Type::BOOL) {
      throw duckdb::InvalidInputException("must be true or false, but is of type " + TypeName(*term.type));
    }
    return {std::move(term.text), std::move(paths_)};
  }

 private:
  Term Walk(const ParsedExpression& expression, int depth) {
    if (depth > kMaxDepth)
      throw duckdb::InvalidInputException(fmt::format("it is nested more than {} deep", kMaxDepth));
    Terms operands;
    const ExpressionClass kind = expression.GetExpressionClass();
    if (kind == ExpressionClass::SUBQUERY) Refuse("a subquery");
    duckdb::ParsedExpressionIterator::EnumerateChildren(
        expression, [&](const ParsedExpression& child) { operands.push_back(Walk(child, depth + 1)); });
    const bool may_fail = kind == ExpressionClass::FUNCTION || kind == ExpressionClass::CAST ||
                          std::ranges::any_of(operands, &Term::may_fail);
    Term term = Combine(expression, std::move(operands));
    term.may_fail = may_fail && term.constant.index() == 0;
    if (term.text.size() > kMaxTermBytes) throw duckdb::InvalidInputException("it is too long, once translated");
    return term;
  }

  Term Combine(const ParsedExpression& expression, Terms operands) {
    switch (expression.GetExpressionClass()) {
      case ExpressionClass::COLUMN_REF:
        return Column(expression.Cast<duckdb::ColumnRefExpression>().column_names);
      case ExpressionClass::CONSTANT:
        return Constant(expression.Cast<duckdb::ConstantExpression>().value);
      case ExpressionClass::CAST:
        return translator_.Cast(operands[0], TargetOf(expression.Cast<duckdb::CastExpression>()));
      case ExpressionClass::COMPARISON:
        return translator_.Compare(SignOf(expression.GetExpressionType()), operands[0], operands[1]);
      case ExpressionClass::BETWEEN:
        return translator_.Connect(Binds::kAnd, {translator_.Compare(">=", operands[0], operands[1]),
                                                 translator_.Compare("<=", operands[0], operands[2])});
      case ExpressionClass::CASE:
        return translator_.Case(operands);
      case ExpressionClass::FUNCTION: {
        const auto& call = expression.Cast<duckdb::FunctionExpression>();
        const auto is_named = [](const auto& argument) { return argument->HasAlias(); };
        if (call.distinct || call.export_state || operands.size() != call.children.size() ||
            call.function_name.empty() || (!call.schema.empty() && call.schema != "main") ||
            std::ranges::any_of(call.children, is_named)) {
          break;
        }
        return translator_.Call(FoldCase(call.function_name), std::move(operands));
      }
      default:
        if (std::optional<Term> term = Operator(expression.GetExpressionType(), std::move(operands))) return *term;
    }
    Refuse(Quote(expression.ToString()));
  }

  std::optional<Term> Operator(ExpressionType type, Terms operands) const {
    switch (type) {
      case ExpressionType::CONJUNCTION_AND:
        return translator_.Connect(Binds::kAnd, operands);
      case ExpressionType::CONJUNCTION_OR:
        return translator_.Connect(Binds::kOr, operands);
      case ExpressionType::OPERATOR_NOT:
        return translator_.Connect(Binds::kNot, operands);
      case ExpressionType::COMPARE_IN:
      case ExpressionType::COMPARE_NOT_IN:
        return translator_.In(std::move(operands), type == ExpressionType::COMPARE_NOT_IN);
      case ExpressionType::OPERATOR_COALESCE:
        return operands.size() == 1 ? operands[0] : translator_.Call("coalesce", std::move(operands));
      case ExpressionType::OPERATOR_IS_NULL:
      case ExpressionType::OPERATOR_IS_NOT_NULL:
        return Term{operands[0].Within(Binds::kComparison) +
                        (type == ExpressionType::OPERATOR_IS_NULL ? " IS NULL" : " IS NOT NULL"),
                    arrow::boolean(), Binds::kComparison};
      default:
        return std::nullopt;
    }
  }

  static std::string SignOf(ExpressionType comparison) {
    return comparison == ExpressionType::COMPARE_NOTEQUAL ? "<>" : duckdb::ExpressionTypeToOperator(comparison);
  }

  static TypePtr TargetOf(const duckdb::CastExpression& cast) {
    if (cast.try_cast) Refuse("TRY_CAST");
    const duckdb::LogicalType type = duckdb::UnboundType::TryDefaultBind(cast.cast_type);
    const Result<TypePtr> stored = StoredTypeOf(type);
    if (!stored.ok() || type.IsUnsigned() || type.IsNested() || type.id() == LogicalTypeId::UUID ||
        type.id() == LogicalTypeId::TIMESTAMP_SEC || type.id() == LogicalTypeId::TIMESTAMP_MS) {
      Refuse("the type " + type.ToString());
    }
    return *stored;
  }

  Term Column(const std::vector<std::string>& names) {
    // The parser takes these for columns.
    if (FoldCase(names[0]).starts_with("current_") && !FindColumn(schema_, names[0]).ok()) Refuse(names[0]);
    std::vector<std::string>& path = paths_.emplace_back();
    Term term{.type = arrow::struct_(schema_.fields()), .exact_type = true};
    for (const std::string& name : names) {
      const arrow::FieldVector fields = term.id() == arrow::Type::STRUCT ? term.type->fields() : arrow::FieldVector();
      const Result<int> found = FindColumn(arrow::Schema(fields), name);
      if (!found.ok() && !path.empty()) throw duckdb::InvalidInputException(term.text + " has no field " + Quote(name));
      const arrow::Field& field = *fields[OrThrow(found)];
      if (field.name().find("${") != std::string::npos) Refuse("a name with ${ in it");
      term.text = to_spark_      ? term.text + (path.empty() ? "" : ".") + SparkName(field.name())
                  : path.empty() ? Quoted(field.name(), '"')
                                 : fmt::format("struct_extract({}, {})", term.text, Quoted(field.name(), '\''));
      term.type = field.type();
      path.push_back(field.name());
    }
    return term;
  }

  Term Constant(const duckdb::Value& value) const {
    if (value.IsNull()) return {"NULL", arrow::null()};
    Term term{value.ToString()};
    switch (value.type().id()) {
      case LogicalTypeId::VARCHAR:
        return translator_.String(term.text);
      case LogicalTypeId::BOOLEAN:
        return {term.text, arrow::boolean()};
      case LogicalTypeId::INTEGER:
      case LogicalTypeId::BIGINT:
        term.constant = value.GetValue<int64_t>();
        term.type = std::in_range<int32_t>(value.GetValue<int64_t>()) ? arrow::int32() : arrow::int64();
        break;
      case LogicalTypeId::DOUBLE:
        if (!duckdb::Value::DoubleIsFinite(value.GetValue<double>())) Refuse("the number " + term.text);
        term.text = fmt::format("{}", value.GetValue<double>());
        if (term.text.find('e') == std::string::npos) term.text += "e0";
        term.type = arrow::float64();
        break;
      case LogicalTypeId::DECIMAL:
        if (term.text.find('.') == std::string::npos) term.text += '.';
        term.type = OrThrow(StoredTypeOf(value.type()));
        break;
      default:
        Refuse("the constant " + Quote(value.ToSQLString()));
    }
    if (term.text.starts_with('-')) term.binds = Binds::kSign;
    // DuckDB would give a literal the type of the other operand.
    if (!to_spark_) term.text = fmt::format("CAST({} AS {})", term.text, TypeName(*term.type));
    return term;
  }

  bool to_spark_;
  const arrow::Schema& schema_;
  Translator translator_;
  std::vector<std::vector<std::string>> paths_;
};

}  // namespace
}  // namespace dialects

Result<Translation> Translate(const std::string& sql, Dialect from, const arrow::Schema& schema,
                              const arrow::Field* generated) {
  if (sql.size() > dialects::kMaxSqlBytes)
    return InvalidInput("it is longer than the limit of {} bytes", dialects::kMaxSqlBytes);
  Translation translation;
  const Status status = CatchDuckDb([&]() -> Status {
    try {
      ARROW_ASSIGN_OR_RAISE(
          const auto parsed,
          ParseOneExpression(from == Dialect::kSpark ? dialects::RespellForParser(sql, schema) : sql));
      translation = dialects::Walker(from, schema, generated != nullptr).Run(*parsed, generated);
      return Status::OK();
    } catch (const dialects::Refusal& refusal) {
      return Error(ErrorKind::kUnsupported, "{}", refusal.what());
    }
  });
  const auto is_column = [&](std::string_view, std::string_view word) { return FindColumn(schema, word).ok(); };
  ARROW_RETURN_NOT_OK(from == Dialect::kDuckDb ? AdviseQuoting(status, sql, is_column) : status);
  return translation;
}

}  // namespace lechwe
