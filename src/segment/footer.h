// What a data file's footer says, and where the table's columns are in the file.
#pragma once

#include <arrow/type_fwd.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/vec.h"
#include "schema/physical.h"
#include "segment/cell.h"
#include "segment/segment.h"
#include "storage/storage.h"

namespace parquet {
class FileMetaData;
}

namespace lechwe {

struct FileColumn {
  int field = -1;  // In the file, if it is read from there.
  int first_leaf = 0;
  int leaves = 0;
  std::optional<CellType> cells;  // Set if the column is flat, and stored as the table's type needs.
  Value constant;                 // Of every row, if there is no field: a partition's value, or NULL.
};

struct Footer {
  // Reads the rest, given the path and the schema. It may throw, as libparquet does.
  Status Read(const ReadableFile& contents, const SegmentFile& file);

  std::string path;  // For messages.
  std::shared_ptr<arrow::Schema> schema;
  PhysicalSchema physical;  // Without its text.
  CacheId cache_id = NewCacheId();
  int64_t bytes = 0;  // In the file.
  std::shared_ptr<parquet::FileMetaData> metadata;
  bool sealed = false;                // Lechwe wrote the file.
  std::vector<FileColumn> columns;    // One for each of the schema.
  std::vector<int64_t> group_starts;  // And the end of the last.
};

// Appends to `out`, and leaves room after it for decoders that read past the end.
Status ReadRange(const ReadableFile& file, int64_t offset, int64_t bytes, Bytes& out);

}  // namespace lechwe
