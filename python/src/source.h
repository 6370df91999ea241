// Feeds a write or a lookup from Python.
#pragma once

#include <arrow/type_fwd.h>

#include <memory>

#include "errors.h"
#include "interruption.h"
#include "lechwe/row_source.h"

namespace lechwe::python {

// What becomes of the Python objects in columns and nested fields that have no type.
enum class OtherColumns : uint8_t { kIgnore, kInfer };

// `items` gives dicts, which are rows, and anything else that lechwe._inputs.chunk_of takes. `fields` are the columns
// whose types are known. Needs the GIL, but the source that it gives does not.
std::unique_ptr<RowSource> SourceOf(nb::handle items, bool resident, arrow::FieldVector fields, OtherColumns others,
                                    Interruption& interruption);

}  // namespace lechwe::python
