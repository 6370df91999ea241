#include "schema/physical.h"

#include <arrow/type.h>

namespace lechwe {

TableDefinition WithChangeType(const TableDefinition& table) {
  const auto extended = [](const arrow::Schema& schema) {
    arrow::FieldVector fields = schema.fields();
    fields.push_back(arrow::field(kChangeTypeColumn, arrow::utf8()));
    return arrow::schema(std::move(fields));
  };
  TableDefinition changes = table;
  changes.schema = extended(*table.schema);
  changes.storage.emplace_back();
  if (table.physical) {
    changes.physical = std::make_shared<PhysicalSchema>(extended(*table.physical->schema), table.physical->mapping);
  }
  return changes;
}

}  // namespace lechwe
