// Finds a table's fields among those of a data file, which may be older than the schema or come from another engine.
#pragma once

#include <arrow/type_fwd.h>

#include <memory>
#include <vector>

#include "base/error.h"
#include "schema/physical.h"

namespace lechwe {

// For each physical field, its place in `found`, or -1. Names match without regard to case.
Result<std::vector<int>> MatchFileFields(const arrow::FieldVector& physical, const arrow::FieldVector& found,
                                         ColumnMapping mapping);

// For each physical field of one version of a table, the place of that very field among those of another, or -1.
std::vector<int> FindSameFields(const arrow::FieldVector& physical, const arrow::FieldVector& others);

// Gives values from a file the table's names and types. Nested fields that it lacks are NULL, and others are dropped.
Result<std::shared_ptr<arrow::Array>> FromFile(const std::shared_ptr<arrow::Array>& values, const arrow::Field& field,
                                               const arrow::DataType& physical, ColumnMapping mapping);

}  // namespace lechwe
