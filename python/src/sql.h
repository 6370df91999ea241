// What lechwe.Connection is made of.
#pragma once

#include "errors.h"

namespace lechwe::python {

void DefineSql(nb::module_& module);

}  // namespace lechwe::python
