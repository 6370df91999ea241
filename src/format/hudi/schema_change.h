// Changes to a Hudi table's columns. Its readers find a field in every file by name.
#pragma once

#include <arrow/type_fwd.h>

#include <memory>
#include <span>
#include <string>

#include "base/error.h"
#include "lechwe/options.h"
#include "schema/physical.h"
#include "storage/storage.h"

namespace lechwe::hudi {

// As Format::ChangeSchema.
Result<std::shared_ptr<const TableDefinition>> ChangeSchema(const TableDefinition& table,
                                                            std::span<const SchemaChange> changes);

// The kBirthKey of each physical field that has one, by dotted path, and the reverse.
Properties BirthsIn(const arrow::Schema& physical);
std::shared_ptr<arrow::Schema> WithBirths(const arrow::Schema& schema, const Properties& births);

// For PhysicalSchema::text.
std::string TextOfColumns(const PhysicalSchema& physical);

// Whether another engine keeps a history of the table's columns by id. Refuses one in which a name has changed its
// meaning, since Lechwe reads by name.
Result<bool> HasSchemaOnRead(Storage& storage);

}  // namespace lechwe::hudi
