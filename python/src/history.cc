// A table's past: reading it, naming it, going back to it and giving it up.
#include <unistd.h>

#include <utility>

#include "cursor.h"
#include "handle.h"
#include "schema/duration.h"
#include "schema/names.h"
#include "source.h"

namespace lechwe::python {
namespace {}  // namespace

void DefineHistory(nb::class_<Handle>& handle) { using namespace nb::literals; }

}  // namespace lechwe::python
