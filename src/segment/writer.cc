#include "segment/writer.h"

#include <arrow/array/array_base.h>
#include <arrow/io/memory.h>
#include <arrow/util/key_value_metadata.h>
#include <parquet/arrow/schema.h>
#include <parquet/metadata.h>
#include <parquet/page_index.h>
#include <parquet/size_statistics.h>
#include <parquet/statistics.h>

#include <algorithm>
#include <array>
#include <numeric>
#include <set>
#include <vector>

#include "base/bytes.h"
#include "base/memory.h"
#include "base/parallel.h"
#include "schema/physical.h"
#include "segment/cell.h"
#include "segment/constant.h"
#include "segment/encoded_column.h"
#include "segment/libparquet.h"

namespace lechwe {
namespace {

constexpr std::string_view kMagic = "PAR1";

// Long enough for a dictionary to pay, and short enough that readers can share a file out among their cores.
constexpr int64_t kMaxRowGroupRows = 640 << 10;
constexpr int64_t kMaxRowGroupBytes = 64 << 20;
// Below this, waking another thread takes longer than the encoding.
constexpr int64_t kLeastParallelBytes = 256 << 10;

Status ViewAs(const std::shared_ptr<arrow::DataType>& type, std::shared_ptr<arrow::Array>& values) {
  return values->type()->Equals(*type) ? Status::OK() : values->View(type).Value(&values);
}

class SegmentWriter {
 public:
  SegmentWriter(const TableDefinition& table, const SegmentRows& rows, NewFile& file)
      : table_(table), rows_(rows), file_(file) {
    for (int column = 0; column < table.schema->num_fields(); ++column) {
      if (std::ranges::count(table.partition, column) > 0) continue;
      columns_.push_back(column);
      fields_.push_back(FileSchema(table).field(column));
      storage_.push_back(table.storage[column]);
    }
    for (const HiddenColumn& column : rows.hidden) {
      fields_.push_back(arrow::field(column.name, column.values->type()));
      storage_.emplace_back();
    }
  }

  Status Write() {
    if (columns_.empty()) return InvalidInput("a table needs a column that is not a partition column");
    static const std::array kProperties{FileProperties(false).build(), FileProperties(true).build()};
    const arrow::Schema stored(fields_);
    ARROW_RETURN_NOT_OK(
        parquet::arrow::ToParquetSchema(&stored, *kProperties[storage_[0].decimals_as_bytes ? 1 : 0], &schema_));
    ShareCodecsByPath();
    const int64_t group_bytes = std::min(kMaxRowGroupBytes, MemoryBudget() / 16);
    const int64_t usual_rows = std::clamp<int64_t>(group_bytes / (rows_.row_bytes + 1), 1, kMaxRowGroupRows);
    int64_t most_rows = usual_rows;
    for (int64_t begin = 0; begin < rows_.count;) {
      const auto end = std::ranges::upper_bound(rows_.group_ends, begin);
      const int64_t left = (end == rows_.group_ends.end() ? rows_.count : *end) - begin;
      const int64_t groups = (left + most_rows - 1) / most_rows;
      const int64_t count = (left + groups - 1) / groups;
      const Status status = WriteRowGroup(begin, begin + count);
      if (status.IsCapacityError() && count > 1) {
        most_rows = count / 2;
        continue;
      }
      ARROW_RETURN_NOT_OK(status);
      begin += count;
      most_rows = std::min(usual_rows, 2 * most_rows);
    }
    if (groups_.empty()) ARROW_RETURN_NOT_OK(file_.Append({&kMagic, 1}));
    return WriteFooter();
  }

  int64_t bytes() const { return bytes_; }

  // For each column of the table.
  Statistics TakeStatistics() {
    Statistics all{rows_.count, std::vector<ColumnStatistics>(table_.schema->num_fields())};
    for (size_t i = 0; i < columns_.size() && !groups_.empty(); ++i)
      all.columns[columns_[i]] = std::move(statistics_.columns[i]);
    for (size_t i = 0; i < table_.partition.size(); ++i) {
      all.columns[table_.partition[i]] = ConstantStatistics(rows_.place.partition[i], rows_.count);
    }
    return all;
  }

 private:
  struct WrittenLeaf {
    EncodedLeaf leaf;  // Without its bytes.
    int64_t offset;
    int64_t bytes;
  };
  struct RowGroup {
    int64_t rows;
    std::vector<WrittenLeaf> leaves;
  };

  // Libparquet records codecs by dotted path, which a column "a.b" shares with the field b of a column a.
  void ShareCodecsByPath() {
    std::set<std::string> paths;
    for (int leaf = 0; leaf < schema_->num_columns(); ++leaf) {
      if (paths.insert(schema_->Column(leaf)->path()->ToDotString()).second) continue;
      const Codec shared = storage_[0].codec == Codec::kAuto ? Codec::kSnappy : storage_[0].codec;
      for (ColumnStorage& storage : storage_) storage.codec = shared;
      return;
    }
  }

  // Text and nested columns take longest, so they start first and the cores finish together.
  std::vector<int> ColumnsByCost() const {
    std::vector<int> columns(fields_.size());
    std::iota(columns.begin(), columns.end(), 0);
    std::ranges::stable_partition(columns, [&](int i) { return fields_[i]->type()->byte_width() < 0; });
    return columns;
  }

  Result<arrow::ArrayVector> Fetch(size_t column, int64_t begin, int64_t end) const {
    if (column < columns_.size()) return rows_.fetch(columns_[column], begin, end);
    return arrow::ArrayVector{rows_.hidden[column - columns_.size()].values->Slice(begin, end - begin)};
  }

  Status WriteRowGroup(int64_t begin, int64_t end) {
    const std::vector<int> order = ColumnsByCost();
    std::vector<std::vector<EncodedLeaf>> columns(order.size());
    const auto encode = [&](size_t task) -> Status {
      const int column = order[task];
      ARROW_ASSIGN_OR_RAISE(auto values, Fetch(column, begin, end));
      for (auto& piece : values) {  // Nested fields take their physical names.
        if (fields_[column]->type()->num_fields() > 0) ARROW_RETURN_NOT_OK(ViewAs(fields_[column]->type(), piece));
      }
      return EncodeColumn(fields_[column], values, storage_[column]).Value(&columns[column]);
    };
    ARROW_RETURN_NOT_OK(ParallelFor(order.size(), encode, (end - begin) * rows_.row_bytes >= kLeastParallelBytes));
    AddStatistics(end - begin, columns);

    std::vector<std::string_view> pieces;
    if (groups_.empty()) pieces.push_back(kMagic);
    for (const auto& leaves : columns) {
      for (const EncodedLeaf& leaf : leaves) pieces.push_back(BytesOf(leaf.bytes));
    }
    ARROW_RETURN_NOT_OK(file_.Append(pieces));

    RowGroup& group = groups_.emplace_back(end - begin);
    leaf_codecs_.clear();
    for (size_t column = 0; column < columns.size(); ++column) {
      for (EncodedLeaf& leaf : columns[column]) {
        const int64_t size = std::ssize(std::exchange(leaf.bytes, {}));
        group.leaves.push_back({std::move(leaf), bytes_, size});
        leaf_codecs_.push_back(storage_[column].codec);
        bytes_ += size;
      }
    }
    return Status::OK();
  }

  void AddStatistics(int64_t rows, const std::vector<std::vector<EncodedLeaf>>& columns) {
    Statistics part{rows, std::vector<ColumnStatistics>(columns.size())};
    int first_leaf = 0;
    for (size_t i = 0; i < columns.size(); ++i) {
      const CellType type{fields_[i]->type(), schema_->Column(first_leaf)->physical_type()};
      first_leaf += static_cast<int>(columns[i].size());
      if (type.stored->num_fields() > 0) continue;
      const LeafStatistics& leaf = columns[i][0].statistics;
      part.columns[i].nulls = leaf.nulls;
      if (!leaf.min || !leaf.max) continue;
      part.columns[i].min = type.ToValue(*leaf.min);
      part.columns[i].max = type.ToValue(*leaf.max);
    }
    if (groups_.empty()) {
      statistics_ = std::move(part);
    } else {
      MergeStatistics(part, statistics_);
    }
  }

  static void Describe(const WrittenLeaf& written, parquet::ColumnChunkMetaDataBuilder& chunk) {
    const EncodedLeaf& leaf = written.leaf;
    parquet::EncodedStatistics statistics;
    statistics.set_is_signed(chunk.descr()->sort_order() == parquet::SortOrder::SIGNED);
    if (leaf.statistics.nulls) statistics.set_null_count(*leaf.statistics.nulls);
    if (leaf.statistics.min && leaf.statistics.max) {
      statistics.set_min(*leaf.statistics.min).set_max(*leaf.statistics.max);
      statistics.is_min_value_exact = statistics.is_max_value_exact = true;
    }
    chunk.SetStatistics(statistics);
    if (leaf.statistics.text_bytes)
      chunk.SetSizeStatistics({.unencoded_byte_array_data_bytes = leaf.statistics.text_bytes});
    const bool dictionary = !leaf.dictionary_pages.empty();
    chunk.Finish(leaf.values, dictionary ? written.offset : 0, -1, written.offset + leaf.pages.front().offset,
                 written.bytes, leaf.plain_bytes, dictionary, false, leaf.dictionary_pages, leaf.data_pages);
  }

  std::shared_ptr<arrow::KeyValueMetadata> Notes() const {
    if (!rows_.notes) return nullptr;
    const auto notes = std::make_shared<arrow::KeyValueMetadata>();
    for (const auto& [name, value] : rows_.notes()) notes->Append(name, value);
    return notes;
  }

  // The offset indexes, and then the footer.
  Status WriteFooter() {
    auto properties = FileProperties();
    for (int leaf = 0; leaf < std::ssize(leaf_codecs_); ++leaf) {
      if (leaf_codecs_[leaf] == Codec::kNone) continue;
      properties.compression(schema_->Column(leaf)->path(), CompressionOf(leaf_codecs_[leaf]));
    }
    const auto metadata = parquet::FileMetaDataBuilder::Make(schema_.get(), properties.build());
    ARROW_ASSIGN_OR_RAISE(const auto tail, arrow::io::BufferOutputStream::Create());
    parquet::PageIndexLocation indexes;
    for (size_t ordinal = 0; ordinal < groups_.size(); ++ordinal) {
      parquet::RowGroupMetaDataBuilder& group = *metadata->AppendRowGroup();
      group.set_num_rows(groups_[ordinal].rows);
      int64_t plain_bytes = 0;
      for (const WrittenLeaf& written : groups_[ordinal].leaves) {
        Describe(written, *group.NextColumnChunk());
        plain_bytes += written.leaf.plain_bytes;

        const auto offsets = parquet::OffsetIndexBuilder::Make();
        for (const PagePlace& page : written.leaf.pages) offsets->AddPage(page.offset, page.bytes, page.first_row);
        offsets->Finish(written.offset);
        ARROW_ASSIGN_OR_RAISE(const int64_t start, tail->Tell());
        offsets->WriteTo(tail.get());
        ARROW_ASSIGN_OR_RAISE(const int64_t end, tail->Tell());
        indexes.offset_index_location[ordinal].emplace_back(
            parquet::IndexLocation{bytes_ + start, static_cast<int32_t>(end - start)});
      }
      group.Finish(plain_bytes);
    }
    metadata->SetPageIndexLocation(indexes);
    ARROW_ASSIGN_OR_RAISE(const auto index_bytes, tail->Finish());
    const std::string footer = metadata->Finish(Notes())->SerializeToString();
    const std::array<uint32_t, 1> crc{Crc32(footer)};
    const std::array<uint32_t, 1> size{static_cast<uint32_t>(footer.size())};
    const std::array<std::string_view, 6> pieces{
        std::string_view(*index_bytes), BytesOf(crc), kSealMagic, footer, BytesOf(size), kMagic};
    for (const std::string_view piece : pieces) bytes_ += std::ssize(piece);
    return file_.Append(pieces);
  }

  const TableDefinition& table_;
  const SegmentRows& rows_;
  NewFile& file_;
  // For each column of the file: its place in the table unless it is hidden, its field and its settings.
  std::vector<int> columns_;
  arrow::FieldVector fields_;
  std::vector<ColumnStorage> storage_;
  std::shared_ptr<parquet::SchemaDescriptor> schema_;
  std::vector<Codec> leaf_codecs_;
  std::vector<RowGroup> groups_;
  Statistics statistics_;
  int64_t bytes_ = std::ssize(kMagic);
};

}  // namespace

Result<std::shared_ptr<SegmentFile>> WriteSegment(NewFile& file, const std::string& path, const TableDefinition& table,
                                                  const SegmentRows& rows) {
  LECHWE_CHECK(rows.place.partition.size() == table.partition.size());
  SegmentWriter writer(table, rows, file);
  ARROW_RETURN_NOT_OK(CallingLibparquet([&] { return writer.Write(); }));
  auto written = std::make_shared<SegmentFile>(path, writer.bytes(), rows.count, writer.TakeStatistics());
  written->place = rows.place;
  written->partition_columns = table.partition;
  written->physical = table.physical;
  written->clustering = rows.clustering;
  return written;
}

}  // namespace lechwe
