#include "format/delta/log_cleanup.h"

#include <algorithm>
#include <chrono>
#include <functional>
#include <limits>
#include <ranges>
#include <set>
#include <thread>
#include <tuple>

#include "base/clock.h"
#include "format/cleaner.h"
#include "format/delta/checkpoint.h"

namespace lechwe::delta {
namespace {

using Kind = LogFileName::Kind;

// Whether the version can be read from a checkpoint alone.
Result<bool> HasSoundCheckpoint(Storage& storage, const LogListing& log, Version version) {
  for (const CheckpointFiles& checkpoint :
       std::ranges::equal_range(log.checkpoints, version, {}, &CheckpointFiles::version)) {
    LogState state(Removes::kSkip);
    const Status read = ReadCheckpoint(storage, checkpoint, state).status();
    if (!Is(read, ErrorKind::kCorrupt)) ARROW_RETURN_NOT_OK(read);
    if (read.ok() && state.table().protocol && state.table().metadata) return true;
  }
  return false;
}

Result<Version> FindStart(Storage& storage, const LogListing& log, Version oldest) {
  for (const CheckpointFiles& checkpoint : std::views::reverse(log.checkpoints)) {
    if (checkpoint.version > oldest) continue;
    ARROW_ASSIGN_OR_RAISE(const bool sound, HasSoundCheckpoint(storage, log, checkpoint.version));
    if (sound) return checkpoint.version;
  }
  return Version{0};
}

Status CheckpointTagged(const std::shared_ptr<Storage>& storage, const LogListing& log, Version version) {
  ARROW_ASSIGN_OR_RAISE(const bool has_one, HasSoundCheckpoint(*storage, log, version));
  if (has_one) return Status::OK();
  ARROW_ASSIGN_OR_RAISE(const Replay replay, ReplayListing(*storage, log, version, Removes::kSkip));
  ARROW_ASSIGN_OR_RAISE(const DeltaSnapshotPtr snapshot, MakeSnapshot(storage, replay, nullptr));
  ARROW_RETURN_NOT_OK(WriteFirstCheckpoint(*storage, *snapshot, false));
  // A damaged one may have had the name.
  LogState state(Removes::kSkip);
  return ReadCheckpoint(*storage, {version, {CheckpointPath(version)}}, state).status();
}

// The files of the versions that `goes` picks, and then the sidecars from before a time that no other checkpoint names.
Result<std::vector<StoredFile>> Choose(Storage& storage, std::span<const StoredFile> files, const LogListing& log,
                                       const std::function<bool(Version, Kind)>& goes, int64_t sidecars_before) {
  std::vector<StoredFile> chosen;
  std::vector<StoredFile> sidecars;
  for (const StoredFile& file : files) {
    if (const std::optional<LogFileName> name = ParseLogPath(file.path)) {
      if (goes(name->version, name->kind)) chosen.push_back(file);
    } else if (file.modified_millis < sidecars_before && file.path.ends_with(".parquet") &&
               std::string_view(file.path).substr(0, file.path.rfind('/') + 1) == kSidecarFolder) {
      sidecars.push_back(file);
    }
  }
  std::ranges::sort(chosen, {}, &StoredFile::path);
  if (sidecars.empty()) return chosen;

  std::set<std::string> named;
  for (const CheckpointFiles& checkpoint : log.checkpoints) {
    if (goes(checkpoint.version, Kind::kCheckpoint)) continue;
    ARROW_ASSIGN_OR_RAISE(const std::vector<std::string> paths, ListSidecars(storage, checkpoint));
    named.insert(paths.begin(), paths.end());
  }
  std::ranges::copy_if(sidecars, std::back_inserter(chosen),
                       [&](const StoredFile& file) { return !named.contains(file.path); });
  return chosen;
}

// Some engines fail on a hint to a checkpoint that has gone, and none does without a hint.
bool HintIsBefore(Storage& storage, Version start) {
  const std::optional<CheckpointHint> hint = ReadHint(storage);
  return hint && hint->version < start;
}

}  // namespace

Result<std::vector<StoredFile>> ListExpiredLog(const std::shared_ptr<Storage>& storage,
                                               std::span<const StoredFile> files, const LogListing& log,
                                               const Snapshot& newest, Version oldest, bool prepare) {
  ARROW_ASSIGN_OR_RAISE(const Version start, FindStart(*storage, log, oldest));
  std::set<Version> tagged;
  for (const auto& [name, version] : newest.tags) {
    if (version < start) tagged.insert(version);
  }
  const auto goes = [&](Version version, Kind kind) {
    return version < start && (kind != Kind::kCheckpoint || !tagged.contains(version));
  };
  ARROW_ASSIGN_OR_RAISE(std::vector<StoredFile> expired,
                        Choose(*storage, files, log, goes, UnixMillis() - kUncommittedFileMillis));
  if (expired.empty()) return expired;
  if (const auto hint = std::ranges::find(files, kHintPath, &StoredFile::path);
      hint != files.end() && HintIsBefore(*storage, start)) {
    expired.insert(expired.begin(), *hint);
  }
  if (!prepare) return expired;
  for (const Version version : tagged) ARROW_RETURN_NOT_OK(CheckpointTagged(storage, log, version));
  return expired;
}

Result<std::vector<std::string>> RestartLogAt(Storage& storage, const DeltaSnapshot& erased) {
  constexpr int64_t kClockTicksMillis = 50;
  const auto safe_at =
      std::chrono::steady_clock::now() + std::chrono::milliseconds(kLeastEntryLifeMillis + kClockTicksMillis);
  const Version start = erased.version;
  ARROW_RETURN_NOT_OK(WriteFirstCheckpoint(storage, erased, true));
  LogState state(Removes::kKeep);
  ARROW_RETURN_NOT_OK(ReadCheckpoint(storage, {start, {CheckpointPath(start)}}, state));
  if (!state.RemovesSince(std::numeric_limits<int64_t>::min()).empty()) {
    return Error(ErrorKind::kIo, "another engine wrote {}/{} meanwhile", storage.location(), CheckpointPath(start));
  }

  ARROW_ASSIGN_OR_RAISE(const std::vector<StoredFile> files, storage.ListAll());
  ARROW_ASSIGN_OR_RAISE(const LogListing log, ListLog(storage, start));
  const auto goes = [&](Version version, Kind /*kind*/) { return version < start; };
  ARROW_ASSIGN_OR_RAISE(const std::vector<StoredFile> earlier,
                        Choose(storage, files, log, goes, std::numeric_limits<int64_t>::max()));
  std::vector<std::string> paths;
  if (HintIsBefore(storage, start)) paths.emplace_back(kHintPath);
  for (const StoredFile& file : earlier) paths.push_back(file.path);
  // What any engine left of an entry or a checkpoint that it did not finish.
  for (const StoredFile& file : files) {
    if (!file.path.starts_with(kLogFolder)) continue;
    const std::string_view name = std::string_view(file.path).substr(std::string_view(kLogFolder).size());
    const bool own_folder = name.find('/') == std::string_view::npos || file.path.starts_with(kSidecarFolder);
    if ((own_folder && name.ends_with(".tmp")) || name.starts_with(".tmp/")) paths.push_back(file.path);
  }
  std::this_thread::sleep_until(safe_at);
  return paths;
}

}  // namespace lechwe::delta
