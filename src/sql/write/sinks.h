// The operators at the top of a writing statement's plan. They turn DuckDB's chunks into a Statement.
#pragma once

#include <duckdb/execution/physical_operator.hpp>
#include <duckdb/planner/expression.hpp>
#include <functional>
#include <memory>
#include <vector>

#include "sql/vectors.h"
#include "table/table_state.h"
#include "table/transaction/statement.h"

namespace lechwe {

// Where the operators of one statement put their rows. A plan runs only once, as DuckDB binds anew for each run.
struct Target {
  ViewPtr view;
  const SqlColumns* columns = nullptr;
  std::vector<int> given;  // The columns that are not generated.
  std::unique_ptr<Statement> statement;
  std::function<void(duckdb::ClientContext&, Target&)> begin;  // Optional. Sets the above, when the plan runs.
  std::function<void(duckdb::ClientContext&, Target&)> end;
  bool is_merge = false;  // Which ends the statement itself, and must match each row once at most.
};

// What one operator does with its input.
struct Change {
  enum class Kind : uint8_t {
    kInsert,  // These two take the given columns.
    kUpsert,
    kUpdate,
    kDelete,
  };

  Kind kind = Kind::kInsert;
  size_t address = 0;  // Of an update or a delete: where the input has the row's address.
  // Of an update: the columns that it has, their values, and after those the values of the old key.
  std::vector<int> columns;
  duckdb::vector<duckdb::unique_ptr<duckdb::Expression>> values;
  bool returns_rows = false;  // Otherwise it gives their count.
  bool parallel = true;
  bool by_batch = false;  // The input's batch numbers give the order of its rows.
};

class ChangeOperator final : public duckdb::PhysicalOperator {
 public:
  ChangeOperator(duckdb::PhysicalPlan& plan, duckdb::vector<duckdb::LogicalType> result_types,
                 std::shared_ptr<Target> target, Change change);

  std::string GetName() const override;
  bool IsSink() const override { return true; }
  bool IsSource() const override { return true; }
  bool ParallelSink() const override { return change_.parallel; }
  bool SinkOrderDependent() const override { return true; }
  duckdb::OperatorPartitionInfo RequiredPartitionInfo() const override;

  duckdb::unique_ptr<duckdb::GlobalSinkState> GetGlobalSinkState(duckdb::ClientContext& context) const override;
  duckdb::unique_ptr<duckdb::LocalSinkState> GetLocalSinkState(duckdb::ExecutionContext& context) const override;
  duckdb::SinkResultType Sink(duckdb::ExecutionContext& context, duckdb::DataChunk& chunk,
                              duckdb::OperatorSinkInput& input) const override;
  duckdb::SinkCombineResultType Combine(duckdb::ExecutionContext& context,
                                        duckdb::OperatorSinkCombineInput& input) const override;
  duckdb::SinkFinalizeType Finalize(duckdb::Pipeline& pipeline, duckdb::Event& event, duckdb::ClientContext& context,
                                    duckdb::OperatorSinkFinalizeInput& input) const override;

 protected:
  duckdb::SourceResultType GetDataInternal(duckdb::ExecutionContext& context, duckdb::DataChunk& chunk,
                                           duckdb::OperatorSourceInput& input) const override;

 private:
  std::shared_ptr<Target> target_;
  Change change_;
};

}  // namespace lechwe
