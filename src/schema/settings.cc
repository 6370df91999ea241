#include "schema/settings.h"

#include <arrow/type.h>
#include <arrow/type_traits.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <ranges>
#include <utility>

#include "base/limits.h"
#include "schema/duration.h"
#include "schema/exact.h"
#include "schema/names.h"
#include "schema/tablets.h"
#include "schema/types.h"

namespace lechwe {
namespace {

using arrow::Type;

constexpr const char* kIndexProperty = "lechwe.index";
constexpr const char* kAutoCompactProperty = "lechwe.autoCompact";
constexpr const char* kClusterByProperty = "lechwe.clusterBy";
constexpr const char* kZOrderProperty = "lechwe.zOrder";
constexpr const char* kFlushBytesProperty = "lechwe.flushBytes";
constexpr const char* kFlushIntervalProperty = "lechwe.flushInterval";
constexpr const char* kTombstoneRetentionProperty = "lechwe.tombstoneRetention";
constexpr std::array kOtherProperties{
    kIndexProperty,      kAutoCompactProperty,   kClusterByProperty,          kZOrderProperty,    kLogProperty,
    kFlushBytesProperty, kFlushIntervalProperty, kTombstoneRetentionProperty, kAutoVacuumProperty};
constexpr std::string_view kEncodingPrefix = "lechwe.encoding.";
constexpr std::string_view kCodecPrefix = "lechwe.codec.";

// In the order of the enums.
constexpr std::array<std::string_view, 5> kEncodingNames{"auto", "plain", "dictionary", "delta", "byte_stream_split"};
constexpr std::array<std::string_view, 6> kCodecNames{"auto", "none", "snappy", "gzip", "lz4_raw", "zstd"};
constexpr std::array<std::string_view, 2> kIndexNames{"record", "bloom"};
constexpr std::array<std::string_view, 2> kBooleanNames{"false", "true"};

template <typename Enum, size_t kCount>
Result<Enum> ParseChoice(const std::array<std::string_view, kCount>& names, std::string_view text) {
  for (size_t i = 0; i < kCount; ++i) {
    if (SameName(names[i], text)) return static_cast<Enum>(i);
  }
  return InvalidInput("{} is not one of {}", Quote(text), fmt::to_string(fmt::join(names, ", ")));
}

Result<Codec> ParseDefaultCodec(std::string_view text) {
  if (SameName(text, "uncompressed")) return Codec::kNone;
  if (SameName(text, "auto")) return InvalidInput("other engines do not know 'auto'; leave the property out instead");
  return ParseChoice<Codec>(kCodecNames, text);
}

bool HasEncoding(const arrow::DataType& type, Encoding encoding) {
  if (arrow::is_nested(type.id())) {
    if (encoding == Encoding::kDelta) return false;  // It is a different Parquet encoding for each type of leaf.
    return std::ranges::all_of(type.fields(), [&](const auto& field) { return HasEncoding(*field->type(), encoding); });
  }
  switch (encoding) {
    case Encoding::kDictionary:
      return type.id() != Type::BOOL;
    case Encoding::kDelta:
      // A longer decimal is stored as bytes of fixed length, whose deltas Polars cannot read.
      if (type.id() == Type::DECIMAL128) {
        return static_cast<const arrow::DecimalType&>(type).precision() <= arrow::Decimal64Type::kMaxPrecision;
      }
      return type.id() != Type::BOOL && !arrow::is_floating(type.id());
    case Encoding::kByteStreamSplit:
      return arrow::is_floating(type.id());
    default:
      return true;
  }
}

Result<int64_t> ParseFlushBytes(std::string_view text) {
  constexpr int64_t kMost = 256 << 20;  // Every process that opens the table holds that much of the log in memory.
  constexpr auto kUnits = std::to_array<std::pair<std::string_view, int>>(
      {{"", 0}, {"b", 0}, {"kb", 10}, {"kib", 10}, {"mb", 20}, {"mib", 20}});
  int64_t count = 0;
  const char* const end = text.data() + text.size();
  const std::string_view unit = TrimSpaces({std::from_chars(text.data(), end, count).ptr, end});
  for (const auto& [name, shift] : kUnits) {
    if (SameName(name, unit) && count > 0 && count <= kMost >> shift) return count << shift;
  }
  return InvalidInput("{} is not a size from 1 byte to {}MB, such as 500KB or 64MB", Quote(text), kMost >> 20);
}

Status SetDuration(std::string_view text, std::optional<std::chrono::milliseconds>& setting) {
  setting = ParseDuration(text);
  return setting ? Status::OK() : InvalidInput("{} is not a duration such as 500ms, 5s, 10m, 12h or 7d", Quote(text));
}

// Applies a "lechwe." property that stands alone. One that is not known is an error.
Status ApplySetting(std::string_view name, std::string_view value, TableDefinition& table) {
  if (name == kIndexProperty) return ParseChoice<IndexKind>(kIndexNames, value).Value(&table.index);
  if (name == kAutoCompactProperty) return ParseChoice<bool>(kBooleanNames, value).Value(&table.auto_compact);
  if (name == kAutoVacuumProperty) return ParseChoice<bool>(kBooleanNames, value).status();
  if (name == kZOrderProperty) return ParseChoice<bool>(kBooleanNames, value).Value(&table.clustering.z_order);
  if (name == kClusterByProperty) {
    return FindSimpleColumns(*table.schema, NamesIn(table.properties, kClusterByProperty))
        .Value(&table.clustering.columns);
  }
  if (name == kLogProperty) {
    table.log.enabled = true;  // If the value is garbled, there may be a log, and its rows must not be overlooked.
    return ParseChoice<bool>(kBooleanNames, value).Value(&table.log.enabled);
  }
  if (name == kFlushBytesProperty) return ParseFlushBytes(value).Value(&table.log.flush_bytes);
  if (name == kFlushIntervalProperty) return SetDuration(value, table.log.flush_interval);
  if (name == kTombstoneRetentionProperty) return SetDuration(value, table.tombstone_retention);
  if (name.starts_with(kCodecPrefix)) {
    ARROW_ASSIGN_OR_RAISE(const int column, FindColumn(*table.schema, name.substr(kCodecPrefix.size())));
    return ParseChoice<Codec>(kCodecNames, value).Value(&table.storage[column].codec);
  }
  if (name.starts_with(kEncodingPrefix)) {
    ARROW_ASSIGN_OR_RAISE(const int column, FindColumn(*table.schema, name.substr(kEncodingPrefix.size())));
    ARROW_ASSIGN_OR_RAISE(const auto encoding, ParseChoice<Encoding>(kEncodingNames, value));
    const auto& type = *table.schema->field(column)->type();
    if (!HasEncoding(type, encoding)) return InvalidInput("{} has no {} encoding", TypeName(type), value);
    table.storage[column].encoding = encoding;
    return Status::OK();
  }
  return InvalidInput("no such property; Lechwe has {}, {}, {}COLUMN and {}COLUMN",
                      fmt::to_string(fmt::join(kLayoutProperties, ", ")),
                      fmt::to_string(fmt::join(kOtherProperties, ", ")), kEncodingPrefix, kCodecPrefix);
}

// The key columns that a property names, in the order of the key. All of them if it is not set.
Result<std::vector<int>> KeyColumnsIn(const TableDefinition& table, const char* property) {
  if (table.key.empty()) return InvalidInput("a table without a key has no tablets");
  if (!table.properties.contains(property)) return table.key;
  ARROW_ASSIGN_OR_RAISE(const auto named, FindSimpleColumns(*table.schema, NamesIn(table.properties, property)));
  if (named.empty()) return InvalidInput("it names no column");
  for (const int column : named) {
    if (std::ranges::count(table.key, column) > 0) continue;
    return InvalidInput("column {} is not part of the key", Quote(table.schema->field(column)->name()));
  }
  std::vector<int> columns = table.key;
  std::erase_if(columns, [&](int column) { return std::ranges::count(named, column) == 0; });
  return columns;
}

Status ForProperty(std::string_view name, Status status) {
  return status.ok() ? status : At("property " + Quote(name), std::move(status));
}

Status ReadBuckets(TableDefinition& table) {
  const auto text = table.properties.find(kBucketsProperty);
  if (text == table.properties.end()) {
    if (!table.properties.contains(kBucketByProperty)) return Status::OK();
    return InvalidInput("columns to bucket by need a count of buckets too");
  }
  const int64_t count = ToInteger(std::string_view(text->second)).value_or(0);
  if (count < 1 || count > kMaxBuckets) {
    return InvalidInput("the count of buckets must be from 1 to {}, not {}", kMaxBuckets, Quote(text->second));
  }
  ARROW_RETURN_NOT_OK(At("bucket columns", KeyColumnsIn(table, kBucketByProperty).Value(&table.tablets.bucket_by)));
  table.tablets.buckets = static_cast<uint32_t>(count);
  return Status::OK();
}

Status ReadRanges(TableDefinition& table) {
  const auto text = table.properties.find(kRangesProperty);
  const bool named = table.properties.contains(kRangeByProperty);
  if (text == table.properties.end() && !named) return Status::OK();
  std::vector<int> columns;
  ARROW_RETURN_NOT_OK(At("range column", KeyColumnsIn(table, kRangeByProperty).Value(&columns)));
  if (named && columns.size() > 1) return InvalidInput("range column: there can be only one");
  table.tablets.range_by = columns.front();
  if (text == table.properties.end()) return Status::OK();
  const Status status = AddRangesFromText(text->second, table);
  if (!status.ok()) table.tablets.range_by.reset();
  return ForProperty(kRangesProperty, status);
}

}  // namespace

std::map<std::string, Status> ReadSettings(TableDefinition& table) {
  table = {.id = std::move(table.id),
           .schema = std::move(table.schema),
           .properties = std::move(table.properties),
           .partition = std::move(table.partition),
           .physical = std::move(table.physical),
           .rules = std::move(table.rules),
           .key = std::move(table.key),
           .order = table.order};
  std::map<std::string, Status> problems;
  const auto note = [&](const std::string& property, Status status) {
    if (!status.ok()) problems.emplace(property, std::move(status));
  };
  ColumnStorage initial;
  if (const auto codec = table.properties.find(kDefaultCodecProperty); codec != table.properties.end()) {
    note(codec->first, ForProperty(codec->first, ParseDefaultCodec(codec->second).Value(&initial.codec)));
  }
  table.storage.assign(table.schema->num_fields(), initial);
  for (const auto& [name, value] : table.properties) {
    if (!FoldCase(name).starts_with("lechwe.") || std::ranges::count(kLayoutProperties, name) > 0) continue;
    note(name, ForProperty(name, ApplySetting(name, value, table)));
  }
  note(kBucketsProperty, ReadBuckets(table));
  note(kRangesProperty, ReadRanges(table));
  return problems;
}

std::vector<std::string_view> LechweProperties() {
  std::vector<std::string_view> names(kLayoutProperties.begin(), kLayoutProperties.end());
  names.insert(names.end(), kOtherProperties.begin(), kOtherProperties.end());
  return names;
}

std::vector<std::string> NamesIn(const Properties& properties, const char* property) {
  std::vector<std::string> names;
  const auto found = properties.find(property);
  if (found == properties.end()) return names;
  for (const auto part : std::views::split(found->second, ',')) {
    names.emplace_back(TrimSpaces(std::string_view(part.begin(), part.end())));
  }
  return names;
}

Properties RenameColumnsIn(const Properties& properties, const std::function<std::string(const std::string&)>& rename) {
  constexpr std::array kLists{kKeyProperty, kOrderProperty, kBucketByProperty, kRangeByProperty, kClusterByProperty};
  Properties renamed;
  for (const auto& [name, value] : properties) {
    if (std::ranges::count(kLists, name) > 0) {
      std::vector<std::string> columns = NamesIn(properties, name.c_str());
      std::ranges::transform(columns, columns.begin(), rename);
      if (std::erase(columns, "") == 0 || !columns.empty()) renamed[name] = fmt::to_string(fmt::join(columns, ","));
    } else if (name.starts_with(kEncodingPrefix) || name.starts_with(kCodecPrefix)) {
      const std::string prefix(name.starts_with(kCodecPrefix) ? kCodecPrefix : kEncodingPrefix);
      if (const std::string column = rename(name.substr(prefix.size())); !column.empty())
        renamed[prefix + column] = value;
    } else {
      renamed[name] = value;
    }
  }
  return renamed;
}

Result<std::vector<int>> FindSimpleColumns(const arrow::Schema& schema, const std::vector<std::string>& names) {
  std::vector<int> columns;
  for (const std::string& name : names) {
    ARROW_ASSIGN_OR_RAISE(const int column, FindColumn(schema, name));
    const auto& type = *schema.field(column)->type();
    if (arrow::is_nested(type.id())) {
      return InvalidInput("column {} is {}; use one that is not nested", Quote(name), TypeName(type));
    }
    if (std::ranges::count(columns, column) > 0) return InvalidInput("column {} is named twice", Quote(name));
    columns.push_back(column);
  }
  return columns;
}

}  // namespace lechwe
