#include "sql/scan/join_keys.h"

#include <arrow/record_batch.h>
#include <arrow/util/byte_size.h>

#include <duckdb/common/vector_operations/vector_operations.hpp>
#include <duckdb/execution/expression_executor_state.hpp>
#include <duckdb/planner/expression/bound_columnref_expression.hpp>
#include <duckdb/planner/expression/bound_function_expression.hpp>
#include <duckdb/planner/operator/logical_comparison_join.hpp>
#include <duckdb/planner/operator/logical_filter.hpp>
#include <duckdb/planner/operator/logical_get.hpp>
#include <utility>

#include "base/memory.h"
#include "sql/errors.h"
#include "sql/scan/scan.h"
#include "sql/vectors.h"
#include "table/read/get.h"

namespace lechwe {
namespace {

using duckdb::JoinType;
using duckdb::LogicalOperator;
using duckdb::LogicalOperatorType;

// Looking a key up costs about as much as scanning this many rows and probing the join with them.
constexpr int64_t kRowsPerLookup = 32;

struct Noting final : duckdb::FunctionData {
  explicit Noting(std::shared_ptr<JoinKeys> noted) : keys(std::move(noted)) {}
  duckdb::unique_ptr<FunctionData> Copy() const override { return duckdb::make_uniq<Noting>(keys); }
  bool Equals(const FunctionData& other) const override { return keys == other.Cast<Noting>().keys; }

  std::shared_ptr<JoinKeys> keys;
};

void NoteKeys(duckdb::DataChunk& keys, duckdb::ExpressionState& state, duckdb::Vector& result) {
  state.expr.Cast<duckdb::BoundFunctionExpression>().bind_info->Cast<Noting>().keys->Note(state.GetContext(), keys);
  result.Reference(duckdb::Value::BOOLEAN(true));
}

// Whether a row of the probe side that matches nothing leaves no trace.
bool DropsUnmatched(const LogicalOperator& plan) {
  if (plan.type != LogicalOperatorType::LOGICAL_COMPARISON_JOIN) return false;
  const JoinType type = plan.Cast<duckdb::LogicalComparisonJoin>().join_type;
  return type == JoinType::INNER || type == JoinType::SEMI || type == JoinType::RIGHT || type == JoinType::RIGHT_SEMI ||
         type == JoinType::RIGHT_ANTI;
}

// The scan that feeds an operator through nothing but filters and projections, and so starts with it.
LogicalOperator& SourceOf(LogicalOperator& plan) {
  const bool passes =
      plan.type == LogicalOperatorType::LOGICAL_FILTER || plan.type == LogicalOperatorType::LOGICAL_PROJECTION;
  return passes ? SourceOf(*plan.children[0]) : plan;
}

// Whether an expression over the output of `plan` is that very column of its source.
bool IsColumn(const duckdb::Expression& expression, LogicalOperator& plan, int column) {
  if (expression.GetExpressionClass() != duckdb::ExpressionClass::BOUND_COLUMN_REF) return false;
  const duckdb::idx_t place = expression.Cast<duckdb::BoundColumnRefExpression>().binding.column_index;
  if (plan.type == LogicalOperatorType::LOGICAL_FILTER) return IsColumn(expression, *plan.children[0], column);
  if (plan.type == LogicalOperatorType::LOGICAL_PROJECTION)
    return IsColumn(*plan.expressions[place], *plan.children[0], column);
  return std::cmp_equal(plan.Cast<duckdb::LogicalGet>().GetColumnIds()[place].GetPrimaryIndex(), column);
}

void NoteKeysForScan(duckdb::LogicalComparisonJoin& join) {
  ScanBinding* const scan = AsScan(SourceOf(*join.children[0]));
  if (scan == nullptr || !scan->view->keys) return;
  const TableDefinition& table = scan->view->definition();
  duckdb::vector<duckdb::unique_ptr<duckdb::Expression>> keys;
  duckdb::vector<duckdb::LogicalType> types;
  for (const int column : table.key) {
    const auto condition = std::ranges::find_if(join.conditions, [&](const duckdb::JoinCondition& candidate) {
      return candidate.comparison == duckdb::ExpressionType::COMPARE_EQUAL && !candidate.right->IsVolatile() &&
             IsColumn(*candidate.left, *join.children[0], column);
    });
    if (condition == join.conditions.end()) return;
    keys.push_back(condition->right->Copy());
    types.push_back(condition->right->return_type);
  }

  scan->join_keys =
      std::make_shared<JoinKeys>(SelectColumns(*table.schema, table.key), CountLiveRows(*scan->view) / kRowsPerLookup);
  duckdb::ScalarFunction note("note_keys", std::move(types), duckdb::LogicalType::BOOLEAN, NoteKeys);
  note.SetStability(duckdb::FunctionStability::VOLATILE);
  note.SetNullHandling(duckdb::FunctionNullHandling::SPECIAL_HANDLING);
  auto filter = duckdb::make_uniq<duckdb::LogicalFilter>(duckdb::make_uniq<duckdb::BoundFunctionExpression>(
      duckdb::LogicalType::BOOLEAN, std::move(note), std::move(keys), duckdb::make_uniq<Noting>(scan->join_keys)));
  filter->SetEstimatedCardinality(join.children[1]->estimated_cardinality);
  filter->AddChild(std::move(join.children[1]));
  join.children[1] = std::move(filter);
}

}  // namespace

void JoinKeys::Note(duckdb::ClientContext& context, duckdb::DataChunk& keys) {
  const auto count = static_cast<int64_t>(keys.size());
  if (room_.fetch_sub(count) < count) return;
  duckdb::DataChunk whole;  // NULL matches no key.
  whole.InitializeEmpty(keys.GetTypes());
  whole.Reference(keys);
  for (duckdb::Vector& part : whole.data) {
    duckdb::UnifiedVectorFormat format;
    part.ToUnifiedFormat(whole.size(), format);
    if (format.validity.AllValid()) continue;
    duckdb::SelectionVector valid(whole.size());
    duckdb::idx_t kept = 0;
    for (duckdb::idx_t i = 0; i < whole.size(); ++i) {
      if (format.validity.RowIsValid(format.sel->get_index(i))) valid.set_index(kept++, i);
    }
    if (kept == 0) return;
    whole.Slice(valid, kept);
  }
  BatchBuilder builder(context, key_, keys.GetTypes());
  builder.Append(whole);
  auto batch = builder.Finish();
  if (!batch) return;
  bytes_ += arrow::util::TotalBufferSize(*batch);
  if (bytes_ > MemoryBudget() / 32) room_ = -1;
  const std::scoped_lock lock(mutex_);
  batches_.push_back(std::move(batch));
}

Result<std::optional<FoundRows>> JoinKeys::Find(const TableView& view) {
  const std::scoped_lock lock(mutex_);
  if (room_ >= 0) return FindKeys(view, batches_);
  batches_.clear();
  return std::nullopt;
}

void JoinThroughIndex(LogicalOperator& plan) {
  for (const auto& child : plan.children) JoinThroughIndex(*child);
  if (DropsUnmatched(plan)) NoteKeysForScan(plan.Cast<duckdb::LogicalComparisonJoin>());
}

}  // namespace lechwe
