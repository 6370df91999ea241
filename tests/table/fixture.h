// A table in a temporary folder, written to and compared in JSON.
#pragma once

#include <arrow/table.h>

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "lechwe/table.h"
#include "support/support.h"
#include "support/table_kinds.h"
#include "support/watched_storage.h"

namespace lechwe {

using test::FailsWith;
using test::Must;
using Lines = std::vector<std::string>;

// One line for each row, such as "1,'kob',NULL".
std::string LineOf(const Row& row);
Lines LinesOf(const arrow::Table& table);
Lines LinesOf(const Result<std::shared_ptr<arrow::RecordBatchReader>>& scan);
Lines Sorted(Lines lines);

// "inserted 1, stale 2": the counts that are not zero.
std::string CountsOf(const WriteReport& report);

// Gives its batches one by one, as input that the caller does not hold.
class BatchList final : public RowSource {
 public:
  explicit BatchList(std::vector<InputBatch> batches) : batches_(std::move(batches)) {}
  Result<std::optional<InputBatch>> Next() override;

  std::function<Status(size_t next)> before_next;

 private:
  std::vector<InputBatch> batches_;
  size_t next_ = 0;
};

class TableTest : public testing::Test {
 protected:
  void Create(const arrow::FieldVector& fields, CreateOptions options);
  // Columns id, ts (the order column, if `ordered`), a and b.
  // Nothing runs in the background unless asked for, so that a test can count files and change the storage's hooks.
  void CreateEvents(bool ordered = true, bool auto_compact = false);
  void Reopen();
  // Another handle, on storage that is not watched.
  std::shared_ptr<Table> OtherHandle() const { return Must(Table::Open(folder_.path())); }

  // `columns` are names with commas between, or empty for all. A name that the table lacks is text.
  std::shared_ptr<arrow::RecordBatch> Batch(const std::string& columns, const std::string& json) const;

  Result<WriteReport> Try(WriteKind kind, const std::string& columns, const std::string& json,
                          const WriteOptions& options = {}) {
    return table_->Write(kind, Batch(columns, json), options);
  }
  std::string Upsert(const std::string& columns, const std::string& json, const WriteOptions& options = {}) {
    return CountsOf(Must(Try(WriteKind::kUpsert, columns, json, options)));
  }
  std::string Upsert(const std::string& json) { return Upsert("", json); }
  std::string Delete(const std::string& columns, const std::string& json) {
    return CountsOf(Must(Try(WriteKind::kDelete, columns, json)));
  }

  Lines Scan(const ScanOptions& options = {}) const { return Sorted(LinesOf(table_->Scan(options))); }
  // "absent" if it is.
  std::string Get(const std::vector<Value>& key) const;
  int64_t Version() const { return Must(table_->Info()).version; }
  // The paths in the table's folder that end so, less the locks.
  std::set<std::string> Files(const std::string& ending = "") const;

  bool IsDelta() const { return !kind_ || kind_->is_delta(); }
  std::string IndexFolder() const { return IsDelta() ? "_lechwe/" : ".hoodie/.lechwe/index/"; }
  // The file whose creation decides the commit of a version.
  std::string CommitPath(int64_t version) const;
  bool IsCommitPath(const std::string& path) const;
  // Has another engine's way: writes just before this handle's next commit, and heeds no lock.
  void RaceWith(std::function<void(Table&)> write);

  // Whether new tables have a write-ahead log, which is then never flushed for its age. Without one, each write is a
  // version.
  bool logs_ = false;
  std::optional<test::TableKind> kind_;  // If set, it decides the format and mode of new tables.
  test::TempFolder folder_;
  std::shared_ptr<test::WatchedStorage> storage_ =
      std::make_shared<test::WatchedStorage>(Must(OpenStorage(folder_.path())));
  std::shared_ptr<Table> table_;
};

// The tests of a fixture, with the kind of table as their parameter.
template <typename Fixture>
class OfEachKind : public Fixture, public testing::WithParamInterface<test::TableKind> {
 protected:
  OfEachKind() { this->kind_ = GetParam(); }
};

}  // namespace lechwe
