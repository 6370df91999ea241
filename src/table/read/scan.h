#pragma once

#include <arrow/type_fwd.h>

#include <cstdint>
#include <memory>
#include <vector>

#include "base/error.h"
#include "expr/filter.h"
#include "table/table_state.h"

namespace lechwe {

// Table::Scan.
Result<std::shared_ptr<arrow::RecordBatchReader>> ScanRows(ViewPtr view, const ScanOptions& options);

// What a scan reads.
struct ScanPlan {
  ViewPtr view;
  std::vector<int> columns;
  std::shared_ptr<arrow::Schema> schema;
  std::shared_ptr<const Filter> filter;  // Null if every row is wanted.
};

class BatchSource {
 public:
  virtual ~BatchSource() = default;
  // Null at the end. `wanted` is how many more rows the reader will take; a batch may hold more, or none.
  virtual Result<std::shared_ptr<arrow::RecordBatch>> Next(int64_t wanted) = 0;
};

// The live rows of a segment that pass the plan's filter.
Result<roaring::Roaring> MatchingRows(const ScanPlan& plan, const Segment& segment);

// Reads the segments from first to last.
std::unique_ptr<BatchSource> ScanSegments(std::shared_ptr<const ScanPlan> plan);
// Follows the index, in key order.
Result<std::unique_ptr<BatchSource>> ScanKeyRange(std::shared_ptr<const ScanPlan> plan, const KeyRange& range);

}  // namespace lechwe
