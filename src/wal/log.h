// A table's write-ahead log on a local disk: numbered files, and a head that all processes share. The head says how far
// the newest file is durable, and no reader goes further. Writers take turns by its lock.
//
// A flush seals the newest file, so that later writes start another; commits what the sealed files hold, with the
// number of the last; and then removes them.
//
// The head is never synced. After a power cut it may be behind, so whoever opens the log looks past it. It is also
// marked busy for the length of each append, and whoever finds it so with the lock in hand settles what was left.
#pragma once

#include <arrow/type_fwd.h>

#include <compare>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/error.h"
#include "base/ids.h"
#include "schema/definition.h"
#include "storage/storage.h"
#include "wal/log_file.h"

namespace lechwe {

inline LogFileNumber After(LogFileNumber number) { return LogFileNumber{static_cast<uint32_t>(number) + 1}; }

struct LogPosition {
  auto operator<=>(const LogPosition&) const = default;

  LogFileNumber file{};  // Zero before the first.
  uint32_t end = 0;      // Of its frames.
};

// Any number of threads may share one Log.
class Log {
 public:
  // `folder` ends in '/'.
  static Result<std::unique_ptr<Log>> Open(std::shared_ptr<Storage> storage, std::string folder, std::string table_id);

  // False where the storage allows no log, and where this process may only read it.
  bool writable() const { return head_ && head_->writable(); }
  // Every write that has been acknowledged lies before it. Reads no file.
  LogPosition published() const;
  // Where there is no head to say so, fails if there are writes after those of the file `flushed`.
  Status RefuseUnreadableWrites(LogFileNumber flushed) const;

  // ErrorKind::kNotFound if it is not there.
  Result<std::shared_ptr<LogFile>> OpenFile(LogFileNumber number) const;
  Status MissingFile(LogFileNumber number) const;
  // For files whose writes have been committed.
  Status RemoveThrough(LogFileNumber last) const;

  // The sole right to change the log.
  class Turn {
   public:
    // The payload is durable and published when this succeeds. Gives where it starts and ends.
    // Only after ErrorKind::kOutcomeUnknown can a payload that failed be in the log.
    Result<std::pair<LogPosition, LogPosition>> Append(LogFileNumber flushed,
                                                       const std::shared_ptr<const TableDefinition>& table,
                                                       std::string_view payload) const;
    // Nothing more goes into the newest file. Gives its number.
    Result<LogFileNumber> Seal(LogFileNumber flushed) const;

   private:
    friend class Log;
    Turn(Log& log, std::unique_ptr<StorageLock> lock) : log_(&log), lock_(std::move(lock)) {}

    Log* log_;
    std::unique_ptr<StorageLock> lock_;
  };
  // The log must outlive the turn.
  Result<Turn> AwaitTurn();

  Log(std::shared_ptr<Storage> storage, std::string folder, std::string table_id);

 private:
  struct Head {
    static Head Unpack(uint64_t word);
    uint64_t Pack() const;

    LogPosition position;
    bool sealed = false;
    bool busy = false;
  };
  // What the files hold that the head does not show.
  struct Leftovers {
    std::shared_ptr<LogFile> file;
    LogFile::Tail tail;
  };

  Head head() const;
  void Publish(const Head& head) const;
  LogFile::Name NameOf(LogFileNumber number) const;
  Result<std::vector<LogFileNumber>> ListFiles() const;
  Result<std::optional<Leftovers>> FindLeftovers() const;
  Result<std::unique_ptr<StorageLock>> Lock() const;
  // These require the lock.
  Status Recover();
  Status StartFile(Head& head, LogFileNumber flushed, const arrow::Schema& schema);

  std::shared_ptr<Storage> storage_;
  std::string folder_;
  std::string table_id_;
  std::unique_ptr<SharedWord> head_;  // Null where the storage has none.
  uint64_t least_head_ = 0;           // What a process that cannot publish found on opening.

  // The lock guards these; the mutex only tells that to a thread checker.
  std::mutex mutex_;
  std::shared_ptr<LogFile> newest_;
  std::shared_ptr<const TableDefinition> newest_table_;  // Known to have the columns of newest_.
};

}  // namespace lechwe
