#include "sql/write/sinks.h"

#include <arrow/record_batch.h>
#include <arrow/type.h>

#include <array>
#include <bit>
#include <duckdb/common/types/column/column_data_collection.hpp>
#include <duckdb/common/vector_operations/vector_operations.hpp>
#include <duckdb/execution/expression_executor.hpp>
#include <mutex>
#include <utility>

#include "sql/errors.h"
#include "table/read/get.h"

namespace lechwe {
namespace {

using duckdb::DataChunk;
using duckdb::SelectionVector;
using Kind = Change::Kind;
using Types = duckdb::vector<duckdb::LogicalType>;

Types TypesOf(const SqlColumns& all, const std::vector<int>& columns) {
  Types types;
  for (const int column : columns) types.push_back(all.types[column]);
  return types;
}

// What the statement gives back.
struct Outcome final : duckdb::GlobalSinkState {
  void Return(DataChunk& chunk) {
    const std::scoped_lock lock(mutex);
    rows->Append(chunk);
  }

  std::atomic<int64_t> count{0};
  std::mutex mutex;
  std::unique_ptr<duckdb::ColumnDataCollection> rows;  // For RETURNING.
  duckdb::ColumnDataScanState read;
};

// One thread's share of a Change.
class Worker final : public duckdb::LocalSinkState {
 public:
  Worker(duckdb::ClientContext& context, const Target& target, const Change& change)
      : context_(context),
        target_(target),
        change_(change),
        columns_(change.kind == Kind::kUpdate ? change.columns : target.given),
        types_(TypesOf(*target.columns, columns_)),
        inserts_(context, LooseSchema(), types_),
        updates_(context, LooseSchema(), types_),
        executor_(context, change.values) {
    if (change.kind != Kind::kUpdate) return;
    Types types;
    for (const auto& value : change.values) types.push_back(value->return_type);
    values_.Initialize(context, types);
  }

  void Take(DataChunk& input, Outcome& outcome) {
    if (change_.kind == Kind::kUpdate) return Update(input, outcome);
    if (change_.kind == Kind::kDelete) return Delete(input, outcome);
    const uint64_t batch = change_.by_batch ? partition_info.batch_index.GetIndex() : 0;
    if (batch != batch_) Flush();
    batch_ = batch;
    Append(inserts_, input);
    outcome.count += static_cast<int64_t>(input.size());
    if (outcome.rows) outcome.Return(input);
  }

  void Flush() {
    Statement& statement = *target_.statement;
    if (auto rows = updates_.Finish()) OrThrow(statement.Update(std::move(rows)));
    if (auto rows = inserts_.Finish())
      OrThrow(statement.Insert(std::move(rows), batch_, change_.kind == Kind::kUpsert));
  }

 private:
  // The write itself refuses a NULL, and says where.
  static std::shared_ptr<arrow::Field> Loosen(const std::shared_ptr<arrow::Field>& field) {
    const arrow::DataType& type = *field->type();
    arrow::FieldVector children;
    for (const auto& child : type.fields()) children.push_back(Loosen(child));
    switch (type.id()) {
      case arrow::Type::STRUCT:
        return arrow::field(field->name(), arrow::struct_(children));
      case arrow::Type::LIST:
        return arrow::field(field->name(), arrow::list(children[0]));
      case arrow::Type::MAP:
        return arrow::field(field->name(),
                            arrow::map(children[0]->type()->field(0)->type(), children[0]->type()->field(1)));
      default:
        return field->WithNullable(true);
    }
  }

  std::shared_ptr<arrow::Schema> LooseSchema() const {
    arrow::FieldVector fields;
    for (const int column : columns_) fields.push_back(Loosen(target_.view->definition().schema->field(column)));
    return arrow::schema(std::move(fields));
  }

  void Append(BatchBuilder& builder, DataChunk& rows) {
    builder.Append(rows);
    if (builder.full()) Flush();
  }

  // Those of the input's rows, or of the `chosen` ones.
  std::span<const RowAddress> Addresses(DataChunk& input, const SelectionVector& chosen, size_t count) {
    duckdb::UnifiedVectorFormat format;
    input.data[change_.address].ToUnifiedFormat(input.size(), format);
    const auto* const ids = duckdb::UnifiedVectorFormat::GetData<int64_t>(format);
    for (size_t i = 0; i < count; ++i)
      addresses_[i] = std::bit_cast<RowAddress>(ids[format.sel->get_index(chosen.get_index(i))]);
    return {addresses_.data(), count};
  }

  [[noreturn]] static void MatchedTwice() {
    Throw(InvalidInput("several rows of the source match the same row of the table, which can change only once"));
  }

  void Delete(DataChunk& input, Outcome& outcome) {
    const std::span<const RowAddress> rows = Addresses(input, {}, input.size());
    const size_t count = target_.statement->Delete(rows, taken_.data());
    const auto was_updated = [&](RowAddress row) { return target_.statement->WasUpdated(row); };
    if (count < rows.size() && std::ranges::any_of(rows, was_updated)) MatchedTwice();
    outcome.count += static_cast<int64_t>(count);
    if (!outcome.rows) return;
    for (size_t i = 0; i < count; ++i) addresses_[i] = addresses_[taken_[i]];
    for (std::span<const RowAddress> rest = rows.first(count); !rest.empty();) {
      const auto batch = OrThrow(TakeBatch(*target_.view, columns_, rest));
      DataChunk deleted;
      deleted.Initialize(context_, types_);
      ReadBatch(context_, SqlColumns(context_, *batch->schema()), *batch, 0, deleted);
      outcome.Return(deleted);
    }
  }

  size_t PlaceOf(int column) const { return std::ranges::find(columns_, column) - columns_.begin(); }

  // A row whose key changes is deleted and inserted, as is any row of a table without a key.
  void Update(DataChunk& input, Outcome& outcome) {
    values_.Reset();
    executor_.Execute(input, values_);
    const std::vector<int>& key = target_.view->definition().key;
    std::vector<bool> moves(input.size(), key.empty());
    SelectionVector chosen(input.size());
    for (size_t part = 0; part < key.size(); ++part) {
      const size_t differ =
          duckdb::VectorOperations::DistinctFrom(values_.data[PlaceOf(key[part])], values_.data[columns_.size() + part],
                                                 nullptr, input.size(), &chosen, nullptr);
      for (size_t i = 0; i < differ; ++i) moves[chosen.get_index(i)] = true;
    }
    for (const bool moving : {false, true}) {
      size_t count = 0;
      for (size_t row = 0; row < input.size(); ++row) {
        if (moves[row] == moving) chosen.set_index(count++, row);
      }
      if (count > 0) UpdateChosen(input, chosen, count, moving, outcome);
    }
  }

  void UpdateChosen(DataChunk& input, SelectionVector& chosen, size_t count, bool moving, Outcome& outcome) {
    const std::span<const RowAddress> rows = Addresses(input, chosen, count);
    Statement& statement = *target_.statement;
    count = moving ? statement.Delete(rows, taken_.data()) : statement.MarkUpdated(rows, taken_.data());
    if (count < rows.size() && target_.is_merge) MatchedTwice();
    if (count == 0) return;
    for (size_t i = 0; i < count; ++i) chosen.set_index(i, chosen.get_index(taken_[i]));
    const auto pick = [&](const std::vector<int>& columns, DataChunk& out) {
      for (const int column : columns) out.data.emplace_back(values_.data[PlaceOf(column)]);
      out.SetCardinality(input.size());
      if (count < input.size()) out.Slice(chosen, count);
    };
    DataChunk changed;
    pick(columns_, changed);
    Append(moving ? inserts_ : updates_, changed);
    outcome.count += static_cast<int64_t>(count);
    if (!outcome.rows) return;
    DataChunk whole;
    pick(target_.given, whole);
    outcome.Return(whole);
  }

  duckdb::ClientContext& context_;
  const Target& target_;
  const Change& change_;
  const std::vector<int>& columns_;  // Of the rows that it passes on.
  const Types types_;
  BatchBuilder inserts_;
  BatchBuilder updates_;
  uint64_t batch_ = 0;
  duckdb::ExpressionExecutor executor_;
  DataChunk values_;
  std::array<RowAddress, STANDARD_VECTOR_SIZE> addresses_;
  std::array<uint32_t, STANDARD_VECTOR_SIZE> taken_;
};

}  // namespace

ChangeOperator::ChangeOperator(duckdb::PhysicalPlan& plan, Types result_types, std::shared_ptr<Target> target,
                               Change change)
    : PhysicalOperator(plan, duckdb::PhysicalOperatorType::EXTENSION, std::move(result_types), 1),
      target_(std::move(target)),
      change_(std::move(change)) {}

std::string ChangeOperator::GetName() const {
  constexpr std::array kNames{"LECHWE_INSERT", "LECHWE_UPSERT", "LECHWE_UPDATE", "LECHWE_DELETE"};
  return kNames[static_cast<size_t>(change_.kind)];
}

duckdb::OperatorPartitionInfo ChangeOperator::RequiredPartitionInfo() const {
  return change_.by_batch ? duckdb::OperatorPartitionInfo::BatchIndex()
                          : duckdb::OperatorPartitionInfo::NoPartitionInfo();
}

duckdb::unique_ptr<duckdb::GlobalSinkState> ChangeOperator::GetGlobalSinkState(duckdb::ClientContext& context) const {
  if (const auto begin = std::exchange(target_->begin, nullptr)) begin(context, *target_);
  auto outcome = duckdb::make_uniq<Outcome>();
  if (change_.returns_rows) outcome->rows = std::make_unique<duckdb::ColumnDataCollection>(context, types);
  return outcome;
}

duckdb::unique_ptr<duckdb::LocalSinkState> ChangeOperator::GetLocalSinkState(duckdb::ExecutionContext& context) const {
  return duckdb::make_uniq<Worker>(context.client, *target_, change_);
}

duckdb::SinkResultType ChangeOperator::Sink(duckdb::ExecutionContext& /*context*/, DataChunk& chunk,
                                            duckdb::OperatorSinkInput& input) const {
  input.local_state.Cast<Worker>().Take(chunk, input.global_state.Cast<Outcome>());
  return duckdb::SinkResultType::NEED_MORE_INPUT;
}

duckdb::SinkCombineResultType ChangeOperator::Combine(duckdb::ExecutionContext& /*context*/,
                                                      duckdb::OperatorSinkCombineInput& input) const {
  input.local_state.Cast<Worker>().Flush();
  return duckdb::SinkCombineResultType::FINISHED;
}

duckdb::SinkFinalizeType ChangeOperator::Finalize(duckdb::Pipeline& /*pipeline*/, duckdb::Event& /*event*/,
                                                  duckdb::ClientContext& context,
                                                  duckdb::OperatorSinkFinalizeInput& input) const {
  if (!target_->is_merge) target_->end(context, *target_);
  auto& outcome = input.global_state.Cast<Outcome>();
  if (outcome.rows) outcome.rows->InitializeScan(outcome.read);
  return duckdb::SinkFinalizeType::READY;
}

duckdb::SourceResultType ChangeOperator::GetDataInternal(duckdb::ExecutionContext& /*context*/, DataChunk& chunk,
                                                         duckdb::OperatorSourceInput& /*input*/) const {
  auto& outcome = sink_state->Cast<Outcome>();
  if (outcome.rows) {
    return outcome.rows->Scan(outcome.read, chunk) ? duckdb::SourceResultType::HAVE_MORE_OUTPUT
                                                   : duckdb::SourceResultType::FINISHED;
  }
  chunk.SetCardinality(1);
  chunk.SetValue(0, 0, duckdb::Value::BIGINT(outcome.count));
  return duckdb::SourceResultType::FINISHED;
}

}  // namespace lechwe
