#include <arrow/type.h>
#include <arrow/type_traits.h>
#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <cmath>

#include "format/delta/json_writer.h"
#include "format/delta/statistics.h"
#include "schema/exact.h"

namespace lechwe::delta {
namespace {

// A longer bound is cut. A UUID fits.
constexpr size_t kMaxBoundBytes = 64;

// Years 1 to 9999, in days since 1970. Engines do not agree on how to spell the others.
constexpr int64_t kFirstDay = -719'162;
constexpr int64_t kLastDay = 2'932'896;
constexpr int64_t kMillisPerDay = 86'400'000;

bool StartsCharacter(char byte) { return (static_cast<unsigned char>(byte) & 0xc0) != 0x80; }

std::string_view CutText(std::string_view text) {
  if (text.size() <= kMaxBoundBytes) return text;
  size_t size = kMaxBoundBytes;
  while (size > 0 && !StartsCharacter(text[size])) --size;
  return text.substr(0, size);
}

int64_t FloorDivide(int64_t value, int64_t unit) { return value / unit - (value % unit < 0 ? 1 : 0); }

// Each of these gives a JSON value, or nothing for a bound that must be left out.

std::string TextBound(std::string_view text, Side side) {
  std::optional<std::string> bound(CutText(text));
  if (!IsUtf8(*bound)) return {};
  if (side == Side::kMax && bound->size() < text.size()) bound = TextAbovePrefix(*bound);
  std::string json;
  if (bound) AppendJson(*bound, json);
  return json;
}

// A float is spelled as the double that equals it, which reads back exactly as either type.
std::string FloatBound(double number, Side side) {
  if (!std::isfinite(number)) return {};
  if (number == 0) return side == Side::kMin ? "-0.0" : "0.0";  // Some readers rank the two zeros.
  return fmt::format("{}", number);
}

std::string DecimalBound(const arrow::Decimal128& unscaled, size_t scale) {
  std::string digits = unscaled.ToIntegerString();
  if (scale == 0) return digits;
  const size_t sign = unscaled.IsNegative() ? 1 : 0;
  if (digits.size() - sign <= scale) digits.insert(sign, scale + 1 + sign - digits.size(), '0');
  digits.insert(digits.size() - scale, 1, '.');
  return digits;
}

std::string DayBound(int64_t days, std::string_view time = {}) {
  if (days < kFirstDay || days > kLastDay) return {};
  const std::chrono::year_month_day date{std::chrono::sys_days(std::chrono::days(days))};
  return fmt::format(R"("{:04}-{:02}-{:02}{}")", static_cast<int>(date.year()), static_cast<unsigned>(date.month()),
                     static_cast<unsigned>(date.day()), time);
}

// A maximum is rounded up, so that it holds even for a reader that does not widen it.
std::string TimestampBound(int64_t micros, bool zoned, Side side) {
  const int64_t millis = FloorDivide(micros, 1000) + (side == Side::kMax && micros % 1000 != 0 ? 1 : 0);
  const int64_t days = FloorDivide(millis, kMillisPerDay);
  const int64_t time = millis - days * kMillisPerDay;
  return DayBound(days, fmt::format("T{:02}:{:02}:{:02}.{:03}{}", time / 3'600'000, time / 60'000 % 60,
                                    time / 1000 % 60, time % 1000, zoned ? "Z" : ""));
}

}  // namespace

std::string BoundText(const Value& value, const arrow::DataType& type, Side side) {
  if (const auto* number = std::get_if<int64_t>(&value)) {
    if (type.id() == arrow::Type::DATE32) return DayBound(*number);
    if (type.id() != arrow::Type::TIMESTAMP) return std::to_string(*number);
    return TimestampBound(*number, !static_cast<const arrow::TimestampType&>(type).timezone().empty(), side);
  }
  if (const auto* number = std::get_if<double>(&value)) return FloatBound(*number, side);
  if (const auto* flag = std::get_if<bool>(&value)) return *flag ? "true" : "false";
  if (const auto* decimal = std::get_if<arrow::Decimal128>(&value)) {
    return DecimalBound(*decimal, static_cast<const arrow::DecimalType&>(type).scale());
  }
  const auto* text = std::get_if<std::string>(&value);
  return text != nullptr && type.id() == arrow::Type::STRING ? TextBound(*text, side) : std::string();
}

std::optional<std::string> TextAbovePrefix(std::string_view prefix) {
  // Raises the last character whose last byte can be raised and stay valid, and drops what follows it.
  std::string text(CutText(prefix));
  for (; !text.empty(); text.pop_back()) {
    const auto last = static_cast<unsigned char>(text.back());
    if (last < 0x7f || (0x80 <= last && last < 0xbf)) {
      ++text.back();
      return text;
    }
    while (text.size() > 1 && !StartsCharacter(text.back())) text.pop_back();
  }
  return std::nullopt;
}

std::vector<int> IndexedColumns(const TableDefinition& table, int64_t leading, const std::vector<int>& more) {
  std::vector<int> columns;
  int64_t stored = 0;
  for (int i = 0; i < table.schema->num_fields(); ++i) {
    const auto among = [i](const std::vector<int>& some) { return std::ranges::count(some, i) > 0; };
    if (among(table.partition)) continue;
    const bool indexed = leading < 0 || stored++ < leading || among(table.key) || among(more);
    if (indexed && !arrow::is_nested(table.schema->field(i)->type()->id())) columns.push_back(i);
  }
  return columns;
}

std::string WriteStatistics(const Statistics& statistics, const arrow::Schema& schema,
                            const std::vector<int>& columns) {
  std::string minima = "{";
  std::string maxima = "{";
  std::string nulls = "{";
  for (const int i : columns) {
    if (i >= std::ssize(statistics.columns)) break;
    const arrow::Field& field = *schema.field(i);
    const auto append = [&](const Value& value, Side side, std::string& out) {
      const std::string bound = BoundText(value, *field.type(), side);
      if (bound.empty()) return;
      AppendKey(field.name(), out);
      out += bound;
    };
    const ColumnStatistics& column = statistics.columns[i];
    append(column.min, Side::kMin, minima);
    append(column.max, Side::kMax, maxima);
    AppendMember(field.name(), column.nulls, nulls);
  }
  return fmt::format(R"({{"numRecords":{},"minValues":{}}},"maxValues":{}}},"nullCount":{}}},"tightBounds":true}})",
                     statistics.rows, minima, maxima, nulls);
}

}  // namespace lechwe::delta
