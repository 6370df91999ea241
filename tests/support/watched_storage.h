#pragma once

#include <arrow/buffer.h>

#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "storage/storage.h"

namespace lechwe::test {

// Records each call, and lets a test fail any of them or stand in for PutIfAbsent.
class WatchedStorage final : public Storage {
 public:
  explicit WatchedStorage(std::shared_ptr<Storage> real) : real(std::move(real)) {}

  const std::string& location() const override { return real->location(); }

  Result<std::unique_ptr<ReadableFile>> Open(const std::string& path) override {
    ARROW_RETURN_NOT_OK(Note("Open", path));
    return real->Open(path);
  }
  Result<std::shared_ptr<arrow::Buffer>> Read(const std::string& path) override {
    ARROW_RETURN_NOT_OK(Note("Read", path));
    return real->Read(path);
  }
  Result<std::shared_ptr<arrow::Buffer>> Map(const std::string& path) override {
    ARROW_RETURN_NOT_OK(Note("Map", path));
    return real->Map(path);
  }
  Result<bool> Exists(const std::string& path) override {
    ARROW_RETURN_NOT_OK(Note("Exists", path));
    return real->Exists(path);
  }
  Result<std::vector<std::string>> List(const std::string& folder, const std::string& after) override {
    ARROW_RETURN_NOT_OK(Note("List", folder));
    return real->List(folder, after);
  }
  Result<std::vector<StoredFile>> ListAll() override {
    ARROW_RETURN_NOT_OK(Note("ListAll", ""));
    return real->ListAll();
  }
  std::optional<uint64_t> Stamp(const std::string& folder) override { return real->Stamp(folder); }
  Status RemoveAll(std::span<const std::string> paths) override {
    for (const std::string& path : paths) {
      ARROW_RETURN_NOT_OK(Note("Remove", path));
      ARROW_RETURN_NOT_OK(real->RemoveAll({&path, 1}));
    }
    return Status::OK();
  }
  Result<std::unique_ptr<NewFile>> Create(const std::string& path) override {
    ARROW_RETURN_NOT_OK(Note("Create", path));
    ARROW_ASSIGN_OR_RAISE(auto file, real->Create(path));
    return std::make_unique<WatchedFile>(*this, std::move(file), path);
  }
  Result<bool> PutIfAbsent(const std::string& path, std::string_view bytes, const Ready& ready) override {
    if (ready) ARROW_RETURN_NOT_OK(ready());
    if (put) return put(path, bytes);
    ARROW_RETURN_NOT_OK(Note("PutIfAbsent", path));
    return real->PutIfAbsent(path, bytes);
  }
  Status Replace(const std::string& path, std::span<const std::string_view> pieces) override {
    ARROW_RETURN_NOT_OK(Note("Replace", path));
    return real->Replace(path, pieces);
  }
  Status Remove(const std::string& path) override {
    ARROW_RETURN_NOT_OK(Note("Remove", path));
    return real->Remove(path);
  }
  Result<std::unique_ptr<StorageLock>> Lock(const std::string& path, bool wait) override {
    ARROW_RETURN_NOT_OK(Note("Lock", path));
    if (before_lock) before_lock(path);
    return locks ? real->Lock(path, wait) : std::make_unique<StorageLock>();
  }

  Result<std::unique_ptr<SharedWord>> Share(const std::string& path) override {
    ARROW_RETURN_NOT_OK(Note("Share", path));
    return shares ? real->Share(path) : nullptr;
  }
  Result<std::unique_ptr<EditableFile>> Edit(const std::string& path) override {
    ARROW_RETURN_NOT_OK(Note("Edit", path));
    ARROW_ASSIGN_OR_RAISE(auto file, real->Edit(path));
    return std::make_unique<WatchedEdits>(*this, std::move(file), path);
  }

  // Sets `before` while other threads may be making calls.
  void Watch(std::function<Status(const std::string& call, const std::string& path)> hook) {
    const std::scoped_lock lock(mutex_);
    before = std::move(hook);
  }

  std::shared_ptr<Storage> real;
  std::vector<std::string> calls;
  // Runs before each call, one at a time. A failure takes the call's place.
  std::function<Status(const std::string& call, const std::string& path)> before;
  std::function<Result<bool>(const std::string&, std::string_view)> put;
  std::function<void(const std::string& path)> before_lock;  // Unlike `before`, it may wait for other calls.
  bool locks = true;   // False stands for a writer that knows nothing of Lechwe's lock.
  bool shares = true;  // False stands for a network file system.

 private:
  class WatchedEdits final : public EditableFile {
   public:
    WatchedEdits(WatchedStorage& storage, std::unique_ptr<EditableFile> file, std::string path)
        : storage_(storage), file_(std::move(file)), path_(std::move(path)) {}

    Result<int64_t> Size() const override {
      ARROW_RETURN_NOT_OK(storage_.Note("Size", path_));
      return file_->Size();
    }
    Status Read(int64_t offset, std::span<uint8_t> out) const override {
      ARROW_RETURN_NOT_OK(storage_.Note("ReadAt", path_));
      return file_->Read(offset, out);
    }
    Status Write(int64_t offset, std::string_view bytes) override {
      ARROW_RETURN_NOT_OK(storage_.Note("Write", path_));
      return file_->Write(offset, bytes);
    }
    Status Sync() override {
      ARROW_RETURN_NOT_OK(storage_.Note("Sync", path_));
      return file_->Sync();
    }

   private:
    WatchedStorage& storage_;
    std::unique_ptr<EditableFile> file_;
    std::string path_;
  };

  class WatchedFile final : public NewFile {
   public:
    WatchedFile(WatchedStorage& storage, std::unique_ptr<NewFile> file, std::string path)
        : storage_(storage), file_(std::move(file)), path_(std::move(path)) {}

    Status Append(std::span<const std::string_view> pieces) override {
      ARROW_RETURN_NOT_OK(storage_.Note("Append", path_));
      return file_->Append(pieces);
    }
    Status Finish() override {
      ARROW_RETURN_NOT_OK(storage_.Note("Finish", path_));
      return file_->Finish();
    }

   private:
    WatchedStorage& storage_;
    std::unique_ptr<NewFile> file_;
    std::string path_;
  };

  Status Note(const std::string& call, const std::string& path) {
    const std::scoped_lock lock(mutex_);
    calls.push_back(call);
    return before ? before(call, path) : Status::OK();
  }

  std::mutex mutex_;
};

}  // namespace lechwe::test
