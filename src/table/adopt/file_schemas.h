// Finds one schema for Parquet files that were written without a table.
#pragma once

#include <arrow/type_fwd.h>

#include <cstdint>
#include <memory>
#include <string>

#include "base/error.h"
#include "storage/storage.h"

namespace lechwe {

struct FileShape {
  int64_t rows = 0;
  arrow::FieldVector fields;  // As Arrow reads them.
};

Result<FileShape> ReadFileShape(Storage& storage, const std::string& path);

// Adds the fields that `merged` lacks, and widens those that are too narrow. Gives nullable fields of stored types,
// except that one which has never had a type is null.
Status MergeFields(const arrow::FieldVector& found, arrow::FieldVector& merged);

// Gives each null type, nested ones too, the type string.
arrow::FieldVector WithoutNullTypes(const arrow::FieldVector& fields);

}  // namespace lechwe
