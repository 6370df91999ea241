#include "format/hudi/history.h"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "format/commits.h"

namespace lechwe::hudi {
namespace {

// `describe` gives the point in time of a record.
Result<Version> FindLastOrExplain(const Ledger& ledger, const std::function<bool(const Record&)>& test,
                                  const std::string& wanted,
                                  const std::function<std::string(const Record&)>& describe) {
  ARROW_ASSIGN_OR_RAISE(const std::optional<Version> found, ledger.FindLast(test));
  if (found) return *found;
  ARROW_ASSIGN_OR_RAISE(const Version oldest, ledger.Oldest());
  ARROW_ASSIGN_OR_RAISE(const RecordPtr first, ledger.At(oldest));
  const std::string& table = ledger.storage().location();
  if (oldest == Version{0} && first->state.horizon == 0)
    return Error(ErrorKind::kNotFound, "{} did not exist at {}; it was made at {}", table, wanted, describe(*first));
  return Error(ErrorKind::kNotFound, "the version of {} at {} is no longer available; its history starts at {}", table,
               wanted, describe(*first));
}

}  // namespace

Result<std::vector<CommitRecord>> ReadHistory(const Ledger& ledger, size_t most) {
  // The instants that make no version, by time.
  std::multimap<std::string, std::string> others;
  const auto note = [&](const Instant& instant) {
    others.emplace(instant.time,
                   fmt::format("{}{} {}", instant.completed() ? "" : "pending ", instant.action, instant.time));
  };
  for (const auto& [identity, instant] : ledger.timeline().others()) note(instant);
  for (const auto& [time, instant] : ledger.timeline().writes()) {
    if (!instant.completed()) note(instant);
  }

  std::vector<CommitRecord> commits;
  for (int64_t number = Number(ledger.newest()->version); number >= 0 && commits.size() < most; --number) {
    const Result<RecordPtr> found = ledger.At(Version{number});
    if (Is(found.status(), ErrorKind::kNotFound)) break;
    ARROW_RETURN_NOT_OK(found);
    const Record& record = **found;
    CommitRecord& commit =
        commits.emplace_back(record.version, record.millis, record.operation, record.foreign ? "" : "Lechwe",
                             record.parameters, record.metrics, record.operation == "RESTORE");
    if (record.millis == 0) commit.unix_millis.reset();
    if (record.action.empty()) continue;
    commit.parameters.insert({{"instant", record.through}, {"action", record.action}});
    for (auto other = others.lower_bound(record.through); other != others.end(); other = others.erase(other)) {
      std::string& list = commit.parameters["followedBy"];
      list += (list.empty() ? "" : ", ") + other->second;
    }
  }
  return commits;
}

Result<Version> FindVersionAt(const Ledger& ledger, int64_t unix_millis) {
  return FindLastOrExplain(
      ledger, [&](const Record& record) { return record.millis <= unix_millis; }, DescribeTime(unix_millis),
      [](const Record& record) { return DescribeTime(record.millis); });
}

Result<Version> FindVersionAtInstant(const Ledger& ledger, const std::string& instant) {
  // Where commits are in order of completion, an active one is found by that.
  const Timeline& timeline = ledger.timeline();
  const Instant* const named = timeline.FindWrite(instant);
  const auto is_no_later = [&](const Record& record) {
    const Instant* const through = timeline.FindWrite(record.through);
    return named != nullptr && named->completed() && through != nullptr ? !named->Precedes(*through)
                                                                        : record.through <= instant;
  };
  ARROW_ASSIGN_OR_RAISE(const Version last, FindLastOrExplain(ledger, is_no_later, instant,
                                                              [](const Record& record) { return record.through; }));
  // The versions after a commit that have no instant of their own may be later than the one asked for.
  ARROW_ASSIGN_OR_RAISE(const RecordPtr found, ledger.At(last));
  const int64_t millis = MillisOfInstant(instant, *ledger.config());
  ARROW_ASSIGN_OR_RAISE(const std::optional<Version> exact, ledger.FindLast([&](const Record& record) {
    return record.version <= last &&
           (record.through != found->through || !record.action.empty() || record.millis <= millis);
  }));
  return exact.value_or(last);
}

Result<TableFiles> ListTableFiles(const Ledger& ledger, const HudiSnapshot& snapshot) {
  const Config& config = *ledger.config();
  const Timeline& timeline = ledger.timeline();
  ARROW_ASSIGN_OR_RAISE(const Instant* const through, ledger.Through(*snapshot.record));
  ARROW_ASSIGN_OR_RAISE(const std::vector<StoredFile> stored, ledger.storage().ListAll());
  TableFiles files;
  std::map<GroupId, std::string> bases;
  for (const SlicePtr& slice : snapshot.slices) {
    bases[slice->files.group] = slice->has_base() ? slice->files.base->instant : "";
    if (slice->has_base()) files.needed.insert(slice->files.base->path);
    for (const DataFile& log : slice->files.logs) files.needed.insert(log.path);
  }
  const Listing listing(stored);
  for (const DataFile& file : listing.files()) {
    // Any other log of a current slice is later than the version, or was never committed.
    const auto base = bases.find(file.group);
    if (timeline.Shows(file.instant, through) && (base == bases.end() || file.instant < base->second))
      files.history.insert(file.path);
  }
  for (const StoredFile& file : stored) {
    const std::string folder = std::string(FolderOf(file.path));
    const bool is_marker =
        listing.partitions().contains(folder) && file.path.find(kPartitionMarker, folder.size()) != std::string::npos;
    const bool is_aside = file.path.starts_with(kMetaFolder) && !file.path.starts_with(kStateFolder) &&
                          folder + "/" != kMetaFolder && folder + "/" != config.timeline_folder;
    if (is_marker || is_aside) files.history.insert(file.path);
  }

  const auto add_instant = [&](const Instant& instant) {
    for (const std::string& name : {instant.requested_name, instant.inflight_name, instant.completed_name}) {
      if (!name.empty()) files.needed.insert(config.timeline_folder + name);
    }
  };
  for (const auto& [time, instant] : timeline.writes()) {
    if (timeline.Shows(time, through)) add_instant(instant);
  }
  for (const auto& [identity, instant] : timeline.others()) {
    const bool is_tag = snapshot.tags.contains(instant.time) ||
                        std::ranges::count(std::views::values(snapshot.record->state.savepoints), instant.time) > 0;
    if (instant.completed() && (instant.action != kSavepoint || is_tag)) add_instant(instant);
  }
  ARROW_ASSIGN_OR_RAISE(Version version, ledger.Oldest());
  for (; snapshot.stored && version <= snapshot.stored->version; version = After(version)) {
    ARROW_ASSIGN_OR_RAISE(const RecordPtr record, ledger.At(version));
    files.manifests.insert(ManifestId{record->state.tombstones});
    // With its first record alone, the copy would open as a table that has just been made.
    if (version > Version{0}) files.needed.insert(RecordPath(version));
    if (version == Version{0}) files.log.push_back(RecordPath(version));
  }
  files.log.emplace_back(kConfigPath);
  return files;
}

}  // namespace lechwe::hudi
