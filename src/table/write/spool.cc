// Each batch in the file is an Arrow IPC stream of its own: its columns, and then its masks of absent cells.
#include "table/write/spool.h"

#include <arrow/array/array_primitive.h>
#include <arrow/buffer.h>
#include <arrow/io/memory.h>
#include <arrow/ipc/reader.h>
#include <arrow/ipc/writer.h>
#include <arrow/record_batch.h>
#include <arrow/util/byte_size.h>

#include <ranges>
#include <utility>

#include "base/bytes.h"
#include "base/ids.h"
#include "base/memory.h"

namespace lechwe {

Spool::Spool(Storage& storage, const std::string& folder, bool resident)
    : storage_(storage), path_(folder + Uuid::Random().ToString() + ".spill"), resident_(resident) {}

Status Spool::Add(InputBatch batch) {
  constexpr int64_t kArrayOverheadBytes = 256;
  held_bytes_ += arrow::util::TotalBufferSize(*batch.rows) + kArrayOverheadBytes * batch.rows->num_columns();
  Kept& kept = batches_.emplace_back(std::move(batch));
  return resident_ || held_bytes_ <= MemoryBudget() / 4 ? Status::OK() : WriteOut(kept);
}

Status Spool::WriteOut(Kept& kept) {
  std::shared_ptr<arrow::RecordBatch> all = std::move(kept.batch.rows);
  for (auto& absent : kept.batch.absent) {
    if (!absent) continue;
    ARROW_ASSIGN_OR_RAISE(all, all->AddColumn(all->num_columns(), "", absent));
    absent = std::make_shared<arrow::BooleanArray>(0, nullptr);
  }
  ARROW_ASSIGN_OR_RAISE(const auto stream, arrow::io::BufferOutputStream::Create());
  ARROW_RETURN_NOT_OK(arrow::ipc::WriteRecordBatchStream({all}, arrow::ipc::IpcWriteOptions::Defaults(), stream.get()));
  ARROW_ASSIGN_OR_RAISE(const auto buffer, stream->Finish());
  const std::string_view bytes(*buffer);
  kept.bytes = buffer->size();
  kept.offset = written_;
  in_.reset();  // It knows the old size.
  kept.crc = Crc32(bytes);
  if (!out_) ARROW_RETURN_NOT_OK(storage_.Create(path_).Value(&out_));
  ARROW_RETURN_NOT_OK(out_->Append({&bytes, 1}));
  written_ += kept.bytes;
  return Status::OK();
}

Status Spool::ReadBack(Kept& kept) {
  if (!in_) ARROW_RETURN_NOT_OK(storage_.Open(path_).Value(&in_));
  ARROW_ASSIGN_OR_RAISE(const std::shared_ptr<arrow::Buffer> bytes, arrow::AllocateBuffer(kept.bytes));
  ARROW_RETURN_NOT_OK(in_->Read(kept.offset, {bytes->mutable_data(), static_cast<size_t>(kept.bytes)}));
  if (Crc32(std::string_view(*bytes)) != kept.crc)
    return Error(ErrorKind::kIo, "temporary file {} does not read back as it was written", path_);
  ARROW_ASSIGN_OR_RAISE(const auto stream,
                        arrow::ipc::RecordBatchStreamReader::Open(std::make_shared<arrow::io::BufferReader>(bytes)));
  ARROW_ASSIGN_OR_RAISE(std::shared_ptr<arrow::RecordBatch> all, stream->Next());
  for (auto& absent : kept.batch.absent | std::views::reverse) {
    if (!absent) continue;
    absent = std::static_pointer_cast<arrow::BooleanArray>(all->columns().back());
    ARROW_ASSIGN_OR_RAISE(all, all->RemoveColumn(all->num_columns() - 1));
  }
  kept.batch.rows = std::move(all);
  return Status::OK();
}

Result<InputBatch> Spool::At(size_t index) {
  Kept kept = batches_[index];
  if (!kept.batch.rows) ARROW_RETURN_NOT_OK(ReadBack(kept));
  return std::move(kept.batch);
}

Result<std::optional<InputBatch>> Spool::Next() {
  if (batches_.empty()) return std::nullopt;
  ARROW_ASSIGN_OR_RAISE(InputBatch batch, At(0));
  batches_.pop_front();
  return batch;
}

}  // namespace lechwe
