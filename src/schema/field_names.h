// Which names a new column or nested field may have.
#pragma once

#include <arrow/type_fwd.h>

#include <string>

#include "base/error.h"

namespace lechwe {

inline constexpr const char* kColumnMappingMode = "delta.columnMapping.mode";

// More names will do if they are `mapped`, and so never reach a data file. `parent` is for messages, and ends in '.'.
Status CheckNames(const arrow::FieldVector& fields, bool mapped, const std::string& parent = "");

}  // namespace lechwe
