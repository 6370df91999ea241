#include "schema/physical.h"

#include <arrow/type.h>
#include <arrow/util/key_value_metadata.h>

#include <utility>

namespace lechwe {
namespace {

using arrow::Type;

bool IsVariant(const arrow::DataType& physical) {
  const auto& metadata = physical.field(0)->metadata();
  return metadata && metadata->Contains(kVariantKey);
}

// Lets the fields of structs be NULL at any depth, and these themselves if `nullable`.
arrow::FieldVector Relaxed(arrow::FieldVector fields, const arrow::FieldVector& physical, bool nullable,
                           bool map_entries = false) {
  for (size_t i = 0; i < fields.size(); ++i) {
    if (nullable && !fields[i]->nullable()) fields[i] = fields[i]->WithNullable(true);
    const arrow::DataType& type = *fields[i]->type();
    if (type.num_fields() == 0 || IsVariant(*physical[i]->type())) continue;
    arrow::FieldVector children = Relaxed(type.fields(), physical[i]->type()->fields(),
                                          type.id() == Type::STRUCT && !map_entries, type.id() == Type::MAP);
    if (children != type.fields()) fields[i] = fields[i]->WithType(WithFields(type, std::move(children)));
  }
  return fields;
}

template <typename Change>
TableDefinition WithSchemas(TableDefinition table, const Change& change) {
  table.schema = change(table.schema);
  if (table.physical) {
    table.physical = std::make_shared<PhysicalSchema>(change(table.physical->schema), table.physical->mapping);
  }
  return table;
}

}  // namespace

std::shared_ptr<arrow::DataType> WithFields(const arrow::DataType& type, arrow::FieldVector fields) {
  if (type.id() == Type::STRUCT) return arrow::struct_(fields);
  if (type.id() == Type::MAP) return std::make_shared<arrow::MapType>(std::move(fields[0]));
  return arrow::list(std::move(fields[0]));
}

TableDefinition WithOptionalFields(const TableDefinition& table) {
  return WithSchemas(table, [&](const std::shared_ptr<arrow::Schema>& schema) {
    arrow::FieldVector fields = Relaxed(schema->fields(), FileSchema(table).fields(), /*nullable=*/false);
    return fields == schema->fields() ? schema : arrow::schema(std::move(fields));
  });
}

TableDefinition WithChangeType(const TableDefinition& table) {
  TableDefinition changes = WithSchemas(table, [&](const std::shared_ptr<arrow::Schema>& schema) {
    arrow::FieldVector fields = Relaxed(schema->fields(), FileSchema(table).fields(), /*nullable=*/true);
    fields.push_back(arrow::field(kChangeTypeColumn, arrow::utf8()));
    return arrow::schema(std::move(fields));
  });
  changes.storage.emplace_back();
  return changes;
}

}  // namespace lechwe
