// Finds through the index the few rows that a query can want, so that it need not scan for them.
#pragma once

#include <arrow/type_fwd.h>

#include <optional>

#include "base/error.h"
#include "schema/predicate.h"
#include "table/table_state.h"

namespace lechwe {

struct FoundRows {
  Vec<RowAddress> addresses;  // Of live rows, by segment and then by row.
  arrow::ArrayVector keys;    // Empty, or those rows' values for each key column.
};

// The rows that have the keys, which may repeat. Each batch has the key columns, without NULL.
Result<FoundRows> FindKeys(const TableView& view, const arrow::RecordBatchVector& keys);

struct KeyRows {
  Vec<RowAddress> winners;  // For each key that has a live row.
  Vec<RowAddress> duplicates;
};
// The rows in `view` of the keys that some rows of `source` have.
Result<KeyRows> FindKeysOf(const TableView& source, std::span<const RowAddress> rows, const TableView& view);

// Every row that may satisfy the predicate. None unless it allows only a list of keys, or a short range of them.
Result<std::optional<FoundRows>> FindByPredicate(const TableView& view, const Predicate& predicate);

}  // namespace lechwe
