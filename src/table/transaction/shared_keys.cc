#include "table/transaction/shared_keys.h"

#include <arrow/record_batch.h>
#include <arrow/type.h>

#include <string>

#include "schema/value.h"
#include "table/read/get.h"
#include "table/read/key_search.h"
#include "table/transaction/statement.h"

namespace lechwe {
namespace {

Status RefuseIn(const TableView& view, std::span<const RowAddress> rows) {
  const TableDefinition& table = view.definition();
  ARROW_ASSIGN_OR_RAISE(const KeyRows found, FindKeysOf(view, rows, view));
  if (found.duplicates.empty()) return Status::OK();
  std::span<const RowAddress> first(found.duplicates.data(), 1);
  ARROW_ASSIGN_OR_RAISE(const auto key, TakeBatch(view, table.key, first));
  std::string values;
  for (int part = 0; part < key->num_columns(); ++part) {
    ARROW_ASSIGN_OR_RAISE(const Value value, ValueAt(*key->column(part), 0));
    values += (part == 0 ? "" : ", ") + DescribeValue(value, key->schema()->field(part)->type());
  }
  return Error(ErrorKind::kDuplicateKey,
               "another engine has written several rows with the key {} = ({}); first leave one, by INSERT OR REPLACE "
               "or by a DELETE outside a transaction",
               DescribeKeyColumns(table), values);
}

}  // namespace

Status RefuseSharedKeys(const TableView& view, const Bitmaps& rows) {
  return InBatches(rows, [&](std::span<const RowAddress> batch) { return RefuseIn(view, batch); });
}

}  // namespace lechwe
