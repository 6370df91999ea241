#include "cursor.h"

#include <arrow/record_batch.h>
#include <arrow/table.h>
#include <nanobind/stl/optional.h>

#include <utility>
#include <vector>

#include "capsules.h"
#include "point_read.h"
#include "source.h"

namespace lechwe::python {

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

Cursor::Cursor(Reader reader) : reader_(std::move(reader)), schema_(reader_->schema()) {}

Reader Cursor::Take() {
  if (!reader_) Raise(InvalidInput("these rows have been read already"));
  return std::move(reader_);
}

std::optional<Batches> Cursor::ReadBatch() {
  Reader reader = Take();
  const auto batch = OrRaise(WithoutGil([&] { return reader->Next(); }));
  if (!batch) return std::nullopt;
  reader_ = std::move(reader);
  return Batches{OrRaise(arrow::Table::FromRecordBatches(schema_, {batch}))};
}

Batches Cursor::ReadAll() {
  Reader taken = Take();
  Interruption interruption;
  return {interruption.Finish(WithoutGil([&]() -> Result<std::shared_ptr<arrow::Table>> {
    const Reader reader = std::move(taken);
    arrow::RecordBatchVector batches;
    while (interruption.KeepGoing()) {
      ARROW_ASSIGN_OR_RAISE(auto batch, reader->Next());
      if (!batch) break;
      batches.push_back(std::move(batch));
    }
    return arrow::Table::FromRecordBatches(schema_, batches);
  }))};
}

void DefineCursors(nb::module_& module) {
  using namespace nb::literals;
  nb::class_<Batches>(module, "Batches")
      .def("to_tuples", &Batches::ToTuples)
      .def("open", [](const Batches& batches) { return Cursor(batches.Open()); })
      .def(
          "__arrow_c_stream__", [](const Batches& batches, nb::handle) { return ExportStream(batches.Open()); },
          "requested_schema"_a = nb::none());

  nb::class_<Cursor>(module, "Cursor")
      .def("read_batch", &Cursor::ReadBatch)
      .def("read_all", &Cursor::ReadAll)
      .def("export_schema", [](const Cursor& cursor) { return ExportSchema(cursor.schema()); })
      .def("export_stream", [](Cursor& cursor) { return ExportStream(cursor.Take()); });
}

}  // namespace lechwe::python
