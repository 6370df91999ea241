#include "format/hudi/hudi.h"

#include <fmt/format.h>

#include <algorithm>
#include <tuple>
#include <unordered_set>

#include "format/hudi/cleaner.h"
#include "format/hudi/commit.h"
#include "format/hudi/create.h"
#include "format/hudi/history.h"
#include "format/hudi/next_record.h"
#include "format/hudi/pending.h"
#include "format/hudi/schema_change.h"
#include "format/hudi/verify.h"
#include "schema/names.h"

namespace lechwe::hudi {
namespace {

Status RemoveFolders(Storage& storage, std::vector<std::string> folders) {
  ARROW_ASSIGN_OR_RAISE(const std::vector<StoredFile> stored, storage.ListAll());
  std::unordered_set<std::string_view> files;
  for (const StoredFile& file : stored) files.insert(file.path);
  std::vector<std::string> paths;
  while (!folders.empty()) {
    const std::string folder = std::move(folders.back());
    folders.pop_back();
    ARROW_ASSIGN_OR_RAISE(const std::vector<std::string> names, storage.List(folder, ""));
    if (names.empty()) paths.push_back(folder + "nothing");  // Removing this removes the empty folder.
    for (const std::string& name : names) {
      if (files.contains(folder + name)) {
        paths.push_back(folder + name);
      } else {
        folders.push_back(folder + name + "/");
      }
    }
  }
  return storage.RemoveAll(paths);
}

class HudiFormat final : public Format {
 public:
  explicit HudiFormat(std::shared_ptr<Storage> storage) : storage_(std::move(storage)) {}

  std::string_view name() const override { return "hudi"; }
  std::string index_folder() const override { return kIndexFolder; }
  std::string state_folder() const override { return kStateFolder; }
  bool stages() const override { return true; }

  std::string NewSegmentPath(const TableDefinition& /*table*/, const Place& /*place*/) const override {
    return kIndexFolder + Uuid::Random().ToString() + ".spill";
  }
  std::string NewChangePath(const TableDefinition& table, const Place& place) const override {
    return NewSegmentPath(table, place);
  }

  Result<DefinitionPtr> WithMode(const TableDefinition& table, Mode mode, const Properties& given) const override {
    const char* const type = mode == Mode::kMergeOnRead ? kMergeOnRead : kCopyOnWrite;
    if (const auto other = given.find(kTypeProperty); other != given.end() && other->second != type)
      return InvalidInput("property '{}' is {}, which contradicts the mode", kTypeProperty, Quote(other->second));
    auto changed = std::make_shared<TableDefinition>(table);
    changed->properties[kTypeProperty] = type;
    return changed;
  }

  Result<DefinitionPtr> ChangeSchema(const TableDefinition& table,
                                     std::span<const SchemaChange> changes) const override {
    return hudi::ChangeSchema(table, changes);
  }

  Result<DefinitionPtr> RestoreDefinition(const Snapshot& newest, const Snapshot& past) const override {
    return hudi::RestoreDefinition(newest.definition, *past.definition);
  }

  Status CheckKey(const Snapshot& snapshot, const TableDefinition& keyed) const override {
    ARROW_RETURN_NOT_OK(CheckAdoptedKey(*AsHudi(snapshot).config, keyed));
    return LearnKeySpelling(*storage_, AsHudi(snapshot)).status();
  }

  Result<SnapshotPtr> Reclaim(bool dry_run, std::vector<std::string>& steps) override {
    adopting_ = true;
    ARROW_ASSIGN_OR_RAISE(Ledger ledger, ReadLedger());
    const Config& config = *ledger.config();
    ARROW_ASSIGN_OR_RAISE(const std::vector<Instant> failed, FindForeignWrites(*storage_, config, ledger.timeline()));
    for (const Instant& instant : failed) {
      ARROW_RETURN_NOT_OK(CheckCanRollBack(*storage_, config, instant));
      steps.push_back(fmt::format("Roll back the unfinished {} {}.", instant.action, instant.time));
    }
    // It would be out of date, and a writer that turns it on again must not find it.
    const std::string metadata = std::string(kMetaFolder) + "metadata/";
    ARROW_ASSIGN_OR_RAISE(const std::vector<std::string> left, storage_->List(metadata, ""));
    const bool has_metadata = config.metadata_table || !left.empty();
    if (has_metadata)
      steps.emplace_back("Remove the metadata table and its indexes. Hudi's next writer builds them again.");
    Result<SnapshotPtr> found = Load();
    if (Is(found.status(), ErrorKind::kCorrupt) && !ledger.newest()->foreign) {
      ARROW_RETURN_NOT_OK(ledger.TakeFilesAsTheyAre());
      ARROW_ASSIGN_OR_RAISE(const HudiSnapshotPtr as_listed,
                            LoadSnapshot(storage_, ledger, ledger.newest(), nullptr, adopting_));
      found = as_listed;
      steps.emplace_back("Take the data files as they are, though they are not those of Lechwe's last commit.");
      if (!dry_run)
        ARROW_RETURN_NOT_OK(
            storage_->PutIfAbsent(RecordPath(ledger.newest()->version), EncodeRecord(*ledger.newest())));
    }
    if (dry_run || !found.ok()) return found;

    if (config.metadata_table) ARROW_RETURN_NOT_OK(RemoveMetadataTableFromConfig(*storage_, config));
    if (has_metadata)
      ARROW_RETURN_NOT_OK(RemoveFolders(*storage_, {metadata, std::string(kMetaFolder) + ".index_defs/"}));
    for (const Instant& instant : failed) ARROW_RETURN_NOT_OK(RollBackForeign(ledger, instant));
    return Load();
  }

  Result<SnapshotPtr> Create(DefinitionPtr definition, std::span<const Segment> existing) override {
    if (!existing.empty())
      return InvalidInput("{} has a {} folder, but is not a Hudi table", storage_->location(), kMetaFolder);
    ARROW_RETURN_NOT_OK(CreateTable(*storage_, *definition));
    Result<SnapshotPtr> created = Load();
    if (created.ok()) return created;
    return Error(ErrorKind::kOutcomeUnknown, "the table was made, but could not be opened: {}",
                 created.status().message());
  }

  Result<SnapshotPtr> Load() override {
    ARROW_ASSIGN_OR_RAISE(Ledger ledger, ReadLedger());
    // Its writer may have died. A table that is read-only waits for the next one.
    if (!ledger.is_published()) std::ignore = Publish(*storage_, *ledger.config(), *ledger.stored());
    return LoadNewest(std::move(ledger), nullptr);
  }

  Result<SnapshotPtr> Refresh(const SnapshotPtr& known) override {
    const HudiSnapshot& snapshot = AsHudi(*known);
    ARROW_ASSIGN_OR_RAISE(const bool current, IsCurrent(snapshot));
    if (current) return known;
    ARROW_ASSIGN_OR_RAISE(Ledger ledger, recent_.Read(*storage_, snapshot.config, snapshot.stored));
    return LoadNewest(std::move(ledger), &snapshot);
  }

  Result<SnapshotPtr> LoadVersion(Version version, const SnapshotPtr& earlier) override {
    const HudiSnapshot* const known = earlier ? &AsHudi(*earlier) : nullptr;
    ARROW_ASSIGN_OR_RAISE(const Ledger ledger,
                          known != nullptr ? recent_.Read(*storage_, known->config, known->stored) : ReadLedger());
    if (known != nullptr && known->record->foreign) {
      const Result<RecordPtr> same = ledger.At(known->version);
      if (!same.ok() || (*same)->through != known->record->through)
        return ledger.Unavailable(
            version, "the table's writer has archived commits, and so the others have new numbers; go by instants");
    }
    ARROW_ASSIGN_OR_RAISE(const RecordPtr record, ledger.At(version));
    return LoadSnapshot(storage_, ledger, record, known, adopting_);
  }

  Result<Version> VersionAt(int64_t unix_millis) override {
    ARROW_ASSIGN_OR_RAISE(const Ledger ledger, ReadLedger());
    return FindVersionAt(ledger, unix_millis);
  }

  Result<Version> VersionAtInstant(const std::string& instant) override {
    ARROW_ASSIGN_OR_RAISE(const Ledger ledger, ReadLedger());
    return FindVersionAtInstant(ledger, instant);
  }

  Result<std::vector<CommitRecord>> History(size_t most) override {
    ARROW_ASSIGN_OR_RAISE(const Ledger ledger, ReadLedger());
    return ReadHistory(ledger, most);
  }

  Result<CommitChanges> ReadChanges(const Snapshot& snapshot) override {
    const Record& record = *AsHudi(snapshot).record;
    return CommitChanges{.unix_millis = record.millis,
                         .changes_rows = record.changes_rows,
                         .redefines = record.redefines,
                         .restores = record.operation == "RESTORE"};
  }

  Result<std::vector<std::string>> RowFiles(const Snapshot& snapshot) const override {
    std::vector<std::string> paths;
    for (const SlicePtr& slice : AsHudi(snapshot).slices) {
      if (slice->has_base()) paths.push_back(slice->files.base->path);
      for (const DataFile& log : slice->files.logs) paths.push_back(log.path);
    }
    return paths;
  }

  std::optional<std::vector<Segment>> ReadOptimized(const Snapshot& snapshot) const override {
    if (snapshot.logs.empty()) return std::nullopt;
    std::vector<Segment> bases;
    for (const SlicePtr& slice : AsHudi(snapshot).slices) {
      if (!slice->has_base() || slice->segments[0].file->rows == 0) continue;
      const auto& file = slice->segments[0].file;
      const auto whole = file->CopyWith(Lazy<Statistics>::Loader(
          [file] { return file->statistics.Get().Map([](const Statistics* known) { return *known; }); }));
      whole->foreign = true;
      bases.push_back({whole});
    }
    return bases;
  }

  std::vector<Status> CheckSources(const Snapshot& snapshot) const override {
    return VerifyLogs(*storage_, AsHudi(snapshot));
  }

  Result<SnapshotPtr> TryCommit(const SnapshotPtr& base, const ChangeSet& changes) override {
    return hudi::TryCommit(storage_, recent_, AsHudi(*base), changes, adopting_);
  }

  Status MakeDurable(Version version) override {
    const auto record = storage_->Edit(RecordPath(version));
    if (Is(record.status(), ErrorKind::kNotFound)) return Status::OK();  // It is another engine's, or long past.
    ARROW_RETURN_NOT_OK(record);
    ARROW_RETURN_NOT_OK((*record)->Sync());
    ARROW_ASSIGN_OR_RAISE(const bool unfinished,
                          storage_->List(kClaimFolder, "").Map([](const auto& names) { return !names.empty(); }));
    return unfinished ? ReadPublished().status() : Status::OK();
  }

  Result<TableFiles> ListFiles(const SnapshotPtr& snapshot) override {
    ARROW_ASSIGN_OR_RAISE(const Ledger ledger, ReadPublished());
    return ListTableFiles(ledger, AsHudi(*snapshot));
  }

  Result<std::unique_ptr<Cleaner>> NewCleaner() override { return MakeCleaner(storage_); }

 private:
  Result<Ledger> ReadLedger() const {
    Result<Ledger> ledger = Ledger::Read(*storage_);
    if (!Is(ledger.status(), ErrorKind::kNotFound)) return ledger;
    ARROW_RETURN_NOT_OK(FinishCreation(*storage_));
    return Ledger::Read(*storage_);
  }

  Result<Ledger> ReadPublished() const {
    ARROW_ASSIGN_OR_RAISE(Ledger ledger, ReadLedger());
    if (!ledger.is_published()) ARROW_RETURN_NOT_OK(Publish(*storage_, *ledger.config(), *ledger.stored()));
    return ledger;
  }

  // Two looks at storage, unless the timeline's folder has changed lately or the table cannot be written to.
  Result<bool> IsCurrent(const HudiSnapshot& snapshot) const {
    if (snapshot.next_record.empty()) return false;
    ARROW_ASSIGN_OR_RAISE(const bool behind, storage_->Exists(snapshot.next_record));
    if (behind) return false;
    const std::optional<uint64_t> stamp = storage_->Stamp(snapshot.config->timeline_folder);
    if (snapshot.writable.ok() && stamp == snapshot.timeline_stamp.load(std::memory_order_relaxed)) return true;
    ARROW_ASSIGN_OR_RAISE(const std::vector<std::string> names, storage_->List(snapshot.config->timeline_folder, ""));
    if (DigestOfTimeline(names) != snapshot.timeline_digest ||
        ReadConfig(*storage_, snapshot.config).ValueOr(nullptr) != snapshot.config)
      return false;
    snapshot.timeline_stamp = stamp.value_or(0);
    return true;
  }

  // A clean may take files from under it, but only once there is a later version.
  Result<SnapshotPtr> LoadNewest(Ledger ledger, const HudiSnapshot* known) const {
    while (true) {
      const Result<HudiSnapshotPtr> snapshot = LoadSnapshot(storage_, ledger, ledger.newest(), known, adopting_);
      if (snapshot.ok()) return *snapshot;
      Result<Ledger> later = Ledger::Read(*storage_, ledger.config(), ledger.stored());
      if (!later.ok() || (later->newest()->version == ledger.newest()->version && later->digest() == ledger.digest()))
        return snapshot.status();
      ledger = *std::move(later);
    }
  }

  std::shared_ptr<Storage> storage_;
  RecentLedger recent_;
  bool adopting_ = false;  // Set before the object is shared.
};

}  // namespace

std::unique_ptr<Format> MakeFormat(std::shared_ptr<Storage> storage) {
  return std::make_unique<HudiFormat>(std::move(storage));
}

}  // namespace lechwe::hudi
