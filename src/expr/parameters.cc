#include "expr/parameters.h"

#include <arrow/array/util.h>
#include <arrow/c/bridge.h>
#include <arrow/record_batch.h>
#include <arrow/scalar.h>

#include <algorithm>
#include <duckdb/function/table/arrow.hpp>
#include <duckdb/parser/expression/constant_expression.hpp>
#include <duckdb/parser/expression/function_expression.hpp>
#include <duckdb/parser/expression/operator_expression.hpp>
#include <duckdb/parser/expression/parameter_expression.hpp>
#include <duckdb/parser/parsed_expression_iterator.hpp>
#include <utility>

#include "expr/database.h"

namespace lechwe {
namespace {

using duckdb::ExpressionClass;
using Expression = duckdb::unique_ptr<duckdb::ParsedExpression>;

struct ToValue {
  Result<duckdb::Value> operator()(std::monostate /*null*/) const { return duckdb::Value(); }
  Result<duckdb::Value> operator()(bool value) const { return duckdb::Value::BOOLEAN(value); }
  Result<duckdb::Value> operator()(double value) const { return duckdb::Value::DOUBLE(value); }
  Result<duckdb::Value> operator()(const std::string& text) const { return duckdb::Value(text); }

  // Typed as the literal would be: some functions take only INTEGER, and a wider type would cast the column instead.
  Result<duckdb::Value> operator()(int64_t value) const {
    return std::in_range<int32_t>(value) ? duckdb::Value::INTEGER(static_cast<int32_t>(value))
                                         : duckdb::Value::BIGINT(value);
  }

  Result<duckdb::Value> operator()(const std::shared_ptr<arrow::Scalar>& scalar) const {
    if (!scalar) return duckdb::Value();
    ARROW_ASSIGN_OR_RAISE(auto column, arrow::MakeArrayFromScalar(*scalar, 1));
    const auto row = arrow::RecordBatch::Make(arrow::schema({arrow::field("value", scalar->type)}), 1, {column});
    duckdb::ArrowSchemaWrapper schema;
    auto array = duckdb::make_uniq<duckdb::ArrowArrayWrapper>();
    ARROW_RETURN_NOT_OK(arrow::ExportRecordBatch(*row, &array->arrow_array, &schema.arrow_schema));
    duckdb::ArrowTableSchema table;
    duckdb::ArrowTableFunction::PopulateArrowTableSchema(context, table, schema.arrow_schema);
    table.GetColumns().at(0)->ThrowIfInvalid();

    duckdb::ArrowScanLocalState scan(std::move(array), context);
    duckdb::DataChunk chunk;
    chunk.Initialize(context, table.GetTypes(), 1);
    chunk.SetCardinality(1);
    duckdb::ArrowTableFunction::ArrowToDuckDB(scan, table.GetColumns(), chunk);
    return chunk.GetValue(0, 0);
  }

  duckdb::ClientContext& context;
};

// DuckDB reads `x IN ?` as `contains(?, x)`. Spelled out as `x IN (a, b)`, it can skip files, and text can stand for
// other types. The two differ only for a list that is empty or holds NULL.
void SpellOutIn(Expression& expression) {
  if (expression->GetExpressionClass() != ExpressionClass::FUNCTION) return;
  auto& call = expression->Cast<duckdb::FunctionExpression>();
  if (call.function_name != "contains" || call.children.size() != 2) return;
  if (call.children[0]->GetExpressionClass() != ExpressionClass::CONSTANT) return;
  const duckdb::Value& list = call.children[0]->Cast<duckdb::ConstantExpression>().value;
  if (list.type().id() != duckdb::LogicalTypeId::LIST || list.IsNull()) return;
  const auto& values = duckdb::ListValue::GetChildren(list);
  if (values.empty() || std::ranges::any_of(values, &duckdb::Value::IsNull)) return;

  auto in = duckdb::make_uniq<duckdb::OperatorExpression>(duckdb::ExpressionType::COMPARE_IN);
  in->children.push_back(std::move(call.children[1]));
  for (const duckdb::Value& value : values)
    in->children.push_back(duckdb::make_uniq<duckdb::ConstantExpression>(value));
  expression = std::move(in);
}

class Filler {
 public:
  Status Give(duckdb::ClientContext& context, const std::string& name, const Parameter& parameter) {
    duckdb::Value value;
    const Status status = CatchDuckDb([&] { return ValueOfParameter(context, parameter).Value(&value); });
    ARROW_RETURN_NOT_OK(At("parameter $" + name, status));
    if (!values_.emplace(name, std::move(value)).second) return InvalidInput("parameter ${} was given twice", name);
    unused_.insert(name);
    return Status::OK();
  }

  void Fill(Expression& expression) {
    if (expression->GetExpressionClass() != ExpressionClass::PARAMETER) {
      duckdb::ParsedExpressionIterator::EnumerateChildren(*expression, [this](Expression& child) { Fill(child); });
      SpellOutIn(expression);
      return;
    }
    const std::string name = expression->Cast<duckdb::ParameterExpression>().identifier;
    const auto found = values_.find(name);
    if (found == values_.end()) throw duckdb::InvalidInputException("no value was given for parameter $" + name);
    unused_.erase(name);
    expression = duckdb::make_uniq<duckdb::ConstantExpression>(found->second);
  }

  Status CheckAllUsed() const {
    if (unused_.empty()) return Status::OK();
    return InvalidInput("a value was given for parameter ${}, which the SQL does not have", *unused_.begin());
  }

 private:
  duckdb::case_insensitive_map_t<duckdb::Value> values_;
  duckdb::case_insensitive_set_t unused_;
};

}  // namespace

Result<duckdb::Value> ValueOfParameter(duckdb::ClientContext& context, const Parameter& parameter) {
  return std::visit(ToValue{context}, parameter);
}

Status FillParameters(duckdb::ClientContext& context, const Parameters& parameters, Expression& expression) {
  Filler filler;
  for (size_t i = 0; i < parameters.positional.size(); ++i) {
    ARROW_RETURN_NOT_OK(filler.Give(context, std::to_string(i + 1), parameters.positional[i]));
  }
  for (const auto& [name, parameter] : parameters.named) ARROW_RETURN_NOT_OK(filler.Give(context, name, parameter));
  filler.Fill(expression);
  return filler.CheckAllUsed();
}

}  // namespace lechwe
