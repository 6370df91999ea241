// Turns input as users send it into the table's columns and types, or refuses it by file, row and column.
#pragma once

#include <arrow/type_fwd.h>

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "base/error.h"
#include "lechwe/options.h"
#include "lechwe/row_source.h"
#include "schema/definition.h"

namespace lechwe {

// Every key column is present, and holds no NULL. Where any other NOT NULL column is present it holds no NULL,
// except in deletes, which use only the key and the order value. Cells marked absent may hold anything.
struct ConformedBatch {
  int64_t rows = 0;
  // One for each column of the table, of exactly its type. Null if the input lacks the column.
  std::vector<std::shared_ptr<arrow::Array>> columns;
  // One for each column of the table: null, or true in the rows that leave it out. These hold no NULL.
  std::vector<std::shared_ptr<arrow::BooleanArray>> absent;
  // Null, or true in the rows that the op column marks as deletes.
  std::shared_ptr<arrow::BooleanArray> deletes;
  Origin origin;
};

// With WriteKind::kDelete, only the key and order columns are converted; the table's other columns are dropped.
// `replace` is not applied here. Costs next to nothing for columns that already have the right type.
// The order value of a delete may be NULL, which means that it has none.
Result<ConformedBatch> Conform(const TableDefinition& table, const InputBatch& input, WriteKind kind,
                               const std::string& op_column);

// The key columns alone, for lookups. Whatever else the input holds is ignored.
Result<ConformedBatch> ConformKeys(const TableDefinition& table, const InputBatch& input);

// Converts one column to a stored type without loss, or names the first row that it cannot.
// The column itself may hold NULL whatever the field says; NOT NULL fields nested in it are checked.
Result<std::shared_ptr<arrow::Array>> ConformColumn(const std::shared_ptr<arrow::Array>& values,
                                                    const arrow::Field& field, const Origin& origin);

// Refuses values that were computed for a column, and that it or a partition cannot hold. It does not name the row.
Status CheckComputed(const TableDefinition& table, int column, const std::shared_ptr<arrow::Array>& values);

// "orders.csv, row 17", or "row 17". `row` counts from 0 within the batch.
std::string DescribeRow(const Origin& origin, int64_t row);

}  // namespace lechwe
