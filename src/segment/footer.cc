#include "segment/footer.h"

#include <arrow/type.h>
#include <arrow/type_traits.h>
#include <parquet/arrow/schema.h>
#include <parquet/metadata.h>

#include <algorithm>

#include "base/bytes.h"
#include "segment/encodings.h"
#include "segment/field_match.h"
#include "segment/libparquet.h"
#include "segment/page_decoder.h"

namespace lechwe {
namespace {

int CountLeaves(const parquet::schema::Node& node) {
  if (node.is_primitive()) return 1;
  const auto& group = static_cast<const parquet::schema::GroupNode&>(node);
  int leaves = 0;
  for (int i = 0; i < group.field_count(); ++i) leaves += CountLeaves(*group.field(i));
  return leaves;
}

bool HoldsCells(const parquet::ColumnDescriptor& leaf, const arrow::DataType& found, const arrow::DataType& wanted) {
  if (wanted.num_fields() > 0 || !found.Equals(wanted) || leaf.physical_type() == parquet::Type::INT96) return false;
  if (leaf.physical_type() == parquet::Type::FIXED_LEN_BYTE_ARRAY && leaf.type_length() > 16) return false;
  // Arrow may have been told to convert, by a schema of its own in the file.
  if (const auto* time = dynamic_cast<const parquet::TimestampLogicalType*>(leaf.logical_type().get())) {
    return time->time_unit() == parquet::LogicalType::TimeUnit::MICROS;
  }
  return (leaf.physical_type() == parquet::Type::BYTE_ARRAY) == arrow::is_binary_like(wanted.id());
}

Status MapColumns(const SegmentFile& file, Footer& footer) {
  const parquet::SchemaDescriptor& stored = *footer.metadata->schema();
  std::shared_ptr<arrow::Schema> found;
  ARROW_RETURN_NOT_OK(parquet::arrow::FromParquetSchema(&stored, ArrowTypeProperties(), nullptr, &found));
  ARROW_ASSIGN_OR_RAISE(const std::vector<int> places,
                        MatchFileFields(footer.physical.schema->fields(), found->fields(), footer.physical.mapping));
  std::vector<FileColumn> in_file;
  for (int field = 0, first_leaf = 0; field < found->num_fields(); ++field) {
    in_file.push_back({field, first_leaf, CountLeaves(*stored.group_node()->field(field))});
    first_leaf += in_file.back().leaves;
  }
  footer.columns.resize(footer.schema->num_fields());
  for (int i = 0; i < footer.schema->num_fields(); ++i) {
    const arrow::Field& field = *footer.schema->field(i);
    FileColumn& column = footer.columns[i];
    if (const auto part = std::ranges::find(file.partition_columns, i); part != file.partition_columns.end()) {
      column.constant = file.place.partition[part - file.partition_columns.begin()];
      continue;
    }
    if (places[i] >= 0) column = in_file[places[i]];
    if (column.field < 0 && !field.nullable()) return Corrupt("it lacks the NOT NULL column '{}'", field.name());
    if (column.leaves != 1) continue;
    const parquet::ColumnDescriptor& leaf = *stored.Column(column.first_leaf);
    if (HoldsCells(leaf, *found->field(column.field)->type(), *field.type())) {
      column.cells = CellType{field.type(), leaf.physical_type()};
    }
  }
  return Status::OK();
}

}  // namespace

Status Footer::Read(const ReadableFile& contents, const SegmentFile& file) {
  physical.schema = file.physical ? file.physical->schema : schema;
  if (file.physical) physical.mapping = file.physical->mapping;
  LECHWE_CHECK(physical.schema->num_fields() == schema->num_fields());
  Bytes tail;
  ARROW_RETURN_NOT_OK(ReadRange(contents, contents.size() - 8, 8, tail));
  if (BytesOf(tail).substr(4) != "PAR1") return Corrupt("it does not end as a Parquet file does");
  auto size = Load<uint32_t>(tail.data());
  bytes = size;
  tail.clear();
  const int64_t start = contents.size() - 8 - size;
  const int64_t seal_bytes = std::clamp<int64_t>(start, 0, kSealBytes);
  ARROW_RETURN_NOT_OK(ReadRange(contents, start - seal_bytes, seal_bytes + size, tail));
  const std::string_view footer = BytesOf(tail).substr(seal_bytes);
  sealed = seal_bytes == kSealBytes && BytesOf(tail).substr(4).starts_with(kSealMagic);
  if (sealed && Load<uint32_t>(tail.data()) != Crc32(footer)) return Corrupt("its footer does not match its checksum");
  metadata = parquet::FileMetaData::Make(footer.data(), &size);

  group_starts.push_back(0);
  for (int group = 0; group < metadata->num_row_groups(); ++group) {
    const int64_t rows = metadata->RowGroup(group)->num_rows();
    if (rows < 0 || rows > file.rows) return Corrupt("a row group claims {} rows", rows);
    group_starts.push_back(group_starts.back() + rows);
  }
  if (group_starts.back() != file.rows) {
    return Corrupt("it has {} rows, and the table's log says {}", group_starts.back(), file.rows);
  }
  return MapColumns(file, *this);
}

Status ReadRange(const ReadableFile& file, int64_t offset, int64_t bytes, Bytes& out) {
  if (offset < 0 || bytes < 0 || offset > file.size() || bytes > file.size() - offset) {
    return Corrupt("it is cut off, or points past its end");
  }
  const size_t needed = out.size() + bytes + kBitPackedSlack;
  if (needed > out.capacity()) Reserve(out, needed + out.size());
  return file.Read(offset, {reinterpret_cast<uint8_t*>(Extend(out, bytes)), static_cast<size_t>(bytes)});
}

}  // namespace lechwe
