#include "expr/filter.h"

#include <arrow/array/array_primitive.h>
#include <arrow/buffer.h>
#include <arrow/c/bridge.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>
#include <arrow/util/bit_util.h>

#include <algorithm>
#include <duckdb/execution/expression_executor.hpp>
#include <duckdb/function/table/arrow.hpp>
#include <duckdb/main/connection.hpp>
#include <duckdb/parser/query_node/select_node.hpp>
#include <duckdb/parser/statement/select_statement.hpp>
#include <duckdb/planner/binder.hpp>
#include <duckdb/planner/expression/bound_columnref_expression.hpp>
#include <duckdb/planner/expression/bound_constant_expression.hpp>
#include <duckdb/planner/expression/bound_reference_expression.hpp>
#include <duckdb/planner/expression_binder.hpp>
#include <duckdb/planner/expression_iterator.hpp>
#include <set>
#include <utility>

#include "expr/database.h"
#include "expr/derive_predicate.h"
#include "expr/parameters.h"
#include "schema/definition.h"

namespace lechwe {
namespace {

using duckdb::ExpressionClass;
using BoundExpression = duckdb::unique_ptr<duckdb::Expression>;
using ParsedExpression = duckdb::unique_ptr<duckdb::ParsedExpression>;

Result<ParsedExpression> ParseCondition(const std::string& condition) {
  const auto statement = ParseOneStatement("SELECT 1 WHERE " + condition);
  if (statement && statement->type == duckdb::StatementType::SELECT_STATEMENT) {
    auto& node = *statement->Cast<duckdb::SelectStatement>().node;
    if (node.type == duckdb::QueryNodeType::SELECT_NODE && node.modifiers.empty()) {
      auto& select = node.Cast<duckdb::SelectNode>();
      if (select.where_clause && select.groups.grouping_sets.empty() && !select.having && !select.qualify &&
          !select.sample && select.aggregate_handling == duckdb::AggregateHandling::STANDARD_HANDLING) {
        return std::move(select.where_clause);
      }
    }
  }
  return InvalidInput("must be one condition, with nothing after it");
}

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

class DuckDbFilter final : public Filter {
 public:
  Status Bind(const std::string& condition, const arrow::Schema& schema, const Parameters& parameters) {
    ARROW_ASSIGN_OR_RAISE(ParsedExpression parsed, ParseCondition(condition));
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
    if (expression_->return_type.id() != duckdb::LogicalTypeId::BOOLEAN) {
      return InvalidInput("must be true or false, but is of type {}", expression_->return_type.ToString());
    }
    FoldConstants(context(), expression_, /*guarded=*/false);
    predicate_ = DerivePredicate(context(), *expression_);
    ResolveColumns();
    return Status::OK();
  }

  const std::vector<int>& columns() const override { return columns_; }
  const Predicate& predicate() const override { return predicate_; }

  Result<std::shared_ptr<arrow::BooleanArray>> Evaluate(const arrow::RecordBatch& batch) const override {
    LECHWE_CHECK(std::cmp_equal(batch.num_columns(), columns_.size()));
    ARROW_ASSIGN_OR_RAISE(auto keep, arrow::AllocateEmptyBitmap(batch.num_rows()));
    ARROW_RETURN_NOT_OK(At("filter", CatchDuckDb([&] { return Select(batch, keep->mutable_data()); })));
    return std::make_shared<arrow::BooleanArray>(batch.num_rows(), std::move(keep));
  }

 private:
  duckdb::ClientContext& context() const { return *connection_->context; }

  // Turns references to the table's columns into positions within columns().
  void ResolveColumns() {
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
  Status Select(const arrow::RecordBatch& batch, uint8_t* keep) const {
    auto exported = duckdb::make_uniq<duckdb::ArrowArrayWrapper>();
    ARROW_RETURN_NOT_OK(arrow::ExportRecordBatch(batch, &exported->arrow_array));
    duckdb::ArrowScanLocalState scan(std::move(exported), context());
    scan.column_ids.assign(columns_.begin(), columns_.end());

    duckdb::DataChunk chunk;
    if (!types_.empty()) chunk.Initialize(context(), types_);
    duckdb::ExpressionExecutor executor(context(), *expression_);
    duckdb::SelectionVector selected(STANDARD_VECTOR_SIZE);

    for (int64_t first = 0; first < batch.num_rows(); first += STANDARD_VECTOR_SIZE) {
      const int64_t rows = std::min<int64_t>(STANDARD_VECTOR_SIZE, batch.num_rows() - first);
      chunk.Reset();
      chunk.SetCardinality(rows);
      scan.chunk_offset = first;
      duckdb::ArrowTableFunction::ArrowToDuckDB(scan, table_.GetColumns(), chunk);
      const duckdb::idx_t count = executor.SelectExpression(chunk, selected);
      if (std::cmp_equal(count, rows)) {
        arrow::bit_util::SetBitsTo(keep, first, rows, true);
        continue;
      }
      for (duckdb::idx_t i = 0; i < count; ++i) {
        arrow::bit_util::SetBit(keep, first + static_cast<int64_t>(selected.get_index(i)));
      }
    }
    return Status::OK();
  }

  std::unique_ptr<duckdb::Connection> connection_;
  duckdb::ArrowTableSchema table_;
  BoundExpression expression_;
  std::vector<int> columns_;
  duckdb::vector<duckdb::LogicalType> types_;  // Of columns_.
  Predicate predicate_;
};

}  // namespace

Result<std::shared_ptr<const Filter>> Filter::Parse(const std::string& condition,
                                                    const std::shared_ptr<arrow::Schema>& schema,
                                                    const Parameters& parameters) {
  auto filter = std::make_shared<DuckDbFilter>();
  const Status status = CatchDuckDb([&] { return filter->Bind(condition, *schema, parameters); });
  const auto is_column = [&](std::string_view, std::string_view word) { return FindColumn(*schema, word).ok(); };
  ARROW_RETURN_NOT_OK(At("filter", AdviseQuoting(status, condition, is_column)));
  return filter;
}

}  // namespace lechwe
