#include "table/backup.h"

#include <fmt/format.h>

#include <random>

#include "support/volatile_storage.h"
#include "table/fixture.h"

namespace lechwe {
namespace {

using testing::IsEmpty;

class BackupFixture : public TableTest {
 protected:
  // Seven steps, with two checkpoints, partitions, dead rows, a compaction, tombstones and a writer's mark.
  void LoadHistory() {
    Create({arrow::field("id", arrow::int64()), arrow::field("ts", arrow::int64()), arrow::field("a", arrow::utf8())},
           {.key = {"id"},
            .order_by = "ts",
            .properties = {{"lechwe.autoCompact", "false"}, {"delta.checkpointInterval", "3"}},
            .partition_by = {"a"}});
    const WriteOptions commit{.commit = true};
    Upsert("", R"([[1, 1, "x"], [2, 1, "x"], [3, 1, "y z%"], [4, 1, null], [5, 1, "x"]])", commit);
    Upsert("", R"([[1, 2, "y z%"]])", commit);
    Must(Try(WriteKind::kDelete, "id,ts", "[[2, 30]]", commit));
    Must(table_->Compact());
    Upsert("", R"([[3, 2, "x"]])", {.mark = WriterMark{"feed", 7}, .commit = true});
    Upsert("", R"([[6, 1, "x"]])", commit);
    Must(Try(WriteKind::kDelete, "id,ts", "[[6, 30]]", commit));
  }

  void CreateLogged() {
    Create({arrow::field("id", arrow::int64()), arrow::field("ts", arrow::int64())},
           {{"id"}, "ts", {{"lechwe.log", "true"}, {"lechwe.flushInterval", "1h"}}});
  }

  std::shared_ptr<Table> Copy() const { return Must(Table::Open(target_)); }
  Result<BackupReport> CopyTo(Storage& target) const { return CopyTable(*Must(TableState::Open(storage_)), target); }

  static void ExpectSound(const Table& table) {
    for (const auto& problem : Must(table.Check()).problems) ADD_FAILURE() << problem.message;
  }

  // Without the folder.
  static std::set<std::string> Names(const std::string& folder) {
    std::set<std::string> names;
    for (const auto& entry : std::filesystem::recursive_directory_iterator(folder)) {
      const std::string name = entry.path().lexically_relative(folder);
      const auto ending = entry.path().extension();
      for (const char* kept : {".parquet", ".bin", ".json", ".manifest", ".tombstones"}) {
        if (ending == kept) names.insert(name);
      }
    }
    return names;
  }

  test::TempFolder elsewhere_;
  const std::string target_ = elsewhere_ / "copy";
};

using DeltaBackupTest = BackupFixture;
using BackupTest = OfEachKind<BackupFixture>;
INSTANTIATE_TEST_SUITE_P(, BackupTest, test::DeltaAndHudi(), test::NameOfKind);

TEST_P(BackupTest, TheCopyHasTheRowsTombstonesMarksIndexAndHistory) {
  LoadHistory();
  const BackupReport report = Must(table_->Backup(target_));
  EXPECT_EQ(report.version, Version());
  int64_t files = 0;
  uintmax_t bytes = 0;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(target_)) {
    files += entry.is_regular_file() ? 1 : 0;
    bytes += entry.is_regular_file() ? entry.file_size() : 0;
  }
  EXPECT_EQ(report.files, files);
  EXPECT_EQ(report.bytes, bytes);
  EXPECT_EQ(Names(target_), Names(folder_.path()));

  const Lines rows = Scan();
  table_ = nullptr;
  std::filesystem::remove_all(folder_.path());
  table_ = Copy();
  ExpectSound(*table_);
  EXPECT_EQ(Scan(), rows);
  EXPECT_EQ(Upsert(R"([[2, 20, "x"]])"), "stale 1");
  EXPECT_EQ(Upsert("", R"([[9, 1, "x"]])", {.mark = WriterMark{"feed", 7}}), "already applied");
}

TEST_P(BackupTest, RowsThatWaitInTheLogAreInTheCopyAndItsOwnLogWorks) {
  CreateLogged();
  EXPECT_EQ(Must(Try(WriteKind::kUpsert, "", "[[1, 1]]")).version, std::nullopt);
  Must(OtherHandle()->Backup(target_));
  Must(Copy()->Upsert(Batch("", "[[2, 1]]")));
  EXPECT_EQ(Sorted(LinesOf(Copy()->Scan())), (Lines{"1,1", "2,1"}));
  EXPECT_EQ(Scan(), Lines{"1,1"});
}

TEST_P(BackupTest, ItFailsIfRowsWaitInALogThatCannotBeFlushed) {
  CreateLogged();
  Upsert("[[1, 1]]");
  storage_->Watch([](const std::string& call, const std::string&) {
    return call == "Create" || call == "Lock" ? Error(ErrorKind::kIo, "read-only file system") : Status::OK();
  });
  EXPECT_THAT(table_->Backup(target_), FailsWith(ErrorKind::kIo, "could not be flushed"));
  EXPECT_FALSE(std::filesystem::exists(target_));
}

TEST_P(BackupTest, ATableThatCannotBeWrittenToIsCopiedIfNothingWaits) {
  LoadHistory();
  storage_->Watch([](const std::string& call, const std::string&) {
    const bool writes = call == "Create" || call == "Lock" || call == "Replace" || call == "PutIfAbsent";
    return writes ? Error(ErrorKind::kIo, "read-only file system") : Status::OK();
  });
  Must(table_->Backup(target_));
  EXPECT_EQ(Sorted(LinesOf(Copy()->Scan())), Scan());
}

TEST_F(DeltaBackupTest, HistoryThatHasBeenCleanedAwayIsLeftOut) {
  LoadHistory();
  std::set<std::string> live;
  const ViewPtr view = Must(TableState::Open(storage_))->Known();
  for (const Segment& segment : view->snapshot->segments) live.insert(folder_ / segment.file->path);
  for (const std::string& path : Files("parquet")) {
    if (!live.contains(path) && !path.ends_with("checkpoint.parquet")) std::filesystem::remove(path);
  }
  std::filesystem::remove(*Files(".manifest").begin());
  std::filesystem::remove(folder_ / fmt::format("_delta_log/{:020}.json", 4));
  Must(table_->Backup(target_));
  EXPECT_EQ(Sorted(LinesOf(Copy()->Scan())), Scan());
  ExpectSound(*Copy());
}

TEST_P(BackupTest, ItFailsIfAFileOfTheNewestVersionIsMissingOrCutOff) {
  CreateEvents();
  Upsert("id,ts", "[[1, 1], [2, 1]]", {.commit = true});
  Must(Try(WriteKind::kDelete, "id,ts", "[[2, 30]]", {.commit = true}));
  const auto state = Must(TableState::Open(storage_));
  Lines needed = Must(state->format().RowFiles(*state->Known()->snapshot));
  for (std::string& path : needed) path = folder_ / path;
  needed.insert(needed.end(), {*Files(".tombstones").begin(), *Files(".manifest").begin()});
  for (const std::string& path : needed) {
    const std::string ending = std::filesystem::path(path).extension();
    std::filesystem::rename(path, elsewhere_ / "aside");
    EXPECT_THAT(table_->Backup(target_ + ending), FailsWith(ErrorKind::kCorrupt, ending + " is missing"));
    EXPECT_FALSE(Table::Open(target_ + ending).ok());
    std::filesystem::rename(elsewhere_ / "aside", path);
  }
  std::filesystem::resize_file(
      *std::ranges::find_if(needed, [](const auto& path) { return path.ends_with(".parquet"); }), 10);
  EXPECT_THAT(table_->Backup(target_), FailsWith(ErrorKind::kCorrupt, "has 10 bytes"));
}

TEST_P(BackupTest, TheTargetMustBeEmptyAndOutsideTheTable) {
  CreateEvents();
  std::filesystem::create_directory_symlink(folder_.path(), elsewhere_ / "link");
  for (const std::string& inside : {folder_.path(), folder_ / "", folder_ / "a/b", elsewhere_ / "link/a"})
    EXPECT_THAT(table_->Backup(inside), FailsWith(ErrorKind::kInvalidInput, "inside the table"));
  EXPECT_THAT(table_->Backup(elsewhere_.path()), FailsWith(ErrorKind::kAlreadyExists, "not empty"));
  std::filesystem::create_directory(target_);
  Must(table_->Backup(target_));
  EXPECT_THAT(LinesOf(Copy()->Scan()), IsEmpty());
}

TEST_P(BackupTest, AfterAPowerCutAtAnyPointTheCopyIsWholeOrDoesNotOpen) {
  LoadHistory();
  const Lines rows = Scan();
  for (const bool from_checkpoint : {false, true}) {
    if (from_checkpoint && IsDelta()) std::filesystem::remove(folder_ / CommitPath(1));
    if (from_checkpoint && !IsDelta()) Must(table_->Vacuum({.retain = std::chrono::milliseconds(0), .force = true}));
    const auto disk = std::make_shared<test::VolatileStorage>();
    test::WatchedStorage target(disk);
    std::vector<test::VolatileStorage::Disk> moments;
    target.before = [&](const std::string&, const std::string&) {
      moments.push_back(disk->disk());
      return Status::OK();
    };
    Must(CopyTo(target));
    moments.push_back(disk->disk());

    std::mt19937 random(1);
    for (const auto& moment : moments) {
      for (const test::Loss loss : {test::Loss::kAll, test::Loss::kNone}) {
        const auto state = TableState::Open(test::VolatileStorage::AfterPowerCut(moment, loss, random));
        if (!state.ok() && &moment != &moments.back()) continue;
        const Table copy(Must(state));
        EXPECT_EQ(Sorted(LinesOf(copy.Scan())), rows);
        ExpectSound(copy);
      }
    }
  }
}

TEST_P(BackupTest, WritersGoOnWhileItCopies) {
  LoadHistory();
  const Lines rows = Scan();
  test::WatchedStorage target(Must(OpenStorage(target_)));
  const auto other = OtherHandle();
  int id = 100;
  target.before = [&](const std::string& call, const std::string&) {
    if (call != "Create") return Status::OK();
    ++id;
    return other->Upsert(Batch("", fmt::format(R"([[{0}, 1, "x"], [1, {0}, "x"]])", id)), {.commit = true}).status();
  };
  Must(CopyTo(target));
  EXPECT_GT(Version(), 20);
  EXPECT_EQ(Sorted(LinesOf(Copy()->Scan())), rows);
  ExpectSound(*Copy());
}

}  // namespace
}  // namespace lechwe
