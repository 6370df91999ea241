#include "schema/definition.h"

#include <arrow/type.h>
#include <arrow/type_traits.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "base/ids.h"
#include "base/limits.h"
#include "schema/field_names.h"
#include "schema/names.h"
#include "schema/partition_text.h"
#include "schema/row_rules.h"
#include "schema/settings.h"
#include "schema/tablets.h"
#include "schema/types.h"

namespace lechwe {
namespace {

using arrow::Type;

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

// Another engine's table may have partition columns of any type that is not nested.
Status SetPartition(const std::vector<std::string>& names, TableDefinition& table) {
  return FindSimpleColumns(*table.schema, names).Value(&table.partition);
}

// Gives each of "day(ts)" and its like a generated column, whose name then takes its place.
Status AddTimeColumns(std::vector<std::string>& partition_by, arrow::FieldVector& fields, RuleTexts& rules) {
  const arrow::Schema given(fields);
  for (std::string& name : partition_by) {
    ARROW_ASSIGN_OR_RAISE(const std::optional<TimeColumn> column, ParseTimeColumn(given, name));
    if (!column) continue;
    if (FindColumn(arrow::Schema(fields), column->field->name()).ok()) {
      return InvalidInput("{} needs a new column {}, and there is one of that name", Quote(name),
                          Quote(column->field->name()));
    }
    name = column->field->name();
    rules.generated[static_cast<int>(fields.size())] = column->sql;
    fields.push_back(column->field);
  }
  return Status::OK();
}

Status RefuseCheckProperty(const std::string& property) {
  if (!IsCheckProperty(property)) return Status::OK();
  return InvalidInput("property {} changes only by adding and dropping checks", Quote(property));
}

Status CheckNewPartition(const TableDefinition& table) {
  if (table.partition.size() > kMaxPartitionColumns) {
    return InvalidInput("{} columns are named; the limit is {}", table.partition.size(), kMaxPartitionColumns);
  }
  if (std::cmp_equal(table.partition.size(), table.schema->num_fields())) {
    return InvalidInput("at least one column must be left for the data files");
  }
  for (const int column : table.partition) {
    const arrow::Field& field = *table.schema->field(column);
    if (arrow::is_floating(field.type()->id()) || field.type()->id() == Type::BINARY) {
      return InvalidInput("column {} is {}; use integer, string, boolean, date, timestamp or decimal columns",
                          Quote(field.name()), TypeName(*field.type()));
    }
    if (EscapedSize(field.name()) + 1 + kLongestFixedWidthText > kMaxFolderNameBytes) {
      return InvalidInput("the name of column {} is too long for a folder", Quote(field.name()));
    }
  }
  return Status::OK();
}

// Turns the options for tablets into properties, all but the ranges themselves.
Status RecordTabletOptions(const CreateOptions& options, TableDefinition& table) {
  const auto record = [&](const char* property, std::vector<std::string> option) -> Status {
    ARROW_ASSIGN_OR_RAISE(const auto chosen, ChosenColumns(std::move(option), table.properties, property));
    table.properties[property] = fmt::to_string(fmt::join(chosen, ","));
    return Status::OK();
  };
  if (options.buckets != 0) ARROW_RETURN_NOT_OK(record(kBucketsProperty, {std::to_string(options.buckets)}));
  if (!options.bucket_by.empty()) ARROW_RETURN_NOT_OK(record(kBucketByProperty, options.bucket_by));
  if (!options.range_by.empty()) ARROW_RETURN_NOT_OK(record(kRangeByProperty, {options.range_by}));
  if (options.ranges.empty()) return Status::OK();
  if (!table.properties.emplace(kRangesProperty, "").second) {
    return InvalidInput("give the ranges as an option or as the property '{}', not both", kRangesProperty);
  }
  return Status::OK();
}

std::string JoinNames(const arrow::Schema& schema, const std::vector<int>& columns) {
  std::vector<std::string_view> names;
  names.reserve(columns.size());
  for (const int column : columns) names.push_back(schema.field(column)->name());
  return fmt::to_string(fmt::join(names, ","));
}

// Spells out the defaults too, so that a stored table does not depend on them.
void RecordTablets(TableDefinition& table) {
  const Tablets& tablets = table.tablets;
  if (tablets.buckets > 0) table.properties[kBucketByProperty] = JoinNames(*table.schema, tablets.bucket_by);
  if (!tablets.range_by) return;
  table.properties[kRangeByProperty] = JoinNames(*table.schema, {*tablets.range_by});
  table.properties.erase(kRangesProperty);
  if (!tablets.ranges.empty()) table.properties[kRangesProperty] = RangesText(table);
}

Status CheckAlterable(const std::string& property) {
  ARROW_RETURN_NOT_OK(RefuseCheckProperty(property));
  if (property == kRangesProperty) {
    return InvalidInput("property '{}' changes only by adding and dropping ranges", property);
  }
  if (std::ranges::count(kLayoutProperties, property) == 0) return Status::OK();
  return InvalidInput("property '{}' cannot change once the table is made", property);
}

int64_t CountLeaves(const arrow::FieldVector& fields) {
  int64_t leaves = 0;
  for (const auto& field : fields) leaves += std::max<int64_t>(1, CountLeaves(field->type()->fields()));
  return leaves;
}

Result<arrow::FieldVector> StoredFields(const arrow::Schema& schema, bool mapped) {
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
  ARROW_RETURN_NOT_OK(CheckNames(fields, mapped));
  return fields;
}

}  // namespace

Result<std::shared_ptr<const TableDefinition>> DefineNewTable(const arrow::Schema& schema,
                                                              const CreateOptions& options) {
  const auto mapping = options.properties.find(kColumnMappingMode);
  const bool mapped = mapping != options.properties.end() && !SameName(mapping->second, "none");
  ARROW_ASSIGN_OR_RAISE(auto fields, StoredFields(schema, mapped));
  std::vector<std::string> partition_by = options.partition_by;
  RuleTexts rules;
  ARROW_RETURN_NOT_OK(At("partition columns", AddTimeColumns(partition_by, fields, rules)));
  for (const auto& [name, value] : options.properties) ARROW_RETURN_NOT_OK(RefuseCheckProperty(name));
  TableDefinition table{.id = Uuid::Random().ToString(), .schema = arrow::schema(fields)};
  table.properties = options.properties;

  std::vector<std::string> order_by;
  if (!options.order_by.empty()) order_by.push_back(options.order_by);
  ARROW_ASSIGN_OR_RAISE(const auto key, ChosenColumns(options.key, options.properties, kKeyProperty));
  ARROW_ASSIGN_OR_RAISE(const auto order, ChosenColumns(order_by, options.properties, kOrderProperty));
  if (key.empty() && (!order.empty() || options.buckets != 0 || !options.ranges.empty() || !options.range_by.empty())) {
    return InvalidInput("a table with an order column, buckets or ranges needs a key: name one or more of its columns");
  }
  ARROW_RETURN_NOT_OK(At("key", SetKey(key, table)));
  ARROW_RETURN_NOT_OK(At("order column", SetOrder(order, table)));
  ARROW_RETURN_NOT_OK(At("partition columns", SetPartition(partition_by, table)));
  ARROW_RETURN_NOT_OK(At("partition columns", CheckNewPartition(table)));
  ARROW_RETURN_NOT_OK(RecordTabletOptions(options, table));
  table.properties.emplace(kLogProperty, key.empty() ? "false" : "true");
  if (const auto problems = ReadSettings(table); !problems.empty()) return problems.begin()->second;
  ARROW_RETURN_NOT_OK(AddRanges(options.ranges, table));
  RecordTablets(table);

  for (const int column : table.key) fields[column] = fields[column]->WithNullable(false);
  if (!key.empty()) table.properties[kKeyProperty] = JoinNames(*table.schema, table.key);
  if (table.order) {
    fields[*table.order] = fields[*table.order]->WithNullable(false);
    table.properties[kOrderProperty] = fields[*table.order]->name();
  }
  table.schema = arrow::schema(std::move(fields));
  table.rules = MakeRowRules(table, std::move(rules));
  return std::make_shared<const TableDefinition>(std::move(table));
}

Result<std::shared_ptr<const TableDefinition>> DefineTable(std::string id, std::shared_ptr<arrow::Schema> schema,
                                                           Properties properties,
                                                           const std::vector<std::string>& partition_by) {
  TableDefinition table{.id = std::move(id), .schema = std::move(schema), .properties = std::move(properties)};
  Status status = At(kKeyProperty, SetKey(NamesIn(table.properties, kKeyProperty), table));
  status &= At(kOrderProperty, SetOrder(NamesIn(table.properties, kOrderProperty), table));
  if (!status.ok()) return Corrupt("table property {}", status.message());
  if (status = SetPartition(partition_by, table); !status.ok()) {
    return Corrupt("partition columns: {}", status.message());
  }
  // A setting that another engine or a later release left behind changes no answer, so it must not lock the table.
  ReadSettings(table);
  return std::make_shared<const TableDefinition>(std::move(table));
}

Result<std::shared_ptr<const TableDefinition>> AlterDefinition(const TableDefinition& table, const Alteration& change) {
  TableDefinition altered = table;
  for (const std::string& name : change.unset) {
    ARROW_RETURN_NOT_OK(CheckAlterable(name));
    if (change.set.contains(name)) return InvalidInput("property {} is both set and unset", Quote(name));
    if (!table.properties.contains(name)) return InvalidInput("the table has no property {}", Quote(name));
    altered.properties.erase(name);
  }
  for (const auto& [name, value] : change.set) {
    ARROW_RETURN_NOT_OK(CheckAlterable(name));
    altered.properties[name] = value;
  }
  for (const auto& [name, problem] : ReadSettings(altered)) {
    if (change.set.contains(name)) return problem;
  }
  ARROW_RETURN_NOT_OK(DropRanges(change.drop_ranges, altered));
  ARROW_RETURN_NOT_OK(AddRanges(change.add_ranges, altered));
  RecordTablets(altered);
  return std::make_shared<const TableDefinition>(std::move(altered));
}

bool IsGenerated(const TableDefinition& table, int column) {
  return table.rules && table.rules->generated.contains(column);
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
