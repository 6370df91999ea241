#include "format/hudi/ledger.h"

#include <arrow/buffer.h>
#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "format/commits.h"

namespace lechwe::hudi {
namespace {

std::string NameOf(const std::string& path) { return path.substr(path.rfind('/') + 1); }

Result<std::vector<Version>> ListRecords(Storage& storage) {
  ARROW_ASSIGN_OR_RAISE(const std::vector<std::string> names, storage.List(kRecordFolder, ""));
  std::vector<Version> versions;
  for (const std::string& name : names) {
    if (const std::optional<Version> version = VersionOfRecord(name)) versions.push_back(*version);
  }
  return versions;
}

void Describe(const CommitMetadata& commit, Record& record) {
  WriteStat total;
  for (const WriteStat& file : commit.files) {
    total.inserts += file.inserts;
    total.updates += file.updates;
    total.deletes += file.deletes;
  }
  record.operation = commit.operation;
  record.changes_rows =
      commit.operation != "COMPACT" && commit.operation != "CLUSTER" && commit.operation != "LOG_COMPACT";
  record.metrics = {{"numTargetFilesAdded", std::to_string(commit.files.size())}};
  if (!record.changes_rows) return;
  for (const auto& [name, value] : MetricsOf({total.inserts, total.updates, total.deletes}))
    record.metrics[name] = std::to_string(value);
}

}  // namespace

Status TableIsGone(const Storage& storage) {
  return Error(ErrorKind::kNotFound, "the table at {} was deleted or replaced after it was opened; open it again",
               storage.location());
}

Result<Ledger> Ledger::Read(Storage& storage, const ConfigPtr& config, const RecordPtr& known) {
  Ledger ledger(storage);
  const Status read = ReadConfig(storage, config).Value(&ledger.config_);
  if (config && (Is(read, ErrorKind::kNotFound) || (read.ok() && ledger.config_->id != config->id)))
    return TableIsGone(storage);
  ARROW_RETURN_NOT_OK(read);
  // A record is stored before it is published. So unless another has come, any later commit is another engine's.
  for (int attempt = 0;; ++attempt) {
    ARROW_RETURN_NOT_OK(ledger.FindStored(ledger.stored_ ? ledger.stored_ : known));
    ARROW_RETURN_NOT_OK(ledger.ListTimeline());
    const Version next = ledger.stored_ ? After(ledger.stored_->version) : Version{0};
    ARROW_ASSIGN_OR_RAISE(ledger.overtaken_, storage.Exists(RecordPath(next)));
    if (!ledger.overtaken_) break;
    // Among busy writers the last record read will do, as it was the newest during the call.
    if (attempt > 0 && ledger.stored_ && ledger.Through(*ledger.stored_).ok()) return ledger;
  }
  ARROW_RETURN_NOT_OK(ledger.AddForeignCommits());
  return ledger;
}

Status Ledger::FindStored(const RecordPtr& known) {
  stored_ = known;
  while (stored_) {
    const Result<RecordPtr> next = ReadRecord(*storage_, After(stored_->version));
    if (!Is(next.status(), ErrorKind::kNotFound)) {
      ARROW_ASSIGN_OR_RAISE(stored_, next);
      continue;
    }
    // Records are cleaned away oldest first, so the next has not been if this one is still there.
    ARROW_ASSIGN_OR_RAISE(const bool kept, storage_->Exists(RecordPath(stored_->version)));
    if (kept) return Status::OK();
    stored_ = nullptr;
  }
  for (std::optional<Version> vanished; !stored_;) {
    ARROW_ASSIGN_OR_RAISE(const std::vector<Version> versions, ListRecords(*storage_));
    if (versions.empty()) return Status::OK();
    const Status read = ReadRecord(*storage_, versions.back()).Value(&stored_);
    if (!Is(read, ErrorKind::kNotFound) || std::exchange(vanished, versions.back()) == versions.back())
      ARROW_RETURN_NOT_OK(read);
  }
  if (stored_->table_id == config_->id || config_->Get(kIdProperty).empty()) return Status::OK();
  return Corrupt("{}/{} belongs to another table", storage_->location(), RecordPath(stored_->version));
}

Status Ledger::ListTimeline() {
  stamp_ = storage_->Stamp(config_->timeline_folder);
  ARROW_ASSIGN_OR_RAISE(const std::vector<std::string> names, storage_->List(config_->timeline_folder, ""));
  timeline_ = std::make_shared<Timeline>(names);
  if (stored_ && config_->layout != Layout::kFlat) timeline_->SetFlatThrough(stored_->state.flat_through);
  digest_ = timeline_->digest();
  published_ = true;
  if (!stored_) return Status::OK();
  const auto is_listed = [&](const std::string& path) { return std::ranges::binary_search(names, NameOf(path)); };
  const auto is_due = [&](const auto& file) {
    return file.first == config_->timeline_folder + NameOf(file.first) && !is_listed(file.first);
  };
  published_ = std::ranges::none_of(stored_->publish, is_due) && std::ranges::none_of(stored_->withdraw, is_listed);
  if (published_) return Status::OK();
  // Another engine may since have rolled the instant back, archived it or renamed it.
  const Instant* const instant = timeline_->FindWrite(stored_->through);
  if (stored_->action.empty()) {
    published_ = !stored_->through.empty() && (instant == nullptr || timeline_->Commits().back() != instant);
  } else if (instant == nullptr || instant->completed()) {
    published_ = true;
  } else {
    EditTimeline().Add(NameOf(stored_->publish.back().first));
  }
  return Status::OK();
}

void Ledger::NotePending(const Instant& instant) {
  const std::vector<std::string> names{instant.requested_name, instant.inflight_name};
  for (const std::string& name : names) EditTimeline().Add(name);
  digest_ += DigestOfTimeline(names);
}

void Ledger::Extend(RecordPtr record) {
  stored_ = std::move(record);
  unstored_.clear();
  published_ = false;
  for (const auto& [path, contents] : stored_->publish) EditTimeline().Add(NameOf(path));
}

Result<bool> Ledger::HasArchive() const {
  ARROW_ASSIGN_OR_RAISE(const std::vector<std::string> names, storage_->List(config_->archive_folder, ""));
  return !names.empty();
}

Status Ledger::AddForeignCommits() {
  const std::vector<const Instant*> commits = timeline_->Commits();
  if (!stored_) {
    ARROW_ASSIGN_OR_RAISE(const bool archived, HasArchive());
    const auto first =
        std::make_shared<Record>(Record{.table_id = config_->id, .foreign = true, .operation = "CREATE TABLE"});
    first->millis = commits.empty() ? 0 : MillisOfInstant(commits.front()->time, *config_) - 1;
    first->state = {.schema = config_->Get(kCreateSchemaProperty), .horizon = archived && !commits.empty() ? 1 : 0};
    if (first->state.schema.empty() && !commits.empty()) {
      ARROW_ASSIGN_OR_RAISE(CommitMetadata commit, ReadCommit(*commits.front()));
      first->state.schema = commit.extra["schema"];
    }
    unstored_.push_back(first);
  }
  ARROW_RETURN_NOT_OK(AddLateCommits());
  const std::string through = newest()->through;
  auto next = std::ranges::find(commits, through, &Instant::time);
  if (next != commits.end()) {
    ++next;
  } else {
    next = std::ranges::find_if(commits, [&](const Instant* commit) { return commit->time > through; });
    ARROW_ASSIGN_OR_RAISE(const bool archived,
                          through.empty() || !timeline_->IsArchived(through) ? false : HasArchive());
    if (!through.empty() && !archived) {
      // Another engine has restored an earlier commit, or rolled back one of Lechwe's that was never acknowledged.
      ARROW_ASSIGN_OR_RAISE(const bool unacknowledged, storage_->Exists(kClaimFolder + through));
      ARROW_ASSIGN_OR_RAISE(const RecordPtr last, unacknowledged ? At(Version{Number(stored_->version) - 1}) : stored_);
      ARROW_RETURN_NOT_OK(AddForeign(next == commits.begin() ? Instant() : *next[-1], last->state, "ROLLBACK"));
    }
  }
  for (; next != commits.end(); ++next) ARROW_RETURN_NOT_OK(AddForeign(**next, newest()->state));
  return Status::OK();
}

Status Ledger::AddForeign(const Instant& instant, const State& state, const std::string& operation) {
  const Record& before = *newest();
  const auto record = std::make_shared<Record>(before.table_id, After(before.version));
  record->millis = std::max(before.millis, MillisOfInstant(instant.order(), *config_));
  record->foreign = true;
  record->through = instant.time;
  record->state = state;
  if (instant.completed()) {
    ARROW_ASSIGN_OR_RAISE(CommitMetadata commit, ReadCommit(instant));
    // A table service repeats the schema that it began with, and a delete may give none.
    const std::string& schema = commit.extra["schema"];
    Describe(commit, *record);
    if (schema.starts_with('{') && (record->changes_rows || state.schema.empty())) record->state.schema = schema;
  }
  record->redefines = record->state.schema != before.state.schema;
  if (operation.empty()) {
    record->action = instant.action;
  } else {
    record->operation = operation;
    record->metrics.clear();
    record->changes_rows = true;
  }
  if (config_->layout == Layout::kFlat) record->state.flat_through = record->through;
  record->state.counted_from.clear();  // Counting for each would take too long.
  unstored_.push_back(record);
  return Status::OK();
}

// A writer whose clock is behind, or that had chosen its instant but not yet shown it.
Status Ledger::AddLateCommits() {
  if (!stored_) return Status::OK();
  const State& state = stored_->state;
  const Instant* const through = timeline_->FindWrite(stored_->through);
  if (through == nullptr || !through->completed() || timeline_->FindWrite(state.counted_from) == nullptr ||
      timeline_->CountShown(state.counted_from, through) <= state.counted)
    return Status::OK();
  return TakeFilesAsTheyAre();
}

Status Ledger::TakeFilesAsTheyAre() { return AddForeign({.time = newest()->through}, newest()->state, "UNKNOWN"); }

void Ledger::Count(Record& record) const {
  State& state = record.state;
  if (config_->layout == Layout::kFlat) state.flat_through = record.through;
  if (timeline_->FindWrite(state.counted_from) == nullptr && !record.through.empty())
    state.counted_from = timeline_->writes().begin()->first;
  state.counted = timeline_->CountShown(state.counted_from, timeline_->FindWrite(record.through));
}

Timeline& Ledger::EditTimeline() {
  if (timeline_.use_count() > 1) timeline_ = std::make_shared<Timeline>(*timeline_);
  return *timeline_;
}

void Ledger::NotePublished() {
  published_ = true;
  digest_ = timeline_->digest();
  stamp_.reset();
}

Result<bool> Ledger::IsCurrent() {
  oldest_.reset();
  const std::optional<uint64_t> stamp = storage_->Stamp(config_->timeline_folder);
  if (!published_ || ReadConfig(*storage_, config_).ValueOr(nullptr) != config_) return false;
  if (!stamp || stamp != stamp_) {
    ARROW_ASSIGN_OR_RAISE(const std::vector<std::string> names, storage_->List(config_->timeline_folder, ""));
    if (DigestOfTimeline(names) != digest_) return false;
    stamp_ = stamp;
  }
  ARROW_ASSIGN_OR_RAISE(const bool behind,
                        storage_->Exists(RecordPath(stored_ ? After(stored_->version) : Version{0})));
  return behind || !stored_ ? !behind : storage_->Exists(RecordPath(stored_->version));
}

Result<Ledger> RecentLedger::Read(Storage& storage, const ConfigPtr& config, const RecordPtr& known, bool takes) {
  std::unique_lock lock(mutex_);
  std::optional<Ledger> ledger = takes ? std::exchange(ledger_, std::nullopt) : ledger_;
  lock.unlock();
  ARROW_ASSIGN_OR_RAISE(const bool current, ledger && ledger->config() == config ? ledger->IsCurrent() : false);
  if (!current) {
    ARROW_ASSIGN_OR_RAISE(ledger, Ledger::Read(storage, config, known));
  }
  if (!takes) Keep(*ledger);
  return *std::move(ledger);
}

void RecentLedger::Keep(Ledger ledger) {
  const std::scoped_lock lock(mutex_);
  ledger_ = std::move(ledger);
}

Result<Version> Ledger::Oldest() const {
  if (oldest_ || !stored_) return oldest_.value_or(Version{0});
  ARROW_ASSIGN_OR_RAISE(const std::vector<Version> versions, ListRecords(*storage_));
  Version oldest = stored_->version;
  // A writer that was stalled may have left a record before a gap.
  while (std::ranges::binary_search(versions, Version{Number(oldest) - 1})) oldest = Version{Number(oldest) - 1};
  return oldest_.emplace(oldest);
}

Status Ledger::Unavailable(Version version, std::string_view why) const {
  return Error(ErrorKind::kNotFound, "version {} of {} is no longer available; {}", Number(version),
               storage_->location(), why);
}

Result<RecordPtr> Ledger::At(Version version) const {
  if (version < Version{0} || version > newest()->version) {
    return Error(ErrorKind::kNotFound, "{} has no version {}; the newest is {}", storage_->location(), Number(version),
                 Number(newest()->version));
  }
  if (!stored_ || version > stored_->version) return unstored_[Number(version) - Number(unstored_.front()->version)];
  if (version == stored_->version) return stored_;
  Result<RecordPtr> record = ReadRecord(*storage_, version);
  if (!Is(record.status(), ErrorKind::kNotFound)) return record;
  oldest_.reset();
  ARROW_ASSIGN_OR_RAISE(const Version oldest, Oldest());
  return Unavailable(version, fmt::format("the oldest is {}", Number(oldest)));
}

Result<const Instant*> Ledger::Through(const Record& record) const {
  if (record.through.empty()) return nullptr;
  const Instant* const instant = timeline_->FindWrite(record.through);
  if (instant != nullptr && instant->completed()) return instant;
  return Unavailable(record.version, "its instant " + record.through + " has been archived or rolled back");
}

Result<std::optional<Version>> Ledger::FindLast(const std::function<bool(const Record&)>& test) const {
  ARROW_ASSIGN_OR_RAISE(const Version oldest, Oldest());
  int64_t passes = Number(oldest) - 1;
  for (int64_t fails = Number(newest()->version) + 1; fails - passes > 1;) {
    const int64_t middle = passes + (fails - passes) / 2;
    ARROW_ASSIGN_OR_RAISE(const RecordPtr record, At(Version{middle}));
    (test(*record) ? passes : fails) = middle;
  }
  return passes < Number(oldest) ? std::nullopt : std::optional(Version{passes});
}

Result<std::shared_ptr<arrow::Buffer>> Ledger::ReadInstant(const Instant& instant) const {
  const std::string path = config_->timeline_folder + instant.completed_name;
  if (!published_ && !stored_->publish.empty() && stored_->publish.back().first == path)
    return arrow::Buffer::FromString(stored_->publish.back().second);
  return storage_->Read(path);
}

Result<CommitMetadata> Ledger::ReadCommit(const Instant& instant) const {
  ARROW_ASSIGN_OR_RAISE(const auto bytes, ReadInstant(instant));
  Result<CommitMetadata> commit = ReadCommitMetadata(std::string_view(*bytes));
  if (commit.ok()) return commit;
  return lechwe::At(storage_->location() + "/" + config_->timeline_folder + instant.completed_name, commit.status());
}

}  // namespace lechwe::hudi
