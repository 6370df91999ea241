// Python objects as SQL's parameters and tables, and the values that only SQL gives. Everything here needs the GIL.
#pragma once

#include <arrow/type_fwd.h>

#include "errors.h"
#include "lechwe/connection.h"

namespace lechwe::python {

// Call once, as the module loads.
void PrepareSqlValues();

Result<Parameter> ParameterOf(nb::handle object);
// Takes what lechwe._arguments.as_parameters gives.
Parameters ParametersOf(nb::handle values);

// Takes a lechwe._frames.Frame.
Result<ArrowRows> RowsOf(nb::handle frame);

// The object for a cell of a type that no table stores. Invalid for any other type. The cell must not be NULL.
nb::object ObjectOfSqlOnlyType(const arrow::Array& array, int64_t cell, const arrow::Field& column);

}  // namespace lechwe::python
