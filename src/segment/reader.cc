// Opening a segment, and reading whole row groups.
#include "segment/reader.h"

#include <arrow/array/array_primitive.h>
#include <arrow/compute/api_vector.h>
#include <arrow/datum.h>
#include <arrow/type.h>
#include <arrow/type_traits.h>
#include <fmt/format.h>
#include <parquet/metadata.h>
#include <parquet/size_statistics.h>
#include <parquet/statistics.h>

#include <algorithm>
#include <numeric>

#include "base/memory.h"
#include "base/parallel.h"
#include "segment/constant.h"
#include "segment/field_match.h"
#include "segment/libparquet.h"
#include "segment/open_files.h"
#include "segment/page_decoder.h"

namespace lechwe {
namespace {

// A parsed footer takes about this many times its size in the file.
constexpr int64_t kFooterGrowth = 12;
constexpr int64_t kSparseShare = 32;
constexpr int64_t kLeastParallelRows = 4096;

Vec<uint32_t> ListSelected(const arrow::BooleanArray* selection, int64_t first_row, int64_t count) {
  Vec<uint32_t> rows(count + 1);
  if (selection == nullptr) {
    std::iota(rows.begin(), rows.end(), first_row);
  } else {
    size_t next = 0;
    for (int64_t row = 0; row < selection->length(); next += selection->Value(row++) ? 1 : 0) {
      rows[next] = static_cast<uint32_t>(first_row + row);
    }
  }
  rows.pop_back();
  return rows;
}

}  // namespace

Result<std::shared_ptr<arrow::Array>> KeepSelected(const std::shared_ptr<arrow::Array>& values,
                                                   const std::shared_ptr<arrow::BooleanArray>& selection) {
  if (selection->true_count() == values->length()) return values;
  ARROW_ASSIGN_OR_RAISE(const arrow::Datum kept, arrow::compute::Filter(values, selection));
  return kept.make_array();
}

int64_t ChunkStart(const parquet::ColumnChunkMetaData& chunk) {
  const bool dictionary = chunk.has_dictionary_page() && chunk.dictionary_page_offset() > 0;
  return dictionary ? std::min(chunk.dictionary_page_offset(), chunk.data_page_offset()) : chunk.data_page_offset();
}

Result<std::shared_ptr<const SegmentReader>> SegmentReader::Open(Storage& storage, const SegmentFile& file,
                                                                 const std::shared_ptr<arrow::Schema>& schema) {
  ARROW_ASSIGN_OR_RAISE(auto contents, OpenDataFile(storage, file));
  const CacheKey key{file.cache_id, CacheKey::Kind::kReader};
  if (auto cached = FindInCache<Footer>(key); cached && cached->schema == schema) {
    return std::make_shared<SegmentReader>(std::move(cached), std::move(contents));
  }
  const auto footer = std::make_shared<Footer>(storage.location() + "/" + file.path, schema);
  auto reader = std::make_shared<SegmentReader>(footer, contents);
  const Status status = CallingLibparquet([&] { return footer->Read(*contents, file); });
  if (!status.ok()) {
    CloseDataFile(file);  // It may be put right.
    return reader->Blame(status, std::nullopt);
  }
  AddToCache(key, footer, kFooterGrowth * footer->bytes);
  return reader;
}

void SegmentReader::Forget(const SegmentFile& file) {
  RemoveFromCache({file.cache_id, CacheKey::Kind::kReader});
  CloseDataFile(file);
}

Status SegmentReader::Blame(const Status& status, std::optional<int> column) const {
  if (status.ok() || status.IsOutOfMemory() || status.IsCapacityError()) return status;
  // Libparquet reports bad bytes as it does bad input, and as IOError. Storage's own errors have a detail.
  const ErrorKind kind = KindOf(status);
  if (kind == ErrorKind::kIo && status.detail()) return status;
  const std::string place =
      column ? fmt::format("{}, column '{}'", footer_->path, footer_->schema->field(*column)->name()) : footer_->path;
  if (kind == ErrorKind::kUnsupported) return At("data file " + place, status);
  return Corrupt("data file {} is damaged: {}", place, status.message());
}

Result<LeafPages> SegmentReader::ReadLeaf(int group, int leaf) const {
  const auto chunk = footer_->metadata->RowGroup(group)->ColumnChunk(leaf);
  LeafPages pages{.compression = chunk->compression()};
  ARROW_RETURN_NOT_OK(ReadRange(*file_, ChunkStart(*chunk), chunk->total_compressed_size(), pages.bytes));
  return pages;
}

SegmentReader::ArrayResult SegmentReader::Constant(int column, int64_t rows) const {
  return ConstantArray(footer_->columns[column].constant, footer_->schema->field(column)->type(), rows);
}

SegmentReader::ArrayResult SegmentReader::Decode(PageDecoder& decoder, int column, std::vector<LeafPages> leaves,
                                                 int64_t rows) const {
  const FileColumn& place = footer_->columns[column];
  const arrow::Field& field = *footer_->schema->field(column);
  if (rows == 0) return Constant(column, rows);
  ARROW_ASSIGN_OR_RAISE(auto values, decoder.Decode(place.field, place.first_leaf, std::move(leaves), rows));
  if (!field.nullable() && values->null_count() > 0) return Corrupt("a NOT NULL column holds NULL");
  // Other engines may store a column in another form, and libparquet gives nested types names of its own.
  if (place.cells && values->type()->Equals(field.type())) return values;
  return FromFile(values, field, *footer_->physical.schema->field(column)->type(), footer_->physical.mapping);
}

Result<arrow::ArrayVector> SegmentReader::ReadGroup(int group, std::span<const int> columns,
                                                    const std::shared_ptr<arrow::BooleanArray>& selection) const {
  const int64_t count = selection ? selection->true_count() : GroupRows(group);
  // Picking beats decoding where few rows are wanted. For text it always does: libparquet appends it value by value.
  const auto picks = [&](int column) {
    const auto& cells = footer_->columns[column].cells;
    return count > 0 && (count < GroupRows(group) / kSparseShare ||
                         (footer_->sealed && cells && cells->physical == parquet::Type::BYTE_ARRAY));
  };
  Vec<uint32_t> rows;
  if (std::ranges::any_of(columns, picks)) rows = ListSelected(selection.get(), GroupStart(group), count);

  const Lazy<std::unique_ptr<PageDecoder>> decoder([&] { return std::make_unique<PageDecoder>(footer_->metadata); });
  const auto read = [&](int column) -> ArrayResult {
    if (footer_->columns[column].field < 0) return Constant(column, count);
    if (picks(column)) {
      if (ArrayResult picked = TakeFromGroup(group, column, rows); !picked.status().IsCapacityError()) return picked;
    }
    const FileColumn& place = footer_->columns[column];
    std::vector<LeafPages> leaves(place.leaves);
    for (int leaf = 0; leaf < place.leaves; ++leaf) {
      ARROW_ASSIGN_OR_RAISE(leaves[leaf], ReadLeaf(group, place.first_leaf + leaf));
    }
    ARROW_ASSIGN_OR_RAISE(const auto* shared, decoder.Get());
    ARROW_ASSIGN_OR_RAISE(const auto values, Decode(**shared, column, std::move(leaves), GroupRows(group)));
    return selection ? KeepSelected(values, selection) : values;
  };
  arrow::ArrayVector arrays(columns.size());
  const auto read_column = [&](size_t i) {
    return Blame(CallingLibparquet([&] { return read(columns[i]); }).Value(&arrays[i]), columns[i]);
  };
  ARROW_RETURN_NOT_OK(ParallelFor(columns.size(), read_column, GroupRows(group) >= kLeastParallelRows));
  return arrays;
}

Statistics SegmentReader::GroupStatistics(int group, std::span<const int> columns) const {
  Statistics statistics{GroupRows(group), std::vector<ColumnStatistics>(footer_->columns.size())};
  // Statistics that cannot be read are simply unknown.
  std::ignore = CallingLibparquet([&] {
    const auto metadata = footer_->metadata->RowGroup(group);
    for (const int i : columns) {
      if (footer_->columns[i].field < 0)
        statistics.columns[i] = ConstantStatistics(footer_->columns[i].constant, statistics.rows);
      const auto& cells = footer_->columns[i].cells;
      const auto stored = cells ? metadata->ColumnChunk(footer_->columns[i].first_leaf)->encoded_statistics() : nullptr;
      if (!stored) continue;
      ColumnStatistics& column = statistics.columns[i];
      if (stored->has_null_count) column.nulls = stored->null_count;
      // Other writers leave NaN out of their bounds.
      if (!stored->has_min || !stored->has_max || (!footer_->sealed && arrow::is_floating(cells->stored->id())))
        continue;
      column.min = cells->ToValue(stored->min());
      column.max = cells->ToValue(stored->max());
    }
    return Status::OK();
  });
  return statistics;
}

int64_t SegmentReader::RowBytes(std::span<const int> columns) const {
  double bytes = 0;
  std::ignore = CallingLibparquet([&] {
    for (const int i : columns) {
      const int width = footer_->schema->field(i)->type()->byte_width();
      bytes += width > 0 ? width : 8;
      if (const auto* text = std::get_if<std::string>(&footer_->columns[i].constant))
        bytes += static_cast<double>(text->size());
      for (int group = 0; width < 0 && group < groups(); ++group) {
        for (int leaf = 0; leaf < footer_->columns[i].leaves; ++leaf) {
          const auto chunk = footer_->metadata->RowGroup(group)->ColumnChunk(footer_->columns[i].first_leaf + leaf);
          const auto sizes = chunk->size_statistics();
          const int64_t text = sizes ? sizes->unencoded_byte_array_data_bytes.value_or(0) : 0;
          bytes += static_cast<double>(std::max(text, chunk->total_uncompressed_size())) /
                   static_cast<double>(footer_->group_starts.back());
        }
      }
    }
    return Status::OK();
  });
  return static_cast<int64_t>(std::clamp(bytes, 1.0, 1e12));
}

}  // namespace lechwe
