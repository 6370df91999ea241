#include "format/delta/table_actions.h"

#include <arrow/type.h>

#include <algorithm>
#include <utility>

#include "format/delta/json_writer.h"
#include "format/delta/metadata.h"
#include "format/delta/protocol.h"
#include "format/delta/schema_change.h"
#include "schema/exact.h"
#include "schema/field_names.h"

namespace lechwe::delta {
namespace {

constexpr const char* kCommitTimesSinceVersion = "delta.inCommitTimestampEnablementVersion";
constexpr const char* kCommitTimesSinceTime = "delta.inCommitTimestampEnablementTimestamp";

Status CheckText(const Metadata& metadata) {
  std::string json;
  AppendJson(metadata, json);
  return IsUtf8(json) ? Status::OK() : InvalidInput("column names and properties must be valid UTF-8");
}

// Of a new table.
std::map<int, Properties> ColumnMetadata(const TableDefinition& table) {
  std::map<int, Properties> metadata;
  for (const auto& [column, sql] : RuleTextsOf(table).generated) metadata[column][kGenerationKey] = sql;
  if (!table.physical) return metadata;
  for (const auto& [column, sql] : table.physical->defaults) metadata[column][kDefaultKey] = sql;
  return metadata;
}

// Whatever the protocol is.
Result<ColumnMapping> MappingAskedFor(const Properties& properties) {
  return MappingOf({.reader_version = 2}, properties);
}

Result<StringList> FeaturesOf(const Metadata& metadata, ColumnMapping mapping) {
  ARROW_ASSIGN_OR_RAISE(const ParsedSchema schema, ParseSchema(metadata.schema.value_or(""), mapping));
  return FeaturesUsed(PropertiesOf(metadata), schema);
}

// The mapping that the new metadata has, once it is turned on if the properties ask for that.
Result<ColumnMapping> SettleMapping(const TableDefinition& before, const TableDefinition& table, Metadata& metadata) {
  const ColumnMapping has = table.physical->mapping;
  if (MaxColumnId(table.properties) < MaxColumnId(before.properties)) {
    return InvalidInput("the property {} can only rise", kMaxColumnId);
  }
  ARROW_ASSIGN_OR_RAISE(const ColumnMapping asked, MappingAskedFor(table.properties));
  if (asked == has || MappingAskedFor(before.properties).ValueOr(has) == asked) return has;
  if (has != ColumnMapping::kNone || asked != ColumnMapping::kByName) {
    return Error(ErrorKind::kUnsupported, "the property {} can only change from none to name", kColumnMappingMode);
  }
  ARROW_RETURN_NOT_OK(MapColumns(/*is_new=*/false, metadata));
  return asked;
}

// Readers must know from which commit on the times are there.
void NoteCommitTimes(const DeltaSnapshot& base, const Protocol& protocol, int64_t now, Metadata& metadata) {
  Properties properties = PropertiesOf(metadata);
  if (!ReadSettings(protocol, properties).in_commit_timestamps) {
    properties.erase(kCommitTimesSinceVersion);
    properties.erase(kCommitTimesSinceTime);
  } else if (!base.settings.in_commit_timestamps) {
    properties[kCommitTimesSinceVersion] = std::to_string(Number(After(base.version)));
    properties[kCommitTimesSinceTime] = std::to_string(now);
  } else {
    for (const auto& [name, value] : base.definition->properties) {
      if (name == kCommitTimesSinceVersion || name == kCommitTimesSinceTime) properties[name] = value;
    }
  }
  SetProperties(properties, metadata);
}

}  // namespace

Result<TableActions> DefineActions(const TableDefinition& table, bool has_files, int64_t now) {
  ARROW_RETURN_NOT_OK(CheckNewProperties(table.properties));
  TableDefinition defined = table;
  defined.physical = nullptr;
  defined.properties.emplace(kEnableVectors, "true");
  ARROW_ASSIGN_OR_RAISE(Metadata metadata, WriteDefinition(defined, {.created = now}));
  ARROW_ASSIGN_OR_RAISE(metadata.schema, WriteSchema(*table.schema, ColumnMetadata(table)));
  ARROW_RETURN_NOT_OK(CheckText(metadata));
  ARROW_ASSIGN_OR_RAISE(const ColumnMapping mapping, MappingAskedFor(table.properties));
  if (mapping != ColumnMapping::kNone) ARROW_RETURN_NOT_OK(MapColumns(/*is_new=*/!has_files, metadata));
  ARROW_ASSIGN_OR_RAISE(StringList features, FeaturesOf(metadata, mapping));
  return TableActions{std::make_shared<Protocol>(WithFeatures({1, 1}, std::move(features))),
                      std::make_shared<Metadata>(std::move(metadata))};
}

Result<TableActions> RedefineActions(const DeltaSnapshot& base, TableDefinition table, bool may_upgrade, int64_t now) {
  const TableDefinition& before = *base.definition;
  if (!table.physical && table.schema->Equals(*before.schema)) table.physical = before.physical;
  LECHWE_CHECK(table.id == before.id && table.physical != nullptr);  // Other columns come from ChangeSchema.
  ARROW_RETURN_NOT_OK(CheckNewProperties(table.properties, before.properties));
  ARROW_ASSIGN_OR_RAISE(Metadata metadata, WriteDefinition(table, *base.table.metadata));
  ARROW_RETURN_NOT_OK(CheckText(metadata));
  ARROW_ASSIGN_OR_RAISE(const ColumnMapping mapping, SettleMapping(before, table, metadata));

  // What the table already asked for in vain is not this commit's to grant.
  TableActions actions = base.table;
  ARROW_ASSIGN_OR_RAISE(const StringList had, FeaturesOf(*base.table.metadata, before.physical->mapping));
  ARROW_ASSIGN_OR_RAISE(StringList needed, FeaturesOf(metadata, mapping));
  std::erase_if(needed, [&](const std::string& feature) {
    return Supports(*actions.protocol, feature) || std::ranges::count(had, feature) > 0;
  });
  if (!needed.empty()) {
    if (!may_upgrade) {
      return Error(ErrorKind::kUnsupported, "this needs the Delta feature '{}', which only altering the table turns on",
                   needed.front());
    }
    actions.protocol = std::make_shared<Protocol>(WithFeatures(*actions.protocol, std::move(needed)));
  }
  NoteCommitTimes(base, *actions.protocol, now, metadata);
  actions.metadata = std::make_shared<Metadata>(std::move(metadata));
  return actions;
}

}  // namespace lechwe::delta
