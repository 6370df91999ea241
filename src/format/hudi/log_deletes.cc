// Log blocks of deletes. The content is a u32 version, a u32 length, and one Avro datum: an array of records of a key
// and a partition path, which are unions of null and string, and an order value, which is a union of the branches
// below.
#include <arrow/array/array_binary.h>
#include <arrow/array/array_nested.h>
#include <arrow/array/util.h>
#include <arrow/scalar.h>

#include <utility>

#include "base/limits.h"
#include "format/hudi/log_block.h"

namespace lechwe::hudi {
namespace {

enum class Order : uint8_t {
  kNull,
  kBoolean,
  kInt,
  kLong,
  kFloat,
  kDouble,
  kBytes,
  kString,
  kDate,
  kDecimal,
  kTime,
  kTimestamp,
  // A union of null and an array, whose items have these same branches. Among them, this one is another kind of date.
  kSeveral,
};

constexpr int32_t kDecimalScale = 15;
constexpr int64_t kPresent = 1;  // The branch after null.

Order ReadBranch(avro::Reader& reader) {
  return static_cast<Order>(reader.ReadIndex(static_cast<size_t>(Order::kSeveral) + 1));
}

Value ReadValue(avro::Reader& reader, Order branch) {
  switch (branch) {
    case Order::kNull:
      return {};
    case Order::kBoolean:
      return reader.ReadBoolean();
    case Order::kFloat:
      return static_cast<double>(reader.ReadFloat());
    case Order::kDouble:
      return reader.ReadDouble();
    case Order::kBytes:
    case Order::kString:
      return std::string(reader.ReadBytes());
    case Order::kDecimal: {
      const __int128_t value = reader.ReadDecimal(reader.ReadLong());
      return arrow::Decimal128(static_cast<int64_t>(value >> 64), static_cast<uint64_t>(value));
    }
    default:
      return reader.ReadLong();
  }
}

std::shared_ptr<arrow::Scalar> ToScalar(const Value& value, Order branch) {
  if (const auto* flag = std::get_if<bool>(&value)) return std::make_shared<arrow::BooleanScalar>(*flag);
  if (const auto* number = std::get_if<int64_t>(&value)) return std::make_shared<arrow::Int64Scalar>(*number);
  if (const auto* real = std::get_if<double>(&value)) return std::make_shared<arrow::DoubleScalar>(*real);
  if (const auto* bytes = std::get_if<std::string>(&value)) return std::make_shared<arrow::BinaryScalar>(*bytes);
  if (branch != Order::kDecimal) return std::make_shared<arrow::NullScalar>();
  return std::make_shared<arrow::Decimal128Scalar>(std::get<arrow::Decimal128>(value),
                                                   arrow::decimal128(38, kDecimalScale));
}

Result<Value> ReadSeveral(avro::Reader& reader) {
  arrow::ArrayVector parts;
  std::vector<std::string> names;
  if (reader.ReadIndex(2) != kPresent) return Value();
  while (size_t count = reader.ReadCount()) {
    if (parts.size() + count > kMaxColumns) return Corrupt("an order value has too many parts");
    for (; count > 0; --count) {
      const Order branch = ReadBranch(reader);
      names.push_back(std::to_string(parts.size()));
      ARROW_ASSIGN_OR_RAISE(parts.emplace_back(),
                            arrow::MakeArrayFromScalar(*ToScalar(ReadValue(reader, branch), branch), 1));
    }
  }
  if (parts.empty()) return Value();
  ARROW_ASSIGN_OR_RAISE(std::shared_ptr<arrow::Array> all, arrow::StructArray::Make(parts, names));
  return Value(std::move(all));
}

Status ReadDelete(avro::Reader& reader, DeletedKey& deleted) {
  if (reader.ReadIndex(2) != kPresent) return Corrupt("a delete has no key");
  deleted.key = reader.ReadBytes();
  if (reader.ReadIndex(2) == kPresent) reader.ReadBytes();
  const Order branch = ReadBranch(reader);
  if (branch == Order::kSeveral) return ReadSeveral(reader).Value(&deleted.order);
  deleted.order = ReadValue(reader, branch);
  if (branch == Order::kInt && std::get<int64_t>(deleted.order) == 0) deleted.order = {};
  if (branch == Order::kDecimal) deleted.scale = kDecimalScale;
  return Status::OK();
}

Result<std::vector<DeletedKey>> ReadContent(const LogBlock& block) {
  if (block.kind != LogBlock::Kind::kDelete) return Corrupt("it does not hold deletes");
  ARROW_RETURN_NOT_OK(VerifyContent(block));
  avro::Reader reader(block.content);
  const auto version = ReadBigEndian<uint32_t>(reader);
  const auto length = ReadBigEndian<uint32_t>(reader);
  if (!reader.ok() || length != reader.left()) return Corrupt("the length of its deletes is not its own");
  if (version > kContentVersion) {
    return Error(ErrorKind::kUnsupported, "its deletes have the unknown version {}", version);
  }
  if (version < kContentVersion) {
    return Error(
        ErrorKind::kUnsupported,
        "its deletes are serialized Java objects (version {}, from before Hudi 0.14); compact the table with Hudi",
        version);
  }
  std::vector<DeletedKey> deletes;
  while (size_t count = reader.ReadCount()) {
    for (; count > 0 && reader.ok(); --count) ARROW_RETURN_NOT_OK(ReadDelete(reader, deletes.emplace_back()));
  }
  if (!reader.ok() || reader.left() != 0) return Corrupt("its deletes are not valid Avro");
  return deletes;
}

}  // namespace

Result<std::vector<DeletedKey>> ReadDeletes(const LogBlock& block) {
  auto deletes = ReadContent(block);
  if (!deletes.ok()) return InBlock(block, deletes.status());
  return deletes;
}

void AppendDeleteBlock(std::string_view instant, std::string_view schema, const arrow::StringArray& keys,
                       std::string_view partition, Bytes& file) {
  Bytes after_key;
  avro::AppendLong(after_key, kPresent);
  avro::AppendBytes(after_key, partition);
  avro::AppendLong(after_key, static_cast<int64_t>(Order::kInt));
  avro::AppendLong(after_key, 0);
  const int64_t count = keys.length();
  if (count > 1 && keys.total_values_length() + count * after_key.size() > kTargetBlockBytes) {
    AppendDeleteBlock(instant, schema, arrow::StringArray(keys.data()->Slice(0, count / 2)), partition, file);
    return AppendDeleteBlock(instant, schema, arrow::StringArray(keys.data()->Slice(count / 2, count)), partition,
                             file);
  }

  BlockWriter block(LogBlock::Kind::kDelete, instant, schema, file);
  AppendBigEndian(file, kContentVersion);
  AppendBigEndian<uint32_t>(file, 0);
  const size_t datum = file.size();
  if (count > 0) avro::AppendLong(file, count);
  for (int64_t row = 0; row < count; ++row) {
    avro::AppendLong(file, kPresent);
    avro::AppendBytes(file, keys.GetView(row));
    Append(file, BytesOf(after_key));
  }
  avro::AppendLong(file, 0);
  Store(&file[datum - sizeof(uint32_t)], arrow::bit_util::ToBigEndian(static_cast<uint32_t>(file.size() - datum)));
  block.Finish();
}

}  // namespace lechwe::hudi
