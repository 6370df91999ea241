// Log blocks of rows. The content of a Parquet block is a Parquet file. That of an Avro block is a u32 version, a u32
// count, and for each row a u32 length and a datum.
#include <arrow/array/util.h>
#include <arrow/io/memory.h>
#include <arrow/record_batch.h>
#include <arrow/table.h>
#include <arrow/util/byte_size.h>
#include <parquet/arrow/reader.h>

#include <optional>
#include <utility>

#include "avro/rows.h"
#include "base/parallel.h"
#include "format/hudi/log_block.h"
#include "schema/names.h"
#include "segment/field_match.h"
#include "segment/libparquet.h"
#include "segment/page_decoder.h"

namespace lechwe::hudi {
namespace {

using Kind = LogBlock::Kind;
using TablePtr = std::shared_ptr<arrow::Table>;

constexpr size_t kBytesWorthAThread = 1 << 20;

// Blocks mostly have the schema of the one before, and parsing it costs more than a few rows do.
Result<avro::RowCodec> CodecFor(std::string_view schema) {
  thread_local std::string last_schema;
  thread_local std::optional<avro::RowCodec> last_codec;
  if (!last_codec || schema != last_schema) {
    ARROW_ASSIGN_OR_RAISE(auto codec, avro::RowCodec::Make(schema));
    last_schema = schema;
    last_codec = std::move(codec);
  }
  return *last_codec;
}

Result<TablePtr> ReadAvro(std::string_view content, const avro::RowCodec& codec) {
  avro::Reader reader(content);
  const auto version = ReadBigEndian<uint32_t>(reader);
  // Earlier versions differ only in their deletes.
  if (version > kContentVersion) return Error(ErrorKind::kUnsupported, "its rows have the unknown version {}", version);
  const auto count = ReadBigEndian<uint32_t>(reader);
  if (count > reader.left() / sizeof(uint32_t)) return Corrupt("it is too short for its {} rows", count);
  Vec<std::string_view> datums(count);
  for (std::string_view& datum : datums) {
    // Each length says where the next is, so without this the loop would wait for memory at every row.
    for (const size_t ahead : {4032, 4096}) __builtin_prefetch(reader.rest().data() + std::min(ahead, reader.left()));
    datum = reader.ReadFixed(ReadBigEndian<uint32_t>(reader));
  }
  if (!reader.ok() || reader.left() != 0) return Corrupt("the lengths of its rows do not add up to its own");
  return codec.Decode(datums);
}

Result<TablePtr> ReadParquetFile(std::string_view content) {
  parquet::ReaderProperties properties;
  properties.set_page_checksum_verification(true);
  parquet::arrow::FileReaderBuilder builder;
  const auto input = std::make_shared<arrow::io::BufferReader>(std::make_shared<arrow::Buffer>(content));
  ARROW_RETURN_NOT_OK(builder.Open(input, properties));
  ARROW_ASSIGN_OR_RAISE(const auto reader, builder.properties(ArrowTypeProperties())->Build());
  // In batches, so that memory follows the rows that there are, and not the number that the footer claims.
  ARROW_ASSIGN_OR_RAISE(const auto batches, reader->GetRecordBatchReader());
  ARROW_ASSIGN_OR_RAISE(TablePtr table, batches->ToTable());
  ARROW_RETURN_NOT_OK(table->ValidateFull());
  return table;
}

Result<TablePtr> ReadParquet(std::string_view content, const std::shared_ptr<arrow::Schema>& schema) {
  const auto read = CallingLibparquet([&] { return ReadParquetFile(content); });
  if (!read.ok()) return Corrupt("its Parquet cannot be read: {}", read.status().message());
  const arrow::Table& found = **read;
  ARROW_ASSIGN_OR_RAISE(const auto places, MatchFileFields(schema->fields(), found.fields(), ColumnMapping::kNone));
  arrow::ChunkedArrayVector columns;
  for (int i = 0; i < schema->num_fields(); ++i) {
    const arrow::Field& field = *schema->field(i);
    arrow::ArrayVector chunks;
    if (field.type()->id() == arrow::Type::NA) {
      ARROW_ASSIGN_OR_RAISE(chunks.emplace_back(), arrow::MakeArrayOfNull(field.type(), found.num_rows()));
    } else if (places[i] < 0) {
      return Corrupt("its Parquet lacks the column {}", Quote(field.name()));
    } else {
      for (const auto& chunk : found.column(places[i])->chunks()) {
        ARROW_ASSIGN_OR_RAISE(chunks.emplace_back(), FromFile(chunk, field, *field.type(), ColumnMapping::kNone));
      }
    }
    columns.push_back(std::make_shared<arrow::ChunkedArray>(std::move(chunks), field.type()));
  }
  return arrow::Table::Make(schema, std::move(columns), found.num_rows());
}

Result<TablePtr> ReadContent(const LogBlock& block) {
  if (block.kind == Kind::kHFile) return Error(ErrorKind::kUnsupported, "it is an HFile, which Lechwe cannot read");
  if (block.kind != Kind::kAvro && block.kind != Kind::kParquet && block.kind != Kind::kChangeData) {
    return Corrupt("it does not hold rows");
  }
  // The checksum goes beside the start of the decoding, which has work for only one core.
  TablePtr rows;
  const auto step = [&](size_t index) -> Status {
    if (index == 0) return VerifyContent(block);
    ARROW_ASSIGN_OR_RAISE(const avro::RowCodec codec, CodecFor(block.schema));
    if (block.kind == Kind::kParquet) return ReadParquet(block.content, codec.schema()).Value(&rows);
    return ReadAvro(block.content, codec).Value(&rows);
  };
  ARROW_RETURN_NOT_OK(ParallelFor(2, step, block.own && block.content.size() > kBytesWorthAThread));
  return rows;
}

Status AppendRows(std::string_view instant, std::string_view schema, const arrow::RecordBatch& rows, Bytes& file) {
  ARROW_ASSIGN_OR_RAISE(const avro::RowCodec codec, CodecFor(schema));
  ARROW_ASSIGN_OR_RAISE(const int64_t size, arrow::util::ReferencedBufferSize(rows));
  if (const int64_t half = rows.num_rows() / 2; half > 0 && std::cmp_greater(size, kTargetBlockBytes)) {
    ARROW_RETURN_NOT_OK(AppendRows(instant, schema, *rows.Slice(0, half), file));
    return AppendRows(instant, schema, *rows.Slice(half), file);
  }
  BlockWriter block(Kind::kAvro, instant, schema, file);
  AppendBigEndian(file, kContentVersion);
  AppendBigEndian(file, static_cast<uint32_t>(rows.num_rows()));
  ARROW_RETURN_NOT_OK(codec.Encode(rows, avro::Framing::kBigEndianLength32, file));
  if (!std::in_range<int32_t>(block.content_size() + 2 * schema.size())) {
    return InvalidInput("{} rows take 2 GiB or more, which is too much for a block of a Hudi log", rows.num_rows());
  }
  block.Finish();
  return Status::OK();
}

}  // namespace

Result<TablePtr> ReadRows(const LogBlock& block) {
  auto rows = ReadContent(block);
  return rows.ok() ? rows : InBlock(block, rows.status());
}

Status AppendRowsBlock(std::string_view instant, std::string_view schema, const arrow::RecordBatch& rows, Bytes& file) {
  const size_t size = file.size();
  Status status = AppendRows(instant, schema, rows, file);
  if (!status.ok()) file.resize(size);
  return status;
}

}  // namespace lechwe::hudi
