#include "sql/catalog/generated.h"

#include <arrow/type.h>
#include <fmt/format.h>

#include <duckdb/main/extension/extension_loader.hpp>
#include <duckdb/parser/expression/columnref_expression.hpp>
#include <duckdb/parser/parsed_expression_iterator.hpp>
#include <duckdb/parser/parser.hpp>
#include <duckdb/planner/expression/bound_columnref_expression.hpp>
#include <duckdb/planner/expression/bound_constant_expression.hpp>
#include <duckdb/planner/expression/bound_function_expression.hpp>
#include <duckdb/planner/expression_iterator.hpp>
#include <duckdb/planner/logical_operator_visitor.hpp>
#include <duckdb/planner/operator/logical_get.hpp>
#include <map>
#include <utility>

#include "expr/dialects/translate.h"
#include "schema/row_rules.h"
#include "schema/types.h"
#include "sql/scan/scan.h"

namespace lechwe {
namespace {

using Bound = duckdb::unique_ptr<duckdb::Expression>;
using Parsed = duckdb::unique_ptr<duckdb::ParsedExpression>;
using Scans = std::map<duckdb::idx_t, duckdb::LogicalGet*>;

constexpr const char* kStored = "stored";

Parsed Parse(const std::string& sql) { return std::move(duckdb::Parser::ParseExpressionList(sql)[0]); }

// A translation takes each instant as a timestamp in UTC.
void ConvertInstants(const arrow::Schema& schema, Parsed& expression) {
  if (expression->GetExpressionClass() != duckdb::ExpressionClass::COLUMN_REF) {
    duckdb::ParsedExpressionIterator::EnumerateChildren(*expression,
                                                        [&](Parsed& child) { ConvertInstants(schema, child); });
    return;
  }
  const Result<int> column = FindColumn(schema, expression->Cast<duckdb::ColumnRefExpression>().column_names[0]);
  if (column.ok() && IsInstant(*schema.field(*column)->type()))
    expression = Parse("timezone('UTC', " + expression->ToString() + ")");
}

void ListScans(duckdb::LogicalOperator& plan, Scans& scans) {
  for (const auto& child : plan.children) ListScans(*child, scans);
  if (const ScanBinding* scan = AsScan(plan); scan != nullptr && scan->view->definition().rules)
    scans[plan.Cast<duckdb::LogicalGet>().table_index] = &plan.Cast<duckdb::LogicalGet>();
}

// The column of the scan whose other columns the call reads. Null if it reads none of a scan's directly.
Bound StoredColumn(const duckdb::BoundFunctionExpression& call, const Scans& scans) {
  duckdb::LogicalGet* get = nullptr;
  duckdb::ExpressionIterator::VisitExpression<duckdb::BoundColumnRefExpression>(call, [&](const auto& source) {
    if (const auto scan = scans.find(source.binding.table_index); scan != scans.end()) get = scan->second;
  });
  const auto* number = dynamic_cast<const duckdb::BoundConstantExpression*>(call.children[1].get());
  if (get == nullptr || number == nullptr || number->value.IsNull()) return nullptr;
  const auto column = number->value.GetValue<int>();
  if (!IsGenerated(AsScan(*get)->view->definition(), column) || get->returned_types[column] != call.return_type)
    return nullptr;
  return duckdb::make_uniq<duckdb::BoundColumnRefExpression>(get->names[column], call.return_type,
                                                             BindColumn(*get, column));
}

void Replace(Bound& expression, const Scans& scans) {
  const auto* call = dynamic_cast<const duckdb::BoundFunctionExpression*>(expression.get());
  if (Bound column = call != nullptr && call->function.name == kStored ? StoredColumn(*call, scans) : nullptr) {
    expression = std::move(column);
  } else {
    duckdb::ExpressionIterator::EnumerateChildren(*expression, [&](Bound& child) { Replace(child, scans); });
  }
}

void ReplaceAll(duckdb::LogicalOperator& plan, const Scans& scans) {
  duckdb::LogicalOperatorVisitor::EnumerateExpressions(plan, [&](Bound* expression) { Replace(*expression, scans); });
  for (const auto& child : plan.children) ReplaceAll(*child, scans);
}

}  // namespace

Parsed GeneratedExpression(const TableDefinition& table, int column) {
  if (!IsGenerated(table, column) || std::ranges::count(table.key, column) > 0) return nullptr;
  const arrow::Field& field = *table.schema->field(column);
  const Result<Translation> translation =
      Translate(table.rules->generated.at(column), Dialect::kSpark, *table.schema, &field);
  if (!translation.ok()) return nullptr;
  Parsed expression = Parse(translation->sql);
  ConvertInstants(*table.schema, expression);
  const char* const form = IsInstant(*field.type()) ? "{}(timezone('UTC', ({})::TIMESTAMP), {})" : "{}({}, {})";
  return Parse(fmt::format(fmt::runtime(form), kStored, expression->ToString(), column));
}

void RegisterStored(duckdb::DatabaseInstance& database) {
  duckdb::ScalarFunction stored(
      kStored, {duckdb::LogicalType::ANY, duckdb::LogicalType::INTEGER}, duckdb::LogicalType::ANY,
      [](duckdb::DataChunk& arguments, duckdb::ExpressionState&, duckdb::Vector& result) {
        result.Reference(arguments.data[0]);
      },
      [](duckdb::ClientContext&, duckdb::ScalarFunction& bound,
         duckdb::vector<Bound>& arguments) -> duckdb::unique_ptr<duckdb::FunctionData> {
        bound.SetReturnType(arguments[0]->return_type);
        return nullptr;
      });
  stored.SetNullHandling(duckdb::FunctionNullHandling::SPECIAL_HANDLING);
  duckdb::ExtensionLoader(database, "lechwe").RegisterFunction(std::move(stored));
}

void ReadStoredColumns(duckdb::LogicalOperator& plan) {
  Scans scans;
  ListScans(plan, scans);
  if (!scans.empty()) ReplaceAll(plan, scans);
}

}  // namespace lechwe
