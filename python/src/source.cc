#include "source.h"

#include <arrow/array.h>
#include <arrow/record_batch.h>
#include <nanobind/stl/string.h>

#include <algorithm>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "builders.h"
#include "capsules.h"
#include "schema/conform.h"
#include "schema/names.h"

namespace lechwe::python {
namespace {

// Python objects are read so many at a time, which bounds both memory and the time for which the GIL is held.
constexpr int64_t kObjectRows = 16 << 10;
constexpr int64_t kObjectBytes = 16 << 20;

// The stream belongs to the caller, so whatever went wrong in it, the fault is in the input.
Status StreamFailure(const Status& status) { return InvalidInput("the rows could not be read: {}", status.message()); }

// Many rows in columns: some as an Arrow stream, some as lists of Python objects, or both.
struct Chunk {
  std::shared_ptr<arrow::RecordBatchReader> stream;
  std::shared_ptr<arrow::RecordBatch> unread;  // The rest of the stream's last batch.
  std::vector<std::pair<std::string, nb::list>> objects;
  bool nan_is_null = false;
  bool started = false;
  int64_t object_rows = 0;
  int64_t position = 0;
};

class PythonSource final : public RowSource {
 public:
  PythonSource(nb::handle items, bool resident, arrow::FieldVector fields, OtherColumns others,
               Interruption& interruption)
      : items_(nb::iter(items)),
        fields_(std::move(fields)),
        resident_(resident),
        infer_(others == OtherColumns::kInfer),
        interruption_(interruption) {}

  ~PythonSource() override {
    if (chunk_) chunk_->stream.reset();  // Its producer may wait for threads that need the GIL.
    const GilHeld gil;
    chunk_.reset();
    waiting_.reset();
    items_.reset();
  }

  bool resident() const override { return resident_; }

  Result<std::optional<InputBatch>> Next() override {
    if (!interruption_.KeepGoing()) return Error(ErrorKind::kCancelled, "interrupted");
    try {
      ARROW_ASSIGN_OR_RAISE(auto batch, Read());
      if (batch) {
        batch->origin = origin_;
        origin_.first_row += batch->rows->num_rows();
      }
      return batch;
    } catch (...) {
      return interruption_.Catch();
    }
  }

 private:
  Result<std::optional<InputBatch>> Read() {
    while (true) {
      if (chunk_) {
        ARROW_ASSIGN_OR_RAISE(auto rows, ReadChunk(*chunk_));
        if (rows) return InputBatch{.rows = std::move(rows)};
        chunk_->stream.reset();
      }
      const GilHeld gil;
      chunk_.reset();
      nb::object item = NextItem();
      if (!item.is_valid()) return std::nullopt;
      if (PyDict_Check(item.ptr())) return ReadDicts(std::move(item));
      ARROW_RETURN_NOT_OK(OpenChunk(item));
    }
  }

  // A dict, a lechwe._inputs.Chunk, or nothing at the end.
  nb::object NextItem() {
    if (waiting_.is_valid()) return std::move(waiting_);
    if (!items_.is_valid()) return {};
    nb::object item = nb::steal(PyIter_Next(items_.ptr()));
    if (!item.is_valid()) {
      if (PyErr_Occurred() != nullptr) throw nb::python_error();
      items_.reset();
      return {};
    }
    return PyDict_Check(item.ptr()) ? item : nb::module_::import_("lechwe._inputs").attr("chunk_of")(item);
  }

  Result<InputBatch> ReadDicts(nb::object row) {
    BuildContext context{.infer = infer_};
    DictBuilder builder(fields_, context);
    while (row.is_valid() && PyDict_Check(row.ptr())) {
      const Status status = builder.Append(row);
      if (!status.ok()) return AtRow(builder.length(), status);
      if (builder.length() == kObjectRows || context.bytes >= kObjectBytes) return builder.Finish();
      row = NextItem();
    }
    waiting_ = std::move(row);
    return builder.Finish();
  }

  Status OpenChunk(nb::handle item) {
    Chunk& chunk = chunk_.emplace();
    chunk.nan_is_null = nb::cast<bool>(item.attr("nan_is_null"));
    for (const nb::handle column : item.attr("objects")) {
      chunk.objects.emplace_back(nb::cast<std::string>(column[0]), nb::cast<nb::list>(column[1]));
      chunk.object_rows = static_cast<int64_t>(chunk.objects.back().second.size());
    }
    const nb::object capsule = item.attr("stream");
    if (capsule.is_none()) return Status::OK();
    const Status status = ImportStream(capsule).Value(&chunk.stream);
    return status.ok() ? status : StreamFailure(status);
  }

  // Null at the end of the chunk.
  Result<std::shared_ptr<arrow::RecordBatch>> ReadChunk(Chunk& chunk) {
    if (chunk.stream && !chunk.unread) {
      const Status status = chunk.stream->ReadNext(&chunk.unread);
      if (!status.ok()) return StreamFailure(status);
      // A stream without batches still has columns, and wrong ones are refused.
      if (!std::exchange(chunk.started, true) && !chunk.unread) {
        ARROW_ASSIGN_OR_RAISE(chunk.unread, arrow::RecordBatch::MakeEmpty(chunk.stream->schema()));
      }
      if (!chunk.unread) return nullptr;
    }
    if (chunk.objects.empty()) return std::move(chunk.unread);

    int64_t rows = std::min(kObjectRows, chunk.object_rows - chunk.position);
    if (rows == 0) return nullptr;
    arrow::FieldVector fields;
    arrow::ArrayVector arrays;
    if (chunk.unread) {
      rows = std::min(rows, chunk.unread->num_rows());
      fields = chunk.unread->schema()->fields();
      arrays = chunk.unread->Slice(0, rows)->columns();
      chunk.unread = rows < chunk.unread->num_rows() ? chunk.unread->Slice(rows) : nullptr;
    }
    const GilHeld gil;
    BuildContext context{.infer = infer_, .nan_is_null = chunk.nan_is_null};
    for (const auto& [name, objects] : chunk.objects) {
      ColumnBuilder builder(TypeOfField(fields_, name), context);
      for (int64_t row = 0; row < rows; ++row) {
        const Status status = builder.Append(Own(PySequence_GetItem(objects.ptr(), chunk.position + row)));
        if (!status.ok()) return AtRow(row, At("column " + Quote(name), status));
      }
      ARROW_RETURN_NOT_OK(At("column " + Quote(name), builder.Finish().Value(&arrays.emplace_back())));
      fields.push_back(arrow::field(name, arrays.back()->type()));
    }
    chunk.position += rows;
    return arrow::RecordBatch::Make(arrow::schema(std::move(fields)), rows, std::move(arrays));
  }

  Status AtRow(int64_t row, const Status& status) const {
    return status.WithMessage(DescribeRow(origin_, row), ", ", status.message());
  }

  nb::object items_;
  nb::object waiting_;  // The item that ended a run of dicts.
  std::optional<Chunk> chunk_;
  arrow::FieldVector fields_;
  Origin origin_;
  bool resident_;
  bool infer_;
  Interruption& interruption_;
};

}  // namespace

std::unique_ptr<RowSource> SourceOf(nb::handle items, bool resident, arrow::FieldVector fields, OtherColumns others,
                                    Interruption& interruption) {
  return std::make_unique<PythonSource>(items, resident, std::move(fields), others, interruption);
}

}  // namespace lechwe::python
