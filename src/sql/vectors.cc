#include "sql/vectors.h"

#include <arrow/c/bridge.h>
#include <arrow/record_batch.h>
#include <arrow/util/byte_size.h>

#include <algorithm>
#include <duckdb/common/arrow/arrow_appender.hpp>
#include <duckdb/function/table/arrow.hpp>
#include <utility>

#include "expr/arrow_export.h"
#include "sql/errors.h"

namespace lechwe {

SqlColumns::SqlColumns(duckdb::ClientContext& context, const arrow::Schema& schema) {
  duckdb::ArrowSchemaWrapper exported;
  OrThrow(arrow::ExportSchema(schema, &exported.arrow_schema));
  duckdb::ArrowTableSchema table;
  duckdb::ArrowTableFunction::PopulateArrowTableSchema(context, table, exported.arrow_schema);
  names = table.GetNames();
  types = table.GetTypes();
  for (size_t i = 0; i < types.size(); ++i) forms.push_back(table.GetColumns().at(i));
}

ArrayReader::ArrayReader(duckdb::ClientContext& context, const arrow::Array& array, const duckdb::ArrowType& form)
    : state_(std::make_unique<duckdb::ArrowArrayScanState>(context)), form_(&form) {
  state_->owned_data = duckdb::make_shared_ptr<duckdb::ArrowArrayWrapper>();
  OrThrow(ExportForDuckDb(array, &state_->owned_data->arrow_array));
}

ArrayReader::ArrayReader(ArrayReader&&) noexcept = default;
ArrayReader& ArrayReader::operator=(ArrayReader&&) noexcept = default;
ArrayReader::~ArrayReader() = default;

void ArrayReader::Read(size_t first, size_t count, duckdb::Vector& out) {
  ArrowArray& array = state_->owned_data->arrow_array;
  duckdb::ArrowToDuckDBConversion::SetValidityMask(out, array, first, count, 0, -1);
  duckdb::ArrowToDuckDBConversion::ColumnArrowToDuckDB(out, array, first, *state_, count, *form_);
}

void ReadBatch(duckdb::ClientContext& context, const SqlColumns& columns, const arrow::RecordBatch& batch, size_t first,
               duckdb::DataChunk& out) {
  const size_t count = std::min<size_t>(STANDARD_VECTOR_SIZE, batch.num_rows() - first);
  for (int i = 0; i < batch.num_columns(); ++i)
    ArrayReader(context, *batch.column(i), *columns.forms[i]).Read(first, count, out.data[i]);
  out.SetCardinality(count);
}

BatchBuilder::BatchBuilder(duckdb::ClientContext& context, std::shared_ptr<arrow::Schema> schema,
                           duckdb::vector<duckdb::LogicalType> types)
    : context_(context), schema_(std::move(schema)), types_(std::move(types)) {}

BatchBuilder::~BatchBuilder() = default;

void BatchBuilder::Append(duckdb::DataChunk& chunk) {
  if (!appender_) {
    // Not the connection's own settings, which could ask for other layouts than the stored types have.
    const duckdb::ClientProperties stored("UTC", duckdb::ArrowOffsetSize::REGULAR, false, false, false,
                                          duckdb::ArrowFormatVersion::V1_0, &context_);
    const duckdb::idx_t capacity = most_rows_ > STANDARD_VECTOR_SIZE ? most_rows_ : chunk.size();
    appender_ = std::make_unique<duckdb::ArrowAppender>(
        types_, capacity, stored,
        duckdb::unordered_map<duckdb::idx_t, const duckdb::shared_ptr<duckdb::ArrowTypeExtensionData>>());
  }
  appender_->Append(chunk, 0, chunk.size(), chunk.size());
  rows_ += static_cast<int64_t>(chunk.size());
}

std::shared_ptr<arrow::RecordBatch> BatchBuilder::Finish() {
  constexpr int64_t kBatchBytes = 2 << 20;
  constexpr int64_t kMostRows = 30 << 10;  // Room for one more chunk leaves buffers at a power of two.
  if (rows_ == 0) return nullptr;
  ArrowArray array = std::exchange(appender_, nullptr)->Finalize();
  std::shared_ptr<arrow::RecordBatch> batch = OrThrow(arrow::ImportRecordBatch(&array, schema_));
  const int64_t row_bytes = 1 + arrow::util::TotalBufferSize(*batch) / std::exchange(rows_, 0);
  most_rows_ = std::clamp<int64_t>(kBatchBytes / row_bytes, 1, kMostRows);
  return batch;
}

duckdb::Value ToSql(const Value& value, const duckdb::LogicalType& type) {
  if (const auto* truth = std::get_if<bool>(&value)) return duckdb::Value::BOOLEAN(*truth);
  if (const auto* number = std::get_if<int64_t>(&value)) return duckdb::Value::Numeric(type, *number);
  if (const auto* real = std::get_if<double>(&value)) {
    return type.id() == duckdb::LogicalTypeId::FLOAT ? duckdb::Value::FLOAT(static_cast<float>(*real))
                                                     : duckdb::Value::DOUBLE(*real);
  }
  if (const auto* text = std::get_if<std::string>(&value))
    return type.id() == duckdb::LogicalTypeId::BLOB ? duckdb::Value::BLOB_RAW(*text) : duckdb::Value(*text);
  if (const auto* decimal = std::get_if<arrow::Decimal128>(&value)) {
    const uint8_t width = duckdb::DecimalType::GetWidth(type);
    const uint8_t scale = duckdb::DecimalType::GetScale(type);
    return type.InternalType() == duckdb::PhysicalType::INT128
               ? duckdb::Value::DECIMAL(duckdb::hugeint_t(decimal->high_bits(), decimal->low_bits()), width, scale)
               : duckdb::Value::DECIMAL(static_cast<int64_t>(decimal->low_bits()), width, scale);
  }
  return duckdb::Value(type);
}

}  // namespace lechwe
