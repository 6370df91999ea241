#include <arrow/array/array_base.h>
#include <arrow/type.h>
#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <ranges>
#include <utility>
#include <vector>

#include "base/bytes.h"
#include "base/limits.h"
#include "schema/exact.h"
#include "schema/keys.h"
#include "schema/names.h"
#include "schema/partition_text.h"
#include "schema/placement.h"
#include "schema/tablets.h"
#include "schema/types.h"
#include "schema/value.h"

namespace lechwe {
namespace {

using Range = Tablets::Range;

// Values of one column compare as Value's own operators have it, with NULL below all others.
bool IsOpen(const Value& bound) { return std::holds_alternative<std::monostate>(bound); }
bool EndsAbove(const Range& range, const Value& value) { return IsOpen(range.to) || value < range.to; }

const arrow::Field& RangeField(const TableDefinition& table) { return *table.schema->field(*table.tablets.range_by); }

bool EscapedInText(unsigned char byte) { return byte < ' ' || byte == '%' || byte == ',' || byte == '/'; }
bool EscapedInBytes(unsigned char byte) { return byte >= 0x7f || EscapedInText(byte); }

std::string RangeText(const Range& range, const arrow::DataType& type) {
  std::string text;
  for (const Value* bound : {&range.from, &range.to}) {
    if (bound == &range.to) text += '/';
    if (IsOpen(*bound)) continue;
    const std::string spelled = PartitionText(*bound, type);
    AppendEscaped(spelled, IsUtf8(spelled) ? EscapedInText : EscapedInBytes, text);
  }
  return text;
}

Result<Value> ParseBound(std::string_view text, const std::shared_ptr<arrow::DataType>& type) {
  if (text.empty()) return Value();
  std::string spelled;
  for (size_t i = 0; i < text.size(); ++i) {
    auto byte = static_cast<unsigned char>(text[i]);
    if (byte == '%') {
      const std::string_view digits = text.substr(i + 1, 2);
      if (std::from_chars(digits.data(), digits.data() + digits.size(), byte, 16).ptr - digits.data() != 2) {
        return InvalidInput("in {}, % must have two hex digits after it", Quote(text));
      }
      i += 2;
    }
    spelled += static_cast<char>(byte);
  }
  return ParsePartitionText(spelled, type);
}

std::string Describe(const Range& range, const TableDefinition& table) {
  const auto& type = RangeField(table).type();
  return fmt::format("from {} to {}", IsOpen(range.from) ? "the start" : DescribeValue(range.from, type),
                     IsOpen(range.to) ? "the end" : DescribeValue(range.to, type));
}

Result<Range> ConformRange(const TabletRange& given, const TableDefinition& table) {
  if (!table.tablets.range_by) return InvalidInput("the table has no ranges; they are chosen when it is made");
  const arrow::Field& field = RangeField(table);
  Range range;
  Status status = ConformValue(given.from, field.type()).Value(&range.from);
  status &= ConformValue(given.to, field.type()).Value(&range.to);
  if (!status.ok()) return At("range of column " + Quote(field.name()), status);
  const Value least_text = std::string();
  if (range.from == least_text) range.from = Value();
  if (!EndsAbove(range, range.from) || range.to == least_text) {
    return InvalidInput("the range {} is empty; it must end above its start", Describe(range, table));
  }
  const std::string meaning =
      fmt::format("{} {} {}", field.name(), TypeName(*field.type()), RangeText(range, *field.type()));
  range.name = fmt::format("{:016x}", HashBytes(meaning, 0));
  return range;
}

// How many of the sorted `edges` are at or below `key`. It has no branch that depends on the key.
template <typename Edges, typename Sought>
size_t CountUpTo(const Edges& edges, Sought key) {
  if (edges.size() == 0) return 0;
  size_t first = 0;
  for (size_t count = edges.size(); count > 1; count -= count / 2) {
    first += edges[first + count / 2] <= key ? count / 2 : 0;
  }
  return first + (edges[first] <= key ? 1 : 0);
}

}  // namespace

uint32_t RangeOf(const Tablets& tablets, const Value& value) {
  const auto next = std::ranges::upper_bound(tablets.ranges, value, std::less(), &Range::from);
  if (next == tablets.ranges.begin() || !EndsAbove(next[-1], value)) return kNoRange;
  return static_cast<uint32_t>(next - 1 - tablets.ranges.begin());
}

Result<Vec<uint32_t>> RangesOfRows(const TableDefinition& table, const std::shared_ptr<arrow::Array>& values) {
  const std::vector<Range>& ranges = table.tablets.ranges;
  Vec<uint32_t> found(values->length());
  if (found.size() <= ranges.size()) {  // Not worth encoding the bounds.
    for (int64_t row = 0; row < values->length(); ++row) {
      ARROW_ASSIGN_OR_RAISE(const Value value, ValueAt(*values, row));
      found[row] = RangeOf(table.tablets, value);
    }
    return found;
  }

  // The bounds cut the values into stretches, each of which is a range or a gap.
  const TableDefinition keyed{.schema = table.schema, .key = {*table.tablets.range_by}};
  Keys edges;
  std::vector<uint32_t> stretches{kNoRange};
  const auto start_stretch = [&](const Value& bound, uint32_t range) -> Status {
    ARROW_ASSIGN_OR_RAISE(const OwnedKey key, EncodeKey(keyed, {&bound, 1}));
    edges.push_back(key.view());
    stretches.push_back(range);
    return Status::OK();
  };
  for (uint32_t i = 0; i < ranges.size(); ++i) {
    if (IsOpen(ranges[i].from) || (i > 0 && ranges[i - 1].to == ranges[i].from)) {
      stretches.back() = i;
    } else {
      ARROW_RETURN_NOT_OK(start_stretch(ranges[i].from, i));
    }
    if (!IsOpen(ranges[i].to)) ARROW_RETURN_NOT_OK(start_stretch(ranges[i].to, kNoRange));
  }

  const KeySpan bounds = edges.view();
  for (size_t first = 0; first < found.size(); first += kRowsPerSlice) {
    const Keys encoded = EncodeKeys({{values->Slice(static_cast<int64_t>(first), kRowsPerSlice)}});
    const KeySpan keys = encoded.view();
    uint32_t* const out = &found[first];
    if (bounds.tail_bytes() == 0) {  // Then a key's tail cannot put it on the other side of a bound.
      for (size_t row = 0; row < keys.size(); ++row) out[row] = stretches[CountUpTo(bounds.heads, keys.heads[row])];
    } else {
      for (size_t row = 0; row < keys.size(); ++row) out[row] = stretches[CountUpTo(bounds, keys[row])];
    }
  }
  return found;
}

Status AddRanges(std::span<const TabletRange> ranges, TableDefinition& table) {
  if (const size_t count = table.tablets.ranges.size() + ranges.size(); count > kMaxRanges) {
    return InvalidInput("the table would have {} ranges; the limit is {}", count, kMaxRanges);
  }
  std::vector<Range> all = table.tablets.ranges;
  for (const TabletRange& range : ranges) {
    ARROW_ASSIGN_OR_RAISE(all.emplace_back(), ConformRange(range, table));
  }
  std::ranges::stable_sort(all, std::less(), &Range::from);
  for (size_t i = 1; i < all.size(); ++i) {
    if (!EndsAbove(all[i - 1], all[i].from)) continue;
    return InvalidInput("the ranges {} and {} overlap", Describe(all[i - 1], table), Describe(all[i], table));
  }
  table.tablets.ranges = std::move(all);
  return Status::OK();
}

Status DropRanges(std::span<const TabletRange> ranges, TableDefinition& table) {
  for (const TabletRange& given : ranges) {
    ARROW_ASSIGN_OR_RAISE(const Range range, ConformRange(given, table));
    if (std::erase_if(table.tablets.ranges, [&](const Range& other) { return other.name == range.name; }) == 0) {
      return InvalidInput("the table has no range {}; give both bounds of one of its ranges", Describe(range, table));
    }
  }
  return Status::OK();
}

std::string RangesText(const TableDefinition& table) {
  std::string text;
  for (const Range& range : table.tablets.ranges) {
    if (!text.empty()) text += ',';
    text += RangeText(range, *RangeField(table).type());
  }
  return text;
}

Status AddRangesFromText(std::string_view text, TableDefinition& table) {
  if (std::cmp_greater_equal(std::ranges::count(text, ','), kMaxRanges)) {
    return InvalidInput("the limit is {} ranges", kMaxRanges);
  }
  const auto& type = RangeField(table).type();
  std::vector<TabletRange> ranges;
  for (const auto part : std::views::split(text, ',')) {
    const std::string_view item(part.begin(), part.end());
    if (std::ranges::count(item, '/') != 1) return InvalidInput("{} is not a range such as 100/200", Quote(item));
    TabletRange& range = ranges.emplace_back();
    ARROW_ASSIGN_OR_RAISE(range.from, ParseBound(item.substr(0, item.find('/')), type));
    ARROW_ASSIGN_OR_RAISE(range.to, ParseBound(item.substr(item.find('/') + 1), type));
  }
  return AddRanges(ranges, table);
}

}  // namespace lechwe
