#include "cell.h"

#include <arrow/type.h>
#include <arrow/type_traits.h>
#include <datetime.h>

#include <bit>
#include <chrono>
#include <utility>

#include "schema/exact.h"
#include "schema/names.h"
#include "schema/types.h"

namespace lechwe::python {
namespace {

using arrow::Type;

// Never released, since they would outlive the interpreter.
nb::handle decimal_type;
nb::handle uuid_type;
nb::handle plain_value;

bool IsA(nb::handle object, nb::handle type) {
  return PyObject_TypeCheck(object.ptr(), reinterpret_cast<PyTypeObject*>(type.ptr())) != 0;
}

Status Mismatch(nb::handle object, const arrow::DataType& column) {
  return InvalidInput("a value of the type {} cannot be stored as {}", Py_TYPE(object.ptr())->tp_name,
                      TypeName(column));
}

Result<Cell> TextCell(nb::object text) {
  Py_ssize_t size = 0;
  const char* data = PyUnicode_AsUTF8AndSize(text.ptr(), &size);
  if (data == nullptr) {
    const nb::python_error error;
    return InvalidInput("the text is not valid Unicode: {}", nb::str(error.value()).c_str());
  }
  return Cell{.kind = CellKind::kText, .bytes = {data, static_cast<size_t>(size)}, .object = std::move(text)};
}

Cell BytesCell(nb::object object) {
  const auto bytes = nb::borrow<nb::bytes>(object);
  return {.kind = CellKind::kBytes, .bytes = {bytes.c_str(), bytes.size()}, .object = std::move(object)};
}

Cell RealCell(double value) { return {.kind = CellKind::kReal, .word = std::bit_cast<int64_t>(value)}; }

// A Decimal, or an int beyond 64 bits. It travels as text, which loses nothing.
Result<Cell> LongNumberCell(nb::handle number, const arrow::DataType& column) {
  const bool whole = PyLong_Check(number.ptr());
  // By way of Decimal, since str() of an int has a limit on its digits.
  ARROW_ASSIGN_OR_RAISE(Cell text, TextCell(whole ? nb::str(decimal_type(number)) : nb::str(number)));
  if (arrow::is_integer(column.id()) || column.id() == Type::DECIMAL128 || (whole && column.id() == Type::STRING)) {
    return text;
  }
  if (!arrow::is_floating(column.id())) return Mismatch(number, column);
  if (!whole && !nb::cast<bool>(number.attr("is_finite")())) return text;
  const auto scaled = ToScaled(text.bytes);  // Text itself would take the nearest double.
  const auto real = scaled ? ToDouble(*scaled) : std::nullopt;
  if (!real) return InvalidInput("{} cannot be stored exactly as {}", Quote(text.bytes), TypeName(column));
  return RealCell(*real);
}

int64_t DaysOf(PyObject* date) {
  const auto day = std::chrono::year(PyDateTime_GET_YEAR(date)) / PyDateTime_GET_MONTH(date) / PyDateTime_GET_DAY(date);
  return std::chrono::sys_days(day).time_since_epoch().count();
}

Cell TimeCell(nb::handle object) {
  PyObject* time = object.ptr();
  const int64_t minutes = int64_t{PyDateTime_DATE_GET_HOUR(time)} * 60 + PyDateTime_DATE_GET_MINUTE(time);
  const int64_t micros = DaysOf(time) * kMicrosPerDay + (minutes * 60 + PyDateTime_DATE_GET_SECOND(time)) * 1'000'000 +
                         PyDateTime_DATE_GET_MICROSECOND(time);
  const PyObject* zone = PyDateTime_DATE_GET_TZINFO(time);
  if (zone == PyDateTime_TimeZone_UTC) return {.kind = CellKind::kInstant, .word = micros};
  const nb::object offset = zone == Py_None ? nb::none() : object.attr("utcoffset")();
  if (!PyDelta_Check(offset.ptr())) return {.kind = CellKind::kZoneless, .word = micros};
  const int64_t ahead = PyDateTime_DELTA_GET_DAYS(offset.ptr()) * kMicrosPerDay +
                        int64_t{PyDateTime_DELTA_GET_SECONDS(offset.ptr())} * 1'000'000 +
                        PyDateTime_DELTA_GET_MICROSECONDS(offset.ptr());
  return {.kind = CellKind::kInstant, .word = micros - ahead};
}

Result<Cell> ContainerCell(nb::handle object, const arrow::DataType& column) {
  if (PyDict_Check(object.ptr())) {
    if (column.id() == Type::STRUCT) return Cell{.kind = CellKind::kDict, .object = nb::borrow(object)};
    if (column.id() == Type::MAP) return Cell{.kind = CellKind::kList, .object = Own(PyDict_Items(object.ptr()))};
  } else if (column.id() == Type::LIST || column.id() == Type::MAP) {
    return Cell{.kind = CellKind::kList, .object = nb::borrow(object)};
  } else if (column.id() == Type::STRUCT && PyTuple_Check(object.ptr()) &&
             std::cmp_equal(nb::len(object), column.num_fields()) && !nb::hasattr(object, "_fields")) {
    return Cell{.kind = CellKind::kDict, .object = nb::borrow(object)};
  }
  return Mismatch(object, column);
}

Result<Cell> Read(nb::handle object, const arrow::DataType& column, bool is_plain) {
  PyObject* raw = object.ptr();
  if (raw == Py_None) return Cell{};
  if (PyBool_Check(raw)) return Cell{.kind = CellKind::kBool, .word = raw == Py_True ? 1 : 0};
  if (PyLong_Check(raw)) {
    int overflow = 0;
    const int64_t value = PyLong_AsLongLongAndOverflow(raw, &overflow);
    if (overflow != 0) return LongNumberCell(object, column);
    return Cell{.kind = CellKind::kInteger, .word = value};
  }
  if (PyUnicode_Check(raw)) return TextCell(nb::borrow(object));
  if (PyFloat_Check(raw)) return RealCell(PyFloat_AS_DOUBLE(raw));
  if (PyDateTime_CheckExact(raw) || (is_plain && PyDateTime_Check(raw))) return TimeCell(object);
  if (PyDate_Check(raw) && !PyDateTime_Check(raw)) return Cell{.kind = CellKind::kDate, .word = DaysOf(raw)};
  if (PyBytes_Check(raw)) return BytesCell(nb::borrow(object));
  if (PyDict_Check(raw) || PyList_Check(raw) || PyTuple_Check(raw)) return ContainerCell(object, column);
  if (IsA(object, decimal_type)) return LongNumberCell(object, column);
  if (IsA(object, uuid_type)) {
    if (column.id() == Type::BINARY) return BytesCell(Own(PyObject_Bytes(object.attr("bytes").ptr())));
    return column.id() == Type::STRING ? TextCell(nb::str(object)) : Mismatch(object, column);
  }
  if (is_plain) return Mismatch(object, column);
  if (PyIndex_Check(raw)) {
    if (PyObject* integer = PyNumber_Index(raw)) return Read(nb::steal(integer), column, true);
    PyErr_Clear();  // An array claims to be an index too.
  }
  return Read(plain_value(object), column, true);
}

}  // namespace

void PrepareCells() {
  PyDateTime_IMPORT;
  if (PyDateTimeAPI == nullptr) throw nb::python_error();
  decimal_type = nb::getattr(nb::module_::import_("decimal"), "Decimal").release();
  uuid_type = nb::getattr(nb::module_::import_("uuid"), "UUID").release();
  plain_value = nb::getattr(nb::module_::import_("lechwe._inputs"), "plain_value").release();
}

Result<Cell> ReadCell(nb::handle object, const arrow::DataType& column) { return Read(object, column, false); }

Result<Cell> ReadCellAsItself(nb::handle object, bool& is_decimal) {
  PyObject* raw = object.ptr();
  const bool built_in = raw == Py_None || PyLong_Check(raw) || PyUnicode_Check(raw) || PyFloat_Check(raw);
  const nb::object plain = built_in ? nb::borrow(object) : plain_value(object);
  raw = plain.ptr();
  if (PyDict_Check(raw)) return Cell{.kind = CellKind::kDict, .object = plain};
  if (PyList_Check(raw) || PyTuple_Check(raw)) return Cell{.kind = CellKind::kList, .object = plain};
  if (IsA(plain, decimal_type)) {
    is_decimal = true;
    return TextCell(nb::str(plain));
  }
  Result<Cell> cell = Read(plain, *arrow::utf8(), /*is_plain=*/true);
  is_decimal = cell.ok() && cell->kind == CellKind::kText && PyLong_Check(raw);
  if (cell.ok() || PyUnicode_Check(raw)) return cell;
  return InvalidInput("the table lacks it, and no column can store a value of the type {}", Py_TYPE(raw)->tp_name);
}

std::optional<Value> PlainValue(const Cell& cell, const arrow::DataType& column) {
  const Type::type id = column.id();
  if (cell.kind == CellKind::kNull) return Value();
  if (cell.kind == CellKind::kText || (cell.kind == CellKind::kBytes && id == Type::BINARY))
    return Value(std::string(cell.bytes));
  if (cell.kind == CellKind::kBool && id == Type::BOOL) return Value(cell.word != 0);
  if (cell.kind == CellKind::kReal && arrow::is_floating(id)) return Value(std::bit_cast<double>(cell.word));
  if ((cell.kind == CellKind::kInteger && (arrow::is_numeric(id) || id == Type::DECIMAL128)) ||
      (cell.kind == CellKind::kDate && id == Type::DATE32) ||
      (cell.kind == CellKind::kZoneless && id == Type::TIMESTAMP) ||
      (cell.kind == CellKind::kInstant && IsInstant(column))) {
    return Value(cell.word);
  }
  return std::nullopt;
}

}  // namespace lechwe::python
