#include "format/delta/metadata.h"

#include <arrow/type.h>

#include <utility>

#include "schema/settings.h"

namespace lechwe::delta {
namespace {

// The two schemas have the same columns. A name that the first lacks stays as it is.
Properties Translate(const Properties& properties, const arrow::Schema& from, const arrow::Schema& to) {
  return RenameColumnsIn(properties, [&](const std::string& name) {
    const Result<int> column = FindColumn(from, name);
    return column.ok() ? to.field(*column)->name() : name;
  });
}

bool SameColumns(const TableDefinition& known, const ParsedSchema& parsed) {
  return known.physical && known.physical->mapping == parsed.physical.mapping && known.schema->Equals(*parsed.schema) &&
         known.physical->schema->Equals(*parsed.physical.schema, /*check_metadata=*/true);
}

}  // namespace

Properties PropertiesOf(const Metadata& metadata) {
  Properties properties;
  for (const auto& [name, value] : metadata.configuration) {
    if (value) properties[name] = *value;
  }
  return properties;
}

void SetProperties(const Properties& properties, Metadata& metadata) {
  metadata.configuration.assign(properties.begin(), properties.end());
}

Result<Metadata> WriteDefinition(const TableDefinition& table, Metadata metadata) {
  metadata.id = table.id;
  ARROW_ASSIGN_OR_RAISE(metadata.schema, table.physical ? table.physical->text : WriteSchema(*table.schema));
  metadata.partition_columns.clear();
  for (const int column : table.partition) metadata.partition_columns.push_back(table.schema->field(column)->name());
  const bool mapped = table.physical && table.physical->mapping != ColumnMapping::kNone;
  SetProperties(mapped ? Translate(table.properties, *table.schema, FileSchema(table)) : table.properties, metadata);
  return metadata;
}

Result<DefinitionPtr> ReadDefinition(const Metadata& metadata, ParsedSchema parsed, const DefinitionPtr& known) {
  Properties properties = PropertiesOf(metadata);
  if (parsed.physical.mapping != ColumnMapping::kNone) {
    properties = Translate(properties, *parsed.physical.schema, *parsed.schema);
  }
  const bool same_columns = known && known->id == metadata.id && SameColumns(*known, parsed);
  if (same_columns) {  // What is cached for a file goes by these objects.
    parsed.schema = known->schema;
    parsed.physical.schema = known->physical->schema;
  }
  ARROW_ASSIGN_OR_RAISE(const DefinitionPtr defined, DefineTable(metadata.id, std::move(parsed.schema),
                                                                 std::move(properties), metadata.partition_columns));
  parsed.rules.checks = ChecksIn(defined->properties);
  if (same_columns && known->properties == defined->properties && known->partition == defined->partition &&
      known->physical->text == parsed.physical.text && RuleTextsOf(*known) == parsed.rules) {
    return known;
  }
  auto table = std::make_shared<TableDefinition>(*defined);
  table->physical = std::make_shared<PhysicalSchema>(std::move(parsed.physical));
  table->rules = MakeRowRules(*table, std::move(parsed.rules));
  return table;
}

}  // namespace lechwe::delta
