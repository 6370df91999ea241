#include "table/history/past.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/parallel.h"
#include "schema/names.h"
#include "table/handle.h"

namespace lechwe {
namespace {

Result<Version> ChooseVersion(TableState& state, const Snapshot& newest, const OpenOptions& options) {
  if (options.version) return Version{*options.version};
  if (options.as_of_millis) return state.format().VersionAt(*options.as_of_millis);
  if (!options.as_of_instant.empty()) return state.format().VersionAtInstant(options.as_of_instant);
  if (const auto tag = newest.tags.find(options.tag); tag != newest.tags.end()) return tag->second;
  return Error(ErrorKind::kNotFound, "{} has no tag {}", state.storage().location(), Quote(options.tag));
}

}  // namespace

Status Unavailable(const Storage& storage, Version version, std::string_view why) {
  return Error(ErrorKind::kNotFound, "version {} of {} is no longer available; {}", static_cast<int64_t>(version),
               storage.location(), why);
}

Status CheckFilesExist(TableState& state, const Snapshot& snapshot) {
  constexpr size_t kFilesPerTask = 256;
  ARROW_ASSIGN_OR_RAISE(const std::vector<std::string> paths, state.format().RowFiles(snapshot));
  return ParallelRanges(paths.size(), kFilesPerTask, [&](size_t begin, size_t end) -> Status {
    for (const std::string& path : std::span(paths).subspan(begin, end - begin)) {
      ARROW_ASSIGN_OR_RAISE(const bool exists, state.storage().Exists(path));
      if (!exists) return Unavailable(state.storage(), snapshot.version, "its file " + path + " has gone");
    }
    return Status::OK();
  });
}

Result<Format::SnapshotPtr> LoadRetained(TableState& state, const Format::SnapshotPtr& newest, Version version) {
  const bool tagged = std::ranges::any_of(newest->tags, [&](const auto& tag) { return tag.second == version; });
  if (Version{0} <= version && version < newest->horizon && !tagged) {
    return Unavailable(state.storage(), version,
                       fmt::format("the oldest is {}", static_cast<int64_t>(newest->horizon)));
  }
  ARROW_ASSIGN_OR_RAISE(Format::SnapshotPtr snapshot, state.format().LoadVersion(version, newest));
  ARROW_RETURN_NOT_OK(CheckFilesExist(state, *snapshot));
  return snapshot;
}

Result<std::shared_ptr<TableState>> OpenAsAsked(const std::shared_ptr<Storage>& storage, const OpenOptions& options) {
  const auto ways = std::ranges::count(std::array{options.version.has_value(), options.as_of_millis.has_value(),
                                                  !options.as_of_instant.empty(), !options.tag.empty()},
                                       true);
  if (ways > 1) return InvalidInput("give only one of a version, a time, an instant and a tag");
  ARROW_ASSIGN_OR_RAISE(auto state, TableState::Open(storage));
  if (ways == 0) return state;
  const Format::SnapshotPtr newest = state->Known()->snapshot;
  ARROW_ASSIGN_OR_RAISE(const Version version, ChooseVersion(*state, *newest, options));
  ARROW_ASSIGN_OR_RAISE(Format::SnapshotPtr snapshot, LoadRetained(*state, newest, version));
  return state->Pin(std::move(snapshot));
}

Result<std::vector<HistoryEntry>> Table::History(std::optional<int64_t> limit) const {
  return WithHandle([&](Handle& handle) -> Result<std::vector<HistoryEntry>> {
    if (limit && *limit < 0) return InvalidInput("a limit cannot be negative, and {} is", *limit);
    TableState& state = *handle.state;
    ARROW_ASSIGN_OR_RAISE(const ViewPtr view, state.Newest());
    ARROW_ASSIGN_OR_RAISE(const Format::SnapshotPtr newest, state.pinned() ? state.format().Load() : view->snapshot);
    std::map<Version, std::vector<std::string>> tags;
    for (const auto& [name, version] : newest->tags) tags[version].push_back(name);
    ARROW_ASSIGN_OR_RAISE(std::vector<CommitRecord> records, state.format().History(limit.value_or(INT64_MAX)));
    std::vector<HistoryEntry> entries;
    entries.reserve(records.size());
    for (CommitRecord& record : records) {
      entries.push_back({static_cast<int64_t>(record.version), record.unix_millis, std::move(record.operation),
                         std::move(record.engine), std::move(record.parameters), std::move(record.metrics),
                         std::move(tags[record.version])});
    }
    return entries;
  });
}

}  // namespace lechwe
