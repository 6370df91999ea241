#include "format/hudi/resolved.h"

#include <arrow/array/array_base.h>
#include <arrow/buffer.h>
#include <arrow/table.h>
#include <arrow/util/byte_size.h>

#include <array>
#include <tuple>

#include "base/bytes.h"
#include "format/hudi/config.h"
#include "index/segment_run.h"
#include "segment/in_memory.h"

namespace lechwe::hudi {
namespace {

constexpr std::string_view kMagic = "LECHWROW";
constexpr uint32_t kFormat = 1;
constexpr size_t kPrefixBytes = 24;
constexpr size_t kNumbersBytes = 28;

std::string PathOf(const std::string& segment_path) {
  return RunFolder{.folder = kIndexFolder}.RowsPathOf(segment_path);
}

std::optional<std::string_view> TakeSized(std::string_view& bytes) {
  if (bytes.size() < 4 || Load<uint32_t>(bytes.data()) > bytes.size() - 4) return std::nullopt;
  const std::string_view taken = bytes.substr(4, Load<uint32_t>(bytes.data()));
  bytes.remove_prefix(4 + taken.size());
  return taken;
}

}  // namespace

void SaveResolved(Storage& storage, const std::string& segment_path, const ResolvedLog& log) {
  const std::string_view parquet = log.parquet ? std::string_view(*log.parquet) : std::string_view();
  Bytes head;
  AppendRaw(head, log.chain);
  AppendRaw(head, log.records);
  AppendRaw(head, log.rows);
  AppendRaw(head, Crc32(parquet));
  AppendRaw(head, static_cast<uint32_t>(log.foreign_instant.size()));
  Append(head, log.foreign_instant);
  for (const roaring::Roaring& kills : log.kills) {
    const size_t size = kills.getSizeInBytes();
    AppendRaw(head, static_cast<uint32_t>(size));
    kills.write(Extend(head, size));
  }
  Bytes prefix;
  Append(prefix, kMagic);
  AppendRaw(prefix, kFormat);
  AppendRaw(prefix, Crc32(BytesOf(head)));
  AppendRaw(prefix, uint64_t{head.size()});
  std::ignore = storage.Replace(PathOf(segment_path), std::array{BytesOf(prefix), BytesOf(head), parquet});
}

void RemoveResolved(Storage& storage, const std::string& segment_path) {
  std::ignore = storage.Remove(PathOf(segment_path));
}

std::optional<ResolvedLog> LoadResolved(Storage& storage, const std::string& segment_path, bool with_parquet) {
  const auto file = storage.Map(PathOf(segment_path));
  const std::string_view bytes = file.ok() ? std::string_view(**file) : std::string_view();
  if (bytes.size() < kPrefixBytes || !bytes.starts_with(kMagic) || Load<uint32_t>(&bytes[8]) != kFormat)
    return std::nullopt;
  std::string_view head = bytes.substr(kPrefixBytes, Load<uint64_t>(&bytes[16]));
  if (head.size() < kNumbersBytes || Load<uint32_t>(&bytes[12]) != Crc32(head)) return std::nullopt;

  ResolvedLog log{Load<uint64_t>(head.data()), Load<int64_t>(&head[8]), Load<int64_t>(&head[16])};
  if (with_parquet) {
    log.parquet = arrow::SliceBuffer(*file, static_cast<int64_t>(kPrefixBytes + head.size()));
    if (Load<uint32_t>(&head[24]) != Crc32(std::string_view(*log.parquet))) return std::nullopt;
  }
  head.remove_prefix(kNumbersBytes);
  log.foreign_instant = TakeSized(head).value_or("");
  while (const std::optional<std::string_view> bitmap = TakeSized(head)) {
    roaring::api::roaring_bitmap_t* const kills =
        roaring::api::roaring_bitmap_portable_deserialize_safe(bitmap->data(), bitmap->size());
    if (kills == nullptr) return std::nullopt;
    if (!roaring::api::roaring_bitmap_internal_validate(&log.kills.emplace_back(kills).roaring, nullptr))
      return std::nullopt;
  }
  return log;
}

Result<std::shared_ptr<arrow::Buffer>> AsParquet(const arrow::Table& rows) {
  if (rows.num_rows() == 0) return nullptr;
  const TableDefinition table{.schema = rows.schema(), .storage = std::vector<ColumnStorage>(rows.num_columns())};
  const auto fetch = [&](int column, int64_t begin, int64_t end) {
    arrow::ArrayVector pieces = rows.column(column)->Slice(begin, end - begin)->chunks();
    std::erase_if(pieces, [](const auto& piece) { return piece->length() == 0; });
    return pieces;
  };
  const int64_t row_bytes = 1 + arrow::util::TotalBufferSize(rows) / rows.num_rows();
  ARROW_ASSIGN_OR_RAISE(const auto file, WriteInMemory("", table, {rows.num_rows(), row_bytes, fetch}));
  return file->contents;
}

}  // namespace lechwe::hudi
