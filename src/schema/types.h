// The stored types, which are all that the engine meets:
//
//   bool, int8, int16, int32, int64, float, double, decimal128, utf8, binary, date32,
//   timestamp[us, "UTC"], timestamp[us], and struct, list (its child is "element") and map of them.
//
// Another engine's table may also have null, which is only ever read.
#pragma once

#include <arrow/type_fwd.h>

#include <memory>
#include <string>

#include "base/error.h"

namespace lechwe {

// The stored type that holds the values of an Arrow type, or an error that says why there is none.
Result<std::shared_ptr<arrow::DataType>> StoredType(const std::shared_ptr<arrow::DataType>& type);

// True for a timestamp with a time zone.
bool IsInstant(const arrow::DataType& type);

// Whether a column of the first type may be given the second without rewriting its files, as Delta defines it.
bool Widens(const arrow::DataType& from, const arrow::DataType& to);

// A stored type as SQL spells it, such as "bigint" or "decimal(10,2)".
std::string TypeName(const arrow::DataType& type);

}  // namespace lechwe
