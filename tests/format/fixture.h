// What the tests of the Delta back end share. The back end never opens a data file that has statistics, so the
// segments here have none behind them.
#pragma once

#include <arrow/buffer.h>

#include <functional>
#include <map>
#include <vector>

#include "format/delta/delta.h"
#include "format/delta/log_folder.h"
#include "support/support.h"
#include "support/watched_storage.h"

namespace lechwe::delta {

using test::FailsWith;
using test::Must;
using test::WatchedStorage;
using testing::HasSubstr;
using testing::Not;
using SnapshotPtr = Format::SnapshotPtr;
using RowNumbers = std::vector<uint32_t>;
using LiveRows = std::map<std::string, RowNumbers>;

inline std::shared_ptr<const DeadRows> Dead(const RowNumbers& rows) {
  return std::make_shared<DeadRows>(roaring::Roaring(rows.size(), rows.data()));
}

inline Segment File(const std::string& path, int64_t rows, std::vector<ColumnStatistics> columns = {}) {
  return {std::make_shared<SegmentFile>(path, 1000, rows, Statistics{rows, std::move(columns)})};
}

inline LiveRows RowsOf(const SnapshotPtr& snapshot) {
  LiveRows live;
  for (const Segment& segment : snapshot->segments) {
    RowNumbers& rows = live[segment.file->path];
    for (uint32_t row = 0; row < segment.file->rows; ++row) {
      if (!segment.dead || !Must(segment.dead->bitmap.Get())->contains(row)) rows.push_back(row);
    }
  }
  return live;
}

inline std::vector<std::string> PathsOf(const SnapshotPtr& snapshot) {
  std::vector<std::string> paths;
  for (const Segment& segment : snapshot->segments) paths.push_back(segment.file->path);
  return paths;
}

class DeltaTest : public testing::Test {
 protected:
  Result<SnapshotPtr> TryCreate(const Properties& properties = {}, arrow::FieldVector columns = {},
                                const std::string& order_by = "") {
    columns.insert(columns.begin(), arrow::field("id", arrow::int64()));
    return format_->Create(Must(DefineNewTable(arrow::Schema(columns), {{"id"}, order_by, properties})));
  }
  void Create(const Properties& properties = {}, const arrow::FieldVector& columns = {},
              const std::string& order_by = "") {
    head_ = Must(TryCreate(properties, columns, order_by));
  }

  void Commit(const ChangeSet& changes) {
    head_ = Must(format_->TryCommit(head_, changes));
    if (!head_) throw std::runtime_error("the commit lost a race");
  }
  void Add(const std::string& path, int64_t rows = 4) { Commit({.added = {File(path, rows)}}); }
  void Kill(size_t segment, const RowNumbers& rows) { Commit({.deaths = {{segment, Dead(rows)}}}); }

  Result<SnapshotPtr> TrySet(const Properties& properties) {
    ARROW_ASSIGN_OR_RAISE(auto definition, AlterDefinition(*head_->definition, {.set = properties}));
    return format_->TryCommit(head_, {.operation = Operation::kAlter, .definition = std::move(definition)});
  }
  void Set(const Properties& properties) { head_ = Must(TrySet(properties)); }

  // As another process would.
  Result<SnapshotPtr> TryReopen() { return MakeFormat(storage_->real)->Load(); }
  SnapshotPtr Reopen() { return Must(TryReopen()); }

  static std::string Entry(int64_t version) { return EntryPath(Version{version}); }
  static std::string Checkpoint(int64_t version) { return CheckpointPath(Version{version}); }
  std::string Read(const std::string& path) { return Must(storage_->real->Read(path))->ToString(); }
  void Write(const std::string& path, std::string_view bytes) { Must(storage_->real->Replace(path, {&bytes, 1})); }
  bool Exists(const std::string& path) { return Must(storage_->real->Exists(path)); }
  void RemoveEntriesThrough(int64_t version) {
    for (; version >= 0; --version) Must(storage_->real->Remove(Entry(version)));
  }
  void DeleteTable() { std::filesystem::remove_all(folder_ / "t"); }

  std::vector<std::string> VectorFiles() {
    std::vector<std::string> names = Must(storage_->real->List("", ""));
    std::erase_if(names, [](const std::string& name) { return !name.starts_with("deletion_vector_"); });
    return names;
  }

  test::TempFolder folder_;
  std::shared_ptr<WatchedStorage> storage_ = std::make_shared<WatchedStorage>(Must(OpenStorage(folder_ / "t")));
  std::unique_ptr<Format> format_ = MakeFormat(storage_);
  SnapshotPtr head_;
};

}  // namespace lechwe::delta
