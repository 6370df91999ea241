#include <atomic>
#include <thread>

#include "table/cleanup/auto_vacuum.h"
#include "table/cleanup_fixture.h"
#include "table/new_segments.h"

namespace lechwe {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::IsEmpty;
using testing::SizeIs;

class VacuumFixture : public CleanupFixture {
 protected:
  // Each replaces the row, and so its file. An upsert would only add a log to one of Hudi's.
  void Rewrite(int first, int last) {
    const bool has_logs = !IsDelta() && kind_->mode == Mode::kMergeOnRead;
    for (int i = first; i <= last; ++i)
      Must(Try(has_logs ? WriteKind::kOverwrite : WriteKind::kUpsert, "", fmt::format(R"([[1, {}, "v"]])", i)));
  }
  void Append(int first, int last) {
    for (int i = first; i <= last; ++i) Upsert(fmt::format(R"([[{}, 1, "v"]])", i));
  }
  static Lines RowOf(int version) { return {fmt::format("1,{},'v'", version)}; }

  size_t DataFiles() const {
    return std::ranges::count_if(Files(".parquet"),
                                 [](const std::string& path) { return !path.ends_with(".checkpoint.parquet"); });
  }
  // Closes the table, and so waits for the background.
  void WriteAsACommand(int ts) {
    Reopen();
    Rewrite(ts, ts);
    table_.reset();
  }
};

using DeltaCleanupTest = VacuumFixture;
using CleanupTest = OfEachKind<VacuumFixture>;
INSTANTIATE_TEST_SUITE_P(, CleanupTest, test::DeltaAndHudi(), test::NameOfKind);

TEST_P(CleanupTest, OnlySupersededFilesGoUnderAnySpellingOfTheLocation) {
  const auto fields = {arrow::field("id", arrow::int64())};
  for (int spelling = 0; spelling < 4; ++spelling) {
    const test::TempFolder home;
    for (const char* name : {"t", "t2"}) {
      const auto table =
          Must(Table::Create(home / name, arrow::schema(fields),
                             GetParam().Of({{"id"}, "", {{"lechwe.log", "false"}, {"lechwe.autoCompact", "false"}}})));
      Must(table->Insert(test::BatchOf(fields, "[[1], [2], [3]]")));
      Must(table->Delete(test::BatchOf(fields, "[[2]]")));
      Must(table->Compact());
      Must(table->Delete(test::BatchOf(fields, "[[3]]")));
    }
    fs::create_directory(home / "x");
    fs::create_directory_symlink(home / "t", home / "link");
    const auto count = [&](const char* name) { return Must(Must(OpenStorage(home / name))->ListAll()).size(); };
    const size_t neighbours = count("t2");
    const Lines spellings{home / "t/", "./" + fs::relative(home / "t").string(), home / "x/../t", home / "link"};
    const VacuumReport report = Must(Must(Table::Open(spellings[spelling]))->Vacuum(kAtOnce));
    EXPECT_THAT(report.removed, testing::Contains(testing::EndsWith(".parquet")));
    if (IsDelta()) {
      EXPECT_THAT(report.removed, ElementsAre(testing::EndsWith(".run"), testing::StartsWith("deletion_vector_"),
                                              testing::StartsWith("part-")));
    }
    EXPECT_THAT(LinesOf(Must(Table::Open(home / "t"))->Scan()), ElementsAre("1"));
    EXPECT_EQ(count("t2"), neighbours);
  }
}

TEST_P(CleanupTest, AwkwardPartitionValuesKeepTheirLiveFiles) {
  CreateOptions options{{"id"}, "", {{"lechwe.autoCompact", "false"}}};
  options.partition_by = {"_p"};
  Create({arrow::field("id", arrow::int64()), arrow::field("_p", arrow::utf8()), arrow::field("n", arrow::int64())},
         options);
  const Lines values{"a b", "a%20b", "50%", "a/b", "/a/", "x:y", "k=v", "a+b", "..", "Zürich", "東京"};
  for (const int n : {1, 2}) {
    std::string rows;
    for (size_t i = 0; i < values.size(); ++i)
      rows += fmt::format(R"({}[{}, "{}", {}])", i > 0 ? "," : "", i, values[i], n);
    Upsert("[" + rows + "]");
  }
  Must(table_->Compact());
  Must(table_->Vacuum(kAtOnce));
  EXPECT_EQ(DataFiles(), values.size());
  EXPECT_THAT(Files(".merged"), SizeIs(testing::AnyOf(1, IsDelta() ? 1 : 0)));
  Reopen();
  for (size_t i = 0; i < values.size(); ++i)
    EXPECT_THAT(Scan({.where = "_p = '" + values[i] + "'"}), ElementsAre(fmt::format("{},'{}',2", i, values[i])));
  ExpectSound();
}

TEST_P(CleanupTest, AVersionStaysForTheRetentionAfterItStopsBeingTheNewest) {
  CreateOrdered(IsDelta() ? Properties() : Properties{{"hoodie.cleaner.hours.retained", "168"}});
  Rewrite(1, 3);
  Age(100 * kDay);
  Rewrite(4, 5);
  Age(6 * kDay);
  EXPECT_EQ(Must(table_->Vacuum()).oldest_version, 3);
  EXPECT_EQ(Must(OtherHandle()->Info()).oldest_version, 3);
  EXPECT_EQ(DataFiles(), 3);
  for (const int version : {3, 4, 5}) EXPECT_EQ(Must(RowsAt(version)), RowOf(version));
  Age(2 * kDay);
  Must(table_->Vacuum());
  EXPECT_EQ(DataFiles(), 1);
  EXPECT_THAT(Files(".run"), SizeIs(testing::Le(1)));
}

TEST_P(CleanupTest, AfterACompactionNothingOfTheFilesThatItMergedIsLeft) {
  CreateOrdered();
  Upsert(R"([[1, 1, "v"], [2, 1, "v"], [3, 1, "v"]])");
  Upsert(R"([[1, 2, "v"]])");
  Delete("id,ts", "[[2, 2]]");
  fs::remove_all(folder_ / IndexFolder());
  Reopen();
  Upsert(R"([[3, 2, "v"]])");
  Must(table_->Compact());
  Age(25h);  // What was merged afresh is named by no commit.
  Must(table_->Vacuum(kAtOnce));
  const auto named = [](const char* part) { return testing::Contains(testing::HasSubstr(part)); };
  EXPECT_THAT(Files(), testing::Not(testing::AnyOf(named(".log."), named(".rows"), named(".bin"))));
  EXPECT_EQ(DataFiles(), 1);
  EXPECT_THAT(Files(".run"), SizeIs(testing::Le(1)));
  EXPECT_THAT(Scan(), ElementsAre("1,2,'v'", "3,2,'v'"));
}

TEST_P(CleanupTest, OldFileTimesAloneGiveUpNoVersion) {
  CreateOrdered();
  Rewrite(1, 3);
  for (const std::string& path : Files()) fs::last_write_time(path, fs::last_write_time(path) - 100 * kDay);
  EXPECT_THAT(Must(table_->Vacuum()).removed, IsEmpty());
  EXPECT_EQ(Version(), 3);
}

TEST_P(CleanupTest, ADryRunChangesNothingAndNamesWhatTheVacuumRemoves) {
  CreateOrdered({{"delta.checkpointInterval", "3"}});
  Rewrite(1, 4);
  Must(table_->Tag("t", 2));
  Age(40 * kDay);
  const auto before = Files();
  const VacuumReport dry = Must(table_->Vacuum({.dry_run = true}));
  EXPECT_EQ(Files(), before);
  int64_t bytes = 0;
  for (const std::string& path : dry.removed) bytes += static_cast<int64_t>(fs::file_size(folder_ / path));
  EXPECT_EQ(dry.bytes, bytes);
  EXPECT_EQ(Must(table_->Vacuum()).removed, dry.removed);
  ASSERT_THAT(dry.removed, testing::Contains(CommitPath(0)));
  for (const std::string& path : dry.removed) EXPECT_FALSE(Has(path)) << path;
}

TEST_F(DeltaCleanupTest, AShortRetentionTakesForce) {
  CreateOrdered({{"delta.deletedFileRetentionDuration", "interval 0 hours"}});
  Rewrite(1, 2);
  EXPECT_THAT(table_->Vacuum(), FailsWith(ErrorKind::kInvalidInput, "takes force"));
  EXPECT_THAT(table_->Vacuum({.retain = 23h}), FailsWith(ErrorKind::kInvalidInput, "takes force"));
  EXPECT_THAT(table_->Vacuum({.retain = -1ms, .force = true}), FailsWith(ErrorKind::kInvalidInput, "negative"));
  EXPECT_THAT(Must(table_->Vacuum({.retain = std::chrono::milliseconds::max()})).removed, IsEmpty());
  Must(table_->Vacuum({.force = true}));
  EXPECT_EQ(DataFiles(), 1);
}

TEST_F(DeltaCleanupTest, FilesNeverCommittedGetADayWhateverTheRetention) {
  CreateOrdered();
  Rewrite(1, 1);
  const Lines strays{"_change_data/cdc-1.parquet",
                     "_delta_log/.00000000000000000009.json.12.tmp",
                     "_delta_log/_lechwe/1.manifest",
                     "_delta_log/_lechwe/1.tombstones",
                     "_lechwe/1.run",
                     "_lechwe/1.spill",
                     "_lechwe/merged/000000000001w0000000000000001.0.part",
                     "deletion_vector_1.bin",
                     "part-1.parquet"};
  for (const std::string& path : strays) Plant(path);
  Age(23h);
  EXPECT_THAT(Must(table_->Vacuum(kAtOnce)).removed, IsEmpty());
  Age(2h);
  EXPECT_EQ(Must(table_->Vacuum()).removed, strays);
}

TEST_P(CleanupTest, AWriterWillNotCommitFilesThatAVacuumMayTake) {
  CreateOrdered();
  const auto state = Must(TableState::Open(storage_));
  const auto commit_after = [&](std::chrono::milliseconds age) {
    const ViewPtr base = Must(state->Newest());
    NewSegments files(*state, base, UnixMillis() - age.count());
    files.Name({});
    return files.TryCommit(*base, {});
  };
  EXPECT_THAT(commit_after(23h + 1min), FailsWith(ErrorKind::kIo, "took over 23 hours"));
  EXPECT_NE(Must(commit_after(22h)), nullptr);
}

TEST_F(DeltaCleanupTest, WhatIsNotTheTablesStays) {
  logs_ = true;
  CreateOrdered();
  Rewrite(1, 1);
  Must(table_->Flush());
  const test::TempFolder outside;
  std::ofstream(outside / "part-1.parquet") << "x";
  fs::last_write_time(outside / "part-1.parquet", fs::file_time_type::clock::now() - 100 * kDay);
  fs::create_directory_symlink(outside.path(), folder_ / "linked");
  for (const char* path :
       {"notes.txt", "exports/part-1.parquet", ".part-1.parquet", "_temporary/part-1.parquet", ".hidden/part-1.parquet",
        "_delta_log/.00000000000000000009.json.a-b.tmp", "_lechwe/notes",
        "_delta_log/_lechwe/log/.0000000001.log.1.tmp", "_delta_log/_other/00000000000000000000.json"})
    Plant(path);
  Age(100 * kDay);
  Rewrite(2, 2);
  EXPECT_THAT(Must(table_->Vacuum(kAtOnce)).removed, IsEmpty());
  EXPECT_EQ(Scan(), RowOf(2));
}

TEST_F(DeltaCleanupTest, ANestedTableAndAFileReachedByTwoPathsStay) {
  CreateOptions options{{"id"}, "", {{"lechwe.autoVacuum", "false"}}};
  options.partition_by = {"p"};
  Create({arrow::field("id", arrow::int64()), arrow::field("p", arrow::utf8())}, options);
  Upsert(R"([[1, "a"]])");
  fs::rename(folder_ / "p=a", folder_ / "p=moved");
  fs::create_directory_symlink(folder_ / "p=moved", folder_ / "p=a");
  for (const char* path : {"p=b/part-1.parquet", "p=c/part-1.parquet", "p=c/_delta_log/00000000000000000000.json"})
    Plant(path);
  Age(100 * kDay);
  EXPECT_THAT(Must(table_->Vacuum()).removed, ElementsAre("p=b/part-1.parquet"));
  EXPECT_THAT(Scan(), ElementsAre("1,'a'"));
}

TEST_F(DeltaCleanupTest, ALogThatCannotBeReadOrWrittenStopsIt) {
  CreateOrdered({{"delta.checkpointInterval", "4"}});
  Rewrite(1, 1);
  Upsert(R"([[1, 2, "v"]])");
  Age(8 * kDay);
  Rewrite(3, 5);
  const std::string entry = Contents(folder_ / Entry(3));
  fs::remove(folder_ / Entry(3));
  EXPECT_THAT(table_->Vacuum(), FailsWith(ErrorKind::kCorrupt, Entry(3)));
  Plant(Entry(3), entry.substr(0, entry.size() / 2));
  EXPECT_THAT(table_->Vacuum(), FailsWith(ErrorKind::kCorrupt, Entry(3)));
  Plant(Entry(3), entry);
  Plant(Entry(6), R"({"protocol":{"minReaderVersion":3,"minWriterVersion":7,"readerFeatures":["deletionVectors",)"
                  R"("vacuumProtocolCheck"],"writerFeatures":["deletionVectors","vacuumProtocolCheck","novel"]}})");
  EXPECT_THAT(table_->Vacuum(), FailsWith(ErrorKind::kUnsupported, "novel"));
  EXPECT_EQ(DataFiles(), 5);
}

TEST_P(CleanupTest, TombstonesThatNoVersionNeedsGo) {
  CreateOrdered();
  for (int id = 1; id <= 20; ++id) Delete("id,ts", fmt::format("[[{}, 5]]", id));
  Must(table_->Tag("t", 2));
  Must(table_->Vacuum(kAtOnce));
  EXPECT_THAT(Files(".manifest"), SizeIs(2));
  EXPECT_THAT(Files(".tombstones"), SizeIs(testing::Le(8)));
  Must(RowsAt(2));
  Reopen();
  EXPECT_EQ(Upsert(R"([[1, 4, "late"], [20, 4, "late"]])"), "stale 2");
}

TEST_F(DeltaCleanupTest, LogCleanupKeepsRetainedVersionsReadable) {
  CreateOrdered({{"delta.checkpointInterval", "10"}});
  Append(1, 14);
  const Lines extras{"_delta_log/00000000000000000003.crc", "_delta_log/_sidecars/unused.parquet",
                     "_delta_log/00000000000000000001.00000000000000000004.compacted.json"};
  for (const std::string& path : extras) Plant(path);
  Age(31 * kDay);
  Append(15, 25);
  Must(table_->Vacuum());
  for (int version = 14; version <= 25; ++version) EXPECT_THAT(Must(RowsAt(version)), SizeIs(version));
  EXPECT_TRUE(Has(Checkpoint(10)) && Has(Entry(10)));
  EXPECT_FALSE(Has(Entry(9)));
  for (const std::string& path : extras) EXPECT_FALSE(Has(path)) << path;
  EXPECT_THAT(RowsAt(5), FailsWith(ErrorKind::kNotFound, "no longer available"));
}

TEST_F(DeltaCleanupTest, NoEntryGoesWithinAnHourOrWhileAVersionIsRetainedOrIfTheTableSaysSo) {
  CreateOrdered({{"delta.checkpointInterval", "2"}, {"delta.logRetentionDuration", "interval 0 hours"}});
  Rewrite(1, 3);
  Age(2h);
  Must(table_->Vacuum());
  EXPECT_TRUE(Has(Entry(0)));
  Rewrite(4, 7);
  Age(50min);
  Must(table_->Vacuum(kAtOnce));
  EXPECT_TRUE(Has(Entry(2)) && !Has(Entry(1)));
  Must(table_->Alter({.set = {{"delta.enableExpiredLogCleanup", "false"}}}));
  Age(100 * kDay);
  Must(table_->Vacuum());
  EXPECT_TRUE(Has(Entry(2)));
}

TEST_F(DeltaCleanupTest, ASidecarStaysWhileACheckpointNamesIt) {
  CreateOrdered({{"delta.checkpointInterval", "2"}});
  Append(1, 5);
  for (const int version : {2, 4}) {
    Plant(fmt::format("_delta_log/{:020}.checkpoint.abc.json", version),
          fmt::format(R"({{"sidecar":{{"path":"{}.parquet"}}}})", version));
    fs::create_directory(folder_ / "_delta_log/_sidecars");
    fs::rename(folder_ / Checkpoint(version), folder_ / fmt::format("_delta_log/_sidecars/{}.parquet", version));
  }
  Age(31 * kDay);
  Must(table_->Vacuum());
  EXPECT_THAT(Must(storage_->List("_delta_log/_sidecars/", "")), ElementsAre("4.parquet"));
  EXPECT_THAT(Must(RowsAt(5)), SizeIs(5));
}

TEST_F(DeltaCleanupTest, ADamagedCheckpointReplacesNoEntry) {
  CreateOrdered({{"delta.checkpointInterval", "2"}});
  Append(1, 5);
  Plant(Checkpoint(4));
  Age(31 * kDay);
  Must(table_->Vacuum());
  EXPECT_TRUE(Has(Checkpoint(2)) && !Has(Entry(1)));
  EXPECT_THAT(Must(RowsAt(5)), SizeIs(5));
}

TEST_F(DeltaCleanupTest, ATaggedVersionOutlastsItsLogAndIsBackedUp) {
  CreateOrdered({{"delta.checkpointInterval", "5"}});
  Append(1, 2);
  Delete("id,ts", "[[2, 2]]");
  Must(table_->Tag("t"));
  Rewrite(5, 12);
  Age(31 * kDay);
  Must(table_->Vacuum());
  EXPECT_FALSE(Has(Entry(3)) || Has(Checkpoint(5)));
  EXPECT_EQ(Must(RowsAt(3)), RowOf(1));
  EXPECT_THAT(RowsAt(4), FailsWith(ErrorKind::kNotFound, "no longer available"));
  EXPECT_THAT(Contents(folder_ / "_delta_log/_last_checkpoint"), testing::HasSubstr(R"("version":10,)"));

  const test::TempFolder copy;
  Must(table_->Backup(copy.path()));
  EXPECT_EQ(Must(RowsAt(copy.path(), 3)), RowOf(1));
  EXPECT_EQ(LinesOf(Must(Table::Open(copy.path()))->Scan()), RowOf(12));

  Must(table_->DeleteTag("t"));
  Must(table_->Vacuum());
  EXPECT_FALSE(Has(Checkpoint(3)));
  EXPECT_EQ(DataFiles(), 1);
}

TEST_P(CleanupTest, ATagThatGetsInBeforeTheHorizonIsKept) {
  CreateOrdered({{"delta.checkpointInterval", "3"}});
  Rewrite(1, 4);
  Age(31 * kDay);
  storage_->before_lock = [&](const std::string& path) {
    if (path.ends_with("writers.lock")) Must(OtherHandle()->Tag("late", 2));
  };
  Must(table_->Vacuum());
  EXPECT_EQ(Must(RowsAt(2)), RowOf(2));
  EXPECT_EQ(DataFiles(), 2);
}

TEST_P(CleanupTest, ARestoreThatGetsInBeforeTheHorizonKeepsItsFiles) {
  CreateOrdered();
  Rewrite(1, 3);
  Age(8 * kDay);
  storage_->before_lock = [&](const std::string& path) {
    if (path.ends_with("writers.lock")) Must(OtherHandle()->Restore(1));
  };
  Must(table_->Vacuum());
  EXPECT_EQ(LinesOf(OtherHandle()->Scan()), RowOf(1));
  EXPECT_THAT(OtherHandle()->Restore(2), FailsWith(ErrorKind::kNotFound, "no longer available"));
}

TEST_F(DeltaCleanupTest, ChangeFilesGoWithTheirVersions) {
  CreateOrdered({{"delta.enableChangeDataFeed", "true"}});
  Rewrite(1, 3);
  Age(8 * kDay);
  Rewrite(4, 4);
  Must(table_->Vacuum());
  EXPECT_THAT(Must(storage_->List("_change_data/", "")), SizeIs(2));
  EXPECT_THAT(LinesOf(table_->Changes({.from = 3})), SizeIs(4));
}

TEST_P(CleanupTest, ATableThatIsOpenAtAnEarlierVersionRemovesNothing) {
  CreateOrdered();
  Rewrite(1, 3);
  const auto past = Must(Table::Open(folder_.path(), {.version = 2}));
  EXPECT_THAT(past->Vacuum(kAtOnce), FailsWith(ErrorKind::kInvalidInput, "for reading only"));
  EXPECT_THAT(past->Erase(Batch("id", "[[1]]")), FailsWith(ErrorKind::kInvalidInput, "for reading only"));
}

TEST_P(CleanupTest, AVacuumThatStopsAtAnyCallLeavesARightTableAndTheNextFinishes) {
  CreateOrdered({{"delta.checkpointInterval", "3"}});
  Rewrite(1, 4);
  Must(table_->Tag("t", 1));
  Age(31 * kDay);
  for (int allowed = 0;; ++allowed) {
    const test::TempFolder copy;
    fs::copy(folder_.path(), copy.path(), fs::copy_options::recursive);
    for (const std::string& path : Files())
      fs::last_write_time(copy.path() + path.substr(folder_.path().size()), fs::last_write_time(path));
    const auto storage = std::make_shared<test::WatchedStorage>(Must(OpenStorage(copy.path())));
    Table table(Must(TableState::Open(storage)));
    int calls = 0;
    storage->Watch(
        [&](const auto&, const auto&) { return calls++ < allowed ? Status::OK() : Status::IOError("stop"); });
    const bool whole = table.Vacuum().ok();
    EXPECT_EQ(Must(RowsAt(copy.path(), 1)), RowOf(1));
    EXPECT_EQ(Must(RowsAt(copy.path(), 5)), RowOf(4));
    for (const int version : {2, 3}) EXPECT_EQ(RowsAt(copy.path(), version).ValueOr(RowOf(version)), RowOf(version));
    Must(Must(Table::Open(copy.path()))->Vacuum());
    EXPECT_EQ(
        std::ranges::count_if(Must(storage->real->List("", "")), [](auto& name) { return name.ends_with(".parquet"); }),
        2);
    // Hudi's timeline goes on from its oldest tag.
    EXPECT_FALSE(fs::exists(copy / CommitPath(IsDelta() ? 2 : 0)));
    if (whole) break;
  }
}

TEST_F(DeltaCleanupTest, EachEntryIsReadOnce) {
  CreateOrdered();
  Append(1, 60);
  storage_->calls.clear();
  Must(table_->Vacuum());
  EXPECT_THAT(storage_->calls, SizeIs(testing::Lt(80)));
}

TEST_P(CleanupTest, WritersCompactionsAndBackupsGoOnMeanwhile) {
  CreateOrdered({{"lechwe.autoCompact", "true"}, {"delta.checkpointInterval", "10"}});
  std::atomic<bool> done{false};
  std::jthread vacuums([&] {
    for (const auto other = OtherHandle(); !done; std::this_thread::sleep_for(2ms))
      EXPECT_EQ(other->Vacuum(kAtOnce).status(), Status::OK());
  });
  for (int round = 1; round <= 40; ++round) {
    const std::string rows = fmt::format(R"([[0, {0}, "v"], [{0}, 1, "v"]])", round);
    EXPECT_EQ(Try(WriteKind::kUpsert, "", rows).status(), Status::OK());
    if (round % 10 != 0) continue;
    const test::TempFolder copy;
    const Result<BackupReport> backup = table_->Backup(copy.path());
    EXPECT_EQ(backup.status(), Status::OK());
    if (!backup.ok()) continue;
    EXPECT_THAT(RowsAt(copy.path(), backup->version).ValueOr(Lines()), SizeIs(round + 1));
  }
  done = true;
  vacuums.join();
  Reopen();
  EXPECT_THAT(Scan(), SizeIs(41));
  ExpectSound();
}

TEST_P(CleanupTest, ShortLivedWritersVacuumOnceADay) {
  Create({arrow::field("id", arrow::int64()), arrow::field("ts", arrow::int64()), arrow::field("a", arrow::utf8())},
         {{"id"}, "ts", {{"delta.logRetentionDuration", "interval 8 days"}}});
  // With no checkpoint yet, every time is in the entries, where Age can reach it.
  for (int ts = 1; ts <= 3; ++ts) WriteAsACommand(ts);
  EXPECT_FALSE(Has(IndexFolder() + "vacuumed"));
  Age(9 * kDay);
  WriteAsACommand(4);
  EXPECT_EQ(DataFiles(), 2);

  Age(9 * kDay);
  WriteAsACommand(5);
  EXPECT_EQ(DataFiles(), 3) << "the last try was less than a day ago";
  Plant(IndexFolder() + "vacuumed", std::to_string(UnixMillis() - std::chrono::milliseconds(25h).count()));
  WriteAsACommand(6);
  EXPECT_EQ(DataFiles(), 3);
  Reopen();
  EXPECT_EQ(Must(table_->Info()).oldest_version, 5);
}

TEST_P(CleanupTest, WeeksOfWritesLeaveNoMoreFilesThanTheRetentionHolds) {
  CreateOrdered({{"delta.checkpointInterval", "5"}, {"delta.logRetentionDuration", "interval 7 days"}});
  // Hudi's archive gains a file with each vacuum.
  const auto count_files = [&] {
    return std::ranges::count_if(Files(), [](const std::string& path) { return path.find("/archived/") == path.npos; });
  };
  int64_t after_two_weeks = 0;
  for (int week = 1; week <= 5; ++week) {
    for (int i = 0; i < 7; ++i) {
      Rewrite(week * 10 + i, week * 10 + i);
      Delete("id,ts", fmt::format("[[2, {}]]", week * 10 + i));
    }
    Must(table_->Vacuum());
    if (week == 2) after_two_weeks = count_files();
    Age(8 * kDay);
  }
  EXPECT_LE(count_files(), after_two_weeks + 6);  // The count of tombstone runs goes up and down by that much.
}

TEST_F(DeltaCleanupTest, TheAutomaticVacuumSparesUncommittedFilesOfOthers) {
  CreateOrdered({{"lechwe.autoVacuum", "true"}});
  const std::string own = "part-" + Uuid::Random().ToString() + ".parquet";
  Plant(own);
  Plant("part-00000.parquet");
  Age(2 * kDay);
  WriteAsACommand(1);
  EXPECT_FALSE(Has(own));
  EXPECT_TRUE(Has("part-00000.parquet"));
}

TEST_P(CleanupTest, APropertyTurnsTheAutomaticVacuumOff) {
  CreateOrdered({{"lechwe.autoVacuum", "false"}});
  Rewrite(1, 3);
  Age(9 * kDay);
  WriteAsACommand(4);
  EXPECT_EQ(DataFiles(), 4);
  Reopen();
  EXPECT_THAT(table_->Alter({.set = {{"lechwe.autoVacuum", "soon"}}}),
              FailsWith(ErrorKind::kInvalidInput, "autoVacuum"));
}

TEST_F(DeltaCleanupTest, AnotherEnginesTableIsNeverVacuumedUnasked) {
  const auto is_due = [&](Properties properties) {
    CreateOrdered();
    const auto state = Must(TableState::Open(storage_));
    Snapshot old;
    old.definition = std::make_shared<TableDefinition>(TableDefinition{.properties = std::move(properties)});
    const bool due = AutoVacuum(*state).IsDue(old);
    table_.reset();
    fs::remove_all(folder_.path());
    return due;
  };
  EXPECT_FALSE(is_due({{"delta.appendOnly", "false"}}));
  EXPECT_TRUE(is_due({{"lechwe.key", "id"}}));
  EXPECT_TRUE(is_due({{"lechwe.log", "false"}}));
}

}  // namespace
}  // namespace lechwe
