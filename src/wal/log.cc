#include "wal/log.h"

#include <arrow/type.h>
#include <fmt/format.h>

#include <algorithm>
#include <charconv>

#include "wal/transcoder.h"

namespace lechwe {
namespace {

constexpr std::string_view kHeadName = "head";
constexpr std::string_view kFileEnding = ".log";
// The head has 30 bits for a position. Flushes come long before this, unless they fail.
constexpr uint32_t kMostFileBytes = 512 << 20;

}  // namespace

// From the high bits down: file 32 | end 30 | sealed 1 | busy 1.
Log::Head Log::Head::Unpack(uint64_t word) {
  return {{LogFileNumber{static_cast<uint32_t>(word >> 32)}, static_cast<uint32_t>(word) >> 2},
          (word & 2) != 0,
          (word & 1) != 0};
}

uint64_t Log::Head::Pack() const {
  return uint64_t{static_cast<uint32_t>(position.file)} << 32 | position.end << 2 | (sealed ? 2 : 0) | (busy ? 1 : 0);
}

Log::Log(std::shared_ptr<Storage> storage, std::string folder, std::string table_id)
    : storage_(std::move(storage)), folder_(std::move(folder)), table_id_(std::move(table_id)) {}

Result<std::unique_ptr<Log>> Log::Open(std::shared_ptr<Storage> storage, std::string folder, std::string table_id) {
  auto log = std::make_unique<Log>(std::move(storage), std::move(folder), std::move(table_id));
  ARROW_ASSIGN_OR_RAISE(log->head_, log->storage_->Share(log->folder_ + std::string(kHeadName)));
  if (!log->head_) return log;
  // Without the lock, a writer at work may look like anything.
  if (const auto leftovers = log->FindLeftovers(); leftovers.ok() && !*leftovers) return log;
  ARROW_ASSIGN_OR_RAISE(const auto lock, log->Lock());
  ARROW_RETURN_NOT_OK(log->Recover());
  return log;
}

Log::Head Log::head() const {
  return head_ ? Head::Unpack(std::max(head_->value().load(std::memory_order_acquire), least_head_)) : Head();
}

void Log::Publish(const Head& head) const { head_->value().store(head.Pack(), std::memory_order_release); }

LogPosition Log::published() const { return head().position; }

LogFile::Name Log::NameOf(LogFileNumber number) const {
  return {fmt::format("{}{:010}{}", folder_, static_cast<uint32_t>(number), kFileEnding), table_id_, number};
}

Status Log::RefuseUnreadableWrites(LogFileNumber flushed) const {
  if (head_) return Status::OK();
  ARROW_ASSIGN_OR_RAISE(const std::vector<LogFileNumber> files, ListFiles());
  if (files.empty() || files.back() <= flushed) return Status::OK();
  return Error(ErrorKind::kUnsupported,
               "log file {}/{} holds writes that have not been flushed, and locks cannot be trusted on this file "
               "system; run `lechwe flush` on the table where it is on a local disk",
               storage_->location(), NameOf(files.back()).path);
}

Result<std::shared_ptr<LogFile>> Log::OpenFile(LogFileNumber number) const {
  return LogFile::Open(*storage_, NameOf(number));
}

Status Log::MissingFile(LogFileNumber number) const {
  return Corrupt("log file {}/{} is missing, and its writes have not been flushed", storage_->location(),
                 NameOf(number).path);
}

Result<std::vector<LogFileNumber>> Log::ListFiles() const {
  ARROW_ASSIGN_OR_RAISE(const std::vector<std::string> names, storage_->List(folder_, ""));
  std::vector<LogFileNumber> files;
  for (const std::string& name : names) {
    uint32_t number = 0;
    std::from_chars(name.data(), name.data() + name.size(), number);
    if (NameOf(LogFileNumber{number}).path == folder_ + name) files.push_back(LogFileNumber{number});
  }
  return files;
}

Status Log::RemoveThrough(LogFileNumber last) const {
  ARROW_ASSIGN_OR_RAISE(const std::vector<LogFileNumber> files, ListFiles());
  for (const LogFileNumber number : files) {
    if (number <= last) ARROW_RETURN_NOT_OK(storage_->Remove(NameOf(number).path));
  }
  return Status::OK();
}

Result<std::optional<Log::Leftovers>> Log::FindLeftovers() const {
  const Head known = head();
  ARROW_ASSIGN_OR_RAISE(const std::vector<LogFileNumber> files, ListFiles());
  if (files.empty() || files.back() < known.position.file) return std::nullopt;
  const bool same_file = files.back() == known.position.file;
  if (same_file && known.sealed) return std::nullopt;
  ARROW_ASSIGN_OR_RAISE(std::shared_ptr<LogFile> file, OpenFile(files.back()));
  ARROW_ASSIGN_OR_RAISE(LogFile::Tail tail, file->ReadTail(same_file ? known.position.end : file->start()));
  if (same_file && !known.busy && tail.bytes.empty()) return std::nullopt;
  return Leftovers{std::move(file), std::move(tail)};
}

Status Log::Recover() {
  ARROW_ASSIGN_OR_RAISE(std::optional<Leftovers> leftovers, FindLeftovers());
  Head settled = head();
  settled.busy = false;
  if (leftovers) settled = {{leftovers->file->number(), leftovers->tail.end}};
  if (!writable()) {
    least_head_ = settled.Pack();
    return Status::OK();
  }
  if (leftovers) {
    Head unsettled = head();
    unsettled.busy = true;
    Publish(unsettled);
    ARROW_RETURN_NOT_OK(leftovers->file->Settle(std::move(leftovers->tail)));
  }
  Publish(settled);
  return Status::OK();
}

Result<std::unique_ptr<StorageLock>> Log::Lock() const {
  auto lock = head_->Lock();
  if (!Is(lock.status(), ErrorKind::kNotFound)) return lock;
  return Error(ErrorKind::kNotFound, "the table at {} was deleted or replaced after it was opened; open it again",
               storage_->location());
}

Result<Log::Turn> Log::AwaitTurn() {
  if (!head_) return Turn(*this, nullptr);
  ARROW_ASSIGN_OR_RAISE(auto lock, Lock());
  if (head().busy && writable()) ARROW_RETURN_NOT_OK(Recover());
  return Turn(*this, std::move(lock));
}

Status Log::StartFile(Head& head, LogFileNumber flushed, const arrow::Schema& schema) {
  const LogFileNumber number = After(std::max(head.position.file, flushed));
  ARROW_RETURN_NOT_OK(LogFile::Create(*storage_, NameOf(number), schema, head.position.end));
  ARROW_ASSIGN_OR_RAISE(newest_, OpenFile(number));
  head = {{number, newest_->start()}, false, true};
  Publish(head);
  return Status::OK();
}

Result<std::pair<LogPosition, LogPosition>> Log::Turn::Append(LogFileNumber flushed,
                                                              const std::shared_ptr<const TableDefinition>& table,
                                                              std::string_view payload) const {
  Log& log = *log_;
  LECHWE_CHECK(log.writable());
  const std::scoped_lock lock(log.mutex_);
  Head head = log.head();
  bool goes_on = !head.sealed && head.position.file > flushed && head.position.end < kMostFileBytes;
  if (goes_on && (!log.newest_ || log.newest_->number() != head.position.file)) {
    ARROW_ASSIGN_OR_RAISE(log.newest_, log.OpenFile(head.position.file));
    log.newest_table_ = nullptr;
  }
  goes_on = goes_on && (log.newest_table_ == table || !Transcoder(*log.newest_->schema(), *table).needed());

  // It stays so after any failure.
  head.busy = true;
  log.Publish(head);
  if (!goes_on) ARROW_RETURN_NOT_OK(log.StartFile(head, flushed, *LogSchema(*table)));
  log.newest_table_ = table;
  ARROW_ASSIGN_OR_RAISE(const uint32_t end, log.newest_->Append(head.position.end, payload));
  const LogPosition after{head.position.file, end};
  log.Publish({after});
  return std::pair(head.position, after);
}

Result<LogFileNumber> Log::Turn::Seal(LogFileNumber flushed) const {
  Head head = log_->head();
  if (head.position.file <= flushed && !head.busy) return flushed;
  if (!log_->writable()) {
    return Error(ErrorKind::kIo, "cannot flush the log: {}/{}{} may not be written", log_->storage_->location(),
                 log_->folder_, kHeadName);
  }
  head.sealed = true;
  log_->Publish(head);
  const std::scoped_lock lock(log_->mutex_);
  log_->newest_ = nullptr;
  return head.position.file;
}

}  // namespace lechwe
