#include "segment/open_files.h"

#include <arrow/buffer.h>
#include <pthread.h>
#include <sys/resource.h>

#include <algorithm>
#include <mutex>
#include <shared_mutex>
#include <unordered_map>
#include <utility>
#include <vector>

namespace lechwe {
namespace {

using FilePtr = std::shared_ptr<const ReadableFile>;

class MemoryFile final : public ReadableFile {
 public:
  explicit MemoryFile(std::shared_ptr<arrow::Buffer> contents) : contents_(std::move(contents)) {}

  int64_t size() const override { return contents_->size(); }

  Status Read(int64_t offset, std::span<uint8_t> out) const override {
    if (offset < 0 || std::ssize(out) > size() - offset) return Corrupt("it is cut off");
    std::copy_n(contents_->data() + offset, out.size(), out.data());
    return Status::OK();
  }

 private:
  std::shared_ptr<arrow::Buffer> contents_;
};

Result<std::unique_ptr<ReadableFile>> OpenDerived(const SegmentFile& file) {
  ARROW_ASSIGN_OR_RAISE(auto contents, file.derive());
  return std::make_unique<MemoryFile>(std::move(contents));
}

// The file that was opened first is closed first. Opening one again costs too little to track their use.
class OpenFiles {
 public:
  // Never destroyed: threads of the pool may still use it while the process exits.
  static OpenFiles& Get() {
    static OpenFiles* const files = [] {
      // A child must not inherit the lock from a thread that it does not have.
      pthread_atfork([] { Get().mutex_.lock(); }, [] { Get().mutex_.unlock(); },
                     [] { std::construct_at(&Get().mutex_); });
      return new OpenFiles;
    }();
    return *files;
  }

  FilePtr Find(CacheId id) {
    const std::shared_lock lock(mutex_);
    const auto found = files_.find(id);
    return found == files_.end() ? nullptr : found->second;
  }

  void Add(CacheId id, const FilePtr& file) {
    Files::node_type oldest;  // Closed after the lock is released.
    const std::scoped_lock lock(mutex_);
    oldest = files_.extract(std::exchange(turns_[added_++ % turns_.size()], id));
    files_.try_emplace(id, file);
  }

  void Remove(CacheId id) {
    Files::node_type removed;
    const std::scoped_lock lock(mutex_);
    removed = files_.extract(id);
  }

 private:
  using Files = std::unordered_map<CacheId, FilePtr>;

  static size_t MostOpen() {
    rlimit limit{};
    return getrlimit(RLIMIT_NOFILE, &limit) == 0 ? std::clamp<rlim_t>(limit.rlim_cur / 4, 16, 16384) : 16;
  }

  std::shared_mutex mutex_;
  Files files_;
  std::vector<CacheId> turns_ = std::vector<CacheId>(MostOpen());  // A ring, which names every open file.
  size_t added_ = 0;
};

}  // namespace

Result<FilePtr> OpenDataFile(Storage& storage, const SegmentFile& file) {
  if (file.contents) return std::make_shared<MemoryFile>(file.contents);
  if (FilePtr open = OpenFiles::Get().Find(file.cache_id)) return open;
  auto opened = file.derive ? OpenDerived(file) : storage.Open(file.path);
  if (Is(opened.status(), ErrorKind::kNotFound)) {
    return Corrupt("data file {}/{} is missing", storage.location(), file.stored_path());
  }
  ARROW_ASSIGN_OR_RAISE(FilePtr open, std::move(opened));
  OpenFiles::Get().Add(file.cache_id, open);
  return open;
}

void CloseDataFile(const SegmentFile& file) { OpenFiles::Get().Remove(file.cache_id); }

}  // namespace lechwe
