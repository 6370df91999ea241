// Reads Python objects as plain values. Whether a value fits its column is for src/schema to say.
#pragma once

#include <arrow/type_fwd.h>

#include <cstdint>
#include <optional>
#include <string_view>

#include "errors.h"
#include "lechwe/value.h"

namespace lechwe::python {

enum class CellKind : uint8_t {
  kNull,
  kBool,
  kInteger,
  kReal,
  kText,
  kBytes,
  kDate,
  kZoneless,
  kInstant,
  kList,
  kDict
};

struct Cell {
  CellKind kind = CellKind::kNull;
  int64_t word = 0;        // A bool, an integer, the bits of a double, or days or microseconds since 1970.
  std::string_view bytes;  // Valid while the object that was read, and `object`, live.
  nb::object object;       // A list or tuple, a dict, or the owner of `bytes`.
};

// Call once, as the module loads.
void PrepareCells();

// `column` settles what has no Arrow type of its own: a UUID, a Decimal, a dict that stands for a map.
Result<Cell> ReadCell(nb::handle object, const arrow::DataType& column);

// For a column that has no type yet. A dict is a struct, and a UUID is text. So is a Decimal or an int beyond 64 bits,
// which sets `is_decimal`.
Result<Cell> ReadCellAsItself(nb::handle object, bool& is_decimal);

// The cell as Table takes it, unless the column needs more to judge it than a Value can say.
std::optional<Value> PlainValue(const Cell& cell, const arrow::DataType& column);

}  // namespace lechwe::python
