// What a log does to its slice, worked out once and kept beside the index: the rows that it kills, and its own as
// Parquet. It can always be worked out again.
//
//   FILE.rows = magic "LECHWROW" | format u32 | crc32 u32 | head_bytes u64 | head | Parquet
//   head      = chain u64 | records u64 | rows u64 | crc32 of the Parquet u32 | instant_bytes u32 | foreign instant |
//               for each earlier segment: bitmap_bytes u32, a portable Roaring bitmap
//
// The numbers are little-endian, and the first CRC covers the head.
#pragma once

#include <arrow/type_fwd.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <roaring/roaring.hh>
#include <string>
#include <vector>

#include "base/error.h"
#include "storage/storage.h"

namespace lechwe::hudi {

struct ResolvedLog {
  uint64_t chain = 0;   // A hash of the slice's files and segments up to this one.
  int64_t records = 0;  // Deletes too.
  int64_t rows = 0;
  std::string foreign_instant;          // The last at which another engine wrote any of it.
  std::vector<roaring::Roaring> kills;  // For each earlier segment of the slice.
  std::shared_ptr<arrow::Buffer> parquet;
};

// Not synced, and failure costs only time.
void SaveResolved(Storage& storage, const std::string& segment_path, const ResolvedLog& log);
void RemoveResolved(Storage& storage, const std::string& segment_path);
// None if it is missing or damaged. The Parquet is left out, unread, unless it is wanted.
std::optional<ResolvedLog> LoadResolved(Storage& storage, const std::string& segment_path, bool with_parquet);

// The rows as a segment's contents. Columns keep their names and types. Null if there are no rows.
Result<std::shared_ptr<arrow::Buffer>> AsParquet(const arrow::Table& rows);

}  // namespace lechwe::hudi
