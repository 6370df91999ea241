#include "expr/formula.h"

#include <arrow/c/bridge.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>

#include <duckdb/common/arrow/arrow_appender.hpp>
#include <duckdb/execution/expression_executor.hpp>
#include <utility>

#include "expr/database.h"
#include "expr/row_expression.h"
#include "expr/schema_text.h"

namespace lechwe {

Result<Formula> Formula::Parse(const std::string& sql, const arrow::Schema& schema,
                               std::shared_ptr<arrow::DataType> type) {
  const auto expression = std::make_shared<RowExpression>();
  ARROW_RETURN_NOT_OK(CatchDuckDb([&] { return expression->Bind(sql, schema); }));
  // Its buffers are taken for those of `type`.
  ARROW_ASSIGN_OR_RAISE(const auto found, StoredTypeOf(expression->bound().return_type));
  if (!found->Equals(*type) && (found->id() != arrow::Type::TIMESTAMP || type->id() != found->id())) {
    return InvalidInput("it is of type {}, and not {}", found->ToString(), type->ToString());
  }
  Formula formula;
  formula.expression_ = expression;
  formula.type_ = std::move(type);
  return formula;
}

const std::vector<int>& Formula::columns() const { return expression_->columns(); }

Result<std::shared_ptr<arrow::Array>> Formula::Evaluate(const arrow::RecordBatch& batch) const {
  ArrowArray exported{};
  ARROW_RETURN_NOT_OK(CatchDuckDb([&] {
    duckdb::ClientContext& context = expression_->context();
    const duckdb::vector<duckdb::LogicalType> types{expression_->bound().return_type};
    duckdb::ExpressionExecutor executor(context, expression_->bound());
    duckdb::DataChunk values;
    values.Initialize(context, types);
    duckdb::ClientProperties layout;  // Arrow's classic one.
    layout.client_context = context;
    duckdb::ArrowAppender appender(types, batch.num_rows(), layout, {});
    ARROW_RETURN_NOT_OK(expression_->ForEachChunk(batch, [&](duckdb::DataChunk& chunk, int64_t /*first*/) {
      values.Reset();
      executor.Execute(chunk, values);
      appender.Append(values, 0, chunk.size(), chunk.size());
    }));
    exported = appender.Finalize();
    return Status::OK();
  }));
  ARROW_ASSIGN_OR_RAISE(const auto imported,
                        arrow::ImportRecordBatch(&exported, arrow::schema({arrow::field("", type_)})));
  return imported->column(0);
}

}  // namespace lechwe
