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
void NoteFiles(const AddFile& add, std::set<std::string>& paths) {
  if (auto path = PathInTable(add.path); path.ok()) paths.insert(*std::move(path));
  if (!add.vector || add.vector->storage_type != "u") return;
  if (auto path = VectorFilePath(add.vector->place); path.ok()) paths.insert(*std::move(path));
}

void NoteHistory(const LogState& state, TableFiles& files) {
  for (const AddFilePtr& add : state.LiveFiles()) NoteFiles(*add, files.history);
  if (const auto manifest = state.table().transactions.find(kTombstonesApp);
      manifest != state.table().transactions.end()) {
    files.manifests.insert(ManifestId{manifest->second.version});
  }
}

Status NoteEntry(Storage& storage, Version version, TableFiles& files) {
  ARROW_ASSIGN_OR_RAISE(const auto entry, storage.Read(EntryPath(version)));
  LogState added(Removes::kSkip);
  ARROW_RETURN_NOT_OK(ApplyEntry(std::string_view(*entry), added));
  NoteHistory(added, files);
  return Status::OK();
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
  if (has_start) files.log.push_back(EntryPath(Version{first++}));
  ARROW_ASSIGN_OR_RAISE(const LogListing listing, ListLog(storage, Version{first - 1}));
  for (const CheckpointFiles& checkpoint : listing.checkpoints) {
    if (checkpoint.version > snapshot.version) break;
    if (!has_start) {
      LogState state(Removes::kSkip);
      const Status status = ReadCheckpoint(storage, checkpoint, state).status();
      if (IsLost(status)) continue;
      ARROW_RETURN_NOT_OK(status);
      NoteHistory(state, files);
      first = std::max(first, Number(checkpoint.version));
      has_start = true;
    }
    files.log.insert(files.log.end(), checkpoint.paths.begin(), checkpoint.paths.end());
  }
  if (!has_start) {
    return Corrupt("{}/{} is missing or damaged, and no checkpoint takes its place", storage.location(),
                   EntryPath(Version{first - 1}));
  }

  for (; first <= Number(snapshot.version); ++first) files.needed.insert(EntryPath(Version{first}));
  for (const AddFilePtr& add : snapshot.adds) NoteFiles(*add, files.needed);
  for (const std::string& path : files.needed) files.history.erase(path);
  return files;
}

}  // namespace lechwe::delta
