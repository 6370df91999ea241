// The two ends of Table.get: a Python key going in, and a dict coming out. Everything here needs the GIL.
#pragma once

#include <arrow/type_fwd.h>

#include <memory>
#include <vector>

#include "errors.h"
#include "lechwe/value.h"

namespace lechwe::python {

// Call once, as the module loads.
void PreparePointReads();

// One value of a key, in the form that Table takes.
Value KeyValue(nb::handle object, const arrow::Field& column);

nb::object ObjectOf(const Value& value, const arrow::Field& column);
nb::object ObjectAt(const arrow::Array& array, int64_t cell, const arrow::Field& column);
nb::list DictsOf(const arrow::Table& rows);

// Makes dicts of the rows of one schema.
class RowMaker {
 public:
  explicit RowMaker(std::shared_ptr<arrow::Schema> schema);

  bool Serves(const Row& row) const { return row.schema == schema_; }
  nb::object Make(const Row& row) const;
  nb::object Make(const arrow::ArrayVector& columns, int64_t row) const;

 private:
  std::shared_ptr<arrow::Schema> schema_;
  std::vector<nb::object> names_;
  nb::dict empty_row_;  // Copying it is quicker than growing a dict key by key.
};

}  // namespace lechwe::python
