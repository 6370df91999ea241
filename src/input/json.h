// JSON Lines: one object on each line.
#pragma once

#include <memory>

#include "input/input_file.h"
#include "input/shape.h"

namespace lechwe {

Result<std::unique_ptr<RowSource>> ReadJsonLines(InputFile& file, std::shared_ptr<arrow::Schema> columns);
// The shape starts from the columns that are `known`.
Result<Shape> ShapeOfJsonLines(InputFile& file, const arrow::Schema& known);

// Adds to a shape the cells that spell a nested value as JSON. It leaves the bad ones for DecodeCells to report.
void ObserveCells(const arrow::StringArray& cells, Shape& shape);

// Decodes cells that spell a nested value as JSON, or a binary one as binary_text.h says. Other leaves stay text.
Result<std::shared_ptr<arrow::Array>> DecodeCells(const arrow::StringArray& cells, const arrow::Field& field,
                                                  const Origin& origin);

}  // namespace lechwe
