#include "schema/definition.h"

#include <arrow/type.h>
#include <arrow/type_traits.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <ranges>
#include <utility>

#include "base/ids.h"
#include "base/limits.h"
#include "schema/exact.h"
#include "schema/names.h"
#include "schema/types.h"

namespace lechwe {
namespace {

using arrow::Type;

constexpr const char* kKeyProperty = "lechwe.key";
constexpr const char* kOrderProperty = "lechwe.orderBy";
constexpr const char* kIndexProperty = "lechwe.index";
constexpr const char* kAutoCompactProperty = "lechwe.autoCompact";
constexpr const char* kDefaultCodecProperty = "delta.parquet.compression.codec";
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

// Applies a "lechwe." property. One that is not known is an error.
Status ApplySetting(std::string_view name, std::string_view value, TableDefinition& table) {
  if (name == kIndexProperty) return ParseChoice<IndexKind>(kIndexNames, value).Value(&table.index);
  if (name == kAutoCompactProperty) return ParseChoice<bool>(kBooleanNames, value).Value(&table.auto_compact);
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
  return InvalidInput("no such property; Lechwe has {}, {}, {}, {}, {}COLUMN and {}COLUMN", kKeyProperty,
                      kOrderProperty, kIndexProperty, kAutoCompactProperty, kEncodingPrefix, kCodecPrefix);
}

// Applies every valid setting, and gives the first that is not.
Status ReadSettings(TableDefinition& table) {
  Status status;
  ColumnStorage initial;
  if (const auto codec = table.properties.find(kDefaultCodecProperty); codec != table.properties.end()) {
    status &= At("property " + Quote(codec->first), ParseDefaultCodec(codec->second).Value(&initial.codec));
  }
  table.storage.assign(table.schema->num_fields(), initial);
  for (const auto& [name, value] : table.properties) {
    if (!FoldCase(name).starts_with("lechwe.") || name == kKeyProperty || name == kOrderProperty) continue;
    status &= At("property " + Quote(name), ApplySetting(name, value, table));
  }
  return status;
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

Status SetKey(const std::vector<std::string>& names, TableDefinition& table) {
  for (const std::string& name : names) {
    ARROW_ASSIGN_OR_RAISE(const int column, FindColumn(*table.schema, name));
    const auto& type = *table.schema->field(column)->type();
    if (arrow::is_nested(type.id()) || arrow::is_floating(type.id())) {
      return InvalidInput("column {} is {}; use integer, string, binary, boolean, date, timestamp or decimal columns",
                          Quote(name), TypeName(type));
    }
    if (std::ranges::count(table.key, column) > 0) return InvalidInput("column {} is named twice", Quote(name));
    table.key.push_back(column);
  }
  return Status::OK();
}

Status SetOrder(const std::vector<std::string>& names, TableDefinition& table) {
  if (names.empty()) return Status::OK();
  if (names.size() > 1) return InvalidInput("there can be only one");
  ARROW_ASSIGN_OR_RAISE(const int column, FindColumn(*table.schema, names[0]));
  const auto& type = *table.schema->field(column)->type();
  if (arrow::is_nested(type.id()) || type.id() == Type::BOOL) {
    return InvalidInput("column {} is {}; use a number, date, timestamp, string or binary column", Quote(names[0]),
                        TypeName(type));
  }
  if (std::ranges::count(table.key, column) > 0) return InvalidInput("column {} is part of the key", Quote(names[0]));
  table.order = column;
  return Status::OK();
}

// The columns that an option names, or else its property.
Result<std::vector<std::string>> ChosenColumns(std::vector<std::string> option, const Properties& properties,
                                               const char* property) {
  auto names = NamesIn(properties, property);
  if (option.empty()) return names;
  if (properties.contains(property) && !std::ranges::equal(option, names, SameName)) {
    return InvalidInput("property '{}' is {}, which contradicts the option {}", property,
                        Quote(properties.at(property)), Quote(fmt::to_string(fmt::join(option, ","))));
  }
  return option;
}

Status CheckNames(const arrow::FieldVector& fields, const std::string& parent) {
  std::map<std::string, std::string_view> seen;
  for (const auto& field : fields) {
    const std::string& name = field->name();
    const std::string path = parent + name;
    if (name.empty()) return InvalidInput("a column has no name{}", parent.empty() ? "" : " in " + Quote(parent));
    if (!IsUtf8(name)) return InvalidInput("the name of column {} is not valid UTF-8", Quote(path));
    const auto refused = [](unsigned char c) {
      return c <= ' ' || std::string_view(",;{}()=").find(static_cast<char>(c)) != std::string_view::npos;
    };
    if (std::ranges::any_of(name, refused)) {
      return InvalidInput("column {}: Spark cannot read a name with white space or any of ,;{{}}()= so rename it",
                          Quote(path));
    }
    if (const auto [other, added] = seen.emplace(FoldCase(name), name); !added) {
      return InvalidInput("columns {} and {} have the same name, since case is ignored",
                          Quote(parent + std::string(other->second)), Quote(path));
    }
    ARROW_RETURN_NOT_OK(CheckNames(field->type()->fields(), path + "."));
  }
  return Status::OK();
}

int64_t CountLeaves(const arrow::FieldVector& fields) {
  int64_t leaves = 0;
  for (const auto& field : fields) leaves += std::max<int64_t>(1, CountLeaves(field->type()->fields()));
  return leaves;
}

Result<arrow::FieldVector> StoredFields(const arrow::Schema& schema) {
  arrow::FieldVector fields;
  for (const auto& field : schema.fields()) {
    auto type = StoredType(field->type());
    if (!type.ok()) return At("column " + Quote(field->name()), type.status());
    fields.push_back(arrow::field(field->name(), *std::move(type), field->nullable()));
  }
  if (fields.empty()) return InvalidInput("a table needs at least one column");
  if (const int64_t leaves = CountLeaves(fields); leaves > kMaxColumns) {
    return InvalidInput("the schema has {} columns, nested ones included; the limit is {}", leaves, kMaxColumns);
  }
  ARROW_RETURN_NOT_OK(CheckNames(fields, ""));
  return fields;
}

}  // namespace

Result<std::shared_ptr<const TableDefinition>> DefineNewTable(const arrow::Schema& schema,
                                                              const CreateOptions& options) {
  ARROW_ASSIGN_OR_RAISE(auto fields, StoredFields(schema));
  TableDefinition table{.id = Uuid::Random().ToString(), .schema = arrow::schema(fields)};
  table.properties = options.properties;

  std::vector<std::string> order_by;
  if (!options.order_by.empty()) order_by.push_back(options.order_by);
  ARROW_ASSIGN_OR_RAISE(const auto key, ChosenColumns(options.key, options.properties, kKeyProperty));
  ARROW_ASSIGN_OR_RAISE(const auto order, ChosenColumns(order_by, options.properties, kOrderProperty));
  if (key.empty()) return InvalidInput("a new table needs a key: name one or more of its columns");
  ARROW_RETURN_NOT_OK(At("key", SetKey(key, table)));
  ARROW_RETURN_NOT_OK(At("order column", SetOrder(order, table)));
  ARROW_RETURN_NOT_OK(ReadSettings(table));

  std::vector<std::string> key_names;
  for (const int column : table.key) {
    fields[column] = fields[column]->WithNullable(false);
    key_names.push_back(fields[column]->name());
  }
  table.properties[kKeyProperty] = fmt::to_string(fmt::join(key_names, ","));
  if (table.order) {
    fields[*table.order] = fields[*table.order]->WithNullable(false);
    table.properties[kOrderProperty] = fields[*table.order]->name();
  }
  table.schema = arrow::schema(std::move(fields));
  return std::make_shared<const TableDefinition>(std::move(table));
}

Result<std::shared_ptr<const TableDefinition>> DefineTable(std::string id, std::shared_ptr<arrow::Schema> schema,
                                                           Properties properties,
                                                           const std::vector<std::string>& /*partition_by*/) {
  TableDefinition table{.id = std::move(id), .schema = std::move(schema), .properties = std::move(properties)};
  Status status = At(kKeyProperty, SetKey(NamesIn(table.properties, kKeyProperty), table));
  status &= At(kOrderProperty, SetOrder(NamesIn(table.properties, kOrderProperty), table));
  if (!status.ok()) return Corrupt("table property {}", status.message());
  // A setting that another engine or a later release left behind changes no answer, so it must not lock the table.
  std::ignore = ReadSettings(table);
  return std::make_shared<const TableDefinition>(std::move(table));
}

Result<int> FindColumn(const arrow::Schema& schema, std::string_view name) {
  if (const int exact = schema.GetFieldIndex(std::string(name)); exact >= 0) return exact;
  for (int column = 0; column < schema.num_fields(); ++column) {
    if (SameName(schema.field(column)->name(), name)) return column;
  }
  constexpr size_t kShownColumns = 50;
  auto names = schema.field_names();
  if (names.size() > kShownColumns) {
    names.resize(kShownColumns);
    names.emplace_back("...");
  }
  return InvalidInput("the table has no column {}; its columns are {}", Quote(name),
                      fmt::to_string(fmt::join(names, ", ")));
}

}  // namespace lechwe
