// Finds a type for the Python objects of a column or field that the table lacks. Everything here needs the GIL.
#pragma once

#include <arrow/type_fwd.h>

#include <cstdint>
#include <memory>

#include "cell.h"

namespace lechwe::python {

class Inference {
 public:
  // Reads an object as its own type. Fails if no type can hold it together with those before it.
  Result<Cell> Read(nb::handle object);

  // Gives the array of the cells read one type. The parts of lists and dicts have inferences of their own.
  Result<std::shared_ptr<arrow::Array>> Settle(std::shared_ptr<arrow::Array> cells) const;

 private:
  arrow::DataTypeVector Candidates() const;  // Narrowest first. None if the cells need no conversion.

  uint32_t kinds_ = 0;  // A bit for each CellKind, and one for numbers that came as text.
  int32_t scale_ = 0;
  nb::object first_type_;
};

}  // namespace lechwe::python
