// The quick way from one dict to the table: as a Row, with no Arrow arrays. Everything here needs the GIL.
#pragma once

#include <arrow/type_fwd.h>

#include <memory>
#include <optional>
#include <vector>

#include "errors.h"
#include "lechwe/value.h"

namespace lechwe::python {

// Reads dicts as rows of one schema.
class RowReader {
 public:
  explicit RowReader(std::shared_ptr<arrow::Schema> schema);

  bool Serves(const std::shared_ptr<arrow::Schema>& schema) const { return schema == schema_; }
  // Nothing unless each key is the very name of a column, and each value a plain one.
  std::optional<Row> Read(const nb::dict& dict);

 private:
  void KeepOnly(std::vector<bool> given, Row& row);

  std::shared_ptr<arrow::Schema> schema_;
  nb::dict columns_;  // The number of each, by name.
  // Of the last dict that left columns out.
  std::vector<bool> given_;
  std::shared_ptr<arrow::Schema> given_schema_;
};

}  // namespace lechwe::python
