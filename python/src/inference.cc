#include "inference.h"

#include <arrow/type.h>

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <string>
#include <utility>

#include "schema/conform.h"
#include "schema/types.h"

namespace lechwe::python {
namespace {

constexpr uint32_t Bit(CellKind kind) { return 1U << static_cast<unsigned>(kind); }

constexpr uint32_t kDecimal = 1U << 31;
constexpr uint32_t kInteger = Bit(CellKind::kInteger);
constexpr uint32_t kReal = Bit(CellKind::kReal);
constexpr uint32_t kLocalTimes = Bit(CellKind::kDate) | Bit(CellKind::kZoneless);
constexpr int32_t kWordDigits = 18;  // So many fit a machine word.
constexpr int32_t kMaxDigits = arrow::Decimal128Type::kMaxPrecision;

bool ShareAType(uint32_t kinds) {
  // Not floats with decimals, which come as text and would take the nearest double.
  return std::has_single_bit(kinds) || kinds == (kInteger | kReal) || kinds == (kInteger | kDecimal) ||
         kinds == kLocalTimes;
}

// The digits after the point of a number as Decimal prints it, such as 1.50 or 1.5E-7.
int32_t ScaleOf(std::string_view text) {
  const size_t end = std::min(text.find('E'), text.size());
  const size_t point = text.find('.');
  const double exponent = end == text.size() ? 0 : std::strtod(std::string(text.substr(end + 1)).c_str(), nullptr);
  const auto digits = static_cast<double>(point < end ? end - point - 1 : 0);
  return static_cast<int32_t>(std::clamp<double>(digits - exponent, 0, kMaxDigits));
}

}  // namespace

Result<Cell> Inference::Read(nb::handle object) {
  bool is_decimal = false;
  ARROW_ASSIGN_OR_RAISE(Cell cell, ReadCellAsItself(object, is_decimal));
  if (cell.kind == CellKind::kNull) return cell;
  if (is_decimal) scale_ = std::max(scale_, ScaleOf(cell.bytes));
  if (kinds_ == 0) first_type_ = nb::borrow(object.type());
  kinds_ |= is_decimal ? kDecimal : Bit(cell.kind);
  if (ShareAType(kinds_)) return cell;
  return InvalidInput("the table lacks it, and no type holds both {} and {}", nb::type_name(first_type_).c_str(),
                      nb::inst_name(object).c_str());
}

arrow::DataTypeVector Inference::Candidates() const {
  if (kinds_ == kLocalTimes) return {arrow::timestamp(arrow::TimeUnit::MICRO)};
  if (kinds_ == (kInteger | kReal)) return {arrow::float64()};
  if ((kinds_ & kDecimal) == 0) return {};
  return {arrow::decimal128(scale_ < kWordDigits ? kWordDigits : kMaxDigits, scale_),
          arrow::decimal128(kMaxDigits, scale_)};
}

Result<std::shared_ptr<arrow::Array>> Inference::Settle(std::shared_ptr<arrow::Array> cells) const {
  const arrow::DataTypeVector types = Candidates();
  if (types.empty()) return cells;
  for (const auto& type : types) {
    if (auto settled = ConformColumn(cells, arrow::Field("", type), {}); settled.ok()) return settled;
  }
  return InvalidInput("the table lacks it, and {} does not hold all its values exactly", TypeName(*types.back()));
}

}  // namespace lechwe::python
