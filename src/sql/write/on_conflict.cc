#include "sql/write/on_conflict.h"

#include <duckdb/planner/expression/bound_columnref_expression.hpp>
#include <duckdb/planner/expression/bound_constant_expression.hpp>
#include <duckdb/planner/operator/logical_projection.hpp>
#include <set>
#include <utility>

#include "sql/catalog/lake_transaction.h"
#include "sql/catalog/table_entry.h"

namespace lechwe {
namespace {

using duckdb::BoundMergeIntoAction;
using duckdb::LogicalOperator;
using duckdb::LogicalOperatorType;
using duckdb::MergeActionCondition;

// Where the projection below a MERGE computes one of its values. None for a default.
std::optional<size_t> PlaceOf(const duckdb::Expression& value) {
  if (value.GetExpressionClass() != duckdb::ExpressionClass::BOUND_COLUMN_REF) return std::nullopt;
  return value.Cast<duckdb::BoundColumnRefExpression>().binding.column_index;
}

// Whether the update makes a row the one that the insert would.
bool ReplacesWholeRows(const duckdb::LogicalMergeInto& merge, const TableEntry& table,
                       const BoundMergeIntoAction& update, const BoundMergeIntoAction& insert) {
  const auto inserted = InsertedValues(merge, insert);
  if (merge.return_chunk || update.condition || update.columns.size() != inserted.size()) return false;
  const auto& computed = merge.children[0]->expressions;
  const std::vector<int>& key = table.definition().key;
  for (size_t i = 0; i < update.columns.size(); ++i) {
    const auto is = [&](const duckdb::Expression& other) {
      const std::optional<size_t> one = PlaceOf(*update.expressions[i]);
      const std::optional<size_t> two = PlaceOf(other);
      return one && two && computed[*one]->Equals(*computed[*two]);
    };
    const size_t part = std::ranges::find(key, table.ColumnOf(update.columns[i])) - key.begin();
    if (!is(*inserted[update.columns[i].index]) &&
        (part == key.size() || !is(*update.expressions[update.columns.size() + part]))) {
      return false;
    }
  }
  return true;
}

void Rewrite(duckdb::LogicalMergeInto& merge, const TableEntry& table) {
  LogicalOperator& projection = *merge.children[0];
  LogicalOperator& join = *projection.children[0];
  if (join.type != LogicalOperatorType::LOGICAL_COMPARISON_JOIN) return;
  duckdb::unique_ptr<LogicalOperator>* source = join.children.data();
  while ((*source)->type == LogicalOperatorType::LOGICAL_PROJECTION) source = (*source)->children.data();
  if ((*source)->type != LogicalOperatorType::LOGICAL_DISTINCT) return;
  *source = std::move((*source)->children[0]);

  BoundMergeIntoAction& insert = *merge.actions.at(MergeActionCondition::WHEN_NOT_MATCHED_BY_TARGET)[0];
  if (!ReplacesWholeRows(merge, table, *merge.actions.at(MergeActionCondition::WHEN_MATCHED)[0], insert)) return;
  merge.actions.erase(MergeActionCondition::WHEN_MATCHED);
  insert.update_is_del_and_insert = true;  // It means nothing to an insert, and marks this one.
  std::set<std::optional<size_t>> needed;
  for (const auto& value : insert.expressions) needed.insert(PlaceOf(*value));
  for (size_t i = 0; i < projection.expressions.size(); ++i) {
    auto& value = projection.expressions[i];
    if (!needed.contains(i))
      value = duckdb::make_uniq<duckdb::BoundConstantExpression>(duckdb::Value(value->return_type));
  }
  projection.children[0] = std::move(join.children[0]);
}

}  // namespace

void RewriteOnConflict(duckdb::ClientContext& context, LogicalOperator& plan) {
  if (plan.type != LogicalOperatorType::LOGICAL_MERGE_INTO) {
    for (const auto& child : plan.children) RewriteOnConflict(context, *child);
    return;
  }
  auto& merge = plan.Cast<duckdb::LogicalMergeInto>();
  const auto* table = dynamic_cast<const TableEntry*>(&merge.table);
  if (table != nullptr && LakeTransaction::Of(context, table->catalog).HasOnConflict() &&
      merge.actions.contains(MergeActionCondition::WHEN_MATCHED)) {
    Rewrite(merge, *table);
  }
}

const BoundMergeIntoAction* AsUpsert(const duckdb::LogicalMergeInto& merge) {
  const BoundMergeIntoAction& first = *merge.actions.begin()->second[0];
  return first.action_type == duckdb::MergeActionType::MERGE_INSERT && first.update_is_del_and_insert ? &first
                                                                                                      : nullptr;
}

duckdb::vector<duckdb::unique_ptr<duckdb::Expression>> InsertedValues(const duckdb::LogicalMergeInto& merge,
                                                                      const BoundMergeIntoAction& action) {
  duckdb::vector<duckdb::unique_ptr<duckdb::Expression>> values;
  for (size_t i = 0; i < merge.table.GetColumns().PhysicalColumnCount(); ++i) {
    const size_t given = action.column_index_map.empty() ? i : action.column_index_map[duckdb::PhysicalIndex(i)];
    values.push_back(given == duckdb::DConstants::INVALID_INDEX ? merge.bound_defaults[i]->Copy()
                                                                : action.expressions[given]->Copy());
  }
  return values;
}

}  // namespace lechwe
