// An expression over the columns of one row, bound by DuckDB and run on Arrow batches. Private to this folder. It
// throws as DuckDB does.
#pragma once

#include <arrow/type_fwd.h>

#include <cstdint>
#include <duckdb/function/table/arrow.hpp>
#include <duckdb/main/connection.hpp>
#include <duckdb/planner/expression.hpp>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "base/error.h"
#include "lechwe/parameter.h"
#include "schema/predicate.h"

namespace lechwe {

class RowExpression {
 public:
  Status Bind(const std::string& sql, const arrow::Schema& schema, const Parameters& parameters = {});

  duckdb::ClientContext& context() const { return *connection_->context; }
  // Over the chunks of ForEachChunk.
  const duckdb::Expression& bound() const { return *expression_; }
  // Those that it reads, ascending.
  const std::vector<int>& columns() const { return columns_; }
  // Of a condition.
  const Predicate& predicate() const { return predicate_; }

  // `batch` holds columns(), in that order. `first` is the row at which the chunk starts.
  Status ForEachChunk(const arrow::RecordBatch& batch,
                      const std::function<void(duckdb::DataChunk& chunk, int64_t first)>& visit) const;

 private:
  void ResolveColumns();

  std::unique_ptr<duckdb::Connection> connection_;
  duckdb::ArrowTableSchema table_;
  duckdb::unique_ptr<duckdb::Expression> expression_;
  std::vector<int> columns_;
  duckdb::vector<duckdb::LogicalType> types_;  // Of columns_.
  Predicate predicate_;
};

}  // namespace lechwe
