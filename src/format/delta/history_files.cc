#include "format/delta/history_files.h"

#include <arrow/buffer.h>

#include <algorithm>
#include <utility>

#include "format/delta/checkpoint.h"
#include "format/delta/deletion_vector.h"
#include "format/delta/log_entry.h"
#include "format/delta/paths.h"

namespace lechwe::delta {
namespace {

bool IsLost(const Status& status) { return Is(status, ErrorKind::kNotFound) || Is(status, ErrorKind::kCorrupt); }

// A file outside the table is left out. Lechwe cannot read a version that has one.
void NoteFiles(const Storage& storage, const AddFile& add, std::set<std::string>& paths) {
  if (auto path = PathInTable(storage, add.path); path.ok()) paths.insert(*std::move(path));
  if (!add.vector || add.vector->storage_type == "i") return;
  if (auto path = VectorFilePath(storage, *add.vector); path.ok()) paths.insert(*std::move(path));
}

void NoteHistory(const Storage& storage, const LogState& state, TableFiles& files) {
  for (const AddFilePtr& add : state.LiveFiles()) NoteFiles(storage, *add, files.history);
  for (const ChangeFile& file : state.change_files()) {
    if (auto path = PathInTable(storage, file.path); path.ok()) files.history.insert(*std::move(path));
  }
  if (const auto manifest = state.table().transactions.find(kTombstonesApp);
      manifest != state.table().transactions.end()) {
    files.manifests.insert(ManifestId{manifest->second.version});
  }
}

Status NoteEntry(Storage& storage, Version version, TableFiles& files) {
  ARROW_ASSIGN_OR_RAISE(const auto entry, storage.Read(EntryPath(version)));
  LogState added(Removes::kSkip);
  ARROW_RETURN_NOT_OK(ApplyEntry(std::string_view(*entry), added));
  NoteHistory(storage, added, files);
  return Status::OK();
}

// Log clean-up leaves a checkpoint for each tagged version before `start`. Gives their paths.
Result<std::vector<std::string>> NoteTagged(Storage& storage, const DeltaSnapshot& snapshot, Version start,
                                            TableFiles& files) {
  std::set<Version> tagged;
  for (const auto& [name, version] : snapshot.tags) {
    if (version < start) tagged.insert(version);
  }
  std::vector<std::string> paths;
  if (tagged.empty()) return paths;
  ARROW_ASSIGN_OR_RAISE(const LogListing listing, ListLog(storage, *tagged.begin()));
  for (const CheckpointFiles& checkpoint : listing.checkpoints) {
    if (!tagged.contains(checkpoint.version)) continue;
    LogState state(Removes::kSkip);
    ARROW_ASSIGN_OR_RAISE(const CheckpointContents contents, ReadCheckpoint(storage, checkpoint, state));
    files.needed.insert(contents.sidecars.begin(), contents.sidecars.end());
    NoteHistory(storage, state, files);
    paths.insert(paths.end(), checkpoint.paths.begin(), checkpoint.paths.end());
  }
  return paths;
}

}  // namespace

Result<TableFiles> ListHistoryFiles(Storage& storage, const DeltaSnapshot& snapshot) {
  TableFiles files;
  int64_t first = Number(snapshot.version) + 1;  // The entries from here on are sound.
  for (; first > 0; --first) {
    const Status status = NoteEntry(storage, Version{first - 1}, files);
    if (IsLost(status)) break;
    ARROW_RETURN_NOT_OK(status);
  }

  // Entries are no table without a start, so the oldest start comes after them all. Later ones only save time.
  bool has_start = first == 0;
  Version start{};
  if (has_start) files.log.push_back(EntryPath(Version{first++}));
  ARROW_ASSIGN_OR_RAISE(const LogListing listing, ListLog(storage, Version{first - 1}));
  const bool may_have_sidecars =
      std::ranges::count(snapshot.table.protocol->reader_features.value_or(StringList()), "v2Checkpoint") > 0;
  for (const CheckpointFiles& checkpoint : listing.checkpoints) {
    if (checkpoint.version > snapshot.version) break;
    LogState state(Removes::kSkip);
    if (!has_start || may_have_sidecars) {
      const Result<CheckpointContents> contents = ReadCheckpoint(storage, checkpoint, state);
      if (IsLost(contents.status())) continue;
      ARROW_RETURN_NOT_OK(contents);
      files.needed.insert(contents->sidecars.begin(), contents->sidecars.end());
    }
    if (!has_start) {
      NoteHistory(storage, state, files);
      first = std::max(first, Number(checkpoint.version));
      start = checkpoint.version;
      has_start = true;
    }
    files.log.insert(files.log.end(), checkpoint.paths.begin(), checkpoint.paths.end());
  }
  if (!has_start) {
    return Corrupt("{}/{} is missing or damaged, and no checkpoint takes its place", storage.location(),
                   EntryPath(Version{first - 1}));
  }

  // These start nothing while the later entries are there, since a gap follows each.
  ARROW_ASSIGN_OR_RAISE(const std::vector<std::string> tagged, NoteTagged(storage, snapshot, start, files));
  files.log.insert(first <= Number(snapshot.version) ? files.log.begin() : files.log.end(), tagged.begin(),
                   tagged.end());

  for (; first <= Number(snapshot.version); ++first) files.needed.insert(EntryPath(Version{first}));
  for (const AddFilePtr& add : snapshot.adds) NoteFiles(storage, *add, files.needed);
  for (const std::string& path : files.needed) files.history.erase(path);
  return files;
}

}  // namespace lechwe::delta
