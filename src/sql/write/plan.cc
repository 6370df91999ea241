// The plans of the statements that write.
#include <arrow/type.h>

#include <duckdb/execution/operator/persistent/physical_merge_into.hpp>
#include <duckdb/execution/operator/projection/physical_projection.hpp>
#include <duckdb/execution/physical_plan_generator.hpp>
#include <duckdb/planner/expression/bound_cast_expression.hpp>
#include <duckdb/planner/expression/bound_reference_expression.hpp>
#include <duckdb/planner/operator/logical_create_table.hpp>
#include <duckdb/planner/operator/logical_delete.hpp>
#include <duckdb/planner/operator/logical_insert.hpp>
#include <duckdb/planner/operator/logical_merge_into.hpp>
#include <duckdb/planner/operator/logical_update.hpp>
#include <utility>

#include "sql/catalog/catalog.h"
#include "sql/catalog/definitions.h"
#include "sql/catalog/lake_transaction.h"
#include "sql/catalog/table_entry.h"
#include "sql/errors.h"
#include "sql/write/on_conflict.h"
#include "sql/write/sinks.h"
#include "table/read/get.h"

namespace lechwe {
namespace {

using duckdb::ClientContext;
using Expressions = duckdb::vector<duckdb::unique_ptr<duckdb::Expression>>;
using Kind = Change::Kind;
using Operator = duckdb::PhysicalOperator;
using Planner = duckdb::PhysicalPlanGenerator;
using Types = duckdb::vector<duckdb::LogicalType>;

std::shared_ptr<Target> TargetOf(duckdb::TableCatalogEntry& entry) {
  const auto table = entry.Cast<TableEntry>().shared_from_this();
  auto target = std::make_shared<Target>(nullptr, &table->sql_columns(), table->GivenColumns());
  target->begin = [table](ClientContext& context, Target& begun) {
    LakeTransaction& transaction = LakeTransaction::Of(context, table->catalog);
    begun.statement = transaction.BeginStatement(*table);
    begun.view = transaction.On(*table).view();
  };
  target->end = [table](ClientContext& context, Target& ended) {
    if (ended.statement)
      LakeTransaction::Of(context, table->catalog).EndStatement(context, *table, std::move(ended.statement));
  };
  return target;
}

Operator& Project(Planner& planner, Operator& input, Expressions values) {
  Types types;
  for (const auto& value : values) types.push_back(value->return_type);
  Operator& projection =
      planner.Make<duckdb::PhysicalProjection>(std::move(types), std::move(values), input.estimated_cardinality);
  projection.children.push_back(input);
  return projection;
}

Operator& Sink(Planner& planner, Operator& input, const Types& types, std::shared_ptr<Target> target, Change change) {
  Operator& sink = planner.Make<ChangeOperator>(types, std::move(target), std::move(change));
  sink.children.push_back(input);
  return sink;
}

// Rows keep their order: a table without a key shows it, an upsert goes by it, and sorted input is written sooner.
Change InOrder(ClientContext& context, Operator& input, Kind kind, bool returns_rows) {
  const bool ordered = Planner::PreserveInsertionOrder(context, input);
  const bool by_batch = ordered && !returns_rows && Planner::UseBatchIndex(context, input);
  return {.kind = kind, .returns_rows = returns_rows, .parallel = !ordered || by_batch, .by_batch = by_batch};
}

Change UpdateOf(const TableEntry& table, const duckdb::vector<duckdb::PhysicalIndex>& columns, Expressions values,
                const Expressions& defaults, size_t address, bool returns_rows) {
  Change change{.kind = Kind::kUpdate, .address = address, .values = std::move(values), .returns_rows = returns_rows};
  for (size_t i = 0; i < columns.size(); ++i) {
    change.columns.push_back(table.ColumnOf(columns[i]));
    if (change.values[i]->GetExpressionType() == duckdb::ExpressionType::VALUE_DEFAULT)
      change.values[i] = defaults[columns[i].index]->Copy();
  }
  return change;
}

class MergeOperator final : public duckdb::PhysicalMergeInto {
 public:
  using Actions =
      duckdb::map<duckdb::MergeActionCondition, duckdb::vector<duckdb::unique_ptr<duckdb::MergeIntoOperator>>>;

  MergeOperator(duckdb::PhysicalPlan& plan, const duckdb::LogicalMergeInto& op, Actions planned,
                std::shared_ptr<Target> target)
      : PhysicalMergeInto(plan, op.types, std::move(planned), op.row_id_start, op.source_marker, !op.return_chunk,
                          op.return_chunk),
        target_(std::move(target)) {}

  duckdb::SinkFinalizeType Finalize(duckdb::Pipeline& pipeline, duckdb::Event& event, ClientContext& context,
                                    duckdb::OperatorSinkFinalizeInput& input) const override {
    const duckdb::SinkFinalizeType outcome = PhysicalMergeInto::Finalize(pipeline, event, context, input);
    target_->end(context, *target_);
    return outcome;
  }

 private:
  std::shared_ptr<Target> target_;
};

duckdb::unique_ptr<duckdb::MergeIntoOperator> PlanAction(Planner& planner, const duckdb::LogicalMergeInto& op,
                                                         duckdb::BoundMergeIntoAction& action,
                                                         const std::shared_ptr<Target>& target) {
  auto planned = duckdb::make_uniq<duckdb::MergeIntoOperator>();
  planned->action_type = action.action_type;
  planned->condition = std::move(action.condition);
  Change change{.address = op.row_id_start, .returns_rows = op.return_chunk};
  switch (action.action_type) {
    case duckdb::MergeActionType::MERGE_UPDATE:
      change = UpdateOf(op.table.Cast<TableEntry>(), action.columns, std::move(action.expressions), op.bound_defaults,
                        op.row_id_start, op.return_chunk);
      break;
    case duckdb::MergeActionType::MERGE_DELETE:
      change.kind = Kind::kDelete;
      break;
    case duckdb::MergeActionType::MERGE_INSERT:
      planned->expressions = InsertedValues(op, action);
      break;
    default:
      planned->expressions = std::move(action.expressions);
      return planned;
  }
  planned->op =
      planner.Make<ChangeOperator>(op.return_chunk ? op.table.GetTypes() : op.types, target, std::move(change));
  return planned;
}

// The table of a CREATE TABLE AS, from the start of the query to its end.
struct Creation {
  duckdb::unique_ptr<duckdb::BoundCreateTableInfo> info;
  SqlColumns columns;
  std::unique_ptr<NewTable> table;
  std::unique_ptr<Transaction> transaction;
};

}  // namespace

Operator& LakeCatalog::PlanInsert(Context& context, Planner& planner, duckdb::LogicalInsert& op,
                                  duckdb::optional_ptr<Operator> plan) {
  Operator& input = op.column_index_map.empty() ? *plan : planner.ResolveDefaultsProjection(op, *plan);
  return Sink(planner, input, op.types, TargetOf(op.table), InOrder(context, input, Kind::kInsert, op.return_chunk));
}

Operator& LakeCatalog::PlanDelete(Context& /*context*/, Planner& planner, duckdb::LogicalDelete& op, Operator& plan) {
  const size_t address = op.expressions[0]->Cast<duckdb::BoundReferenceExpression>().index;
  return Sink(planner, plan, op.types, TargetOf(op.table),
              {.kind = Kind::kDelete, .address = address, .returns_rows = op.return_chunk});
}

Operator& LakeCatalog::PlanUpdate(Context& /*context*/, Planner& planner, duckdb::LogicalUpdate& op, Operator& plan) {
  return Sink(planner, plan, op.types, TargetOf(op.table),
              UpdateOf(op.table.Cast<TableEntry>(), op.columns, std::move(op.expressions), op.bound_defaults,
                       plan.types.size() - 1, op.return_chunk));
}

Operator& LakeCatalog::PlanMergeInto(Context& context, Planner& planner, duckdb::LogicalMergeInto& op, Operator& plan) {
  const std::shared_ptr<Target> target = TargetOf(op.table);
  if (const duckdb::BoundMergeIntoAction* upsert = AsUpsert(op)) {
    Operator& input = Project(planner, plan, InsertedValues(op, *upsert));
    return Sink(planner, input, op.types, target, InOrder(context, input, Kind::kUpsert, false));
  }
  target->is_merge = true;
  MergeOperator::Actions actions;
  for (const auto& [condition, list] : op.actions) {
    for (const auto& action : list) actions[condition].push_back(PlanAction(planner, op, *action, target));
  }
  Operator& merge = planner.Make<MergeOperator>(op, std::move(actions), target);
  merge.children.push_back(plan);
  return merge;
}

Operator& LakeCatalog::PlanCreateTableAs(Context& context, Planner& planner, duckdb::LogicalCreateTable& op,
                                         Operator& plan) {
  const arrow::Schema schema(StoredFieldsOf(context, op.info->Base()));
  const auto creation = std::make_shared<Creation>(std::move(op.info), SqlColumns(context, schema));
  const auto target = std::make_shared<Target>(nullptr, &creation->columns, AllColumns(schema));
  target->begin = [this, creation](ClientContext& client, Target& begun) {
    creation->table = NewTable::Begin(client, *this, *creation->info, /*always=*/true);
    creation->transaction = OrThrow(Transaction::Begin(creation->table->staged->table()));
    begun.statement = OrThrow(creation->transaction->NewStatement());
    begun.view = creation->transaction->view();
  };
  target->end = [creation](ClientContext& client, Target& ended) {
    const Transaction::GoOn go_on = UntilInterrupted(client);
    OrThrow(creation->transaction->Add(std::move(ended.statement), /*last=*/true, go_on));
    OrThrow(creation->table->staged->Reword(creation->transaction->Commit(go_on, false).status()));
    creation->transaction.reset();
    creation->table->Publish(client);
    creation->table.reset();
  };

  Expressions stored;
  for (size_t i = 0; i < plan.types.size(); ++i) {
    stored.push_back(duckdb::BoundCastExpression::AddCastToType(
        context, duckdb::make_uniq<duckdb::BoundReferenceExpression>(plan.types[i], i), creation->columns.types[i]));
  }
  Operator& input = Project(planner, plan, std::move(stored));
  return Sink(planner, input, op.types, target, InOrder(context, input, Kind::kInsert, false));
}

}  // namespace lechwe
