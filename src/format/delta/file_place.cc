#include "format/delta/file_place.h"

#include <arrow/type.h>

#include <algorithm>

#include "format/format.h"
#include "schema/names.h"
#include "schema/physical.h"

namespace lechwe::delta {
namespace {

constexpr const char* kOwnFileTag = "lechwe.written";
constexpr const char* kKeysTag = "lechwe.keys";  // Absent if Lechwe wrote the file by key, or knows nothing of it.
constexpr const char* kUnique = "unique";
constexpr const char* kUnchecked = "unchecked";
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

bool MayShareKeys(const AddFile& add) {
  const std::string_view keys = Tag(add, kKeysTag);
  return keys.empty() ? !IsOwnFile(add) : keys != kUnique;
}

std::optional<AddFile> TagForNewKey(const AddFile& add, bool unique) {
  if (!unique && MayShareKeys(add)) return std::nullopt;
  AddFile tagged = add;
  tagged.data_change = false;
  StringMap tags = add.tags.value_or(StringMap());
  std::erase_if(tags, [](const auto& tag) { return tag.first == kKeysTag || tag.first == kClusteringTag; });
  tags.emplace_back(kKeysTag, unique ? kUnique : kUnchecked);
  if (unique) tags.emplace_back(kClusteringTag, kUnknownOrder);
  tagged.tags = std::move(tags);
  return tagged;
}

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
  StringMap tags;
  if (!file.foreign) tags.emplace_back(kOwnFileTag, "true");
  if (table.key.empty()) tags.emplace_back(kKeysTag, kUnchecked);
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
