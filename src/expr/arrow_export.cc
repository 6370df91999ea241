#include "expr/arrow_export.h"

#include <arrow/array/array_base.h>
#include <arrow/array/util.h>
#include <arrow/c/bridge.h>
#include <arrow/record_batch.h>
#include <arrow/util/bitmap_ops.h>

#include <memory>
#include <utility>

namespace lechwe {
namespace {

Status MoveStructOffsets(std::shared_ptr<arrow::ArrayData>& data) {
  if (data->child_data.empty()) return Status::OK();
  data = data->Copy();
  if (data->type->id() == arrow::Type::STRUCT && data->offset != 0) {
    for (auto& field : data->child_data) field = field->Slice(data->offset, data->length);
    if (auto& validity = data->buffers[0]) {
      ARROW_ASSIGN_OR_RAISE(validity, arrow::internal::CopyBitmap(arrow::default_memory_pool(), validity->data(),
                                                                  data->offset, data->length));
    }
    data->offset = 0;
  }
  for (auto& child : data->child_data) ARROW_RETURN_NOT_OK(MoveStructOffsets(child));
  return Status::OK();
}

}  // namespace

Status ExportForDuckDb(const arrow::Array& array, ArrowArray* out) {
  if (array.num_fields() == 0) return arrow::ExportArray(array, out);
  std::shared_ptr<arrow::ArrayData> data = array.data();
  ARROW_RETURN_NOT_OK(MoveStructOffsets(data));
  return arrow::ExportArray(*arrow::MakeArray(data), out);
}

Status ExportForDuckDb(const arrow::RecordBatch& batch, ArrowArray* out) {
  arrow::ArrayDataVector columns = batch.column_data();
  for (auto& column : columns) ARROW_RETURN_NOT_OK(MoveStructOffsets(column));
  return arrow::ExportRecordBatch(*arrow::RecordBatch::Make(batch.schema(), batch.num_rows(), std::move(columns)), out);
}

}  // namespace lechwe
