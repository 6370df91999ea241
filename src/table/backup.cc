#include "table/backup.h"

#include <arrow/buffer.h>

#include <algorithm>
#include <atomic>
#include <filesystem>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "base/memory.h"
#include "base/parallel.h"
#include "base/stop.h"
#include "table/cleanup/safety.h"

namespace lechwe {
namespace {

constexpr int64_t kMostBufferBytes = 1 << 20;

struct FileToCopy {
  bool needed = false;  // Otherwise it may be missing.
  std::optional<int64_t> bytes;
};
using FilesToCopy = std::map<std::string, FileToCopy>;

Status ListTombstones(const TombstoneStore& store, ManifestId manifest, bool needed, FilesToCopy& files) {
  if (manifest == ManifestId{}) return Status::OK();
  const Result<Tombstones> runs = store.Load(manifest, {});
  if (!needed && Is(runs.status(), ErrorKind::kCorrupt)) return Status::OK();
  ARROW_RETURN_NOT_OK(runs);
  files[store.ManifestPath(manifest)].needed |= needed;
  for (const auto& run : *runs) files[store.RunPath(run->id())].needed |= needed;
  return Status::OK();
}

Result<FilesToCopy> ListAllButLog(const TableState& state, const Snapshot& snapshot, const TableFiles& listed) {
  FilesToCopy files;
  for (const std::string& path : listed.history) files[path];
  for (const std::string& path : listed.needed) files[path].needed = true;
  for (const Segment& segment : snapshot.segments) {
    if (!segment.file->derive) files[segment.file->path] = {true, segment.file->bytes};
  }

  const TombstoneStore store = state.TombstoneFiles(snapshot);
  for (const ManifestId manifest : listed.manifests) ARROW_RETURN_NOT_OK(ListTombstones(store, manifest, false, files));
  ARROW_RETURN_NOT_OK(ListTombstones(store, snapshot.tombstones, true, files));
  return files;
}

class Copier {
 public:
  Copier(Storage& source, Storage& target) : source_(source), target_(target) {}

  Result<BackupReport> Run(TableState& state) {
    const auto no_vacuum = LockCleanup(state, true);  // A table that is read-only gives no lock, and has no vacuums.
    ARROW_ASSIGN_OR_RAISE(const ViewPtr view, CopyIndexOfNewest(state));
    ARROW_ASSIGN_OR_RAISE(const TableFiles listed, state.format().ListFiles(view->snapshot));
    ARROW_ASSIGN_OR_RAISE(const FilesToCopy files, ListAllButLog(state, *view->snapshot, listed));
    ARROW_RETURN_NOT_OK(CopyAll(files));
    for (const std::string& path : listed.log) ARROW_RETURN_NOT_OK(Publish(path));
    return BackupReport{static_cast<int64_t>(view->snapshot->version), files_, bytes_};
  }

 private:
  // Upkeep removes index files as soon as they stop serving, so it waits for this part. Without the lock, which a table
  // that is read-only cannot give, the copy rebuilds any that it lacks.
  Result<ViewPtr> CopyIndexOfNewest(TableState& state) {
    const auto lock = state.LockCompaction(true);
    ARROW_ASSIGN_OR_RAISE(ViewPtr view, state.Newest());
    if (!view->index) return view;
    ARROW_ASSIGN_OR_RAISE(const std::vector<std::string> paths, view->index->ListFiles(view->snapshot->segments));
    FilesToCopy files;
    for (const std::string& path : paths) files[path];
    ARROW_RETURN_NOT_OK(CopyAll(files));
    return view;
  }

  Status CopyAll(const FilesToCopy& files) {
    ARROW_RETURN_NOT_OK(CheckStop());
    std::vector<const FilesToCopy::value_type*> list;
    list.reserve(files.size());
    for (const auto& file : files) list.push_back(&file);
    return ParallelFor(list.size(), [&](size_t i) { return Copy(list[i]->first, list[i]->second); });
  }

  Status Copy(const std::string& path, const FileToCopy& file) {
    const auto in = source_.Open(path);
    if (Is(in.status(), ErrorKind::kNotFound))
      return file.needed ? Corrupt("{}/{} is missing", source_.location(), path) : Status::OK();
    ARROW_RETURN_NOT_OK(in);
    const int64_t size = (*in)->size();
    if (size != file.bytes.value_or(size))
      return Corrupt("{}/{} has {} bytes, and should have {}", source_.location(), path, size, *file.bytes);

    ARROW_ASSIGN_OR_RAISE(const auto out, target_.Create(path));
    const int64_t step = std::clamp<int64_t>(MemoryBudget() / 4 / static_cast<int64_t>(Cores()), 1, kMostBufferBytes);
    Vec<uint8_t> buffer;
    for (int64_t offset = 0; offset < size; offset += step) {
      ARROW_RETURN_NOT_OK(CheckStop());
      buffer.resize(std::min(step, size - offset));
      ARROW_RETURN_NOT_OK((*in)->Read(offset, buffer));
      const std::string_view piece = BytesOf(buffer);
      ARROW_RETURN_NOT_OK(out->Append({&piece, 1}));
    }
    ARROW_RETURN_NOT_OK(out->Finish());
    KeepTime(path);
    Count(size);
    return Status::OK();
  }

  // Other engines go by the times of a log's files, as Hudi does to order commits when it upgrades a table.
  void KeepTime(const std::string& path) const {
    const Result<std::string> from = LocalFolder(source_.location());
    const Result<std::string> to = LocalFolder(target_.location());
    if (!from.ok() || !to.ok()) return;
    std::error_code error;
    const auto time = std::filesystem::last_write_time(std::filesystem::path(*from) / path, error);
    if (!error) std::filesystem::last_write_time(std::filesystem::path(*to) / path, time, error);
  }

  // For a file that must never be seen half written.
  Status Publish(const std::string& path) {
    ARROW_ASSIGN_OR_RAISE(const auto bytes, source_.Map(path));
    ARROW_ASSIGN_OR_RAISE(const bool put, target_.PutIfAbsent(path, std::string_view(*bytes)));
    if (!put) return Error(ErrorKind::kAlreadyExists, "something else has written {}/{}", target_.location(), path);
    Count(bytes->size());
    return Status::OK();
  }

  void Count(int64_t bytes) {
    ++files_;
    bytes_ += bytes;
  }

  Storage& source_;
  Storage& target_;
  std::atomic<int64_t> files_{0};
  std::atomic<int64_t> bytes_{0};
};

}  // namespace

Result<BackupReport> CopyTable(TableState& state, Storage& target) {
  Result<BackupReport> report = Copier(state.storage(), target).Run(state);
  if (report.ok()) return report;
  return At("the backup in " + target.location() + " is unfinished, and should be deleted", report.status());
}

}  // namespace lechwe
