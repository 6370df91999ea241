#include "format/hudi/snapshot.h"

#include <arrow/buffer.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "base/bytes.h"
#include "base/parallel.h"
#include "format/hudi/schema_change.h"
#include "format/hudi/verify.h"
#include "schema/names.h"
#include "schema/settings.h"

namespace lechwe::hudi {
namespace {

// Reading more records than this takes longer than listing a table of some size.
constexpr int64_t kMostRecordsFollowed = 200;

class SnapshotLoader {
 public:
  SnapshotLoader(const std::shared_ptr<Storage>& storage, const Ledger& ledger, const RecordPtr& record,
                 const HudiSnapshot* known)
      : storage_(storage), ledger_(ledger), config_(*ledger.config()), record_(*record), known_(known) {
    next_.config = ledger.config();
    next_.record = record;
  }

  Result<HudiSnapshotPtr> Run(bool adopting) {
    ARROW_ASSIGN_OR_RAISE(through_, ledger_.Through(record_));
    if (through_ == nullptr && record_.state.horizon > Number(record_.version))
      return ledger_.Unavailable(record_.version, "the timeline has been archived since");
    ARROW_RETURN_NOT_OK(At(storage_->location(), Define()));
    if (!Follow()) ARROW_RETURN_NOT_OK(List());
    ListSegments();
    ReadState();
    if (record_.version == ledger_.newest()->version) ARROW_RETURN_NOT_OK(ReadServices());
    next_.writable = At(storage_->location(), CheckConfigWritable(config_, adopting) & next_.writable & CheckSlices() &
                                                  (adopting ? Status::OK() : CheckAdopted()));
    return std::move(result_);
  }

 private:
  Status Define() {
    ARROW_ASSIGN_OR_RAISE(const Defined defined,
                          ReadDefinition(config_, record_, known_ != nullptr ? known_->definition : nullptr));
    next_.definition = defined.table;
    next_.writable = defined.writable;
    if (!record_.foreign) return Status::OK();  // Lechwe writes to no table that has it.
    ARROW_ASSIGN_OR_RAISE(const bool by_id, HasSchemaOnRead(*storage_));
    if (by_id)
      next_.writable &= Error(ErrorKind::kUnsupported, "writing with hoodie.schema.on.read.enable is not supported");
    return Status::OK();
  }

  // Without a listing, if all the commits since the known version are Lechwe's. False if that fails in any way.
  bool Follow() {
    if (known_ == nullptr || known_->config != next_.config || record_.foreign) return false;
    const int64_t count = Number(record_.version) - Number(known_->version);
    if (count < 0 || count > kMostRecordsFollowed) return false;
    std::vector<SliceFiles> files = FilesOf(*known_);
    for (Version version = After(known_->version); version <= record_.version; version = After(version)) {
      const Result<RecordPtr> record = version == record_.version ? next_.record : ledger_.At(version);
      if (!record.ok() || (*record)->foreign) return false;
      ApplyCommit(**record, files);
    }
    return LoadSlices(files).ok() && DigestOf(FilesOf(next_)) == record_.digest &&
           std::ranges::all_of(next_.slices, [](const SlicePtr& slice) { return slice->damage.empty(); });
  }

  Status List() {
    ARROW_ASSIGN_OR_RAISE(const std::vector<StoredFile> files, storage_->ListAll());
    const Listing listing(files);
    ARROW_ASSIGN_OR_RAISE(const Replacements replaced, ReadReplacements(ledger_));
    ARROW_RETURN_NOT_OK(LoadSlices(listing.SlicesAt(ledger_.timeline(), through_, replaced)));
    Status whole = VerifySlices(ledger_, next_, listing, replaced);
    std::erase_if(next_.slices, [](const SlicePtr& slice) { return !slice->has_base() && slice->files.logs.empty(); });
    if (!Is(whole, ErrorKind::kCorrupt) || record_.version == ledger_.newest()->version) return whole;
    return ledger_.Unavailable(record_.version, whole.message());
  }

  Status LoadSlices(const std::vector<SliceFiles>& files) {
    const bool reuses = known_ != nullptr && known_->definition == next_.definition &&
                        known_->record->state.unique_through == record_.state.unique_through;
    const SliceLoader loader{storage_,           next_.config, next_.definition,           record_.state,
                             ledger_.timeline(), through_,     ledger_.stored() != nullptr};
    next_.slices.assign(files.size(), nullptr);
    const auto load = [&](size_t i) {
      SlicePtr known;
      if (reuses) {
        const auto found =
            std::ranges::lower_bound(known_->slices, files[i].group, {},
                                     [](const SlicePtr& slice) -> const GroupId& { return slice->files.group; });
        if (found != known_->slices.end() && (*found)->files.group == files[i].group) known = *found;
      }
      return loader.Load(files[i], known).Value(&next_.slices[i]);
    };
    ARROW_RETURN_NOT_OK(ParallelFor(files.size(), load, !reuses || record_.foreign));
    std::erase(next_.slices, nullptr);
    return Status::OK();
  }

  void ListSegments() {
    for (uint32_t i = 0; i < next_.slices.size(); ++i) {
      const Slice& slice = *next_.slices[i];
      for (uint32_t k = 0; k < slice.segments.size(); ++k) {
        if (slice.segments[k].live_rows() > 0) next_.origins.push_back({i, k});
      }
      if (slice.files.logs.empty()) continue;
      next_.logs[slice.id()] = {std::ssize(slice.files.logs), slice.log_records,
                                slice.has_base() ? slice.segments[0].file->rows : 0,
                                slice.has_base() ? slice.files.base->bytes : 0};
    }
    std::ranges::stable_sort(next_.origins, {}, [&](HudiSnapshot::Origin origin) -> const std::string& {
      return next_.slices[origin.slice]->ages[origin.segment];
    });
    for (const auto [slice, segment] : next_.origins) next_.segments.push_back(next_.slices[slice]->segments[segment]);
  }

  void ReadState() {
    const State& state = record_.state;
    next_.version = record_.version;
    next_.writer_marks = state.marks;
    next_.tombstones = ManifestId{state.tombstones};
    if (state.flushed >= 0) next_.flushed = static_cast<LogFileNumber>(state.flushed);
    for (const auto& [name, version] : state.tags) next_.tags[name] = Version{version};
    next_.horizon = Version{state.horizon};
    next_.erased = Version{state.erased};
    next_.vacuumed_millis = state.vacuumed_millis;
    next_.copy_on_write = !config_.merge_on_read;
    if (config_.meta_columns) next_.carried_columns = {kMetaColumns[kCommitTimeColumn]};
  }

  Result<Version> FirstVersionFrom(const std::string& instant) const {
    ARROW_ASSIGN_OR_RAISE(const auto before,
                          ledger_.FindLast([&](const Record& record) { return record.through < instant; }));
    return before ? std::min(After(*before), record_.version) : ledger_.Oldest();
  }

  // Another engine's savepoints are tags that their instants name, and its cleans move the horizon.
  Status ReadServices() {
    next_.stored = ledger_.stored();
    next_.next_record = RecordPath(next_.stored ? After(next_.stored->version) : Version{0});
    next_.timeline_digest = ledger_.digest();
    next_.timeline_stamp = ledger_.stamp().value_or(0);
    std::set<std::string> own;
    for (const auto& [tag, instant] : record_.state.savepoints) own.insert(instant);
    for (const Instant* savepoint : ledger_.timeline().Completed(kSavepoint)) {
      if (own.contains(savepoint->time) ||
          std::ranges::count(record_.withdraw, config_.timeline_folder + savepoint->completed_name) > 0)
        continue;
      ARROW_ASSIGN_OR_RAISE(const Version version, FirstVersionFrom(savepoint->time));
      next_.tags.try_emplace(savepoint->time, version);
    }
    const std::vector<const Instant*> cleans = ledger_.timeline().Completed(kClean);
    if (!record_.foreign || cleans.empty()) return Status::OK();
    ARROW_ASSIGN_OR_RAISE(const auto bytes, ledger_.ReadInstant(*cleans.back()));
    const Result<std::string> earliest = ReadEarliestRetained(std::string_view(*bytes));
    // If it cannot be read, the versions that have lost files still say so.
    if (earliest.ValueOr("").empty()) return Status::OK();
    ARROW_ASSIGN_OR_RAISE(const Version retained, FirstVersionFrom(*earliest));
    next_.horizon = std::max(next_.horizon, retained);
    return Status::OK();
  }

  Status CheckSlices() const {
    for (const SlicePtr& slice : next_.slices) {
      const GroupId& group = slice->files.group;
      if (!slice->has_place)
        return Error(ErrorKind::kUnsupported, "the folder {} does not spell a partition as Lechwe would",
                     Quote(group.partition));
      // Its writers would not look for a key anywhere but in its bucket's group.
      if (!slice->own_base && group.file_id.starts_with("00000") && group.file_id.find_first_not_of("0123456789") == 8)
        return Error(ErrorKind::kUnsupported, "writing to a table with Hudi's bucket index is not supported");
    }
    return Status::OK();
  }

  Status CheckAdopted() const {
    const TableDefinition& table = *next_.definition;
    if (!ledger_.stored() && !config_.Get(kIdProperty).empty()) {
      return Corrupt(
          "{} has gone, and with it the table's settings, deleted keys and batch numbers; `adopt` starts afresh",
          kRecordFolder);
    }
    const auto in_key = [&](int column) { return std::ranges::count(table.key, column) > 0; };
    if (table.key.empty() || table.properties.contains(kKeyProperty) || std::ranges::all_of(table.partition, in_key))
      return Status::OK();
    const std::string key = fmt::to_string(fmt::join(config_.key, ","));
    return Error(
        ErrorKind::kUnsupported,
        "Hudi may keep a key unique only within its partition, so `adopt` the table before writing to it: with "
        "the key {} if keys are unique across partitions, and otherwise with that and its partition columns",
        key);
  }

  const std::shared_ptr<Storage>& storage_;
  const Ledger& ledger_;
  const Config& config_;
  const Record& record_;
  const HudiSnapshot* known_;
  const Instant* through_ = nullptr;
  HudiSnapshotPtr result_ = std::make_shared<HudiSnapshot>();
  HudiSnapshot& next_ = *result_;
};

}  // namespace

uint64_t DigestOf(const std::vector<SliceFiles>& slices) {
  uint64_t digest = 0;
  for (const SliceFiles& slice : slices) {
    if (slice.base) digest += HashBytes(slice.base->path, slice.base->bytes);
    for (const DataFile& log : slice.logs) digest += HashBytes(log.path, log.bytes);
  }
  return digest;
}

std::vector<SliceFiles> FilesOf(const HudiSnapshot& snapshot) {
  std::vector<SliceFiles> files;
  files.reserve(snapshot.slices.size());
  for (const SlicePtr& slice : snapshot.slices) files.push_back(slice->files);
  return files;
}

void ApplyCommit(const Record& record, std::vector<SliceFiles>& slices) {
  std::set<GroupId> replaced;
  for (const auto& [partition, file_id] : record.replaced) replaced.insert({partition, file_id});
  std::erase_if(slices, [&](const SliceFiles& slice) { return replaced.contains(slice.group); });
  const auto old = std::ssize(slices);
  for (const auto& [path, bytes] : record.files) {
    const std::optional<DataFile> file = ParseDataPath(path, bytes);
    if (!file) continue;  // The digest will not match.
    auto slice = std::ranges::lower_bound(slices.begin(), slices.begin() + old, file->group, {}, &SliceFiles::group);
    if (slice == slices.begin() + old || slice->group != file->group)
      slice = slices.insert(slices.end(), {file->group});
    if (file->is_log()) {
      slice->logs.push_back(*file);
    } else {
      *slice = {file->group, file};
    }
  }
  if (std::ssize(slices) > old) std::ranges::sort(slices, {}, &SliceFiles::group);
}

Status CheckConfigWritable(const Config& config, bool adopting) {
  if (!config.writable.ok() || !config.metadata_table || adopting) return config.writable;
  return Error(ErrorKind::kUnsupported,
               "the table has a metadata table, whose readers would miss Lechwe's files; `adopt` removes it, and Hudi "
               "builds it again");
}

Result<HudiSnapshotPtr> LoadSnapshot(const std::shared_ptr<Storage>& storage, const Ledger& ledger,
                                     const RecordPtr& record, const HudiSnapshot* known, bool adopting) {
  return SnapshotLoader(storage, ledger, record, known).Run(adopting);
}

}  // namespace lechwe::hudi
