// CSV with a header line.
#pragma once

#include <memory>
#include <optional>

#include "input/input_file.h"
#include "input/shape.h"

namespace lechwe {

// If `shape` is given, it is set once the last row has been read.
Result<std::unique_ptr<RowSource>> ReadCsv(InputFile& file, std::shared_ptr<arrow::Schema> columns,
                                           std::optional<Shape>* shape);

// With `sample`, of the first few blocks only. The columns that are `known` start from their types.
Result<Shape> ShapeOfCsv(InputFile& file, const arrow::Schema& known, bool sample);

}  // namespace lechwe
