#include "schema/partition_text.h"

#include <arrow/type.h>
#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <chrono>
#include <cmath>
#include <iterator>
#include <utility>

#include "schema/exact.h"
#include "schema/names.h"
#include "schema/placement.h"
#include "schema/types.h"
#include "schema/value.h"

namespace lechwe {
namespace {

using arrow::Type;

// The calendar repeats after this long. Whole cycles bring any date within the years that libraries handle.
constexpr int64_t kCycleYears = 400;
constexpr int64_t kCycleDays = 146'097;

// Hive's FileUtils.escapePathName, and NUL.
bool HiveEscapes(unsigned char byte) {
  switch (byte) {
      // clang-format off
    case '"': case '#': case '%': case '\'': case '*': case '/': case ':': case '=': case '?': case '\\':
    case '{': case '[': case ']': case '^': case 0x7f:
      // clang-format on
      return true;
    default:
      return byte < ' ';
  }
}

std::string DateText(int64_t days) {
  const std::chrono::year_month_day date{std::chrono::sys_days(std::chrono::days(days % kCycleDays))};
  const int64_t year = static_cast<int>(date.year()) + days / kCycleDays * kCycleYears;
  const std::string_view plus = year > 9999 ? "+" : "";
  return fmt::format("{}{:04}-{:02}-{:02}", year < 0 ? "-" : plus, std::abs(year), static_cast<unsigned>(date.month()),
                     static_cast<unsigned>(date.day()));
}

std::string TimestampText(int64_t micros, bool instant) {
  const bool borrow = micros % kMicrosPerDay < 0;
  const std::chrono::hh_mm_ss time(std::chrono::microseconds(micros % kMicrosPerDay + (borrow ? kMicrosPerDay : 0)));
  return fmt::format("{}{}{:02}:{:02}:{:02}.{:06}{}", DateText(micros / kMicrosPerDay - (borrow ? 1 : 0)),
                     instant ? 'T' : ' ', time.hours().count(), time.minutes().count(), time.seconds().count(),
                     time.subseconds().count(), instant ? "Z" : "");
}

// With every digit of the scale and no exponent, which is all that some readers take.
std::string DecimalText(const arrow::Decimal128& value, size_t scale) {
  std::string digits =
      fmt::format("{:0>{}}", arrow::Decimal128(arrow::Decimal128::Abs(value)).ToIntegerString(), scale + 1);
  if (scale > 0) digits.insert(digits.size() - scale, ".");
  return value.IsNegative() ? "-" + digits : digits;
}

std::string RealText(double value, bool narrow) {
  if (std::isnan(value)) return "NaN";
  if (std::isinf(value)) return value > 0 ? "Infinity" : "-Infinity";
  return narrow ? fmt::to_string(static_cast<float>(value)) : fmt::to_string(value);
}

// Microseconds since 1970. The year may have a sign, and more than four digits.
std::optional<Int128> ParseAnyTime(std::string_view text) {
  if (text.starts_with('+')) text.remove_prefix(1);
  int32_t year = 0;
  const char* const end = text.data() + text.size();
  const auto [rest, error] = std::from_chars(text.data(), end, year);
  if (error != std::errc()) return std::nullopt;
  constexpr int64_t kBase = 5 * kCycleYears;
  const auto time = ParseTime(fmt::format("{}{}", kBase + year % kCycleYears, std::string_view(rest, end)));
  if (!time) return std::nullopt;
  return time->micros + Int128{year / kCycleYears - kBase / kCycleYears} * kCycleDays * kMicrosPerDay;
}

template <typename Real>
std::optional<Value> ParseReal(std::string_view text) {
  Real value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return Value(double{value});
}

// A value that ConformValue can finish.
std::optional<Value> ParseText(std::string_view text, const arrow::DataType& type) {
  if (type.id() == Type::FLOAT) return ParseReal<float>(text);
  if (type.id() == Type::DOUBLE) return ParseReal<double>(text);
  if (type.id() != Type::DATE32 && type.id() != Type::TIMESTAMP) return Value(std::string(text));
  const int64_t unit = type.id() == Type::DATE32 ? kMicrosPerDay : 1;
  const std::optional<Int128> micros = ParseAnyTime(text);
  if (!micros || *micros % unit != 0) return std::nullopt;
  const auto count = static_cast<int64_t>(*micros / unit);
  return count == *micros / unit ? std::optional(Value(count)) : std::nullopt;
}

}  // namespace

std::string EscapeForFolder(std::string_view text) {
  std::string escaped;
  AppendEscaped(text, HiveEscapes, escaped);
  return escaped;
}

size_t EscapedSize(std::string_view text) { return text.size() + 2 * std::ranges::count_if(text, HiveEscapes); }

void AppendEscaped(std::string_view text, bool (*escapes)(unsigned char), std::string& out) {
  for (const char byte : text) {
    if (escapes(byte)) {
      fmt::format_to(std::back_inserter(out), "%{:02X}", static_cast<unsigned char>(byte));
    } else {
      out += byte;
    }
  }
}

std::string PartitionText(const Value& value, const arrow::DataType& type) {
  switch (type.id()) {
    case Type::BOOL:
      return std::get<bool>(value) ? "true" : "false";
    case Type::STRING:
    case Type::BINARY:
      return std::get<std::string>(value);
    case Type::FLOAT:
    case Type::DOUBLE:
      return RealText(std::get<double>(value), type.id() == Type::FLOAT);
    case Type::DATE32:
      return DateText(std::get<int64_t>(value));
    case Type::TIMESTAMP:
      return TimestampText(std::get<int64_t>(value), IsInstant(type));
    case Type::DECIMAL128:
      return DecimalText(std::get<arrow::Decimal128>(value), static_cast<const arrow::DecimalType&>(type).scale());
    default:
      return std::to_string(std::get<int64_t>(value));
  }
}

Result<Value> ParsePartitionText(std::string_view text, const std::shared_ptr<arrow::DataType>& type) {
  std::optional<Value> value = ParseText(text, *type);
  if (!value) return InvalidInput("{} is not a {}", Quote(text), TypeName(*type));
  if (std::holds_alternative<double>(*value)) return *std::move(value);
  return ConformValue(*value, type);
}

std::string PartitionFolder(const TableDefinition& table, const Place& place) {
  std::string folder;
  for (size_t i = 0; i < table.partition.size(); ++i) {
    const arrow::Field& field = *table.schema->field(table.partition[i]);
    AppendEscaped(field.name(), HiveEscapes, folder);
    folder += '=';
    if (std::holds_alternative<std::monostate>(place.partition[i])) {
      folder += kNullPartition;
    } else {
      AppendEscaped(PartitionText(place.partition[i], *field.type()), HiveEscapes, folder);
    }
    folder += '/';
  }
  return folder;
}

}  // namespace lechwe
