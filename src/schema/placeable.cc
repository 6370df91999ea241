#include "schema/placeable.h"

#include <arrow/array/array_binary.h>
#include <arrow/type.h>

#include <algorithm>

#include "base/limits.h"
#include "schema/exact.h"
#include "schema/names.h"
#include "schema/partition_text.h"
#include "schema/physical.h"
#include "schema/placement.h"
#include "schema/tablets.h"
#include "schema/value.h"

namespace lechwe {
namespace {

using arrow::Type;

bool IsPartition(const TableDefinition& table, int column) { return std::ranges::count(table.partition, column) > 0; }

// In the years 1 to 9999, which is all that other engines' parsers take.
bool CanBeSpelled(int64_t count, Type::type type) {
  constexpr int64_t kFirstDay = -719'162;
  constexpr int64_t kEndDay = 2'932'897;
  const int64_t per_day = type == Type::DATE32 ? 1 : kMicrosPerDay;
  return count >= kFirstDay * per_day && count < kEndDay * per_day;
}

const std::function<std::string(std::string_view)>* VetoOf(const TableDefinition& table, int column) {
  if (!table.physical) return nullptr;
  const auto veto = table.physical->vetoes.find(column);
  return veto == table.physical->vetoes.end() ? nullptr : &veto->second;
}

bool MeansNull(std::string_view text) { return text.empty() || text == kNullPartition; }

// How many bytes the name of a folder has left for the value.
size_t RoomFor(const arrow::Field& field) {
  return kMaxFolderNameBytes - std::min(kMaxFolderNameBytes, EscapedSize(field.name()) + 1);
}

bool Fits(std::string_view text, size_t room) { return 3 * text.size() <= room || EscapedSize(text) <= room; }

Status CheckPartitionValue(const arrow::Field& field, const Value& value) {
  if (std::holds_alternative<std::monostate>(value)) return Status::OK();
  const Type::type type = field.type()->id();
  const std::string text = PartitionText(value, *field.type());
  if ((type == Type::DATE32 || type == Type::TIMESTAMP) && !CanBeSpelled(std::get<int64_t>(value), type)) {
    return InvalidInput("{} cannot be a partition value, since it is outside the years 1 to 9999", text);
  }
  if (MeansNull(text)) {
    return InvalidInput("{} cannot be a partition value, since it would be read back as NULL", Quote(text));
  }
  if (!IsUtf8(text)) return InvalidInput("{} cannot be a partition value, since it is not valid UTF-8", Quote(text));
  if (!Fits(text, RoomFor(field))) {
    return InvalidInput("{} cannot be a partition value, since the name of its folder would be over {} bytes",
                        Quote(text), kMaxFolderNameBytes);
  }
  return Status::OK();
}

}  // namespace

Status CheckPlaceable(const TableDefinition& table, int column, const Value& value) {
  const arrow::Field& field = *table.schema->field(column);
  if (table.tablets.range_by == column && RangeOf(table.tablets, value) == kNoRange) {
    return InvalidInput("{} is outside every range of the table; add a range for it first",
                        DescribeValue(value, field.type()));
  }
  const auto* const text = std::get_if<std::string>(&value);
  if (const auto* veto = text != nullptr ? VetoOf(table, column) : nullptr) {
    if (const std::string cause = (*veto)(*text); !cause.empty()) return InvalidInput("{} {}", Quote(*text), cause);
  }
  return IsPartition(table, column) ? CheckPartitionValue(field, value) : Status::OK();
}

Status CheckAllPlaceable(const TableDefinition& table, int column, const ArrayPtr& values, const Site& site) {
  // Only the rows that fail a quick test get the whole check.
  const auto check_unless = [&](const auto& is_fine) -> Status {
    for (int64_t row = 0, rows = values->length(); row < rows; ++row) {
      if (is_fine(row) || values->IsNull(row) || !site.Uses(row)) continue;
      ARROW_ASSIGN_OR_RAISE(const Value value, ValueAt(*values, row));
      if (const Status status = CheckPlaceable(table, column, value); !status.ok()) {
        return site.Refuse(row, status.message());
      }
    }
    return Status::OK();
  };
  if (table.tablets.range_by == column) {
    ARROW_ASSIGN_OR_RAISE(const auto ranges, RangesOfRows(table, values));
    ARROW_RETURN_NOT_OK(check_unless([&](int64_t row) { return ranges[row] != kNoRange; }));
  }
  if (const auto* veto = VetoOf(table, column)) {
    const auto& texts = static_cast<const arrow::BinaryArray&>(*values);
    ARROW_RETURN_NOT_OK(check_unless([&](int64_t row) { return (*veto)(texts.GetView(row)).empty(); }));
  }
  if (!IsPartition(table, column)) return Status::OK();

  const Type::type type = values->type_id();
  const auto check_times = [&](const auto* counts) {
    return check_unless([&](int64_t row) { return CanBeSpelled(counts[row], type); });
  };
  if (type == Type::DATE32) return check_times(values->data()->GetValues<int32_t>(1));
  if (type == Type::TIMESTAMP) return check_times(values->data()->GetValues<int64_t>(1));
  if (type != Type::STRING && type != Type::BINARY) return Status::OK();
  const auto& texts = static_cast<const arrow::BinaryArray&>(*values);
  const size_t room = RoomFor(*table.schema->field(column));
  return check_unless([&](int64_t row) {
    const std::string_view text = texts.GetView(row);
    return !MeansNull(text) && Fits(text, room) && (type == Type::STRING || IsUtf8(text));
  });
}

}  // namespace lechwe
