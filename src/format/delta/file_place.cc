#include "format/delta/file_place.h"

#include <arrow/type.h>

#include <algorithm>

#include "schema/names.h"
#include "schema/physical.h"

namespace lechwe::delta {
namespace {

constexpr const char* kOwnFileTag = "lechwe.written";
constexpr const char* kTabletTag = "lechwe.tablet";
constexpr const char* kClusteringTag = "lechwe.clustering";

// Empty if it is absent or null.
std::string_view Lookup(const StringMap& map, std::string_view name) {
  const auto found = std::ranges::find_if(map, [&](const auto& entry) { return SameName(entry.first, name); });
  return found != map.end() && found->second ? std::string_view(*found->second) : std::string_view();
}

std::string_view Tag(const AddFile& add, std::string_view name) {
  return add.tags ? Lookup(*add.tags, name) : std::string_view();
}

}  // namespace

bool IsOwnFile(const AddFile& add) { return !Tag(add, kOwnFileTag).empty(); }

StringMap WritePartitionValues(const TableDefinition& table, const Place& place) {
  LECHWE_CHECK(place.partition.size() == table.partition.size());
  StringMap values;
  for (size_t i = 0; i < table.partition.size(); ++i) {
    const arrow::Field& field = *table.schema->field(table.partition[i]);
    auto& text = values.emplace_back(FileSchema(table).field(table.partition[i])->name(), std::nullopt).second;
    const Value& value = place.partition[i];
    if (!std::holds_alternative<std::monostate>(value)) text = PartitionText(value, *field.type());
  }
  return values;
}

StringMap WriteTags(const TableDefinition& table, const SegmentFile& file) {
  StringMap tags = {{kOwnFileTag, "true"}};
  if (std::string tablet = TabletName(table, file.place); !tablet.empty())
    tags.emplace_back(kTabletTag, std::move(tablet));
  if (!file.clustering.empty()) tags.emplace_back(kClusteringTag, file.clustering);
  return tags;
}

Result<Place> ReadPlace(const TableDefinition& table, const AddFile& add) {
  Place place;
  place.partition.reserve(table.partition.size());
  for (const int column : table.partition) {
    const arrow::Field& field = *table.schema->field(column);
    const std::string_view text = Lookup(add.partition_values, FileSchema(table).field(column)->name());
    if (text.empty() && !field.nullable()) return Corrupt("the NOT NULL partition column '{}' is NULL", field.name());
    Result<Value> value = text.empty() ? Value() : ParsePartitionText(text, field.type());
    if (!value.ok()) return Corrupt("partition column '{}': {}", field.name(), value.status().message());
    place.partition.push_back(*std::move(value));
  }
  if (const std::string_view tablet = Tag(add, kTabletTag); !tablet.empty()) ReadTabletName(table, tablet, place);
  return place;
}

std::string_view ReadClustering(const AddFile& add) { return Tag(add, kClusteringTag); }

}  // namespace lechwe::delta
