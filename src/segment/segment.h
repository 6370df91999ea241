// A segment is an immutable Parquet file, and the bitmap of those of its rows that have since died.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <roaring/roaring.hh>
#include <string>
#include <utility>
#include <vector>

#include "base/ids.h"
#include "base/lazy.h"
#include "schema/placement.h"
#include "schema/predicate.h"

namespace lechwe {

// What a table that tracks its rows gives those of one file, unless the file stores other values for them.
struct FreshRowIds {
  bool operator==(const FreshRowIds&) const = default;

  int64_t first;    // The id of its first row. The others follow.
  int64_t version;  // That added it.
};

// One object stands for a file in every snapshot that follows from the one it appeared in, so caches stay warm.
struct SegmentFile {
  template <typename StatisticsOrLoader>
  SegmentFile(std::string path, int64_t bytes, int64_t rows, StatisticsOrLoader statistics)
      : path(std::move(path)), bytes(bytes), rows(rows), statistics(std::move(statistics)) {}

  // Another object for the same file, for which nothing is cached.
  template <typename StatisticsOrLoader>
  std::shared_ptr<SegmentFile> CopyWith(StatisticsOrLoader other_statistics) const {
    auto copy = std::make_shared<SegmentFile>(path, bytes, rows, std::move(other_statistics));
    copy->foreign = foreign;
    copy->place = place;
    copy->partition_columns = partition_columns;
    copy->physical = physical;
    copy->clustering = clustering;
    copy->row_ids = row_ids;
    copy->contents = contents;
    copy->derive = derive;
    copy->group = group;
    return copy;
  }

  // The file that must exist for its rows to be read.
  std::string stored_path() const { return derive ? path.substr(0, path.rfind('#')) : path; }

  CacheId cache_id = NewCacheId();
  std::string path;  // As Storage takes it.
  int64_t bytes;
  int64_t rows;  // Dead ones too. Below 2^32.
  Lazy<Statistics> statistics;
  bool foreign = false;  // Another engine wrote it, so its keys may be live elsewhere too.
  Place place;
  // As in the table's definition. A change of schema gives each file a new object.
  std::vector<int> partition_columns;
  std::shared_ptr<const PhysicalSchema> physical;
  std::string clustering;  // Names the order of its rows, if compaction put them in one other than the key's.
  std::optional<FreshRowIds> row_ids;  // None until it is committed.
  // Set for a segment that only this process has, made of rows that wait in the write-ahead log.
  std::shared_ptr<arrow::Buffer> contents;
  // Set if the table stores the rows in another form, such as a Hudi log. Gives them as Parquet, always in one order.
  // The path is then that of the stored file, '#' and a word.
  std::function<Result<std::shared_ptr<arrow::Buffer>>()> derive;
  uint64_t group = 0;  // The same for files that the format can only replace together. Zero if it stands alone.
};

struct DeadRows {
  explicit DeadRows(roaring::Roaring rows) : count(static_cast<int64_t>(rows.cardinality())), bitmap(std::move(rows)) {}
  DeadRows(int64_t count, Lazy<roaring::Roaring>::Loader load) : count(count), bitmap(std::move(load)) {}

  int64_t count;
  Lazy<roaring::Roaring> bitmap;
};

struct Segment {
  int64_t dead_rows() const { return dead ? dead->count : 0; }
  int64_t live_rows() const { return file->rows - dead_rows(); }

  std::shared_ptr<const SegmentFile> file;
  std::shared_ptr<const DeadRows> dead;  // Null if every row is live.
};

}  // namespace lechwe
