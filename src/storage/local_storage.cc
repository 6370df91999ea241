#include "storage/local_storage.h"

#include <arrow/buffer.h>
#include <dirent.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <cstdio>
#include <map>
#include <utility>

#include "base/bytes.h"
#include "base/clock.h"
#include "base/ids.h"
#include "storage/local_editable_file.h"
#include "storage/local_lock.h"
#include "storage/local_new_file.h"
#include "storage/local_shared_word.h"
#include "storage/posix.h"

namespace lechwe {
namespace {

using posix::Descriptor;
using posix::Failure;

// A smaller file is cheaper to read than to map, and a process may hold only some 65,000 mappings.
constexpr int64_t kMinMappedBytes = 64 << 10;

class LocalReadableFile final : public ReadableFile {
 public:
  static Result<std::unique_ptr<LocalReadableFile>> Open(std::string path) {
    ARROW_ASSIGN_OR_RAISE(Descriptor file, posix::Open(path, O_RDONLY));
    ARROW_ASSIGN_OR_RAISE(const int64_t size, posix::SizeOf(file, path));
    return std::make_unique<LocalReadableFile>(std::move(file), std::move(path), size);
  }

  LocalReadableFile(Descriptor file, std::string path, int64_t size)
      : file_(std::move(file)), path_(std::move(path)), size_(size) {}

  int64_t size() const override { return size_; }

  Status Read(int64_t offset, std::span<uint8_t> out) const override {
    return posix::ReadAt(file_, offset, out, path_);
  }

  Result<std::shared_ptr<arrow::Buffer>> ReadAll() const {
    ARROW_ASSIGN_OR_RAISE(std::shared_ptr<arrow::Buffer> buffer, arrow::AllocateBuffer(size_));
    ARROW_RETURN_NOT_OK(Read(0, {buffer->mutable_data(), static_cast<size_t>(size_)}));
    return buffer;
  }

  Result<std::shared_ptr<arrow::Buffer>> Map() const {
    void* start = mmap(nullptr, size_, PROT_READ, MAP_SHARED, file_.number(), 0);
    if (start == MAP_FAILED) return Failure("map", path_);
    return std::make_shared<Mapping>(static_cast<const uint8_t*>(start), size_);
  }

 private:
  struct Mapping final : arrow::Buffer {
    Mapping(const uint8_t* start, int64_t size) : Buffer(start, size) {}
    ~Mapping() override { munmap(const_cast<uint8_t*>(data_), size_); }
  };

  Descriptor file_;
  std::string path_;
  int64_t size_;
};

// A hidden file beside its target, which is removed unless it takes the target's name.
class Draft {
 public:
  explicit Draft(std::string target) : target_(std::move(target)), path_(target_) {
    path_.insert(path_.rfind('/') + 1, ".").append("." + std::to_string(RandomBits()) + ".tmp");
  }
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;
  ~Draft() {
    if (!renamed_) unlink(path_.c_str());
  }

  const std::string& target() const { return target_; }

  Result<Descriptor> Write(std::span<const std::string_view> pieces) const {
    ARROW_ASSIGN_OR_RAISE(Descriptor file, posix::Open(path_, O_WRONLY | O_CREAT | O_EXCL));
    ARROW_RETURN_NOT_OK(posix::WriteAll(file, pieces, target_));
    return file;
  }

  // These two give false and set errno on failure.
  bool Rename() {
    renamed_ = rename(path_.c_str(), target_.c_str()) == 0;
    return renamed_;
  }

  bool RenameIfAbsent() {
    renamed_ = syscall(SYS_renameat2, AT_FDCWD, path_.c_str(), AT_FDCWD, target_.c_str(), kRenameNoReplace) == 0;
    if (renamed_ || (errno != EINVAL && errno != ENOSYS)) return renamed_;
    return link(path_.c_str(), target_.c_str()) == 0;  // For file systems without the flag, such as NFS.
  }

 private:
  static constexpr unsigned kRenameNoReplace = 1;  // Older C libraries have neither the name nor the call.

  std::string target_;
  std::string path_;
  bool renamed_ = false;
};

Status OutcomeUnknown(const Status& cause) { return Error(ErrorKind::kOutcomeUnknown, "{}", cause.message()); }

class LocalStorage final : public Storage {
 public:
  LocalStorage(std::string location, std::string root) : location_(std::move(location)), root_(std::move(root)) {}

  const std::string& location() const override { return location_; }

  Result<std::unique_ptr<ReadableFile>> Open(const std::string& path) override {
    return LocalReadableFile::Open(root_ + path);
  }

  Result<std::shared_ptr<arrow::Buffer>> Read(const std::string& path) override {
    ARROW_ASSIGN_OR_RAISE(const auto file, LocalReadableFile::Open(root_ + path));
    return file->ReadAll();
  }

  Result<std::shared_ptr<arrow::Buffer>> Map(const std::string& path) override {
    ARROW_ASSIGN_OR_RAISE(const auto file, LocalReadableFile::Open(root_ + path));
    return file->size() < kMinMappedBytes ? file->ReadAll() : file->Map();
  }

  // Every point read comes here, so the path is put together on the stack.
  Result<bool> Exists(const std::string& path) override {
    std::array<char, PATH_MAX> full;
    if (root_.size() + path.size() >= full.size()) {
      errno = ENAMETOOLONG;
    } else {
      *std::ranges::copy(path, std::ranges::copy(root_, full.data()).out).out = '\0';
      struct stat status;
      if (stat(full.data(), &status) == 0) return true;
      if (errno == ENOENT || errno == ENOTDIR) return false;
    }
    return Failure("look for", root_ + path);
  }

  Result<std::vector<std::string>> List(const std::string& folder, const std::string& after) override {
    const std::string full = root_ + folder;
    const std::unique_ptr<DIR, decltype([](DIR* opened) { closedir(opened); })> listing(opendir(full.c_str()));
    std::vector<std::string> names;
    if (!listing) {
      if (errno == ENOENT || errno == ENOTDIR) return names;
      return Failure("list", full);
    }
    while (true) {
      errno = 0;
      const dirent* entry = readdir(listing.get());
      if (entry == nullptr) break;
      const std::string_view name = entry->d_name;
      if (name > after && name != "." && name != "..") names.emplace_back(name);
    }
    if (errno != 0) return Failure("list", full);
    std::ranges::sort(names);
    return names;
  }

  Result<std::vector<StoredFile>> ListAll() override {
    std::vector<StoredFile> files;
    for (std::vector<std::string> folders{""}; !folders.empty();) {
      const std::string folder = std::move(folders.back());
      folders.pop_back();
      ARROW_ASSIGN_OR_RAISE(const std::vector<std::string> names, List(folder, ""));
      for (const std::string& name : names) {
        std::string path = folder + name;
        struct stat status{};
        if (lstat((root_ + path).c_str(), &status) != 0) {
          if (errno == ENOENT) continue;
          return Failure("look at", root_ + path);
        }
        if (S_ISLNK(status.st_mode) && (stat((root_ + path).c_str(), &status) != 0 || S_ISDIR(status.st_mode)))
          continue;
        if (S_ISDIR(status.st_mode)) folders.push_back(path + "/");
        if (!S_ISREG(status.st_mode)) continue;
        files.push_back(
            {std::move(path), status.st_size, status.st_mtim.tv_sec * 1000 + status.st_mtim.tv_nsec / 1'000'000});
      }
    }
    return files;
  }

  // The time of the folder's last change, once that is so long ago that the next one must get another.
  std::optional<uint64_t> Stamp(const std::string& folder) override {
    constexpr int64_t kTickMillis = 20;
    constexpr int64_t kCoarseTickMillis = 2100;  // Where times are whole seconds, or even ones.
    const int64_t now = UnixMillis();
    struct stat status{};
    if (stat((root_ + folder).c_str(), &status) != 0) return std::nullopt;
    const timespec changed = status.st_ctim;
    const int64_t age = now - (changed.tv_sec * 1000 + changed.tv_nsec / 1'000'000);
    if (age < (changed.tv_nsec == 0 ? kCoarseTickMillis : kTickMillis)) return std::nullopt;
    return Mix(status.st_ino) ^ static_cast<uint64_t>(changed.tv_sec * 1'000'000'000 + changed.tv_nsec);
  }

  Result<std::unique_ptr<NewFile>> Create(const std::string& path) override { return CreateLocalFile(root_ + path); }

  Result<bool> PutIfAbsent(const std::string& path, std::string_view bytes, const Ready& ready) override {
    Draft draft(root_ + path);
    ARROW_ASSIGN_OR_RAISE(const Descriptor file, draft.Write({&bytes, 1}));
    ARROW_RETURN_NOT_OK(posix::SyncContents(file, draft.target()));
    if (ready) ARROW_RETURN_NOT_OK(ready());
    if (!draft.RenameIfAbsent()) {
      if (errno == EEXIST) return false;
      const bool untouched = errno != EIO;  // POSIX promises that much for every other failure.
      const Status failure = Failure("create", draft.target());
      return untouched ? failure : OutcomeUnknown(failure);
    }
    if (const Status synced = posix::SyncName(draft.target()); !synced.ok()) return OutcomeUnknown(synced);
    return true;
  }

  Status Replace(const std::string& path, std::span<const std::string_view> pieces) override {
    Draft draft(root_ + path);
    ARROW_RETURN_NOT_OK(draft.Write(pieces));
    return draft.Rename() ? Status::OK() : Failure("replace", draft.target());
  }

  Status Remove(const std::string& path) override {
    const std::string full = root_ + path;
    return unlink(full.c_str()) == 0 || errno == ENOENT ? Status::OK() : Failure("remove", full);
  }

  Status RemoveAll(std::span<const std::string> paths) override {
    std::map<std::string, std::string_view> folders;  // With a file that each held.
    for (const std::string& path : paths) {
      ARROW_RETURN_NOT_OK(Remove(path));
      folders.emplace(path.substr(0, path.rfind('/') + 1), path);
    }
    for (const auto& [folder, file] : folders) {
      const Status synced = posix::SyncName(root_ + std::string(file));
      if (!Is(synced, ErrorKind::kNotFound)) ARROW_RETURN_NOT_OK(synced);
      for (std::string rest = folder; !rest.empty() && rmdir((root_ + rest).c_str()) == 0;) {
        rest.pop_back();
        rest.resize(rest.rfind('/') + 1);
      }
    }
    return Status::OK();
  }

  Result<std::unique_ptr<StorageLock>> Lock(const std::string& path, bool wait) override {
    return LockLocalFile(root_ + path, wait);
  }

  Result<std::unique_ptr<SharedWord>> Share(const std::string& path) override { return ShareLocalWord(root_, path); }
  Result<std::unique_ptr<EditableFile>> Edit(const std::string& path) override { return EditLocalFile(root_ + path); }

 private:
  std::string location_;
  std::string root_;  // Ends in '/'.
};

}  // namespace

std::shared_ptr<Storage> MakeLocalStorage(std::string location, std::string folder) {
  if (!folder.ends_with('/')) folder += '/';
  return std::make_shared<LocalStorage>(std::move(location), std::move(folder));
}

}  // namespace lechwe
