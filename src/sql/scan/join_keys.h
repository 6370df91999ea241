// Makes a join on a table's key cost the rows that it matches, and not the table. A hash join has read all of one side
// before it starts on the other, so the keys of the first are noted on their way in, and the scan of the second looks
// them up in the index. If there prove to be too many, it scans as usual.
#pragma once

#include <arrow/type_fwd.h>

#include <atomic>
#include <cstdint>
#include <duckdb/common/unique_ptr.hpp>
#include <memory>
#include <mutex>
#include <optional>

#include "table/read/key_search.h"

namespace duckdb {
class ClientContext;
class DataChunk;
class LogicalOperator;
}  // namespace duckdb

namespace lechwe {

// Any number of threads may share one. Throws as DuckDB does.
class JoinKeys {
 public:
  JoinKeys(std::shared_ptr<arrow::Schema> key, int64_t most) : key_(std::move(key)), room_(most) {}

  // Has a vector for each key column.
  void Note(duckdb::ClientContext& context, duckdb::DataChunk& keys);
  // None if there were too many.
  Result<std::optional<FoundRows>> Find(const TableView& view);

 private:
  std::shared_ptr<arrow::Schema> key_;
  std::atomic<int64_t> room_;
  std::atomic<int64_t> bytes_{0};
  std::mutex mutex_;
  arrow::RecordBatchVector batches_;
};

// Sets that up for each such join in an optimized plan.
void JoinThroughIndex(duckdb::LogicalOperator& plan);

}  // namespace lechwe
