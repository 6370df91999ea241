// Reads a segment's file: whole row groups for scans, and chosen rows through the offset index.
#pragma once

#include <arrow/type_fwd.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/vec.h"
#include "segment/cell.h"
#include "segment/footer.h"
#include "segment/segment.h"
#include "storage/storage.h"

namespace parquet {
class ColumnChunkMetaData;
}  // namespace parquet

namespace lechwe {

class PageDecoder;
struct LeafLayout;
struct LeafPages;
struct Page;
struct PageDirectory;

// Columns are numbered and typed as in the table's schema; one that the file lacks is NULL, and a partition column has
// the value of the file's place. Dead rows are read like any other. Every page is checked against its checksum. Any
// number of threads may share one reader.
class SegmentReader {
 public:
  using ArrayResult = Result<std::shared_ptr<arrow::Array>>;

  // Cheap once the footer is cached. The reader holds the file open.
  static Result<std::shared_ptr<const SegmentReader>> Open(Storage& storage, const SegmentFile& file,
                                                           const std::shared_ptr<arrow::Schema>& schema);
  // Drops the footer and closes the file, unless someone is reading it.
  static void Forget(const SegmentFile& file);

  SegmentReader(std::shared_ptr<const Footer> footer, std::shared_ptr<const ReadableFile> file)
      : footer_(std::move(footer)), file_(std::move(file)) {}

  int groups() const { return static_cast<int>(footer_->group_starts.size()) - 1; }
  // With groups(), the end of the last.
  int64_t GroupStart(int group) const { return footer_->group_starts[group]; }
  int64_t GroupRows(int group) const { return footer_->group_starts[group + 1] - footer_->group_starts[group]; }
  int GroupOf(uint32_t row) const;
  // The value of every row, if the file does not store the column.
  const Value* ConstantOf(int column) const {
    return footer_->columns[column].field < 0 ? &footer_->columns[column].constant : nullptr;
  }
  // Only the entries of `columns` are filled.
  Statistics GroupStatistics(int group, std::span<const int> columns) const;
  // About how much memory a row of these columns takes once decoded.
  int64_t RowBytes(std::span<const int> columns) const;

  // Decodes the columns on all cores. `selection`, if given, is true in the rows of the group to keep: one at least.
  Result<arrow::ArrayVector> ReadGroup(int group, std::span<const int> columns,
                                       const std::shared_ptr<arrow::BooleanArray>& selection = nullptr) const;

  // `rows` do not descend, and there is at least one. Fails with a CapacityError, as Gather does.
  ArrayResult Take(int column, std::span<const uint32_t> rows) const;
  Result<Value> ValueAt(int column, uint32_t row) const;

 private:
  friend class FlatColumn;

  using Directory = std::shared_ptr<const PageDirectory>;
  using CellSink = std::function<Status(std::span<const Cell>)>;

  // In reader.cc.
  Result<LeafPages> ReadLeaf(int group, int leaf) const;
  ArrayResult Decode(PageDecoder& decoder, int column, std::vector<LeafPages> leaves, int64_t rows) const;
  ArrayResult Constant(int column, int64_t rows) const;
  Status Blame(const Status& status, std::optional<int> column) const;

  // In reader_points.cc.
  LeafLayout LayoutOf(int leaf) const;
  Result<Directory> DirectoryOf(int group, int leaf) const;
  // The page's body lies in `stored` or, if it was compressed, in `plain`.
  Result<Page> ReadDataPage(const PageDirectory& directory, size_t index, arrow::util::Codec* codec, Bytes& stored,
                            Bytes& plain) const;
  Result<bool> PickCells(int group, int number, std::span<const uint32_t> rows, const CellSink& sink) const;
  ArrayResult DecodeAround(int group, int column, std::span<const uint32_t> rows) const;
  ArrayResult TakeFromGroup(int group, int column, std::span<const uint32_t> rows) const;

  std::shared_ptr<const Footer> footer_;
  std::shared_ptr<const ReadableFile> file_;
};

// The values for which `selection` is true.
Result<std::shared_ptr<arrow::Array>> KeepSelected(const std::shared_ptr<arrow::Array>& values,
                                                   const std::shared_ptr<arrow::BooleanArray>& selection);

// Where a column chunk starts.
int64_t ChunkStart(const parquet::ColumnChunkMetaData& chunk);

}  // namespace lechwe
