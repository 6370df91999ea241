#pragma once

#include <arrow/type_fwd.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "base/error.h"
#include "schema/definition.h"
#include "segment/segment.h"
#include "storage/storage.h"

namespace lechwe {

// A flat column that a file holds after the table's own, and that scans never show.
struct HiddenColumn {
  std::string name;
  std::shared_ptr<arrow::Array> values;  // One for each row.
};

// The rows of a new segment. They are fetched one column of one row group at a time, and so never held all at once.
struct SegmentRows {
  int64_t count = 0;
  int64_t row_bytes = 0;  // In memory, on average.
  // Gives them in one or more pieces. Called from several threads. After a CapacityError, fewer rows are asked for.
  std::function<Result<arrow::ArrayVector>(int column, int64_t begin, int64_t end)> fetch;
  Place place;             // Of every row.
  std::string clustering;  // As in SegmentFile.
  // Optional, and ascending. A row group ends before each of these rows.
  std::vector<int64_t> group_ends;
  std::vector<HiddenColumn> hidden;
  std::function<Properties()> notes;  // Optional. For the footer, and called once every row has been fetched.
};

// Fills `file`, which is at `path`, with Parquet that has page checksums and an offset index. Works on all cores.
// Partition columns are neither fetched nor stored. The caller finishes the file.
Result<std::shared_ptr<SegmentFile>> WriteSegment(NewFile& file, const std::string& path, const TableDefinition& table,
                                                  const SegmentRows& rows);

}  // namespace lechwe
