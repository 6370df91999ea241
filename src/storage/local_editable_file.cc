#include "storage/local_editable_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <utility>

#include "storage/posix.h"

namespace lechwe {
namespace {

class LocalEditableFile final : public EditableFile {
 public:
  LocalEditableFile(posix::Descriptor file, std::string path, Status writable)
      : file_(std::move(file)), path_(std::move(path)), writable_(std::move(writable)) {}

  Result<int64_t> Size() const override { return posix::SizeOf(file_, path_); }
  Status Read(int64_t offset, std::span<uint8_t> out) const override {
    return posix::ReadAt(file_, offset, out, path_);
  }

  Status Write(int64_t offset, std::string_view bytes) override {
    ARROW_RETURN_NOT_OK(writable_);
    while (!bytes.empty()) {
      const ssize_t count = TEMP_FAILURE_RETRY(pwrite(file_.number(), bytes.data(), bytes.size(), offset));
      if (count < 0) return posix::Failure("write", path_);
      bytes.remove_prefix(count);
      offset += count;
    }
    return Status::OK();
  }

  Status Sync() override {
    ARROW_RETURN_NOT_OK(posix::SyncContents(file_, path_));
    // Whoever made the file may have died before it could do this.
    if (!name_synced_) ARROW_RETURN_NOT_OK(posix::SyncName(path_));
    name_synced_ = true;
    return Status::OK();
  }

 private:
  posix::Descriptor file_;
  std::string path_;
  Status writable_;
  bool name_synced_ = false;
};

}  // namespace

Result<std::unique_ptr<EditableFile>> EditLocalFile(std::string path) {
  Result<posix::Descriptor> file = posix::Open(path, O_RDWR);
  const bool read_only = !file.ok() && posix::WritingIsForbidden();
  Status writable = file.status();
  if (read_only) file = posix::Open(path, O_RDONLY);
  ARROW_RETURN_NOT_OK(file);
  return std::make_unique<LocalEditableFile>(*std::move(file), std::move(path), std::move(writable));
}

}  // namespace lechwe
