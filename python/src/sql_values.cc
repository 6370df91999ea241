#include "sql_values.h"

#include <arrow/array.h>
#include <arrow/scalar.h>
#include <arrow/table.h>
#include <datetime.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <bit>
#include <numeric>
#include <string>
#include <utility>
#include <vector>

#include "builders.h"
#include "capsules.h"
#include "point_read.h"
#include "schema/names.h"

namespace lechwe::python {
namespace {

using arrow::Type;

constexpr int64_t kMicrosPerSecond = 1'000'000;

// Inference speaks of a column that a table lacks.
Status AsSqlInput(const Status& status) {
  std::string message = status.message();
  constexpr std::string_view kLacks = "the table lacks it, and ";
  if (const size_t at = message.find(kLacks); at != std::string::npos) message.erase(at, kLacks.size());
  return status.WithMessage(message);
}

// Of the one type that holds all the objects exactly.
Result<std::shared_ptr<arrow::Array>> ArrayOf(nb::handle objects, bool nan_is_null) {
  BuildContext context{.infer = true, .nan_is_null = nan_is_null};
  ColumnBuilder builder(nullptr, context);
  for (const nb::handle object : objects) {
    if (const Status status = builder.Append(object); !status.ok()) return AsSqlInput(status);
  }
  auto array = builder.Finish();
  return array.ok() ? array : AsSqlInput(array.status());
}

Result<std::shared_ptr<arrow::Scalar>> ScalarOf(nb::handle object) {
  PyObject* raw = object.ptr();
  if (PyDelta_Check(raw)) {
    const int64_t micros =
        (PyDateTime_DELTA_GET_SECONDS(raw) * kMicrosPerSecond) + PyDateTime_DELTA_GET_MICROSECONDS(raw);
    return std::make_shared<arrow::MonthDayNanoIntervalScalar>(
        arrow::MonthDayNanoIntervalType::MonthDayNanos{0, PyDateTime_DELTA_GET_DAYS(raw), micros * 1000});
  }
  if (PyTime_Check(raw) && PyDateTime_TIME_GET_TZINFO(raw) == Py_None) {
    const int64_t seconds = (((PyDateTime_TIME_GET_HOUR(raw) * 60) + PyDateTime_TIME_GET_MINUTE(raw)) * 60) +
                            PyDateTime_TIME_GET_SECOND(raw);
    return std::make_shared<arrow::Time64Scalar>((seconds * kMicrosPerSecond) + PyDateTime_TIME_GET_MICROSECOND(raw),
                                                 arrow::TimeUnit::MICRO);
  }
  ARROW_ASSIGN_OR_RAISE(const auto array, ArrayOf(nb::make_tuple(object), /*nan_is_null=*/false));
  return array->GetScalar(0);
}

template <typename T>
T Raw(const arrow::Array& array, int64_t cell) {
  return array.data()->GetValues<T>(1)[cell];
}

[[noreturn]] void RaiseUnheld(const arrow::Field& column, std::string_view what) {
  Raise(Error(ErrorKind::kUnsupported, "column {} holds {}, which Python has no type for; cast it, or use to_arrow",
              Quote(column.name()), what));
}

int64_t MicrosOf(int64_t count, arrow::TimeUnit::type unit, const arrow::Field& column) {
  if (unit == arrow::TimeUnit::NANO) {
    if (count % 1000 != 0) RaiseUnheld(column, "nanoseconds");
    return count / 1000;
  }
  const int64_t factor = unit == arrow::TimeUnit::SECOND ? kMicrosPerSecond : unit == arrow::TimeUnit::MILLI ? 1000 : 1;
  if (__builtin_mul_overflow(count, factor, &count)) RaiseUnheld(column, "a time beyond the year 9999");
  return count;
}

nb::object TimeOf(const arrow::Array& array, int64_t cell, const arrow::Field& column) {
  const auto unit = static_cast<const arrow::TimeType&>(*array.type()).unit();
  const int64_t micros = MicrosOf(Raw<int64_t>(array, cell), unit, column);
  const auto seconds = static_cast<int>(micros / kMicrosPerSecond);
  if (seconds / 3600 == 24) RaiseUnheld(column, "24:00");
  return Own(
      PyTime_FromTime(seconds / 3600, seconds / 60 % 60, seconds % 60, static_cast<int>(micros % kMicrosPerSecond)));
}

nb::object DurationOf(const arrow::Array& array, int64_t cell, const arrow::Field& column) {
  const auto interval = static_cast<const arrow::MonthDayNanoIntervalArray&>(array).Value(cell);
  if (interval.months != 0) RaiseUnheld(column, "an interval with months");
  const int64_t micros = interval.nanoseconds / 1000;
  return nb::handle(reinterpret_cast<PyObject*>(PyDateTimeAPI->DeltaType))(interval.days, 0, micros);
}

template <typename Lists>
nb::object ListOf(const arrow::Array& array, int64_t cell, const arrow::Field& column) {
  const auto& lists = static_cast<const Lists&>(array);
  nb::list elements;
  for (int64_t i = lists.value_offset(cell); i < lists.value_offset(cell + 1); ++i) {
    elements.append(ObjectAt(*lists.values(), i, column));
  }
  return elements;
}

}  // namespace

void PrepareSqlValues() {
  PyDateTime_IMPORT;  // It sets a variable that each source file has its own copy of.
  if (PyDateTimeAPI == nullptr) throw nb::python_error();
}

Result<Parameter> ParameterOf(nb::handle object) {
  // The common ones need no Arrow array.
  PyObject* raw = object.ptr();
  if (raw == Py_None) return Parameter();
  if (PyLong_Check(raw) || PyFloat_Check(raw) || PyUnicode_Check(raw)) {
    bool is_decimal = false;
    ARROW_ASSIGN_OR_RAISE(const Cell cell, ReadCellAsItself(object, is_decimal));
    if (cell.kind == CellKind::kBool) return Parameter(cell.word != 0);
    if (cell.kind == CellKind::kInteger) return Parameter(cell.word);
    if (cell.kind == CellKind::kReal) return Parameter(std::bit_cast<double>(cell.word));
    if (!is_decimal) return Parameter(std::string(cell.bytes));
  }
  ARROW_ASSIGN_OR_RAISE(auto scalar, ScalarOf(object));
  return Parameter(std::move(scalar));
}

Parameters ParametersOf(nb::handle values) {
  const auto read = [](const std::string& name, nb::handle value) {
    Result<Parameter> parameter = ParameterOf(value);
    if (!parameter.ok()) Raise(At("parameter $" + name, parameter.status()));
    return *std::move(parameter);
  };
  Parameters parameters;
  if (PyDict_Check(values.ptr())) {
    for (const auto [key, value] : nb::borrow<nb::dict>(values)) {
      const Result<Parameter> name = ParameterOf(key);
      OrRaise(At("the name of a parameter", name.status()));
      const auto& text = std::get<std::string>(*name);
      parameters.named[text] = read(text, value);
    }
    return parameters;
  }
  for (const nb::handle value : values) {
    parameters.positional.push_back(read(std::to_string(parameters.positional.size() + 1), value));
  }
  return parameters;
}

Result<ArrowRows> RowsOf(nb::handle frame) {
  const nb::object chunk = frame.attr("chunk");
  arrow::FieldVector fields;
  arrow::ChunkedArrayVector columns;
  if (const nb::object capsule = chunk.attr("stream"); !capsule.is_none()) {
    ARROW_ASSIGN_OR_RAISE(auto stream, ImportStream(capsule));
    if (!nb::cast<bool>(frame.attr("resident"))) return ArrowRows(std::move(stream));
    ARROW_ASSIGN_OR_RAISE(const auto table, WithoutGil([&] { return std::exchange(stream, nullptr)->ToTable(); }));
    if (nb::len(nb::object(chunk.attr("objects"))) == 0) return ArrowRows(table);
    fields = table->schema()->fields();
    columns = table->columns();
  }
  for (const nb::handle column : chunk.attr("objects")) {
    const auto name = nb::cast<std::string>(column[0]);
    const auto array = ArrayOf(column[1], nb::cast<bool>(chunk.attr("nan_is_null")));
    ARROW_RETURN_NOT_OK(At("column " + Quote(name), array.status()));
    fields.push_back(arrow::field(name, (*array)->type()));
    columns.push_back(std::make_shared<arrow::ChunkedArray>(*array));
  }

  // INSERT takes columns by position, so those of objects go back to their places.
  const auto names = nb::cast<std::vector<std::string>>(frame.attr("names"));
  std::vector<int> order(fields.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](int i) { return std::ranges::find(names, fields[i]->name()); });
  ARROW_ASSIGN_OR_RAISE(auto table, arrow::Table::Make(arrow::schema(fields), columns)->SelectColumns(order));
  return ArrowRows(std::move(table));
}

nb::object ObjectOfSqlOnlyType(const arrow::Array& array, int64_t cell, const arrow::Field& column) {
  switch (array.type_id()) {
    case Type::UINT8:
      return nb::int_(Raw<uint8_t>(array, cell));
    case Type::UINT16:
      return nb::int_(Raw<uint16_t>(array, cell));
    case Type::UINT32:
      return nb::int_(Raw<uint32_t>(array, cell));
    case Type::UINT64:
      return nb::int_(Raw<uint64_t>(array, cell));
    case Type::LARGE_STRING:
    case Type::LARGE_BINARY: {
      const std::string_view bytes = static_cast<const arrow::LargeBinaryArray&>(array).GetView(cell);
      if (array.type_id() == Type::LARGE_STRING) return nb::str(bytes.data(), bytes.size());
      return nb::bytes(bytes.data(), bytes.size());
    }
    case Type::TIME64:
      return TimeOf(array, cell, column);
    case Type::INTERVAL_MONTH_DAY_NANO:
      return DurationOf(array, cell, column);
    case Type::TIMESTAMP: {
      const auto unit = static_cast<const arrow::TimestampType&>(*array.type()).unit();
      if (unit == arrow::TimeUnit::MICRO) return {};
      return ObjectOf(MicrosOf(Raw<int64_t>(array, cell), unit, column),
                      *column.WithType(arrow::timestamp(arrow::TimeUnit::MICRO)));
    }
    case Type::DICTIONARY: {
      const auto& coded = static_cast<const arrow::DictionaryArray&>(array);
      return ObjectAt(*coded.dictionary(), coded.GetValueIndex(cell), column);
    }
    case Type::SPARSE_UNION: {
      const auto& members = static_cast<const arrow::SparseUnionArray&>(array);
      return ObjectAt(*members.field(members.child_id(cell)), cell, column);
    }
    case Type::STRUCT: {
      if (array.num_fields() == 0 || !array.type()->field(0)->name().empty()) return {};
      nb::list unnamed;
      for (const auto& field : static_cast<const arrow::StructArray&>(array).fields()) {
        unnamed.append(ObjectAt(*field, cell, column));
      }
      return nb::tuple(unnamed);
    }
    case Type::FIXED_SIZE_LIST:
      return ListOf<arrow::FixedSizeListArray>(array, cell, column);
    case Type::LARGE_LIST:
      return ListOf<arrow::LargeListArray>(array, cell, column);
    default:
      return {};
  }
}

}  // namespace lechwe::python
