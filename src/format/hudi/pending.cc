#include "format/hudi/pending.h"

#include <arrow/buffer.h>
#include <arrow/util/string.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <tuple>

#include "format/hudi/listing.h"
#include "format/hudi/log_file.h"
#include "format/hudi/slice.h"
#include "schema/exact.h"

namespace lechwe::hudi {
namespace {

// The inflight file goes first, so that what a crash leaves is an instant that has not begun.
Status RemovePending(Storage& storage, const Config& config, const Instant& instant) {
  for (const std::string& name : {instant.inflight_name, instant.requested_name}) {
    if (name.empty()) continue;
    const std::string path = config.timeline_folder + name;
    ARROW_RETURN_NOT_OK(storage.RemoveAll(std::array{path, ChecksumPath(path)}));
  }
  return Status::OK();
}

Status RollBackIfLost(Storage& storage, const Config& config, const std::string& time, Version committed) {
  const auto claim = storage.Read(kClaimFolder + time);
  if (Is(claim.status(), ErrorKind::kNotFound)) return Status::OK();
  ARROW_RETURN_NOT_OK(claim);
  const std::vector<std::string_view> parts = arrow::internal::SplitString(std::string_view(**claim), '\0');
  if (ToInteger(parts[0]).value_or(0) > Number(committed)) return Status::OK();
  // Any commit of its version or an earlier one has been published by now.
  ARROW_ASSIGN_OR_RAISE(const Timeline timeline, Timeline::Read(storage, config));
  const Instant* const instant = timeline.FindWrite(time);
  if (instant == nullptr || instant->completed()) return storage.Remove(kClaimFolder + time);
  std::vector<std::string> paths;
  for (const std::string_view path : std::span(parts).subspan(1)) {
    const std::string text(path);
    if (ParseDataPath(text) && !path.starts_with('/') && ("/" + text).find("/../") == std::string::npos)
      paths.push_back(text);
  }
  return RollBackOwn(storage, config, *instant, paths);
}

// A log that has other blocks too cannot go. Gives the paths that can.
Result<std::vector<std::string>> UndoLogs(const Ledger& ledger, const Listing& listing, const std::string& time) {
  std::vector<std::string> whole;
  std::map<std::pair<GroupId, std::string>, int32_t> shared;  // The last version of each slice that has such a log.
  for (const DataFile& file : listing.files()) {
    if (!file.is_log()) continue;
    ARROW_ASSIGN_OR_RAISE(const auto bytes, ledger.storage().Map(file.path));
    const std::vector<LogBlock> blocks = FindBlocks(std::string_view(*bytes)).blocks;
    const auto count = std::ranges::count(blocks, time, &LogBlock::instant);
    if (count > 0 && count == std::ssize(blocks)) whole.push_back(file.path);
    if ((count > 0 && count < std::ssize(blocks)) || shared.contains({file.group, file.instant}))
      shared[{file.group, file.instant}] = file.log_version;
  }
  for (const auto& [slice, version] : shared) {
    Bytes command;
    AppendRollbackBlock(NextInstant(ledger.timeline().latest(), *ledger.config()), time, command);
    ARROW_RETURN_NOT_OK(
        ledger.storage().PutIfAbsent(LogPath(slice.first, "1-0-1", slice.second, version + 1), BytesOf(command)));
  }
  return whole;
}

}  // namespace

Result<bool> Claim(Storage& storage, const std::string& instant, Version version, std::span<const std::string> paths) {
  std::string text = std::to_string(Number(version)) + '\0';
  for (const std::string& path : paths) text += path + '\0';
  return storage.PutIfAbsent(kClaimFolder + instant, text);
}

Status RollBackOwn(Storage& storage, const Config& config, const Instant& instant, std::span<const std::string> paths) {
  for (const std::string& path : paths) RemoveResolved(storage, SegmentPathOfLog(path));
  ARROW_RETURN_NOT_OK(storage.RemoveAll(paths));
  ARROW_RETURN_NOT_OK(RemovePending(storage, config, instant));
  return storage.Remove(kClaimFolder + instant.time);
}

Status Publish(Storage& storage, const Config& config, const Record& record) {
  const std::string own = record.action.empty() ? "" : record.through;
  ARROW_ASSIGN_OR_RAISE(const std::vector<std::string> claims, storage.List(kClaimFolder, ""));
  for (const std::string& time : claims) {
    if (time != own && !time.starts_with('.'))
      ARROW_RETURN_NOT_OK(RollBackIfLost(storage, config, time, record.version));
  }
  for (const auto& [path, contents] : record.publish) {
    ARROW_ASSIGN_OR_RAISE(const bool put, storage.PutIfAbsent(path, contents));
    if (put) continue;
    // Whoever was first may not have got as far as its sync.
    ARROW_ASSIGN_OR_RAISE(const auto file, storage.Edit(path));
    ARROW_RETURN_NOT_OK(file->Sync());
  }
  if (!record.withdraw.empty()) ARROW_RETURN_NOT_OK(storage.RemoveAll(record.withdraw));
  if (!own.empty()) std::ignore = storage.Remove(kClaimFolder + own);  // Or the next commit does.
  return Status::OK();
}

Result<std::vector<Instant>> FindForeignWrites(Storage& storage, const Config& config, const Timeline& timeline) {
  std::vector<Instant> foreign;
  for (const auto& [time, instant] : timeline.writes()) {
    if (instant.completed()) continue;
    ARROW_ASSIGN_OR_RAISE(const bool claimed, storage.Exists(kClaimFolder + time));
    if (!claimed) foreign.push_back(instant);
  }
  if (foreign.empty()) return foreign;
  // A claim goes once its instant is completed or rolled back.
  ARROW_ASSIGN_OR_RAISE(const Timeline now, Timeline::Read(storage, config));
  std::erase_if(foreign, [&](const Instant& instant) {
    return now.FindWrite(instant.time) == nullptr || now.FindWrite(instant.time)->completed();
  });
  return foreign;
}

Status CheckCanRollBack(Storage& storage, const Config& config, const Instant& instant) {
  bool planned = instant.action != kCommit && instant.action != kDeltaCommit && instant.action != kReplaceCommit;
  if (instant.action == kReplaceCommit && !instant.requested_name.empty()) {
    ARROW_ASSIGN_OR_RAISE(const auto request, storage.Read(config.timeline_folder + instant.requested_name));
    // The operation is the request's first field, as Avro spells a string, and the schema has no such bytes.
    planned = std::string_view(*request).find(
                  "\x0e"
                  "CLUSTER") != std::string_view::npos;
  }
  if (!planned) return Status::OK();
  return Error(ErrorKind::kUnsupported, "{} has the pending {} {}; let the engine that planned it run it or cancel it",
               storage.location(), instant.action == kReplaceCommit ? kClustering : instant.action, instant.time);
}

Status RollBackForeign(const Ledger& ledger, const Instant& instant) {
  Storage& storage = ledger.storage();
  ARROW_RETURN_NOT_OK(CheckCanRollBack(storage, *ledger.config(), instant));
  ARROW_ASSIGN_OR_RAISE(const std::vector<StoredFile> files, storage.ListAll());
  const Listing listing(files);
  std::vector<std::string> paths;
  if (ledger.config()->layout == Layout::kFlat)
    ARROW_RETURN_NOT_OK(UndoLogs(ledger, listing, instant.time).Value(&paths));
  for (const DataFile& file : listing.files()) {
    if (file.instant == instant.time) paths.push_back(file.path);
  }
  for (size_t i = 0, count = paths.size(); i < count; ++i) paths.push_back(ChecksumPath(paths[i]));
  const std::string markers = fmt::format("{}.temp/{}/", kMetaFolder, instant.time);
  for (const StoredFile& file : files) {
    if (file.path.starts_with(markers)) paths.push_back(file.path);
  }
  ARROW_RETURN_NOT_OK(storage.RemoveAll(paths));
  return RemovePending(storage, *ledger.config(), instant);
}

}  // namespace lechwe::hudi
