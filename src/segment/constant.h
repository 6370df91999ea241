// A column that holds one value in all its rows, as a partition column does in a file.
#pragma once

#include <arrow/type_fwd.h>

#include <cstdint>
#include <memory>

#include "base/error.h"
#include "schema/predicate.h"

namespace lechwe {

// The value has the type's own form, and is neither NULL nor nested.
Result<std::shared_ptr<arrow::Scalar>> ScalarOf(const Value& value, const std::shared_ptr<arrow::DataType>& type);

// In these two it may be NULL.
Result<std::shared_ptr<arrow::Array>> ConstantArray(const Value& value, const std::shared_ptr<arrow::DataType>& type,
                                                    int64_t rows);
ColumnStatistics ConstantStatistics(const Value& value, int64_t rows);

}  // namespace lechwe
