#include "cursor.h"

#include <arrow/array/array_base.h>
#include <arrow/record_batch.h>
#include <arrow/table.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>

#include <algorithm>
#include <limits>
#include <utility>
#include <vector>

#include "capsules.h"
#include "interruption.h"
#include "point_read.h"
#include "schema/types.h"
#include "schema/value.h"

namespace lechwe::python {

namespace {

Result<arrow::RecordBatchVector> ReadAtLeast(arrow::RecordBatchReader& reader, int64_t rows) {
  arrow::RecordBatchVector batches;
  while (rows > 0) {
    ARROW_RETURN_NOT_OK(CheckStop());
    ARROW_ASSIGN_OR_RAISE(auto batch, reader.Next());
    if (!batch) break;
    rows -= batch->num_rows();
    batches.push_back(std::move(batch));
  }
  return batches;
}

// Gives the rows that were looked at again, and then any others.
class Resumed final : public arrow::RecordBatchReader {
 public:
  Resumed(const std::shared_ptr<arrow::Table>& first, Reader rest) : first_(first), rest_(std::move(rest)) {}

  std::shared_ptr<arrow::Schema> schema() const override { return first_.schema(); }

  Status ReadNext(std::shared_ptr<arrow::RecordBatch>* batch) override {
    ARROW_RETURN_NOT_OK(first_.ReadNext(batch));
    return *batch || !rest_ ? Status::OK() : rest_->ReadNext(batch);
  }

 private:
  arrow::TableBatchReader first_;
  Reader rest_;
};

}  // namespace

Reader Batches::Open() const { return std::make_shared<arrow::TableBatchReader>(table); }

nb::list Batches::ToTuples() const {
  std::vector<bool> is_sum;  // SQL's sum of integers reaches Arrow as the widest decimal.
  for (const auto& field : table->fields()) is_sum.push_back(field->type()->Equals(arrow::Decimal128Type(38, 0)));
  nb::list rows;
  arrow::TableBatchReader reader(table);
  while (const auto batch = OrRaise(reader.Next())) {
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
    const arrow::ArrayVector& columns = batch->columns();
    for (int64_t row = 0; row < batch->num_rows(); ++row) {
      const nb::object tuple = Own(PyTuple_New(batch->num_columns()));
      for (int i = 0; i < batch->num_columns(); ++i) {
        nb::object object = ObjectAt(*columns[i], row, *batch->schema()->field(i));
        if (is_sum[i] && !object.is_none()) object = Own(PyNumber_Long(object.ptr()));
        PyTuple_SetItem(tuple.ptr(), i, object.release().ptr());
      }
      rows.append(tuple);
    }
  }
  return rows;
}

nb::list Batches::Describe() const {
  nb::list columns;
  for (int column = 0; column < table->num_columns(); ++column) {
    const arrow::Field& field = *table->field(column);
    nb::list cells;
    for (const auto& chunk : table->column(column)->chunks()) {
      for (int64_t row = 0; row < chunk->length(); ++row) {
        const std::string text = DescribeValue(chunk->Slice(row, 1), field.type());
        cells.append(Own(PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "backslashreplace")));
      }
    }
    columns.append(nb::make_tuple(field.name(), TypeName(*field.type()), cells));
  }
  return columns;
}

Cursor::Cursor(Reader reader) : reader_(std::move(reader)), schema_(reader_->schema()) {}

Reader Cursor::Take() {
  if (!reader_) Raise(InvalidInput("these rows have been read already"));
  return std::move(reader_);
}

std::optional<Batches> Cursor::ReadBatch() {
  Reader reader = Take();
  const auto batch = Interruption().Run([&] { return reader->Next(); });
  if (!batch) return std::nullopt;
  reader_ = std::move(reader);
  return Batches{OrRaise(arrow::Table::FromRecordBatches(schema_, {batch}))};
}

Batches Cursor::ReadAll() {
  Reader taken = Take();
  const auto batches = Interruption().Run([&] {
    const Reader reader = std::move(taken);  // It may wait for other threads as it ends.
    return ReadAtLeast(*reader, std::numeric_limits<int64_t>::max());
  });
  return {OrRaise(arrow::Table::FromRecordBatches(schema_, batches))};
}

Batches Cursor::Peek(int64_t rows) {
  Reader reader = Take();
  const auto batches = Interruption().Run([&] { return ReadAtLeast(*reader, rows); });
  const auto table = OrRaise(arrow::Table::FromRecordBatches(schema_, batches));
  reader_ = std::make_shared<Resumed>(table, table->num_rows() < rows ? nullptr : std::move(reader));
  return {table->Slice(0, std::min(rows, table->num_rows()))};
}

void DefineCursors(nb::module_& module) {
  using namespace nb::literals;
  nb::class_<Batches>(module, "Batches")
      .def("to_tuples", &Batches::ToTuples)
      .def("describe", &Batches::Describe)
      .def("to_dicts", [](const Batches& batches) { return DictsOf(*batches.table); })
      .def("open", [](const Batches& batches) { return Cursor(batches.Open()); })
      .def(
          "__arrow_c_stream__", [](const Batches& batches, nb::handle) { return ExportStream(batches.Open()); },
          "requested_schema"_a = nb::none());

  nb::class_<Cursor>(module, "Cursor")
      .def("read_batch", &Cursor::ReadBatch)
      .def("read_all", &Cursor::ReadAll)
      .def("peek", &Cursor::Peek)
      .def("export_schema", [](const Cursor& cursor) { return ExportSchema(cursor.schema()); })
      .def("export_stream", [](Cursor& cursor) { return ExportStream(StoppedBySignals(cursor.Take())); });
}

}  // namespace lechwe::python
