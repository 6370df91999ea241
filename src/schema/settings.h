// The properties that Lechwe keeps its settings in. docs/partitions.md and docs/writes.md describe them for users.
#pragma once

#include <arrow/type_fwd.h>

#include <array>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "schema/definition.h"

namespace lechwe {

inline constexpr const char* kKeyProperty = "lechwe.key";
inline constexpr const char* kOrderProperty = "lechwe.orderBy";
inline constexpr const char* kBucketsProperty = "lechwe.buckets";
inline constexpr const char* kBucketByProperty = "lechwe.bucketBy";
inline constexpr const char* kRangeByProperty = "lechwe.rangeBy";
inline constexpr const char* kRangesProperty = "lechwe.ranges";
inline constexpr const char* kLogProperty = "lechwe.log";
inline constexpr const char* kAutoVacuumProperty = "lechwe.autoVacuum";
inline constexpr const char* kDefaultCodecProperty = "delta.parquet.compression.codec";

// Stored rows depend on these, so a user cannot simply set them on an existing table.
inline constexpr std::array<std::string_view, 6> kLayoutProperties{
    kKeyProperty, kOrderProperty, kBucketsProperty, kBucketByProperty, kRangeByProperty, kRangesProperty};

// Sets all that follows from the properties, given the key. Gives what is wrong with each property that is not valid,
// and leaves its setting at one that is safe for any table: without buckets, say.
std::map<std::string, Status> ReadSettings(TableDefinition& table);

// Whether Lechwe made or adopted the table, and so may keep it up unasked.
inline bool IsKeptUp(const Properties& properties) {
  return properties.contains(kKeyProperty) || properties.contains(kLogProperty);
}

// Those of Lechwe's own that name no column.
std::vector<std::string_view> LechweProperties();

// The names in a property, which has commas between them. Empty if it is not set.
std::vector<std::string> NamesIn(const Properties& properties, const char* property);

// The properties, with each column that they name called what `rename` gives. Empty leaves the column out.
Properties RenameColumnsIn(const Properties& properties, const std::function<std::string(const std::string&)>& rename);

// Refuses a nested column, and one that is named twice.
Result<std::vector<int>> FindSimpleColumns(const arrow::Schema& schema, const std::vector<std::string>& names);

}  // namespace lechwe
