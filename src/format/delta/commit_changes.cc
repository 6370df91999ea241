#include "format/delta/commit_changes.h"

#include <arrow/buffer.h>

#include <algorithm>
#include <set>
#include <utility>

#include "format/delta/deletion_vector.h"
#include "format/delta/history.h"
#include "format/delta/log_entry.h"
#include "format/delta/paths.h"
#include "schema/physical.h"

namespace lechwe::delta {
namespace {

Status Gone(const Storage& storage, const std::string& path) {
  return Error(ErrorKind::kNotFound, "they are no longer available, as {}/{} has gone", storage.location(), path);
}

Result<std::vector<Segment>> AsSegments(const std::shared_ptr<Storage>& storage, const DeltaSnapshot& snapshot,
                                        const std::vector<ChangeFile>& files) {
  std::vector<AddFilePtr> adds;
  for (const ChangeFile& file : files) {
    ARROW_ASSIGN_OR_RAISE(const std::string path, PathInTable(*storage, file.path));
    ARROW_ASSIGN_OR_RAISE(const bool exists, storage->Exists(path));
    if (!exists) return Gone(*storage, path);
    adds.push_back(std::make_shared<AddFile>(file.path, file.partition_values, file.size));
  }
  ARROW_ASSIGN_OR_RAISE(const auto listed, MakeSnapshot(storage, snapshot.table, std::move(adds), nullptr));
  const auto physical = WithChangeType(*snapshot.definition).physical;
  for (Segment& segment : listed->segments) {
    auto file = segment.file->CopyWith(Statistics{segment.file->rows});
    file->physical = physical;
    segment.file = std::move(file);
  }
  return std::move(listed->segments);
}

}  // namespace

Result<CommitChanges> ReadChanges(const std::shared_ptr<Storage>& storage, const DeltaSnapshot& snapshot) {
  const std::string path = EntryPath(snapshot.version);
  const auto entry = storage->Read(path);
  if (Is(entry.status(), ErrorKind::kNotFound)) return Gone(*storage, path);
  ARROW_RETURN_NOT_OK(entry);
  LogState actions(Removes::kKeep);
  if (const Status applied = ApplyEntry(std::string_view(**entry), actions); !applied.ok())
    return Damaged(*storage, path, applied);
  ARROW_ASSIGN_OR_RAISE(const CommitRecord record, ReadCommit(*storage, snapshot.version));

  CommitChanges changes{
      .unix_millis = record.unix_millis, .redefines = actions.table().metadata != nullptr, .restores = record.restores};
  if (actions.change_files().empty()) {
    const std::vector<const RemoveFile*> removes = actions.RemovesSince(INT64_MIN);
    changes.changes_rows = std::ranges::any_of(removes, &RemoveFile::data_change);
    if (removes.empty()) changes.appended.emplace();
    for (const AddFilePtr& add : actions.LiveFiles()) {
      changes.changes_rows |= add->data_change;
      if (!changes.appended || !add->data_change) continue;
      ARROW_ASSIGN_OR_RAISE(std::string added, PathInTable(*storage, add->path));
      changes.appended->insert(std::move(added));
    }
  } else {
    ARROW_ASSIGN_OR_RAISE(changes.change_files, AsSegments(storage, snapshot, actions.change_files()));
    changes.changes_rows = !changes.change_files.empty();
  }
  return changes;
}

Result<std::vector<std::string>> RowFiles(const Storage& storage, const DeltaSnapshot& snapshot) {
  std::set<std::string> vectors;
  for (const AddFilePtr& add : snapshot.adds) {
    if (!add->vector || add->vector->storage_type == "i") continue;
    ARROW_ASSIGN_OR_RAISE(std::string path, VectorFilePath(storage, *add->vector));
    vectors.insert(std::move(path));
  }
  std::vector<std::string> paths(vectors.begin(), vectors.end());
  for (const Segment& segment : snapshot.segments) paths.push_back(segment.file->path);
  return paths;
}

}  // namespace lechwe::delta
