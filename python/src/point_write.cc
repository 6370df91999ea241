#include "point_write.h"

#include <arrow/type.h>

#include <utility>

#include "cell.h"

namespace lechwe::python {

RowReader::RowReader(std::shared_ptr<arrow::Schema> schema) : schema_(std::move(schema)) {
  for (int column = 0; column < schema_->num_fields(); ++column) {
    columns_[Own(PyUnicode_InternFromString(schema_->field(column)->name().c_str()))] = column;
  }
}

std::optional<Row> RowReader::Read(const nb::dict& dict) {
  Row row{schema_, std::vector<Value>(schema_->num_fields())};
  std::vector<bool> given(row.values.size());
  size_t count = 0;
  PyObject* name = nullptr;
  PyObject* borrowed = nullptr;
  for (Py_ssize_t place = 0; PyDict_Next(dict.ptr(), &place, &name, &borrowed) != 0;) {
    PyObject* const number = PyUnicode_CheckExact(name) ? PyDict_GetItem(columns_.ptr(), name) : nullptr;
    // A sequence may be a whole column.
    if (number == nullptr ||
        (PySequence_Check(borrowed) != 0 && !PyUnicode_Check(borrowed) && !PyBytes_Check(borrowed)))
      return std::nullopt;
    const auto column = static_cast<int>(PyLong_AsLong(number));
    const arrow::DataType& type = *schema_->field(column)->type();
    const nb::object object = nb::borrow(borrowed);  // Reading it may run code that changes the dict.
    const Result<Cell> cell = ReadCell(object, type);
    std::optional<Value> value = cell.ok() ? PlainValue(*cell, type) : std::nullopt;
    if (!value || given[column]) return std::nullopt;
    row.values[column] = *std::move(value);
    given[column] = true;
    ++count;
  }
  if (count == 0) return std::nullopt;
  if (count < given.size()) KeepOnly(std::move(given), row);
  return row;
}

void RowReader::KeepOnly(std::vector<bool> given, Row& row) {
  if (given != given_) {
    arrow::FieldVector fields;
    for (int column = 0; column < schema_->num_fields(); ++column) {
      if (given[column]) fields.push_back(schema_->field(column));
    }
    given_schema_ = arrow::schema(std::move(fields));
    given_ = std::move(given);
  }
  row.schema = given_schema_;
  size_t kept = 0;
  for (size_t column = 0; column < given_.size(); ++column) {
    if (given_[column]) std::swap(row.values[kept++], row.values[column]);
  }
  row.values.resize(kept);
}

}  // namespace lechwe::python
