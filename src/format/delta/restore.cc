#include "format/delta/restore.h"

#include <arrow/type.h>

#include <algorithm>
#include <utility>

#include "format/delta/schema_change.h"
#include "schema/field_names.h"
#include "schema/names.h"
#include "schema/settings.h"
#include "segment/field_match.h"

namespace lechwe::delta {
namespace {

// The index and the tombstones hold the values of these columns.
Status CheckKeepsKey(const TableDefinition& newest, const TableDefinition& past, const std::vector<int>& places) {
  std::vector<int> columns = newest.key;
  if (newest.order) columns.push_back(*newest.order);
  for (const int column : columns) {
    const int then = places[column];
    if (then >= 0 && past.schema->field(then)->type()->Equals(newest.schema->field(column)->type())) continue;
    return Error(ErrorKind::kUnsupported,
                 "the table's key and order now depend on column {}, which was missing or of another type",
                 Quote(newest.schema->field(column)->name()));
  }
  return Status::OK();
}

void TakeProperty(const char* name, const Properties& from, Properties& to) {
  to.erase(name);
  if (const auto found = from.find(name); found != from.end()) to.insert(*found);
}

}  // namespace

Result<DefinitionPtr> RestoreDefinition(const DeltaSnapshot& newest, const DeltaSnapshot& past) {
  const TableDefinition& then = *past.definition;
  const arrow::Schema& columns = FileSchema(*newest.definition);
  const std::vector<int> places = FindSameFields(columns.fields(), FileSchema(then).fields());
  ARROW_RETURN_NOT_OK(CheckKeepsKey(*newest.definition, then, places));
  Metadata metadata = *newest.table.metadata;
  metadata.schema = past.table.metadata->schema;
  metadata.partition_columns = past.table.metadata->partition_columns;

  const Properties past_properties = PropertiesOf(*past.table.metadata);
  Properties properties = RenameColumnsIn(PropertiesOf(metadata), [&](const std::string& name) {
    const Result<int> column = FindColumn(columns, name);
    return column.ok() && places[*column] >= 0 ? name : std::string();
  });
  // The rows of a dropped range need it back.
  for (const char* name : {kRangeByProperty, kRangesProperty}) TakeProperty(name, past_properties, properties);
  // Its rows need not meet a later check, nor have its columns.
  std::erase_if(properties, [](const auto& property) { return IsCheckProperty(property.first); });
  for (const auto& property : past_properties) {
    if (IsCheckProperty(property.first)) properties.insert(property);
  }
  if (MaxColumnId(past_properties) > MaxColumnId(properties)) TakeProperty(kMaxColumnId, past_properties, properties);

  // Once columns are mapped they stay so, or a new column could take the name that a dropped one has in the files.
  ColumnMapping mapping = then.physical->mapping;
  const bool maps_anew = mapping == ColumnMapping::kNone && newest.definition->physical->mapping != mapping;
  if (mapping != ColumnMapping::kNone) TakeProperty(kColumnMappingMode, past_properties, properties);
  if (maps_anew) properties[kColumnMappingMode] = "name";
  SetProperties(properties, metadata);
  if (maps_anew) {
    mapping = ColumnMapping::kByName;
    ARROW_RETURN_NOT_OK(MapColumns(/*is_new=*/false, metadata));
  }
  ARROW_ASSIGN_OR_RAISE(ParsedSchema parsed, ParseSchema(metadata.schema.value_or(""), mapping));
  return ReadDefinition(metadata, std::move(parsed), newest.definition);
}

}  // namespace lechwe::delta
