#include "schema/placement.h"

#include <arrow/array/array_binary.h>
#include <arrow/array/array_decimal.h>
#include <arrow/array/array_primitive.h>
#include <arrow/type.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <type_traits>
#include <utility>

#include "base/bytes.h"
#include "schema/names.h"
#include "schema/tablets.h"
#include "schema/value.h"

namespace lechwe {
namespace {

using arrow::Type;

constexpr uint32_t kNoGroup = std::numeric_limits<uint32_t>::max();

// Rows that are alike, numbered in the order in which they first occur.
struct Groups {
  uint32_t Start(size_t row) {
    first_rows.push_back(static_cast<int64_t>(row));
    return static_cast<uint32_t>(first_rows.size() - 1);
  }

  Vec<uint32_t> of_row;
  std::vector<int64_t> first_rows;
};

// Finds the group of a value, by open addressing.
template <typename Label>
class GroupTable {
 public:
  // kNoGroup for a new label, whose group the caller then sets.
  uint32_t& operator[](Label label) {
    Slot* slot = &Find(label);
    if (slot->group == kNoGroup) {
      if (++used_ * kSlotsPerLabel > slots_.size()) {
        Grow();
        slot = &Find(label);
      }
      slot->label = label;
    }
    return slot->group;
  }

 private:
  static constexpr size_t kSlotsPerLabel = 4;  // A collision is a mispredicted branch, which costs more than the rest.

  struct Slot {
    Label label{};
    uint32_t group = kNoGroup;
  };

  static uint64_t Hash(uint64_t label) { return Mix(label); }
  static uint64_t Hash(std::string_view label) { return HashBytes(label, 0); }

  Slot& Find(Label label) {
    for (size_t i = Hash(label);; ++i) {
      Slot& slot = slots_[i & (slots_.size() - 1)];
      if (slot.group == kNoGroup || slot.label == label) return slot;
    }
  }

  void Grow() {
    for (const Slot& slot : std::exchange(slots_, std::vector<Slot>(4 * slots_.size()))) {
      if (slot.group != kNoGroup) Find(slot.label) = slot;
    }
  }

  std::vector<Slot> slots_ = std::vector<Slot>(64);
  size_t used_ = 0;
};

// `group_for` gives a reference to the group of a row's label, which is kNoGroup at first.
template <typename GroupFor>
Groups GroupRows(size_t rows, const GroupFor& group_for) {
  Groups groups{.of_row = Vec<uint32_t>(rows)};
  for (size_t row = 0; row < rows; ++row) {
    uint32_t& group = group_for(row);
    if (group == kNoGroup) group = groups.Start(row);
    groups.of_row[row] = group;
  }
  return groups;
}

template <typename Label, typename LabelOf>
Groups GroupByLabel(const arrow::Array& values, const LabelOf& label_of) {
  GroupTable<Label> table;
  uint32_t null_group = kNoGroup;
  const bool has_nulls = values.null_count() > 0;
  return GroupRows(values.length(), [&](size_t index) -> uint32_t& {
    const auto row = static_cast<int64_t>(index);
    return has_nulls && values.IsNull(row) ? null_group : table[label_of(row)];
  });
}

// Tells -0 from 0, as their texts do, and no NaN from another.
uint64_t BitsOf(double value) {
  return std::bit_cast<uint64_t>(std::isnan(value) ? std::numeric_limits<double>::quiet_NaN() : value);
}

template <typename Number>
Groups GroupByNumber(const arrow::Array& values) {
  const auto* numbers = values.data()->GetValues<Number>(1);
  return GroupByLabel<uint64_t>(values, [numbers](int64_t row) -> uint64_t {
    if constexpr (std::is_floating_point_v<Number>) {
      return BitsOf(numbers[row]);
    } else {
      return numbers[row];
    }
  });
}

template <typename Label, typename Array>
Groups GroupByView(const arrow::Array& values) {
  return GroupByLabel<Label>(values,
                             [&](int64_t row) -> Label { return static_cast<const Array&>(values).GetView(row); });
}

Groups GroupByValue(const arrow::Array& values) {
  switch (values.type_id()) {
    case Type::BOOL:
      return GroupByView<uint64_t, arrow::BooleanArray>(values);
    case Type::STRING:
    case Type::BINARY:
      return GroupByView<std::string_view, arrow::BinaryArray>(values);
    case Type::DECIMAL128:
      return GroupByView<std::string_view, arrow::Decimal128Array>(values);
    case Type::INT8:
      return GroupByNumber<uint8_t>(values);
    case Type::INT16:
      return GroupByNumber<uint16_t>(values);
    case Type::INT32:
    case Type::DATE32:
      return GroupByNumber<uint32_t>(values);
    case Type::FLOAT:
      return GroupByNumber<float>(values);
    case Type::DOUBLE:
      return GroupByNumber<double>(values);
    default:
      return GroupByNumber<uint64_t>(values);
  }
}

// Splits each group by the labels of its rows, which are below `count`. Without `groups`, the rows are all one group.
Groups Split(const std::optional<Groups>& groups, std::span<const uint32_t> labels, size_t count) {
  const auto pair = [&](size_t row) { return (groups ? groups->of_row[row] * count : 0) + labels[row]; };
  if (const size_t pairs = (groups ? groups->first_rows.size() : 1) * count; pairs <= labels.size()) {
    std::vector<uint32_t> table(pairs, kNoGroup);
    return GroupRows(labels.size(), [&](size_t row) -> uint32_t& { return table[pair(row)]; });
  }
  GroupTable<uint64_t> table;
  return GroupRows(labels.size(), [&](size_t row) -> uint32_t& { return table[pair(row)]; });
}

Result<Value> PlaceableAt(const TableDefinition& table, int column, const arrow::Array& values, int64_t row) {
  ARROW_ASSIGN_OR_RAISE(Value value, ValueAt(values, row));
  const Status status = CheckPlaceable(table, column, value);
  if (!status.ok()) return At("column " + Quote(table.schema->field(column)->name()), status);
  return value;
}

template <typename T>
void AppendBits(const T& value, std::string& bytes) {
  bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
}

}  // namespace

std::string Place::Identity() const {
  std::string bytes;
  for (const Value& value : partition) {
    bytes += static_cast<char>('0' + value.index());
    if (const auto* boolean = std::get_if<bool>(&value)) AppendBits(*boolean, bytes);
    if (const auto* integer = std::get_if<int64_t>(&value)) AppendBits(*integer, bytes);
    if (const auto* real = std::get_if<double>(&value)) AppendBits(BitsOf(*real), bytes);
    if (const auto* decimal = std::get_if<arrow::Decimal128>(&value)) AppendBits(decimal->ToBytes(), bytes);
    if (const auto* text = std::get_if<std::string>(&value)) {
      AppendBits(static_cast<uint32_t>(text->size()), bytes);
      bytes += *text;
    }
  }
  if (bucket) AppendBits(*bucket, bytes += 'b');
  if (!range.empty()) (bytes += 'r') += range;
  return bytes;
}

bool HasPlaces(const TableDefinition& table) {
  return !table.partition.empty() || table.tablets.buckets > 0 || table.tablets.range_by;
}

std::vector<int> PlaceColumns(const TableDefinition& table) {
  std::vector<int> columns = table.partition;
  columns.insert(columns.end(), table.tablets.bucket_by.begin(), table.tablets.bucket_by.end());
  if (table.tablets.range_by) columns.push_back(*table.tablets.range_by);
  std::ranges::sort(columns);
  columns.erase(std::ranges::unique(columns).begin(), columns.end());
  return columns;
}

Result<PlacedRows> PlaceRows(const TableDefinition& table, std::span<const std::shared_ptr<arrow::Array>> columns) {
  const Tablets& tablets = table.tablets;
  std::optional<Groups> groups;
  for (const int column : table.partition) {
    Groups alike = GroupByValue(*columns[column]);
    groups = groups ? Split(groups, alike.of_row, alike.first_rows.size()) : std::move(alike);
  }
  Vec<uint32_t> buckets;
  if (tablets.buckets > 0) {
    buckets = BucketsOfRows(table, columns);
    groups = Split(groups, buckets, tablets.buckets);
  }
  Vec<uint32_t> ranges;
  if (tablets.range_by) {
    const auto& values = columns[*tablets.range_by];
    ARROW_ASSIGN_OR_RAISE(ranges, RangesOfRows(table, values));
    if (const auto outside = std::ranges::find(ranges, kNoRange); outside != ranges.end()) {
      ARROW_RETURN_NOT_OK(PlaceableAt(table, *tablets.range_by, *values, outside - ranges.begin()));
    }
    groups = Split(groups, ranges, tablets.ranges.size());
  }
  if (!groups) {
    const auto given = std::ranges::find_if(columns, [](const auto& column) { return column != nullptr; });
    groups = Split(groups, Vec<uint32_t>(given == columns.end() ? 0 : (*given)->length(), 0), 1);
  }

  PlacedRows placed{.place_of_row = std::move(groups->of_row)};
  placed.places.reserve(groups->first_rows.size());
  for (const int64_t row : groups->first_rows) {
    Place& place = placed.places.emplace_back();
    for (const int column : table.partition) {
      ARROW_ASSIGN_OR_RAISE(place.partition.emplace_back(), PlaceableAt(table, column, *columns[column], row));
    }
    if (tablets.buckets > 0) place.bucket = buckets[row];
    if (tablets.range_by) place.range = tablets.ranges[ranges[row]].name;
  }
  return placed;
}

}  // namespace lechwe
