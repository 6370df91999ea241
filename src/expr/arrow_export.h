// Hands Arrow data to DuckDB. DuckDB 1.5 applies a sliced struct's offset to its fields but not to theirs, and so would
// read the values of other rows. These move each struct's offset into its fields first, and copy no values.
#pragma once

#include <arrow/type_fwd.h>

#include "base/error.h"

struct ArrowArray;

namespace lechwe {

Status ExportForDuckDb(const arrow::Array& array, ArrowArray* out);
Status ExportForDuckDb(const arrow::RecordBatch& batch, ArrowArray* out);

}  // namespace lechwe
