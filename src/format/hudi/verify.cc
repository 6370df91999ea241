#include "format/hudi/verify.h"

#include <arrow/buffer.h>
#include <fmt/format.h>

#include <algorithm>
#include <unordered_map>

#include "format/hudi/merge.h"

namespace lechwe::hudi {
namespace {

// Whether the slice, which may be null, has taken the file's place.
bool IsSuperseded(const DataFile& file, const Instant& commit, const Slice* slice) {
  if (slice == nullptr || !slice->has_base()) return false;
  // A log that is not named for its writer is named for its base file.
  return (file.is_log() && file.instant == commit.time ? commit.order() : file.instant) < slice->files.base->instant;
}

Status VerifyLog(const Storage& storage, const WriteStat& written, int64_t bytes, const Slice* slice) {
  const int64_t end = written.log_offset + written.written_bytes;
  if (bytes < end) return InLog(storage, written.path, Corrupt("it has {} bytes, and its commit wrote {}", bytes, end));
  if (slice == nullptr) return Status::OK();
  for (const auto& [path, damage] : slice->damage) {
    if (path == written.path && damage.begin < end && written.log_offset < damage.end)
      return NotWhole(storage, path, damage);
  }
  return Status::OK();
}

Status VerifyBlocks(Storage& storage, const Slice& slice, const DataFile& log) {
  ARROW_ASSIGN_OR_RAISE(const auto bytes, storage.Map(log.path));
  for (const LogBlock& block : FindBlocks(std::string_view(*bytes)).blocks) {
    if (!slice.log_instants.contains(std::string(block.instant))) continue;
    if (block.kind == LogBlock::Kind::kDelete) ARROW_RETURN_NOT_OK(ReadDeletes(block));
    if (block.kind == LogBlock::Kind::kAvro || block.kind == LogBlock::Kind::kParquet)
      ARROW_RETURN_NOT_OK(ReadRows(block));
  }
  return Status::OK();
}

}  // namespace

Status VerifySlices(const Ledger& ledger, const HudiSnapshot& snapshot, const Listing& listing,
                    const Replacements& replaced) {
  const Record& record = *snapshot.record;
  const bool as_recorded = !record.foreign && DigestOf(FilesOf(snapshot)) == record.digest;
  const auto is_whole = [](const SlicePtr& slice) { return slice->damage.empty(); };
  if (as_recorded && std::ranges::all_of(snapshot.slices, is_whole)) return Status::OK();

  const Storage& storage = ledger.storage();
  const Timeline& timeline = ledger.timeline();
  ARROW_ASSIGN_OR_RAISE(const Instant* const through, ledger.Through(record));
  std::unordered_map<std::string_view, int64_t> sizes;
  for (const DataFile& file : listing.files()) sizes.emplace(file.path, file.bytes);
  std::map<GroupId, const Slice*> slices;
  for (const SlicePtr& slice : snapshot.slices) slices.emplace(slice->files.group, slice.get());
  for (const Instant* instant : timeline.Commits()) {
    if (!timeline.Shows(instant->time, through)) continue;
    ARROW_ASSIGN_OR_RAISE(const CommitMetadata commit, ledger.ReadCommit(*instant));
    for (const WriteStat& written : commit.files) {
      const std::optional<DataFile> file = ParseDataPath(written.path);
      if (!file) continue;
      const auto by = replaced.find(file->group);
      const Slice* const slice = slices[file->group];
      if ((by != replaced.end() && timeline.Shows(by->second, through)) || IsSuperseded(*file, *instant, slice))
        continue;
      const auto size = sizes.find(file->path);
      if (size == sizes.end()) {
        const bool unmarked = !listing.partitions().contains(file->group.partition);
        return Corrupt("data file {}/{}{} is missing", storage.location(), file->path,
                       unmarked ? fmt::format(", or the {} of its folder,", kPartitionMarker) : "");
      }
      if (file->is_log()) ARROW_RETURN_NOT_OK(VerifyLog(storage, written, size->second, slice));
    }
  }
  if (record.foreign || as_recorded) return Status::OK();
  return Corrupt(
      "the data files of {} are not those that version {} had: one is missing, damaged or added; `adopt` takes them as "
      "they are",
      storage.location(), Number(record.version));
}

std::vector<Status> VerifyLogs(Storage& storage, const HudiSnapshot& snapshot) {
  std::vector<Status> problems;
  for (const SlicePtr& slice : snapshot.slices) {
    for (const DataFile& log : slice->files.logs) {
      const Status status = Catching([&] { return VerifyBlocks(storage, *slice, log); });
      if (!status.ok()) problems.push_back(InLog(storage, log.path, status));
    }
  }
  return problems;
}

}  // namespace lechwe::hudi
