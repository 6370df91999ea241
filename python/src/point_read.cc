#include "point_read.h"

#include <arrow/array.h>
#include <arrow/table.h>
#include <arrow/type_traits.h>
#include <datetime.h>

#include <chrono>
#include <string>
#include <utility>

#include "builders.h"
#include "cell.h"
#include "schema/exact.h"
#include "schema/names.h"
#include "schema/types.h"
#include "schema/value.h"
#include "sql_values.h"

namespace lechwe::python {
namespace {

using arrow::Type;

nb::handle decimal_type;  // Never released, since it would outlive the interpreter.

// For the values that are not already in the column's form: they take the road of a write.
Result<Value> ConformObject(nb::handle object, const std::shared_ptr<arrow::DataType>& type) {
  BuildContext context;
  ColumnBuilder builder(type, context);
  ARROW_RETURN_NOT_OK(builder.Append(object));
  ARROW_ASSIGN_OR_RAISE(auto array, builder.Finish());
  return ConformValue(std::move(array), type);
}

Result<Value> ReadKeyValue(nb::handle object, const std::shared_ptr<arrow::DataType>& type) {
  ARROW_ASSIGN_OR_RAISE(const Cell cell, ReadCell(object, *type));
  if (cell.kind == CellKind::kNull) return InvalidInput("a key cannot be None");
  if (std::optional<Value> plain = PlainValue(cell, *type)) return *std::move(plain);
  return ConformObject(object, type);
}

std::chrono::year_month_day DateOf(int64_t days, const arrow::Field& column) {
  constexpr int64_t kFirstDay = -719'162;  // 0001-01-01
  constexpr int64_t kLastDay = 2'932'896;  // 9999-12-31
  if (days < kFirstDay || days > kLastDay) {
    Raise(Error(ErrorKind::kUnsupported,
                "column {} holds a date outside the years 1 to 9999, which Python's datetime cannot hold; read the row "
                "as Arrow, with get_many or to_arrow",
                Quote(column.name())));
  }
  return std::chrono::sys_days(std::chrono::days(days));
}

nb::object MakeTime(int64_t count, const arrow::DataType& type, const arrow::Field& column) {
  const bool is_date = type.id() == Type::DATE32;
  const int64_t days = is_date ? count : count / kMicrosPerDay - (count % kMicrosPerDay < 0 ? 1 : 0);
  const auto date = DateOf(days, column);
  const int year{date.year()};
  const auto month = static_cast<int>(unsigned{date.month()});
  const auto day = static_cast<int>(unsigned{date.day()});
  if (is_date) return Own(PyDate_FromDate(year, month, day));
  const int64_t micros = count - days * kMicrosPerDay;
  const auto seconds = static_cast<int>(micros / 1'000'000);
  return Own(PyDateTimeAPI->DateTime_FromDateAndTime(
      year, month, day, seconds / 3600, seconds / 60 % 60, seconds % 60, static_cast<int>(micros % 1'000'000),
      IsInstant(type) ? PyDateTime_TimeZone_UTC : Py_None, PyDateTimeAPI->DateTimeType));
}

nb::object MakeObject(const Value& value, const arrow::DataType& type, const arrow::Field& column);

nb::object MakeElement(const arrow::Array& array, int64_t cell, const arrow::Field& column) {
  if (array.IsNull(cell)) return nb::none();
  if (nb::object object = ObjectOfSqlOnlyType(array, cell, column); object.is_valid()) return object;
  if (array.type_id() == Type::STRUCT) {
    nb::dict fields;
    for (int i = 0; i < array.num_fields(); ++i) {
      fields[array.type()->field(i)->name().c_str()] =
          MakeElement(*static_cast<const arrow::StructArray&>(array).field(i), cell, column);
    }
    return fields;
  }
  if (!arrow::is_nested(array.type_id())) return MakeObject(OrRaise(ValueAt(array, cell)), *array.type(), column);

  const auto& lists = static_cast<const arrow::ListArray&>(array);
  const auto* maps = array.type_id() == Type::MAP ? static_cast<const arrow::MapArray*>(&array) : nullptr;
  nb::list elements;
  for (int64_t i = lists.value_offset(cell); i < lists.value_offset(cell + 1); ++i) {
    if (maps == nullptr) {
      elements.append(MakeElement(*lists.values(), i, column));
    } else {
      const auto& entries = static_cast<const arrow::StructArray&>(*lists.values());
      elements.append(
          nb::make_tuple(MakeElement(*entries.field(0), i, column), MakeElement(*entries.field(1), i, column)));
    }
  }
  // Lists and dicts cannot be the keys of a dict, so such a map stays a list of pairs.
  if (maps == nullptr || arrow::is_nested(maps->map_type()->key_type()->id())) return elements;
  return nb::handle(reinterpret_cast<PyObject*>(&PyDict_Type))(elements);
}

nb::object MakeObject(const Value& value, const arrow::DataType& type, const arrow::Field& column) {
  if (const auto* integer = std::get_if<int64_t>(&value)) {
    return arrow::is_integer(type.id()) ? Own(PyLong_FromLongLong(*integer)) : MakeTime(*integer, type, column);
  }
  if (const auto* bytes = std::get_if<std::string>(&value)) {
    return Own(type.id() == Type::STRING ? PyUnicode_DecodeUTF8(bytes->data(), std::ssize(*bytes), nullptr)
                                         : PyBytes_FromStringAndSize(bytes->data(), std::ssize(*bytes)));
  }
  if (const auto* real = std::get_if<double>(&value)) return Own(PyFloat_FromDouble(*real));
  if (const auto* flag = std::get_if<bool>(&value)) return nb::bool_(*flag);
  if (const auto* decimal = std::get_if<arrow::Decimal128>(&value)) {
    return decimal_type(decimal->ToString(static_cast<const arrow::DecimalType&>(type).scale()).c_str());
  }
  if (const auto* nested = std::get_if<std::shared_ptr<arrow::Array>>(&value)) return MakeElement(**nested, 0, column);
  return nb::none();
}

}  // namespace

void PreparePointReads() {
  PyDateTime_IMPORT;  // It sets a variable that each source file has its own copy of.
  if (PyDateTimeAPI == nullptr) throw nb::python_error();
  decimal_type = nb::getattr(nb::module_::import_("decimal"), "Decimal").release();
}

Value KeyValue(nb::handle object, const arrow::Field& column) {
  auto value = ReadKeyValue(object, column.type());
  if (!value.ok()) Raise(At("key column " + Quote(column.name()), value.status()));
  return *std::move(value);
}

nb::object ObjectOf(const Value& value, const arrow::Field& column) {
  return MakeObject(value, *column.type(), column);
}

nb::object ObjectAt(const arrow::Array& array, int64_t cell, const arrow::Field& column) {
  return MakeElement(array, cell, column);
}

nb::list DictsOf(const arrow::Table& rows) {
  if (!rows.schema()->HasDistinctFieldNames()) {
    Raise(InvalidInput("two columns have the same name, so a dict would lose one; rename it, or use to_tuples"));
  }
  const RowMaker maker(rows.schema());
  nb::list dicts;
  arrow::TableBatchReader reader(rows);
  while (const auto batch = OrRaise(reader.Next())) {
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
    const arrow::ArrayVector& columns = batch->columns();
    for (int64_t row = 0; row < batch->num_rows(); ++row) dicts.append(maker.Make(columns, row));
  }
  return dicts;
}

RowMaker::RowMaker(std::shared_ptr<arrow::Schema> schema) : schema_(std::move(schema)) {
  for (const auto& field : schema_->fields()) {
    empty_row_[names_.emplace_back(Own(PyUnicode_InternFromString(field->name().c_str())))] = nb::none();
  }
}

nb::object RowMaker::Make(const Row& row) const {
  nb::object dict = Own(PyDict_Copy(empty_row_.ptr()));
  const arrow::FieldVector& fields = schema_->fields();
  for (size_t i = 0; i < names_.size(); ++i) {
    const nb::object value = MakeObject(row.values[i], *fields[i]->type(), *fields[i]);
    if (PyDict_SetItem(dict.ptr(), names_[i].ptr(), value.ptr()) != 0) throw nb::python_error();
  }
  return dict;
}

nb::object RowMaker::Make(const arrow::ArrayVector& columns, int64_t row) const {
  nb::object dict = Own(PyDict_Copy(empty_row_.ptr()));
  for (size_t i = 0; i < names_.size(); ++i) {
    const nb::object value = MakeElement(*columns[i], row, *schema_->fields()[i]);
    if (PyDict_SetItem(dict.ptr(), names_[i].ptr(), value.ptr()) != 0) throw nb::python_error();
  }
  return dict;
}

}  // namespace lechwe::python
