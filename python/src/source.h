// Feeds a write or a lookup from Python, and carries Python's exceptions round the engine.
#pragma once

#include <arrow/type_fwd.h>

#include <chrono>
#include <exception>
#include <memory>

#include "errors.h"
#include "lechwe/row_source.h"

namespace lechwe::python {

// Lives for one call into the engine, which runs without the GIL.
class Interruption {
 public:
  // Runs Python's signal handlers now and then. False once one has raised, as on Ctrl-C. Call it without the GIL.
  bool KeepGoing();

  // Call it in a catch block, and fail with what it gives.
  Status Catch();

  // Prefers the exception that stopped the engine to the engine's report of it. Needs the GIL.
  template <typename T>
  T Finish(Result<T> result) const {
    if (exception_) std::rethrow_exception(exception_);
    return OrRaise(std::move(result));
  }

 private:
  std::chrono::steady_clock::time_point last_check_ = std::chrono::steady_clock::now();
  std::exception_ptr exception_;
};

// What becomes of the Python objects in columns and nested fields that have no type.
enum class OtherColumns : uint8_t { kIgnore, kInfer };

// `items` gives dicts, which are rows, and anything else that lechwe._inputs.chunk_of takes. `fields` are the columns
// whose types are known. Needs the GIL, but the source that it gives does not.
std::unique_ptr<RowSource> SourceOf(nb::handle items, bool resident, arrow::FieldVector fields, OtherColumns others,
                                    Interruption& interruption);

}  // namespace lechwe::python
