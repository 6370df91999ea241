#include "segment/in_memory.h"

#include <arrow/buffer.h>

#include <utility>

#include "segment/reader.h"

namespace lechwe {
namespace {

struct FileInMemory final : NewFile {
  Status Append(std::span<const std::string_view> pieces) override {
    for (const std::string_view piece : pieces) bytes += piece;
    return Status::OK();
  }
  Status Finish() override { return Status::OK(); }

  std::string bytes;
};

}  // namespace

Result<std::shared_ptr<const SegmentFile>> WriteInMemory(const std::string& name, const TableDefinition& table,
                                                         const SegmentRows& rows) {
  FileInMemory out;
  ARROW_ASSIGN_OR_RAISE(auto file, WriteSegment(out, name, table, rows));
  file->contents = arrow::Buffer::FromString(std::move(out.bytes));
  // The cache would keep its contents alive.
  return std::shared_ptr<const SegmentFile>(file.get(),
                                            [file](const SegmentFile* /*same*/) { SegmentReader::Forget(*file); });
}

}  // namespace lechwe
