#include <arrow/array/data.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>
#include <arrow/util/bit_util.h>
#include <arrow/util/endian.h>

#include <utility>

#include "avro/binary.h"
#include "avro/plan.h"
#include "avro/rows.h"
#include "base/parallel.h"
#include "schema/names.h"
#include "schema/types.h"

namespace lechwe::avro {
namespace {

using arrow::Type;

constexpr int64_t kPartRows = 8 << 10;
// Text up to this long is copied as if it were this long, which needs no call. The output has as much room to spare.
constexpr int32_t kShortText = 32;
constexpr char kNoTag = 1;

// An array beside its plan. The pointers are at its first row.
struct Source {
  Type::type id = Type::NA;
  char null_tag = kNoTag;  // The bytes that choose the branches of its union.
  char value_tag = kNoTag;
  int32_t size = 0;  // Of a decimal, or of all the text.
  int64_t bit_offset = 0;
  const uint8_t* validity = nullptr;
  const char* values = nullptr;  // Or offsets.
  const char* text = nullptr;
  const Plan* plan = nullptr;
  std::string path;
  std::vector<Source> children;

  template <typename T>
  T At(int64_t row) const {
    return Load<T>(values + row * sizeof(T));
  }
};

bool CanWrite(const Plan& plan, const arrow::DataType& type) {
  switch (plan.form) {
    case Form::kInt:
      return type.Equals(plan.type) || (plan.type->id() == Type::INT32 && Widens(type, *plan.type));
    case Form::kBoolean:
    case Form::kLong:
    case Form::kFloat:
    case Form::kDouble:
    case Form::kBytes:
      return type.Equals(plan.type);
    case Form::kFixedDecimal:
      return type.Equals(plan.type) && plan.size <= type.byte_width() &&
             plan.size >= arrow::DecimalType::DecimalSize(plan.schema->precision);
    case Form::kRecord:
    case Form::kItems:
      return type.id() == plan.type->id() && type.num_fields() == plan.type->num_fields();
    default:
      return false;
  }
}

// `skipped` is the offset of the structs around the array.
Result<Source> Bind(const Plan& plan, const arrow::ArrayData& data, int64_t skipped, std::string path) {
  if (!plan.name.empty()) path += (path.empty() ? "" : ".") + plan.name;
  if (!CanWrite(plan, *data.type)) {
    return InvalidInput("column {}: {} cannot be written as the Avro schema's type", Quote(path), TypeName(*data.type));
  }
  const int64_t offset = data.offset + skipped;
  Source source{.id = data.type->id(), .size = plan.size, .bit_offset = offset, .plan = &plan, .path = path};
  if (plan.null_branch >= 0) source.null_tag = static_cast<char>(ZigZag(plan.null_branch));
  if (plan.branches != 0) source.value_tag = static_cast<char>(ZigZag(plan.null_branch == 0 ? 1 : 0));
  if (data.MayHaveNulls()) source.validity = data.buffers[0]->data();
  if (plan.form != Form::kRecord) {
    const bool has_offsets = plan.form == Form::kBytes || plan.form == Form::kItems;
    source.values = data.GetValues<char>(1, offset * (has_offsets ? 4 : data.type->byte_width()));
  }
  if (plan.form == Form::kBytes) {
    source.text = data.buffers[2] && data.buffers[2]->size() != 0 ? data.GetValues<char>(2, 0) : "";
    source.size = data.length == 0 ? 0 : data.GetValues<int32_t>(1)[data.length];
  }
  for (size_t i = 0; i < plan.children.size(); ++i) {
    ARROW_ASSIGN_OR_RAISE(source.children.emplace_back(),
                          Bind(plan.children[i], *data.child_data[i], plan.form == Form::kRecord ? offset : 0, path));
  }
  return source;
}

// No fewer bytes than the rows take.
size_t Room(const Source& source, int64_t begin, int64_t end) {
  if (begin == end) return 0;
  size_t bytes = (end - begin) * (1 + (source.id == Type::DECIMAL128 ? sizeof(__int128_t) : kMaxLongBytes));
  if (source.plan->form == Form::kBytes || source.plan->form == Form::kItems) {
    begin = source.At<int32_t>(begin);
    end = source.At<int32_t>(end);
  }
  if (source.text) bytes += end - begin;
  for (const Source& child : source.children) bytes += Room(child, begin, end);
  return bytes;
}

// Each function gives the end of what it wrote. It goes on after a refusal, which keeps checks out of the loops.
class Writer {
 public:
  char* PutFields(const Source& record, int64_t row, char* out) {
    for (const Source& field : record.children) out = Put(field, row, out);
    return out;
  }

  bool refused() const { return refused_ != nullptr; }

  Status Refusal(int64_t row) const {
    return InvalidInput("row {}, column {}: {}", row + 1, Quote(refused_->path), problem_);
  }

 private:
  [[gnu::always_inline]] char* Put(const Source& source, int64_t row, char* out) {
    if (source.validity && !arrow::bit_util::GetBit(source.validity, source.bit_offset + row)) {
      if (source.null_tag == kNoTag) Refuse(source, "NULL is not allowed");
      *out = source.null_tag;
      return out + 1;
    }
    if (source.value_tag != kNoTag) *out++ = source.value_tag;
    switch (source.id) {
      case Type::BOOL:
        *out =
            arrow::bit_util::GetBit(reinterpret_cast<const uint8_t*>(source.values), source.bit_offset + row) ? 1 : 0;
        return out + 1;
      case Type::INT8:
        return PutLong(out, source.At<int8_t>(row));
      case Type::INT16:
        return PutLong(out, source.At<int16_t>(row));
      case Type::INT32:
      case Type::DATE32:
        return PutLong(out, source.At<int32_t>(row));
      case Type::INT64:
      case Type::TIMESTAMP:
        return PutLong(out, source.At<int64_t>(row));
      case Type::FLOAT:
        Store(out, source.At<uint32_t>(row));
        return out + sizeof(float);
      case Type::DOUBLE:
        Store(out, source.At<uint64_t>(row));
        return out + sizeof(double);
      case Type::DECIMAL128:
        return PutDecimal(source, source.At<__int128_t>(row), out);
      case Type::STRING:
      case Type::BINARY:
        return PutText(source, source.At<int32_t>(row), source.At<int32_t>(row + 1), out);
      case Type::STRUCT:
        return PutFields(source, row, out);
      default:
        return PutItems(source.children[0], source.At<int32_t>(row), source.At<int32_t>(row + 1), out);
    }
  }

  char* PutDecimal(const Source& source, __int128_t value, char* out) {
    const __int128_t limit = source.plan->decimal_limit;
    if (value >= limit || value <= -limit) Refuse(source, "the decimal has too many digits");
    const __uint128_t raised = static_cast<__uint128_t>(value) << (128 - 8 * source.size);
    Store(out, __builtin_bswap64(static_cast<uint64_t>(raised >> 64)));
    Store(out + 8, __builtin_bswap64(static_cast<uint64_t>(raised)));
    return out + source.size;
  }

  static char* PutText(const Source& source, int32_t begin, int32_t end, char* out) {
    const int32_t size = end - begin;
    out = PutLong(out, size);
    if (size <= kShortText && source.size - begin >= kShortText) {
      std::memcpy(out, source.text + begin, kShortText);
    } else {
      std::memcpy(out, source.text + begin, size);
    }
    return out + size;
  }

  [[gnu::noinline]] char* PutItems(const Source& items, int32_t begin, int32_t end, char* out) {
    if (begin != end) out = PutLong(out, end - begin);
    for (int32_t item = begin; item < end; ++item) out = Put(items, item, out);
    return PutLong(out, 0);
  }

  void Refuse(const Source& source, const char* problem) {
    refused_ = &source;
    problem_ = problem;
  }

  const Source* refused_ = nullptr;
  const char* problem_ = "";
};

Status EncodePart(const Source& record, int64_t begin, int64_t end, Framing framing, Bytes& bytes) {
  // The record's own share of the room holds the lengths.
  char* out = Extend(bytes, Room(record, begin, end) + kShortText);
  Writer writer;
  for (int64_t row = begin; row < end; ++row) {
    char* datum = framing == Framing::kNone ? out : out + sizeof(int32_t);
    char* after = writer.PutFields(record, row, datum);
    if (writer.refused()) return writer.Refusal(row);
    if (!std::in_range<int32_t>(after - datum)) return InvalidInput("row {} takes 2 GiB or more", row + 1);
    if (datum != out) Store(out, arrow::bit_util::ToBigEndian(static_cast<int32_t>(after - datum)));
    out = after;
  }
  bytes.resize(out - bytes.data());
  return Status::OK();
}

}  // namespace

Status RowCodec::Encode(const arrow::RecordBatch& rows, Framing framing, Bytes& out) const {
  if (rows.num_columns() != fields_->num_fields()) {
    return InvalidInput("the rows have {} columns, and the Avro schema {}", rows.num_columns(), fields_->num_fields());
  }
  Source record{.id = Type::STRUCT, .plan = plan_.get()};
  for (int i = 0; i < rows.num_columns(); ++i) {
    ARROW_ASSIGN_OR_RAISE(record.children.emplace_back(), Bind(plan_->children[i], *rows.column_data(i), 0, ""));
  }
  std::vector<Bytes> parts((rows.num_rows() + kPartRows - 1) / kPartRows);
  ARROW_RETURN_NOT_OK(ParallelFor(parts.size(), [&](size_t part) {
    const auto begin = static_cast<int64_t>(part) * kPartRows;
    return EncodePart(record, begin, std::min(begin + kPartRows, rows.num_rows()), framing, parts[part]);
  }));
  std::vector<size_t> starts = {0};
  for (const Bytes& part : parts) starts.push_back(starts.back() + part.size());
  // With room for the little that a caller puts after the rows, which would otherwise copy them all again.
  constexpr size_t kTrailerBytes = 4 << 10;
  char* place = Extend(out, starts.back() + kTrailerBytes);
  out.resize(out.size() - kTrailerBytes);
  return ParallelFor(parts.size(), [&](size_t part) {
    if (!parts[part].empty()) std::memcpy(place + starts[part], parts[part].data(), parts[part].size());
    return Status::OK();
  });
}

}  // namespace lechwe::avro
