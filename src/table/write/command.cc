#include "table/write/command.h"

#include <arrow/type.h>

#include "schema/physical.h"
#include "schema/row_rules.h"

namespace lechwe {

Status Conflict(const Storage& storage, std::string_view what) {
  return Error(ErrorKind::kConflict, "table {}: another writer has {} since the transaction began; nothing was written",
               storage.location(), what);
}

bool HasSameColumns(const TableDefinition& a, const TableDefinition& b) {
  return &a == &b || (a.id == b.id && a.key == b.key && a.order == b.order && a.schema->Equals(*b.schema) &&
                      a.physical->text == b.physical->text && SameRules(a, b));
}

Status Command::CheckColumns(const TableView& now) const {
  return HasSameColumns(*table, now.definition()) ? Status::OK()
                                                  : Conflict(*now.storage, "changed its columns or checks");
}

Status Command::CheckCounts(const WriteReport& counts) const {
  return !replaced || counts.updated == replaced ? Status::OK()
                                                 : Error(ErrorKind::kDuplicateKey, "a key already has a row");
}

}  // namespace lechwe
