#include "sql/client/parameters.h"

#include <arrow/array/util.h>
#include <arrow/c/bridge.h>
#include <arrow/record_batch.h>
#include <arrow/scalar.h>

#include <duckdb/function/table/arrow.hpp>
#include <duckdb/main/client_context.hpp>
#include <utility>

#include "sql/errors.h"

namespace lechwe {
namespace {

struct ToValue {
  duckdb::Value operator()(std::monostate /*null*/) const { return duckdb::Value(); }
  duckdb::Value operator()(bool value) const { return duckdb::Value::BOOLEAN(value); }
  duckdb::Value operator()(double value) const { return duckdb::Value::DOUBLE(value); }
  duckdb::Value operator()(const std::string& text) const { return {text}; }

  // Typed as the literal would be: some functions take only INTEGER, and a wider type would cast the column instead.
  duckdb::Value operator()(int64_t value) const {
    return std::in_range<int32_t>(value) ? duckdb::Value::INTEGER(static_cast<int32_t>(value))
                                         : duckdb::Value::BIGINT(value);
  }

  duckdb::Value operator()(const std::shared_ptr<arrow::Scalar>& scalar) const {
    if (!scalar) return duckdb::Value();
    const auto row = arrow::RecordBatch::Make(arrow::schema({arrow::field("value", scalar->type)}), 1,
                                              {OrThrow(arrow::MakeArrayFromScalar(*scalar, 1))});
    duckdb::ArrowSchemaWrapper schema;
    auto array = duckdb::make_uniq<duckdb::ArrowArrayWrapper>();
    OrThrow(arrow::ExportRecordBatch(*row, &array->arrow_array, &schema.arrow_schema));
    duckdb::ArrowTableSchema table;
    duckdb::ArrowTableFunction::PopulateArrowTableSchema(context, table, schema.arrow_schema);
    table.GetColumns().at(0)->ThrowIfInvalid();

    duckdb::ArrowScanLocalState scan(std::move(array), context);
    duckdb::DataChunk chunk;
    chunk.Initialize(context, table.GetTypes(), 1);
    chunk.SetCardinality(1);
    duckdb::ArrowTableFunction::ArrowToDuckDB(scan, table.GetColumns(), chunk);
    return chunk.GetValue(0, 0);
  }

  duckdb::ClientContext& context;
};

}  // namespace

std::vector<BoundParameters> ShareOutParameters(
    duckdb::ClientContext& context, const SqlOptions& options,
    const duckdb::vector<duckdb::unique_ptr<duckdb::SQLStatement>>& statements) {
  std::vector<BoundParameters> shares(statements.size());
  const auto give = [&](const std::string& name, const Parameter& parameter) {
    const auto value = CatchingSql([&]() -> Result<duckdb::Value> { return std::visit(ToValue{context}, parameter); });
    if (!value.ok()) Throw(At("parameter $" + name, value.status()));
    bool taken = false;
    for (size_t i = 0; i < statements.size(); ++i) {
      if (!statements[i]->named_param_map.contains(name)) continue;
      if (!shares[i].emplace(name, *value).second) Throw(InvalidInput("parameter ${} was given twice", name));
      taken = true;
    }
    if (!taken) Throw(InvalidInput("a value was given for parameter ${}, which the SQL does not have", name));
  };
  for (size_t i = 0; i < options.parameters.size(); ++i) give(std::to_string(i + 1), options.parameters[i]);
  for (const auto& [name, parameter] : options.named_parameters) give(name, parameter);

  for (size_t i = 0; i < statements.size(); ++i) {
    if (statements[i]->type == duckdb::StatementType::PREPARE_STATEMENT) continue;  // EXECUTE will bring them.
    for (const auto& [name, position] : statements[i]->named_param_map) {
      if (!shares[i].contains(name)) Throw(InvalidInput("no value was given for parameter ${}", name));
    }
  }
  return shares;
}

}  // namespace lechwe
