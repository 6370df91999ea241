#include "segment/cell.h"

#include <arrow/array/data.h>
#include <arrow/array/util.h>
#include <arrow/type.h>
#include <arrow/util/bitmap_builders.h>

#include <algorithm>

#include "base/buffer.h"
#include "base/bytes.h"
#include "schema/sizes.h"

namespace lechwe {
namespace {

int64_t IntegerOf(Cell cell) { return cell.size() == 4 ? Load<int32_t>(cell.data()) : Load<int64_t>(cell.data()); }

bool IsInteger(parquet::Type::type physical) {
  return physical == parquet::Type::INT32 || physical == parquet::Type::INT64;
}

// Requires 1 to 16 bytes.
arrow::Decimal128 DecimalOf(Cell cell, parquet::Type::type physical) {
  if (IsInteger(physical)) return IntegerOf(cell);
  const auto* bytes = reinterpret_cast<const uint8_t*>(cell.data());
  return arrow::Decimal128::FromBigEndian(bytes, static_cast<int32_t>(cell.size())).ValueOrDie();
}

}  // namespace

Value CellType::ToValue(Cell cell) const {
  if (cell.data() == nullptr) return {};
  if (physical == parquet::Type::BYTE_ARRAY) return std::string(cell);
  const bool fits = physical == parquet::Type::FIXED_LEN_BYTE_ARRAY
                        ? !cell.empty() && cell.size() <= sizeof(arrow::Decimal128)
                        : std::ssize(cell) == parquet::GetTypeByteSize(physical);
  if (!fits) return {};
  switch (stored->id()) {
    case arrow::Type::BOOL:
      return cell[0] != 0;
    case arrow::Type::FLOAT:
      return static_cast<double>(Load<float>(cell.data()));
    case arrow::Type::DOUBLE:
      return Load<double>(cell.data());
    case arrow::Type::DECIMAL128:
      return DecimalOf(cell, physical);
    default:
      return IntegerOf(cell);
  }
}

CellCollector::CellCollector(CellType type, size_t count) : type_(std::move(type)), valid_(count) {
  if (type_.physical == parquet::Type::BYTE_ARRAY) {
    offsets_.resize(count + 1);
    offsets_[0] = 0;
  } else {
    Reserve(values_, count * std::max(1, type_.stored->byte_width()));
  }
}

Status CellCollector::AddText(std::span<const Cell> cells) {
  auto bytes = std::ssize(values_);
  int32_t* offsets = &offsets_[added_ - cells.size()];
  for (const Cell cell : cells) *++offsets = static_cast<int32_t>(bytes += std::ssize(cell));
  ARROW_RETURN_NOT_OK(CheckArraySize(bytes, valid_.size()));
  if (bytes + kBitPackedSlack > values_.capacity()) {
    // The rest are guessed to be like those so far.
    const auto guess =
        static_cast<int64_t>(1.1 * static_cast<double>(bytes * valid_.size()) / static_cast<double>(added_));
    Reserve(values_, (CheckArraySize(guess, 2).ok() ? std::max(guess, bytes) : 2 * bytes) + kBitPackedSlack);
  }
  char* out = values_.data() + values_.size();
  values_.resize(bytes);
  for (const Cell cell : cells) {
    // Copies of a fixed size are far quicker for short text, and the slack on both sides allows them.
    for (size_t done = 0; done < cell.size(); done += kBitPackedSlack)
      std::memcpy(out + done, cell.data() + done, kBitPackedSlack);
    out += cell.size();
  }
  return Status::OK();
}

template <typename Stored, typename Convert>
Status CellCollector::AddFixed(std::span<const Cell> cells, Convert convert) {
  char* out = Extend(values_, cells.size() * sizeof(Stored));
  for (const Cell cell : cells) {
    Store(out, cell.data() == nullptr ? Stored{} : static_cast<Stored>(convert(cell)));
    out += sizeof(Stored);
  }
  return Status::OK();
}

Status CellCollector::Add(std::span<const Cell> cells) {
  LECHWE_CHECK(added_ + cells.size() <= valid_.size());
  std::ranges::transform(cells, &valid_[added_], [](Cell cell) { return cell.data() != nullptr; });
  added_ += cells.size();
  const auto narrow = [](Cell cell) { return Load<int32_t>(cell.data()); };
  switch (type_.stored->byte_width()) {
    case 1:
      return AddFixed<int8_t>(cells, narrow);
    case 2:
      return AddFixed<int16_t>(cells, narrow);
    case 4:
      return AddFixed<int32_t>(cells, narrow);
    case 8:
      return AddFixed<int64_t>(cells, [](Cell cell) { return Load<int64_t>(cell.data()); });
    case 16:
      return AddFixed<arrow::Decimal128>(cells, [&](Cell cell) { return DecimalOf(cell, type_.physical); });
    default:
      break;
  }
  if (type_.physical == parquet::Type::BOOLEAN) return AddFixed<char>(cells, [](Cell cell) { return cell[0]; });
  return AddText(cells);
}

Result<std::shared_ptr<arrow::Array>> CellCollector::Finish() {
  const int64_t length = std::ssize(valid_);
  const auto to_bitmap = [](std::string_view bytes) {
    return arrow::internal::BytesToBits({reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size()});
  };
  arrow::BufferVector buffers(1);
  if (std::memchr(valid_.data(), 0, valid_.size()) != nullptr) {
    ARROW_ASSIGN_OR_RAISE(buffers[0], to_bitmap(BytesOf(valid_)));
  }
  if (type_.physical == parquet::Type::BOOLEAN) {
    ARROW_ASSIGN_OR_RAISE(buffers.emplace_back(), to_bitmap(BytesOf(values_)));
  } else {
    if (type_.physical == parquet::Type::BYTE_ARRAY) {
      buffers.push_back(ToBuffer(std::move(offsets_)));
    }
    buffers.push_back(ToBuffer(std::move(values_)));
  }
  return arrow::MakeArray(arrow::ArrayData::Make(type_.stored, length, std::move(buffers)));
}

}  // namespace lechwe
