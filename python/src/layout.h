// The bounds of ranges, to and from Python. Everything here needs the GIL.
#pragma once

#include <arrow/type_fwd.h>

#include <vector>

#include "errors.h"
#include "lechwe/options.h"

namespace lechwe::python {

// `ranges` holds pairs, in which None is open.
std::vector<TabletRange> ReadRanges(const nb::list& ranges, const arrow::Field& column);

nb::list MakeRanges(const TableInfo& info);

}  // namespace lechwe::python
