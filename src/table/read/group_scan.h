// Reads one row group of a scan. Rows are never merged by key: a dead row is just a bit that is clear in the selection.
#pragma once

#include <arrow/type_fwd.h>

#include <cstdint>
#include <memory>

#include "segment/reader.h"
#include "table/read/scan.h"

namespace lechwe {

// A bit for each row of a file from `first` to `end`, set if it is live. `dead` may be null.
Result<std::shared_ptr<arrow::Buffer>> LiveBits(const DeadRows* dead, int64_t first, int64_t end);

// The first `wanted` of the group's live rows that pass the filter. `dead` may be null.
Result<std::shared_ptr<arrow::RecordBatch>> ScanGroup(const ScanPlan& plan, const SegmentReader& reader,
                                                      const DeadRows* dead, int group, int64_t wanted);

}  // namespace lechwe
