// The one seam for file I/O. Every file of a table is reached through it, so a test can fail any call.
#pragma once

#include <arrow/type_fwd.h>

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"

namespace lechwe {

// Any number of threads may read at once.
class ReadableFile {
 public:
  virtual ~ReadableFile() = default;
  virtual int64_t size() const = 0;
  // Fills all of `out`. A range past the end is ErrorKind::kCorrupt.
  virtual Status Read(int64_t offset, std::span<uint8_t> out) const = 0;
};

// A file being written. Destroying it before Finish() succeeds removes it.
class NewFile {
 public:
  virtual ~NewFile() = default;
  virtual Status Append(std::span<const std::string_view> pieces) = 0;
  // Makes the contents and the name survive a power cut.
  virtual Status Finish() = 0;
};

// Held until it is destroyed, or its process dies.
class StorageLock {
 public:
  virtual ~StorageLock() = default;
};

struct StoredFile {
  std::string path;
  int64_t bytes = 0;
  int64_t modified_millis = 0;  // Since 1970.
};

// A file that is changed in place. Any number of threads may read it while one writes.
class EditableFile {
 public:
  virtual ~EditableFile() = default;
  virtual Result<int64_t> Size() const = 0;
  // As ReadableFile::Read.
  virtual Status Read(int64_t offset, std::span<uint8_t> out) const = 0;
  // Until Sync succeeds, a power cut may keep any of the sectors that this changed. So may a failure of either.
  virtual Status Write(int64_t offset, std::string_view bytes) = 0;
  // Makes the name survive a power cut, and what has been written since the last call.
  virtual Status Sync() = 0;
};

// A number that all the processes with the table open see at once, and a lock that they can rely on. It starts at zero
// and outlasts them, but a power cut may take it back to any earlier value.
class SharedWord {
 public:
  virtual ~SharedWord() = default;
  virtual std::atomic<uint64_t>& value() const = 0;
  // False if this process may only read it.
  virtual bool writable() const = 0;
  // Those who wait take turns. The word must outlive the lock. ErrorKind::kNotFound if its file has been removed.
  virtual Result<std::unique_ptr<StorageLock>> Lock() = 0;
};

// A table's folder. Paths are relative to it, with '/' between their parts; folders appear as they are needed.
// Errors name the file, and a missing one is ErrorKind::kNotFound. Any number of threads may share one Storage.
class Storage {
 public:
  using Ready = std::function<Status()>;

  virtual ~Storage() = default;

  // As the user would write it, for messages.
  virtual const std::string& location() const = 0;

  virtual Result<std::unique_ptr<ReadableFile>> Open(const std::string& path) = 0;
  virtual Result<std::shared_ptr<arrow::Buffer>> Read(const std::string& path) = 0;
  // Like Read, but fetches only the parts that are touched. For files that are never changed in place.
  virtual Result<std::shared_ptr<arrow::Buffer>> Map(const std::string& path) = 0;
  virtual Result<bool> Exists(const std::string& path) = 0;
  // The names in a folder that sort after `after`, in order. A missing folder is empty.
  virtual Result<std::vector<std::string>> List(const std::string& folder, const std::string& after) = 0;

  // Every file in the table's folder and below it, in no order. Links to folders are not followed.
  virtual Result<std::vector<StoredFile>> ListAll() = 0;

  // A number that stays the same only while the folder's names do, and costs less than a listing. None if there is no
  // such number just now.
  virtual std::optional<uint64_t> Stamp(const std::string& /*folder*/) { return std::nullopt; }

  // For a name that no one else can choose. Others may see the file half written.
  virtual Result<std::unique_ptr<NewFile>> Create(const std::string& path) = 0;
  // The file appears whole, and is durable when this gives true. False: the name was taken.
  // After ErrorKind::kOutcomeUnknown the file may exist; after any other error it does not.
  // It does not appear before `ready`, if given, has succeeded: other files can be made durable meanwhile.
  virtual Result<bool> PutIfAbsent(const std::string& path, std::string_view bytes, const Ready& ready = {}) = 0;
  // For hints and what can be rebuilt: the file appears whole, but a power cut may damage or undo it.
  virtual Status Replace(const std::string& path, std::span<const std::string_view> pieces) = 0;
  // A missing file is no error.
  virtual Status Remove(const std::string& path) = 0;
  // The same for many, durably. Also removes the folders that this leaves empty.
  virtual Status RemoveAll(std::span<const std::string> paths) = 0;

  // Takes an exclusive lock, which other threads and processes respect. It saves writers from wasted work;
  // nothing relies on it to be right. Those who wait take turns. Null if it is held and `wait` is false.
  virtual Result<std::unique_ptr<StorageLock>> Lock(const std::string& path, bool wait = true) = 0;

  // These two are for the write-ahead log. Share gives null where the table may be open on other machines too, as on a
  // network file system, and where the word does not exist and cannot be made.
  virtual Result<std::unique_ptr<SharedWord>> Share(const std::string& path) = 0;
  virtual Result<std::unique_ptr<EditableFile>> Edit(const std::string& path) = 0;
};

// The absolute path of the folder that a location names.
Result<std::string> LocalFolder(const std::string& location);

// The storage for a location. It need not exist yet, and nothing is created until something is written.
Result<std::shared_ptr<Storage>> OpenStorage(const std::string& location);

}  // namespace lechwe
