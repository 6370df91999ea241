#include "format/hudi/definition.h"

#include <arrow/type.h>
#include <arrow/type_traits.h>
#include <arrow/util/key_value_metadata.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <set>

#include "avro/schema.h"
#include "format/hudi/schema_change.h"
#include "schema/exact.h"
#include "schema/names.h"
#include "schema/row_rules.h"
#include "schema/settings.h"
#include "schema/types.h"
#include "segment/field_match.h"

namespace lechwe::hudi {
namespace {

using arrow::Type;

constexpr const char* kHoursRetained = "hoodie.cleaner.hours.retained";
constexpr const char* kLeastCommits = "hoodie.keep.min.commits";
constexpr const char* kMostCommits = "hoodie.keep.max.commits";
constexpr std::array kCounts{kHoursRetained, kLeastCommits, kMostCommits};
constexpr std::array kFixedProperties{kNameProperty, kTypeProperty, kVersionProperty};

std::optional<int64_t> CountIn(const Properties& properties, const char* name) {
  const auto text = properties.find(name);
  const std::optional<int64_t> count =
      text == properties.end() ? std::nullopt : ToInteger(std::string_view(text->second));
  return count > 0 && count <= INT32_MAX ? count : std::nullopt;
}

Status CheckProperties(const Properties& properties, const Properties* before) {
  for (const char* name : kFixedProperties) {
    if (before == nullptr || (properties.contains(name) && properties.at(name) == before->at(name))) continue;
    return Error(ErrorKind::kUnsupported,
                 "{} cannot change once a Hudi table is made; `convert` copies it to a new one", name);
  }
  for (const auto& [name, value] : properties) {
    if (!IsUtf8(name) || !IsUtf8(value)) return InvalidInput("properties must be valid UTF-8");
    if (std::ranges::count(kCounts, name) > 0) {
      if (CountIn(properties, name.c_str())) continue;
      return InvalidInput("the property {} must be a positive whole number, not {}", name, Quote(value));
    }
    const std::string folded = FoldCase(name);
    if ((folded.starts_with("hoodie.") && std::ranges::count(kFixedProperties, name) == 0) ||
        (folded.starts_with("delta.") && !IsCheckProperty(name)))
      return Error(ErrorKind::kUnsupported, "the property {} is not supported in a Hudi table", name);
  }
  return Status::OK();
}

// Whether Lechwe's files would hold the values in the form that the schema says.
bool IsWrittenAlike(const avro::Schema& schema) {
  const bool decimal = schema.logical_type == "decimal";
  if (schema.kind == avro::Kind::kEnum || decimal != (schema.kind == avro::Kind::kFixed)) return false;
  return (decimal || schema.logical_type.empty() || schema.logical_type == "date" ||
          schema.logical_type.ends_with("timestamp-micros")) &&
         std::ranges::all_of(schema.children, [](const auto& child) { return IsWrittenAlike(*child); });
}

Result<std::shared_ptr<arrow::Schema>> ReadColumns(const std::string& text, Status& writable) {
  if (text.empty())
    return Error(ErrorKind::kUnsupported, "the table has no schema yet, as nothing has been written to it");
  ARROW_ASSIGN_OR_RAISE(const avro::SchemaPtr parsed, avro::ParseSchema(text));
  ARROW_ASSIGN_OR_RAISE(const auto all, avro::ToArrow(*parsed));
  arrow::FieldVector fields;
  for (int i = 0; i < all->num_fields(); ++i) {
    const std::string& name = all->field(i)->name();
    if (std::ranges::count(kMetaColumns, name) > 0) continue;
    if (name == "_hoodie_operation") return Error(ErrorKind::kUnsupported, "the column {} is not supported", name);
    fields.push_back(all->field(i));
    if (IsWrittenAlike(*parsed->children[i])) continue;
    writable &= Error(ErrorKind::kUnsupported, "writing the Avro type of column {} is not supported", Quote(name));
  }
  if (fields.empty()) return Corrupt("its schema has no columns");
  return arrow::schema(std::move(fields));
}

Status CheckPartitionTypes(const arrow::Schema& schema, const std::vector<std::string>& names) {
  ARROW_ASSIGN_OR_RAISE(const std::vector<int> columns, FindSimpleColumns(schema, names));
  for (const int column : columns) {
    const arrow::Field& field = *schema.field(column);
    const Type::type type = field.type()->id();
    if (type != Type::TIMESTAMP && type != Type::BINARY && !arrow::is_floating(type)) continue;
    return Error(ErrorKind::kUnsupported,
                 "column {} is {}, which Hudi's writers do not spell alike in a folder's name{}", Quote(field.name()),
                 TypeName(*field.type()),
                 type == Type::TIMESTAMP ? fmt::format("; partition by day({})", field.name()) : "");
  }
  return Status::OK();
}

// The key and the order column that Hudi's own settings give, as far as Lechwe can have them.
Properties HudiKey(const Config& config, const std::shared_ptr<arrow::Schema>& schema) {
  if (config.key.empty() || !SpellingOf(config, *schema, true).ok()) return {};
  Properties unordered{{kKeyProperty, fmt::to_string(fmt::join(config.key, ","))}};
  if (!config.by_event_time || config.ordering.size() != 1) return unordered;
  Properties ordered = unordered;
  ordered[kOrderProperty] = config.ordering[0];
  return DefineTable("", schema, ordered).ok() ? ordered : unordered;
}

template <typename ByColumn>
Properties ByName(const arrow::Schema& schema, const ByColumn& texts) {
  Properties named;
  for (const auto& [column, text] : texts) named[schema.field(column)->name()] = text;
  return named;
}

std::map<int, std::string> ByColumn(const arrow::Schema& schema, const Properties& named) {
  std::map<int, std::string> texts;
  for (const auto& [name, text] : named) {
    if (const int column = schema.GetFieldIndex(name); column >= 0) texts[column] = text;
  }
  return texts;
}

std::shared_ptr<arrow::Field> WithoutShortIntegers(const std::shared_ptr<arrow::Field>& field) {
  const arrow::DataType& type = *field->type();
  if (type.id() == Type::INT8 || type.id() == Type::INT16) return field->WithType(arrow::int32());
  arrow::FieldVector children = type.fields();
  std::ranges::transform(children, children.begin(), WithoutShortIntegers);
  return children.empty() ? field : field->WithType(WithFields(type, std::move(children)));
}

}  // namespace

std::string AvroName(std::string name) {
  const auto is_odd = [](unsigned char c) { return c >= 0x80 || std::isalnum(c) == 0; };
  std::ranges::replace_if(name, is_odd, '_');
  return name.empty() || std::isdigit(static_cast<unsigned char>(name[0])) != 0 ? "_" + name : name;
}

Result<std::string> AvroSchemaOf(const TableDefinition& table, const arrow::FieldVector& fields) {
  const std::string name = AvroName(table.properties.at(kNameProperty));
  return avro::WriteSchema(fields, name + "_record", "hoodie." + name);
}

Result<Defined> ReadDefinition(const Config& config, const Record& record, const DefinitionPtr& known) {
  const State& state = record.state;
  Defined defined;
  ARROW_ASSIGN_OR_RAISE(std::shared_ptr<arrow::Schema> schema, ReadColumns(state.schema, defined.writable));
  PhysicalSchema physical{WithBirths(*schema, state.births)};
  physical.defaults = ByColumn(*schema, state.defaults);
  const bool same_columns = known && known->id == record.table_id && known->schema->Equals(*schema) &&
                            FileSchema(*known).Equals(*physical.schema, /*check_metadata=*/true);
  if (same_columns) {  // What is cached for a file goes by these objects.
    schema = known->schema;
    physical.schema = known->physical->schema;
  }
  physical.text = TextOfColumns(physical);

  const Status partitions = CheckPartitionTypes(*schema, config.partition);
  defined.writable &= partitions & SpellingOf(config, *schema, true).status();
  Properties properties = state.properties;
  for (const char* name : kFixedProperties) properties[name] = config.Get(name);
  properties[kTypeProperty] = config.merge_on_read ? kMergeOnRead : kCopyOnWrite;
  Properties keyed = properties;
  if (!keyed.contains(kKeyProperty)) keyed.merge(HudiKey(config, schema));
  ARROW_ASSIGN_OR_RAISE(const DefinitionPtr bare,
                        DefineTable(record.table_id, schema, std::move(keyed),
                                    partitions.ok() ? config.partition : std::vector<std::string>()));
  RuleTexts rules{ChecksIn(properties), ByColumn(*schema, state.generated)};
  if (same_columns && known->properties == properties && known->key == bare->key && known->order == bare->order &&
      known->partition == bare->partition && known->physical->text == physical.text && RuleTextsOf(*known) == rules) {
    defined.table = known;
    return defined;
  }
  const auto table = std::make_shared<TableDefinition>(*bare);
  table->properties = std::move(properties);
  AddVetoes(config, *table, physical);
  table->physical = std::make_shared<PhysicalSchema>(std::move(physical));
  table->rules = MakeRowRules(*table, std::move(rules));
  defined.table = table;
  return defined;
}

Status WriteDefinition(const TableDefinition& table, const TableDefinition* before, State& state) {
  ARROW_RETURN_NOT_OK(CheckProperties(table.properties, before == nullptr ? nullptr : &before->properties));
  // Another engine's schema may have comments, and is kept as long as it holds.
  if (before == nullptr || !before->schema->Equals(*table.schema))
    ARROW_RETURN_NOT_OK(AvroSchemaOf(table, table.schema->fields()).Value(&state.schema));
  state.properties = table.properties;
  for (const char* name : kFixedProperties) state.properties.erase(name);
  state.births = BirthsIn(FileSchema(table));
  state.defaults = table.physical ? ByName(*table.schema, table.physical->defaults) : Properties();
  state.generated = ByName(*table.schema, RuleTextsOf(table).generated);
  return Status::OK();
}

Result<std::shared_ptr<arrow::Field>> AsHudiField(const std::shared_ptr<arrow::Field>& field) {
  if (FoldCase(field->name()).starts_with("_hoodie_"))
    return InvalidInput("column {}: Hudi keeps the names that start with _hoodie_ for itself", Quote(field->name()));
  ARROW_RETURN_NOT_OK(avro::WriteSchema({field}, "record", "hoodie"));
  return WithoutShortIntegers(field);
}

Result<TableDefinition> PrepareNewTable(const TableDefinition& table, const std::string& location) {
  TableDefinition prepared = table;
  arrow::FieldVector fields = table.schema->fields();
  for (auto& field : fields) ARROW_RETURN_NOT_OK(AsHudiField(field).Value(&field));
  prepared.schema = arrow::schema(std::move(fields));
  std::string_view folder = location;
  while (folder.ends_with('/')) folder.remove_suffix(1);
  Properties& properties = prepared.properties;
  properties.insert({{kNameProperty, AvroName(std::string(folder.substr(folder.rfind('/') + 1)))},
                     {kTypeProperty, kCopyOnWrite},
                     {kVersionProperty, "6"}});
  if (const std::string& type = properties[kTypeProperty]; type != kCopyOnWrite && type != kMergeOnRead)
    return InvalidInput("the property {} must be {} or {}, not {}", kTypeProperty, kCopyOnWrite, kMergeOnRead,
                        Quote(type));
  if (properties[kNameProperty].empty()) return InvalidInput("the property {} cannot be empty", kNameProperty);
  std::vector<std::string> partition_by;
  partition_by.reserve(table.partition.size());
  for (const int column : table.partition) partition_by.push_back(table.schema->field(column)->name());
  ARROW_RETURN_NOT_OK(At("partition columns", CheckPartitionTypes(*prepared.schema, partition_by)));
  return prepared;
}

Status CheckAdoptedKey(const Config& config, const TableDefinition& keyed) {
  ARROW_ASSIGN_OR_RAISE(const KeySpelling spelling, SpellingOf(config, *keyed.schema, true));
  if (spelling.columns.empty())
    return Error(ErrorKind::kUnsupported, "Hudi makes up the record keys of this table, and that cannot change");
  std::set<int> allowed(spelling.columns.begin(), spelling.columns.end());
  const std::set<int> given(keyed.key.begin(), keyed.key.end());
  const bool is_record_key = given == allowed;
  allowed.insert(keyed.partition.begin(), keyed.partition.end());
  if (!is_record_key && given != allowed) {
    return InvalidInput("the key must be the table's record key, {}{}", fmt::to_string(fmt::join(config.key, ",")),
                        keyed.partition.empty() ? "" : ", alone or with all its partition columns");
  }
  if (!keyed.order || !config.by_event_time || SameName(keyed.schema->field(*keyed.order)->name(), config.ordering[0]))
    return Status::OK();
  return InvalidInput("the order column must be the table's precombine field, {}", config.ordering[0]);
}

Result<DefinitionPtr> RestoreDefinition(const DefinitionPtr& newest, const TableDefinition& past) {
  // Checks and ranges go with the rows, and other settings with the table.
  const auto goes_with_rows = [](const auto& property) {
    return IsCheckProperty(property.first) || property.first == kRangesProperty;
  };
  const std::vector<int> places = FindSameFields(FileSchema(*newest).fields(), FileSchema(past).fields());
  Properties properties = RenameColumnsIn(newest->properties, [&](const std::string& name) {
    const Result<int> column = FindColumn(*newest->schema, name);
    return column.ok() && places[*column] >= 0 ? name : std::string();
  });
  std::erase_if(properties, goes_with_rows);
  std::ranges::copy_if(past.properties, std::inserter(properties, properties.end()), goes_with_rows);
  if (properties == newest->properties && past.physical->text == newest->physical->text &&
      past.schema->Equals(*newest->schema) && SameRules(past, *newest))
    return newest;
  auto restored = std::make_shared<TableDefinition>(past);
  restored->properties = std::move(properties);
  const auto column_in_past = [&](int column) {
    return FindColumn(*past.schema, newest->schema->field(column)->name());
  };
  restored->key = newest->key;
  for (int& column : restored->key) ARROW_RETURN_NOT_OK(column_in_past(column).Value(&column));
  restored->order = newest->order;
  if (restored->order) ARROW_RETURN_NOT_OK(column_in_past(*restored->order).Value(&*restored->order));
  ReadSettings(*restored);
  return restored;
}

Retention RetentionOf(const Properties& properties) {
  Retention retention;
  if (const auto hours = CountIn(properties, kHoursRetained)) retention.millis = *hours * 60 * 60 * 1000;
  retention.least_versions = CountIn(properties, kLeastCommits).value_or(retention.least_versions);
  retention.most_versions =
      std::max(retention.least_versions, CountIn(properties, kMostCommits).value_or(retention.least_versions * 3 / 2));
  return retention;
}

}  // namespace lechwe::hudi
