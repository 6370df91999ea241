// A table's definition, from Hudi's schema and properties and what Lechwe's records add to them, and back.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "base/error.h"
#include "format/hudi/config.h"
#include "format/hudi/record.h"
#include "format/hudi/spelling.h"
#include "lechwe/options.h"
#include "schema/definition.h"

namespace lechwe::hudi {

using DefinitionPtr = std::shared_ptr<const TableDefinition>;

struct Defined {
  DefinitionPtr table;
  Status writable;
};

// Gives `known` if nothing has changed. A table that has not been adopted has Hudi's record key as its key.
Result<Defined> ReadDefinition(const Config& config, const Record& record, const DefinitionPtr& known);

// Sets the state's schema, properties and rules. `before` is null for a new table.
Status WriteDefinition(const TableDefinition& table, const TableDefinition* before, State& state);

// A new table with the types that Hudi has, and with its name, type and version among the properties.
Result<TableDefinition> PrepareNewTable(const TableDefinition& table, const std::string& location);

// As Format::CheckKey.
Status CheckAdoptedKey(const Config& config, const TableDefinition& keyed);

// A new column or field as Hudi would store it, or why it cannot.
Result<std::shared_ptr<arrow::Field>> AsHudiField(const std::shared_ptr<arrow::Field>& field);

// As Format::RestoreDefinition.
Result<DefinitionPtr> RestoreDefinition(const DefinitionPtr& newest, const TableDefinition& past);

// The Avro schema of these fields of a table.
Result<std::string> AvroSchemaOf(const TableDefinition& table, const arrow::FieldVector& fields);

// As Hudi's writers make one of a table's name.
std::string AvroName(std::string name);

struct Retention {
  int64_t millis = int64_t{24} * 60 * 60 * 1000;
  // The active timeline is cut back to the first many versions once it has more than the second.
  int64_t least_versions = 20;
  int64_t most_versions = 0;
};
Retention RetentionOf(const Properties& properties);

}  // namespace lechwe::hudi
