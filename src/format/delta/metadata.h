// Between the metaData action and a table's definition.
//
// In the log, Lechwe's own properties name columns by physical name, so that they outlast a rename by any engine.
#pragma once

#include <memory>

#include "format/delta/actions.h"
#include "format/delta/schema_json.h"
#include "schema/definition.h"

namespace lechwe::delta {

using DefinitionPtr = std::shared_ptr<const TableDefinition>;

// As they are in the log.
Properties PropertiesOf(const Metadata& metadata);
void SetProperties(const Properties& properties, Metadata& metadata);

// Gives `known`, which may be null, if nothing has changed. Keeps its schema's object unless the columns have.
Result<DefinitionPtr> ReadDefinition(const Metadata& metadata, ParsedSchema parsed, const DefinitionPtr& known);

// Keeps what `metadata` has beside the id, the schema, the partition columns and the properties.
Result<Metadata> WriteDefinition(const TableDefinition& table, Metadata metadata = {});

}  // namespace lechwe::delta
