#include "expr/filter.h"

#include <arrow/array/array_primitive.h>
#include <arrow/buffer.h>
#include <arrow/record_batch.h>
#include <arrow/util/bit_util.h>

#include <duckdb/execution/expression_executor.hpp>
#include <utility>

#include "expr/database.h"
#include "expr/row_expression.h"
#include "schema/definition.h"

namespace lechwe {
namespace {

class DuckDbFilter final : public Filter {
 public:
  Status Bind(const std::string& condition, const arrow::Schema& schema, const Parameters& parameters) {
    ARROW_RETURN_NOT_OK(expression_.Bind(condition, schema, parameters));
    const duckdb::LogicalType& type = expression_.bound().return_type;
    if (type.id() == duckdb::LogicalTypeId::BOOLEAN) return Status::OK();
    return InvalidInput("must be true or false, but is of type {}", type.ToString());
  }

  const std::vector<int>& columns() const override { return expression_.columns(); }
  const Predicate& predicate() const override { return expression_.predicate(); }

  Result<std::shared_ptr<arrow::BooleanArray>> Evaluate(const arrow::RecordBatch& batch) const override {
    ARROW_ASSIGN_OR_RAISE(auto keep, arrow::AllocateEmptyBitmap(batch.num_rows()));
    ARROW_RETURN_NOT_OK(At("filter", CatchDuckDb([&] { return Select(batch, keep->mutable_data()); })));
    return std::make_shared<arrow::BooleanArray>(batch.num_rows(), std::move(keep));
  }

 private:
  Status Select(const arrow::RecordBatch& batch, uint8_t* keep) const {
    duckdb::ExpressionExecutor executor(expression_.context(), expression_.bound());
    duckdb::SelectionVector selected(STANDARD_VECTOR_SIZE);
    return expression_.ForEachChunk(batch, [&](duckdb::DataChunk& chunk, int64_t first) {
      const duckdb::idx_t count = executor.SelectExpression(chunk, selected);
      if (count == chunk.size()) {
        arrow::bit_util::SetBitsTo(keep, first, static_cast<int64_t>(count), true);
        return;
      }
      for (duckdb::idx_t i = 0; i < count; ++i) {
        arrow::bit_util::SetBit(keep, first + static_cast<int64_t>(selected.get_index(i)));
      }
    });
  }

  RowExpression expression_;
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
