#pragma once

#include <arrow/type_fwd.h>

#include "schema/keys.h"

namespace lechwe {

// Keys of columns of the types `from`, as they are once the columns have the types `to`, and so in the same order. The
// types differ only in the widths of integers. ErrorKind::kCorrupt if a key is not one of such columns.
Result<Keys> WidenKeys(KeySpan keys, const arrow::DataTypeVector& from, const arrow::DataTypeVector& to);

}  // namespace lechwe
