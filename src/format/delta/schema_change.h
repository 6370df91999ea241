// Edits the schema of a metaData action as JSON, so that all that other engines keep in it stays.
#pragma once

#include <span>

#include "format/delta/metadata.h"
#include "format/format.h"

namespace lechwe::delta {

// Gives every field an id and a physical name. That is its own name, unless the table `is_new` and so has no files.
Status MapColumns(bool is_new, Metadata& metadata);

// Format::ChangeSchema.
Result<DefinitionPtr> ChangeSchema(const TableDefinition& table, std::span<const SchemaChange> changes);

}  // namespace lechwe::delta
