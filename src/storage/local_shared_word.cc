// The word is the eight bytes of a mapped file, which is also the lock file.
#include "storage/local_shared_word.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <mutex>
#include <utility>
#include <vector>

#include "storage/local_lock.h"
#include "storage/posix.h"

namespace lechwe {
namespace {

using Word = std::atomic<uint64_t>;
static_assert(Word::is_always_lock_free && sizeof(Word) == 8);

class LocalSharedWord final : public SharedWord {
 public:
  LocalSharedWord(std::string path, void* mapping, const struct stat& status, bool writable)
      : path_(std::move(path)), mapping_(mapping), device_(status.st_dev), inode_(status.st_ino), writable_(writable) {}
  LocalSharedWord(const LocalSharedWord&) = delete;
  LocalSharedWord& operator=(const LocalSharedWord&) = delete;
  ~LocalSharedWord() override { munmap(mapping_, sizeof(Word)); }

  Word& value() const override { return *static_cast<Word*>(mapping_); }
  bool writable() const override { return writable_; }

  Result<std::unique_ptr<StorageLock>> Lock() override {
    ARROW_ASSIGN_OR_RAISE(std::unique_ptr<LockFile> file, IdleFile());
    ARROW_RETURN_NOT_OK(file->Take(true));
    struct stat status;
    // By name, since that is how its holder will reach the files beside it.
    if (stat(path_.c_str(), &status) != 0) return posix::Failure("lock", path_);
    if (status.st_dev != device_ || status.st_ino != inode_) {
      return Error(ErrorKind::kNotFound, "{} has been replaced", path_);
    }
    return std::make_unique<Held>(*this, std::move(file));
  }

 private:
  struct Held final : StorageLock {
    Held(LocalSharedWord& word, std::unique_ptr<LockFile> file) : word(word), file(std::move(file)) {}
    ~Held() override {
      file->Release();
      const std::scoped_lock lock(word.mutex_);
      word.idle_.push_back(std::move(file));
    }

    LocalSharedWord& word;
    std::unique_ptr<LockFile> file;
  };

  // Each thread that waits needs an opening of its own. They are kept, as opening costs more than locking.
  Result<std::unique_ptr<LockFile>> IdleFile() {
    const std::scoped_lock lock(mutex_);
    if (idle_.empty()) return LockFile::Open(path_, O_RDONLY);
    std::unique_ptr<LockFile> file = std::move(idle_.back());
    idle_.pop_back();
    return file;
  }

  std::string path_;
  void* mapping_;
  dev_t device_;
  ino_t inode_;
  bool writable_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<LockFile>> idle_;
};

// Gives the file its blocks, so that a store to the mapping cannot meet a full disk.
Result<posix::Descriptor> OpenForWriting(const std::string& path) {
  ARROW_ASSIGN_OR_RAISE(posix::Descriptor file, posix::Open(path, O_RDWR | O_CREAT));
  ARROW_ASSIGN_OR_RAISE(const int64_t size, posix::SizeOf(file, path));
  if (size >= int64_t{sizeof(Word)}) return file;
  ARROW_RETURN_NOT_OK(LockFile::Open(path, O_RDONLY));  // For those who cannot make its gate.
  errno = posix_fallocate(file.number(), 0, sizeof(Word));
  if (errno != 0) return posix::Failure("write", path);
  return file;
}

}  // namespace

// Any other may be a network's, as those of FUSE and 9P often are.
bool IsLocalFileSystem(uint32_t type) {
  constexpr auto kLocal = std::to_array<uint32_t>({
      0xef53,      // ext2, ext3 and ext4
      0x58465342,  // XFS
      0x9123683e,  // Btrfs
      0x2fc12fc1,  // ZFS
      0xf2f52010,  // F2FS
      0xca451a4e,  // bcachefs
      0x01021994,  // tmpfs
      0x858458f6,  // ramfs
      0x794c7630,  // overlayfs
      0x73717368,  // SquashFS
      0xe0f5e1e2,  // EROFS
  });
  return std::ranges::find(kLocal, type) != kLocal.end();
}

Result<std::unique_ptr<SharedWord>> ShareLocalWord(const std::string& root, const std::string& path) {
  struct statfs system{};
  if (statfs(root.c_str(), &system) != 0) return posix::Failure("open", root);
  if (!IsLocalFileSystem(static_cast<uint32_t>(system.f_type))) return nullptr;

  std::string full = root + path;
  Result<posix::Descriptor> file = OpenForWriting(full);
  const bool writable = file.ok();
  if (!writable && (posix::WritingIsForbidden() || errno == ENOSPC || errno == EDQUOT)) {
    file = posix::Open(full, O_RDONLY);
    if (Is(file.status(), ErrorKind::kNotFound)) return nullptr;
  }
  ARROW_RETURN_NOT_OK(file);
  struct stat status{};
  if (fstat(file->number(), &status) != 0) return posix::Failure("open", full);
  if (status.st_size < off_t{sizeof(Word)}) return nullptr;
  void* mapping = mmap(nullptr, sizeof(Word), PROT_READ | (writable ? PROT_WRITE : 0), MAP_SHARED, file->number(), 0);
  if (mapping == MAP_FAILED) return posix::Failure("map", full);
  return std::make_unique<LocalSharedWord>(std::move(full), mapping, status, writable);
}

}  // namespace lechwe
