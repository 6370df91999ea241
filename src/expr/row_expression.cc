#include "expr/row_expression.h"

#include <arrow/c/bridge.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>

#include <algorithm>
#include <duckdb/execution/expression_executor.hpp>
#include <duckdb/planner/binder.hpp>
#include <duckdb/planner/expression/bound_columnref_expression.hpp>
#include <duckdb/planner/expression/bound_constant_expression.hpp>
#include <duckdb/planner/expression/bound_reference_expression.hpp>
#include <duckdb/planner/expression_binder.hpp>
#include <duckdb/planner/expression_iterator.hpp>
#include <set>
#include <utility>

#include "expr/arrow_export.h"
#include "expr/database.h"
#include "expr/derive_predicate.h"
#include "expr/parameters.h"
#include "schema/definition.h"

namespace lechwe {
namespace {

using duckdb::ExpressionClass;
using BoundExpression = duckdb::unique_ptr<duckdb::Expression>;
using ParsedExpression = duckdb::unique_ptr<duckdb::ParsedExpression>;

// Admits only what can be computed from one row. It sees macros after they are expanded.
class RowBinder final : public duckdb::ExpressionBinder {
 public:
  using ExpressionBinder::ExpressionBinder;

  duckdb::BindResult BindExpression(ParsedExpression& expression, duckdb::idx_t depth, bool root) override {
    switch (expression->GetExpressionClass()) {
      case ExpressionClass::SUBQUERY:
        throw duckdb::BinderException("subqueries are not allowed");
      case ExpressionClass::WINDOW:
        throw duckdb::BinderException("window functions are not allowed");
      case ExpressionClass::DEFAULT:
        throw duckdb::BinderException("DEFAULT is not allowed");
      default:
        return ExpressionBinder::BindExpression(expression, depth, root);
    }
  }

 protected:
  std::string UnsupportedAggregateMessage() override { return "aggregates are not allowed"; }
};

// A constant that cannot be computed, such as 'abc'::int, is an error at once, unless it is `guarded`: inside an
// operator that may never ask for it.
void FoldConstants(duckdb::ClientContext& context, BoundExpression& expression, bool guarded) {
  if (expression->IsFoldable()) {
    duckdb::Value value;
    if (!guarded) value = duckdb::ExpressionExecutor::EvaluateScalar(context, *expression);
    if (!guarded || duckdb::ExpressionExecutor::TryEvaluateScalar(context, *expression, value)) {
      expression = duckdb::make_uniq<duckdb::BoundConstantExpression>(std::move(value));
    }
    return;
  }
  const duckdb::ExpressionType type = expression->GetExpressionType();
  guarded = guarded || type == duckdb::ExpressionType::CASE_EXPR || type == duckdb::ExpressionType::OPERATOR_TRY ||
            type == duckdb::ExpressionType::OPERATOR_COALESCE;
  duckdb::ExpressionIterator::EnumerateChildren(
      *expression, [&](BoundExpression& child) { FoldConstants(context, child, guarded); });
}

}  // namespace

Status RowExpression::Bind(const std::string& sql, const arrow::Schema& schema, const Parameters& parameters) {
  ARROW_ASSIGN_OR_RAISE(auto given, ParseOneExpression(sql));
  ParsedExpression parsed(given.release());
  connection_ = ConnectForExpressions();
  ARROW_RETURN_NOT_OK(FillParameters(context(), parameters, parsed));

  duckdb::ArrowSchemaWrapper exported;
  ARROW_RETURN_NOT_OK(arrow::ExportSchema(schema, &exported.arrow_schema));
  duckdb::ArrowTableFunction::PopulateArrowTableSchema(context(), table_, exported.arrow_schema);

  const auto binder = duckdb::Binder::CreateBinder(context());
  binder->bind_context.AddGenericBinding(binder->GenerateTableIndex(), "table", table_.GetNames(), table_.GetTypes());
  try {
    expression_ = RowBinder(*binder, context()).Bind(parsed);
  } catch (const std::exception& exception) {
    // DuckDB's own message speaks of a FROM clause.
    auto details = duckdb::ErrorData(exception).ExtraInfo();
    if (details["error_subtype"] == "COLUMN_NOT_FOUND") ARROW_RETURN_NOT_OK(FindColumn(schema, details["name"]));
    throw;
  }
  FoldConstants(context(), expression_, /*guarded=*/false);
  if (expression_->return_type.id() == duckdb::LogicalTypeId::BOOLEAN)
    predicate_ = DerivePredicate(context(), *expression_);
  ResolveColumns();
  return Status::OK();
}

// Turns references to the table's columns into positions within columns().
void RowExpression::ResolveColumns() {
  using duckdb::BoundColumnRefExpression;
  std::set<int> used;
  duckdb::ExpressionIterator::VisitExpression<BoundColumnRefExpression>(
      *expression_, [&](const auto& column) { used.insert(static_cast<int>(column.binding.column_index)); });
  columns_.assign(used.begin(), used.end());
  for (const int column : columns_) types_.push_back(table_.GetTypes()[column]);

  duckdb::ExpressionIterator::VisitExpressionMutable<BoundColumnRefExpression>(
      expression_, [&](const auto& column, BoundExpression& slot) {
        const auto found = std::ranges::lower_bound(columns_, static_cast<int>(column.binding.column_index));
        slot = duckdb::make_uniq<duckdb::BoundReferenceExpression>(column.return_type, found - columns_.begin());
      });
}

// DuckDB's vectors point into the Arrow buffers wherever the two layouts agree.
Status RowExpression::ForEachChunk(const arrow::RecordBatch& batch,
                                   const std::function<void(duckdb::DataChunk&, int64_t)>& visit) const {
  LECHWE_CHECK(std::cmp_equal(batch.num_columns(), columns_.size()));
  auto exported = duckdb::make_uniq<duckdb::ArrowArrayWrapper>();
  ARROW_RETURN_NOT_OK(ExportForDuckDb(batch, &exported->arrow_array));
  duckdb::ArrowScanLocalState scan(std::move(exported), context());
  scan.column_ids.assign(columns_.begin(), columns_.end());

  duckdb::DataChunk chunk;
  if (!types_.empty()) chunk.Initialize(context(), types_);
  for (int64_t first = 0; first < batch.num_rows(); first += STANDARD_VECTOR_SIZE) {
    chunk.Reset();
    chunk.SetCardinality(std::min<int64_t>(STANDARD_VECTOR_SIZE, batch.num_rows() - first));
    scan.chunk_offset = first;
    duckdb::ArrowTableFunction::ArrowToDuckDB(scan, table_.GetColumns(), chunk);
    visit(chunk, first);
  }
  return Status::OK();
}

}  // namespace lechwe
