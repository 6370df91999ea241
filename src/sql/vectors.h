// Moves rows between Arrow's arrays and DuckDB's vectors. All of it throws as DuckDB does.
#pragma once

#include <arrow/type_fwd.h>

#include <cstdint>
#include <duckdb/common/types/data_chunk.hpp>
#include <memory>

#include "lechwe/value.h"

namespace duckdb {
class ArrowAppender;
class ArrowType;
struct ArrowArrayScanState;
}  // namespace duckdb

namespace lechwe {

// The columns of an Arrow schema, as DuckDB sees them.
struct SqlColumns {
  SqlColumns(duckdb::ClientContext& context, const arrow::Schema& schema);

  duckdb::vector<std::string> names;
  duckdb::vector<duckdb::LogicalType> types;
  std::vector<duckdb::shared_ptr<duckdb::ArrowType>> forms;
};

// Hands an array to DuckDB a vector at a time, without a copy wherever the two layouts agree.
class ArrayReader {
 public:
  ArrayReader(duckdb::ClientContext& context, const arrow::Array& array, const duckdb::ArrowType& form);
  ArrayReader(ArrayReader&&) noexcept;
  ArrayReader& operator=(ArrayReader&&) noexcept;
  ~ArrayReader();

  void Read(size_t first, size_t count, duckdb::Vector& out);

 private:
  std::unique_ptr<duckdb::ArrowArrayScanState> state_;
  const duckdb::ArrowType* form_;
};

// Reads the rows of `batch` from `first` on, as many as fit.
void ReadBatch(duckdb::ClientContext& context, const SqlColumns& columns, const arrow::RecordBatch& batch, size_t first,
               duckdb::DataChunk& out);

// Gathers chunks into batches of a few megabytes.
class BatchBuilder {
 public:
  BatchBuilder(duckdb::ClientContext& context, std::shared_ptr<arrow::Schema> schema,
               duckdb::vector<duckdb::LogicalType> types);
  ~BatchBuilder();

  void Append(duckdb::DataChunk& chunk);
  bool full() const { return rows_ >= most_rows_; }
  // Null if there are no rows.
  std::shared_ptr<arrow::RecordBatch> Finish();

 private:
  duckdb::ClientContext& context_;
  std::shared_ptr<arrow::Schema> schema_;
  duckdb::vector<duckdb::LogicalType> types_;
  std::unique_ptr<duckdb::ArrowAppender> appender_;
  int64_t rows_ = 0;
  int64_t most_rows_ = STANDARD_VECTOR_SIZE;  // Until the size of a row is known.
};

// For NULL, or a value of a flat column in its own form.
duckdb::Value ToSql(const Value& value, const duckdb::LogicalType& type);

}  // namespace lechwe
