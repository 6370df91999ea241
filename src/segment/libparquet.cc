#include "segment/libparquet.h"

#include <arrow/array/array_base.h>
#include <arrow/io/memory.h>
#include <arrow/table.h>
#include <arrow/util/byte_size.h>
#include <parquet/arrow/writer.h>
#include <parquet/file_reader.h>
#include <parquet/page_index.h>
#include <parquet/statistics.h>

#include <algorithm>

#include "segment/encoded_column.h"

namespace lechwe {
namespace {

Result<std::shared_ptr<parquet::WriterProperties>> ColumnProperties(const arrow::Array& values,
                                                                    const ColumnStorage& storage) {
  // Pages are cut by rows alone, so that all the leaves of a nested column have the same page boundaries and a point
  // read can decode one page of each. A dictionary that fills up would cut a page early, so there is none unasked.
  constexpr int64_t kLargestPageBytes = 256 << 20;
  ARROW_ASSIGN_OR_RAISE(const int64_t bytes, arrow::util::ReferencedBufferSize(values));
  const int64_t page_rows = std::clamp<int64_t>(kPageBytes * values.length() / (bytes + 1), 1, 32 << 10);

  auto builder = FileProperties(storage.decimals_as_bytes);
  builder.compression(CompressionOf(storage.codec))
      ->enable_page_checksum()
      ->enable_write_page_index()
      ->max_row_group_length(values.length())
      ->max_rows_per_page(page_rows)
      ->data_pagesize(kLargestPageBytes)
      ->set_size_statistics_level(parquet::SizeStatisticsLevel::None);
  if (storage.encoding != Encoding::kDictionary) builder.disable_dictionary();
  if (storage.encoding == Encoding::kByteStreamSplit) builder.encoding(parquet::Encoding::BYTE_STREAM_SPLIT);
  if (storage.encoding == Encoding::kDelta) builder.encoding(parquet::Encoding::DELTA_BYTE_ARRAY);
  return builder.build();
}

EncodedLeaf CopyLeaf(const arrow::Buffer& file, const parquet::ColumnChunkMetaData& chunk,
                     const parquet::OffsetIndex& offsets) {
  EncodedLeaf leaf;
  const int64_t start = chunk.has_dictionary_page() ? chunk.dictionary_page_offset() : chunk.data_page_offset();
  Append(leaf.bytes, std::string_view(file).substr(start, chunk.total_compressed_size()));
  for (const parquet::PageLocation& page : offsets.page_locations()) {
    leaf.pages.push_back({page.offset - start, page.compressed_page_size, page.first_row_index});
  }
  leaf.values = chunk.num_values();
  leaf.plain_bytes = chunk.total_uncompressed_size();
  for (const parquet::PageEncodingStats& pages : chunk.encoding_stats()) {
    const bool dictionary = pages.page_type == parquet::PageType::DICTIONARY_PAGE;
    (dictionary ? leaf.dictionary_pages : leaf.data_pages)[pages.encoding] += pages.count;
  }
  if (const auto statistics = chunk.encoded_statistics()) {
    if (statistics->has_null_count) leaf.statistics.nulls = statistics->null_count;
    if (statistics->has_min && statistics->has_max) {
      leaf.statistics.min = statistics->min();
      leaf.statistics.max = statistics->max();
    }
  }
  return leaf;
}

}  // namespace

parquet::WriterProperties::Builder FileProperties(bool decimals_as_bytes) {
  parquet::WriterProperties::Builder builder;
  // Other readers trust the statistics of text only if the writer's name has this form.
  builder.created_by("lechwe version " LECHWE_VERSION " (build release)");
  if (!decimals_as_bytes) builder.enable_store_decimal_as_integer();
  return builder;
}

// Libparquet writes only whole files, so this writes one of a single column in memory and takes the chunks out of it.
Result<std::vector<EncodedLeaf>> EncodeWithLibparquet(const std::shared_ptr<arrow::Field>& field,
                                                      const std::shared_ptr<arrow::Array>& values,
                                                      ColumnStorage& storage) {
  if (storage.codec == Codec::kAuto) {
    storage.codec = values->type_id() == arrow::Type::BOOL ? Codec::kNone : Codec::kSnappy;
  }
  return CallingLibparquet([&]() -> Result<std::vector<EncodedLeaf>> {
    ARROW_ASSIGN_OR_RAISE(const auto properties, ColumnProperties(*values, storage));
    ARROW_ASSIGN_OR_RAISE(const auto sink, arrow::io::BufferOutputStream::Create());
    ARROW_RETURN_NOT_OK(parquet::arrow::WriteTable(*arrow::Table::Make(arrow::schema({field}), {values}),
                                                   arrow::default_memory_pool(), sink, values->length(), properties));
    ARROW_ASSIGN_OR_RAISE(const auto file, sink->Finish());

    const auto reader = parquet::ParquetFileReader::Open(std::make_shared<arrow::io::BufferReader>(file));
    const auto group = reader->metadata()->RowGroup(0);
    const auto page_index = reader->GetPageIndexReader()->RowGroup(0);
    std::vector<EncodedLeaf> leaves;
    leaves.reserve(group->num_columns());
    for (int leaf = 0; leaf < group->num_columns(); ++leaf) {
      leaves.push_back(CopyLeaf(*file, *group->ColumnChunk(leaf), *page_index->GetOffsetIndex(leaf)));
    }
    return leaves;
  });
}

}  // namespace lechwe
