#include "table/write/key_state.h"

#include <arrow/type.h>

#include <string>

#include "schema/value.h"

namespace lechwe {

Status RefuseRow(const TableDefinition& table, std::string_view place, std::span<const Value> values, Verdict verdict,
                 int column) {
  std::string key;
  for (const int part : table.key) {
    const auto& field = table.schema->field(part);
    key += (key.empty() ? "" : ", ") + field->name() + " = " + DescribeValue(values[part], field->type());
  }
  if (verdict == Verdict::kDuplicate)
    return Error(ErrorKind::kDuplicateKey, "{}: key ({}) already has a row", place, key);
  if (verdict == Verdict::kMissing)
    return Error(ErrorKind::kMissingKey, "{}: key ({}) has no row to update", place, key);
  return InvalidInput("{}: key ({}) needs the {} column '{}' to create or replace its row", place, key,
                      column == table.order ? "order" : "NOT NULL", table.schema->field(column)->name());
}

}  // namespace lechwe
