// Small writes, the write-ahead log and its flushes.
#include <fmt/format.h>

#include <future>
#include <thread>

#include "table/fixture.h"

namespace lechwe {
namespace {

using enum WriteKind;
using testing::IsEmpty;

class RealTimeFixture : public TableTest {
 protected:
  RealTimeFixture() { logs_ = true; }

  int64_t Unflushed() const { return Must(table_->Info()).unflushed_rows; }

  Result<WriteReport> WriteRow(WriteKind kind, std::vector<Value> values, const WriteOptions& options = {}) const {
    return table_->Write(kind, Row{table_->schema(), std::move(values)}, options);
  }

  // The table as a process that was killed would leave it.
  std::string CopyOfFolder() const {
    const std::string copy = elsewhere_ / Uuid::Random().ToString();
    std::filesystem::copy(folder_.path(), copy, std::filesystem::copy_options::recursive);
    return copy;
  }

  // Commits `actions` as another engine would.
  void CommitBehindLechwe(const std::string& actions) const {
    std::ofstream(folder_ / fmt::format("_delta_log/{:020}.json", Version() + 1)) << actions << "\n";
  }

  void AddBehindLechwe(const std::string& rows) {
    const std::string other = elsewhere_ / Uuid::Random().ToString();
    Must(Must(Table::Create(other, table_->schema(), {{"id"}}))->Insert(Batch("", rows), {.commit = true}));
    for (const auto& entry : std::filesystem::directory_iterator(other)) {
      if (entry.path().extension() != ".parquet") continue;
      std::filesystem::copy(entry, folder_.path());
      CommitBehindLechwe(fmt::format(
          R"({{"add":{{"path":"{}","size":{},"partitionValues":{{}},"modificationTime":1,"dataChange":true}}}})",
          entry.path().filename().string(), entry.file_size()));
    }
  }

  void ReplaceInSchemaBehindLechwe(const std::string& before, const std::string& after) const {
    std::ifstream first(folder_ / fmt::format("_delta_log/{:020}.json", 0));
    std::string line;
    while (std::getline(first, line) && !line.starts_with(R"({"metaData")")) {
    }
    CommitBehindLechwe(line.replace(line.find(before), before.size(), after));
  }

  template <typename Holds>
  static bool Eventually(const Holds& holds) {
    for (int tries = 0; tries < 30'000 && !holds(); ++tries) std::this_thread::sleep_for(std::chrono::milliseconds(2));
    return holds();
  }

  test::TempFolder elsewhere_;
};

using DeltaRealTimeTest = RealTimeFixture;
using RealTimeTest = OfEachKind<RealTimeFixture>;
INSTANTIATE_TEST_SUITE_P(, RealTimeTest, test::DeltaAndHudi(), test::NameOfKind);

TEST_P(RealTimeTest, ASmallWriteIsSeenAtOnceByEveryHandleAndHasNoVersionUntilAFlush) {
  CreateEvents();
  const auto other = OtherHandle();
  EXPECT_EQ(Must(Try(kUpsert, "", R"([[1, 1, "a", "b"], [2, 1, "a", "b"]])", {.commit = true})).version, 1);
  EXPECT_EQ(Must(Try(kUpsert, "id,ts,a", R"([[1, 2, "c"], [3, 2, "c"]])")).version, std::nullopt);
  Delete("id", "[[2]]");
  const Lines rows{"1,2,'c','b'", "3,2,'c',NULL"};
  EXPECT_EQ(Sorted(LinesOf(other->Scan())), rows);
  EXPECT_EQ(LinesOf(other->Scan({.where = "a = 'c'", .keys = KeyRange{}})), rows);
  EXPECT_EQ(Must(other->Get(std::vector<Value>{2})), nullptr);
  EXPECT_EQ(Must(other->Info()).rows, 2);
  EXPECT_EQ(std::pair(Version(), Unflushed()), std::pair(1L, 3L));

  EXPECT_EQ(Must(other->Flush()), 2);
  EXPECT_EQ(Must(other->Flush()), 2);
  EXPECT_EQ(Unflushed(), 0);
  EXPECT_EQ(Scan(), rows);
  EXPECT_THAT(Files(".log"), IsEmpty());
}

TEST_P(RealTimeTest, ASmallWriteCostsOneSyncAndOneThatChangesNothingNone) {
  CreateEvents();
  Upsert("id,ts", "[[1, 5]]");
  const auto count = [&](const std::string& json) {
    std::atomic<int> syncs = 0;
    storage_->Watch([&](const std::string& call, const std::string&) {
      syncs += call == "Sync" || call == "Finish" || call == "PutIfAbsent" ? 1 : 0;
      return Status::OK();
    });
    Upsert("id,ts", json);
    storage_->Watch(nullptr);
    return syncs.load();
  };
  EXPECT_EQ(count("[[2, 5], [3, 5]]"), 1);
  EXPECT_EQ(count("[[2, 4]]"), 0);
}

TEST_P(RealTimeTest, WritesThatArriveDuringASyncShareTheNextAndSeeOneAnother) {
  CreateEvents();
  Upsert("id,ts", "[[0, 0]]");
  std::atomic<int> syncs = 0;
  storage_->Watch([&](const std::string& call, const std::string&) {
    if (call == "Sync" && ++syncs > 0) std::this_thread::sleep_for(std::chrono::milliseconds(2));
    return Status::OK();
  });
  constexpr int kThreads = 8;
  constexpr int kKeys = 20;
  std::vector<std::future<int>> threads;
  threads.reserve(kThreads);
  for (int thread = 0; thread < kThreads; ++thread) {
    threads.push_back(std::async(std::launch::async, [&, thread] {
      int won = 0;
      for (int key = 1; key <= kKeys; ++key) {
        Must(WriteRow(kUpsert, {1000 * key + thread, 1, {}, {}}));
        const auto report = WriteRow(kInsert, {key, thread, {}, {}});
        EXPECT_TRUE(report.ok() || Is(report.status(), ErrorKind::kDuplicateKey)) << report.status();
        won += report.ok() ? 1 : 0;
      }
      return won;
    }));
  }
  int won = 0;
  for (auto& thread : threads) won += thread.get();
  storage_->Watch(nullptr);
  EXPECT_EQ(won, kKeys);
  EXPECT_EQ(Scan().size(), 1 + kKeys + kThreads * kKeys);
  EXPECT_LT(syncs, kThreads * kKeys);
}

TEST_P(RealTimeTest, AScanKeepsTheRowsThatItBeganWith) {
  CreateEvents();
  Upsert("id,ts", "[[1, 1], [2, 1]]");
  const auto scan = table_->Scan();
  Delete("id", "[[1]]");
  Must(table_->Compact());
  table_.reset();
  EXPECT_EQ(Sorted(LinesOf(scan)), (Lines{"1,1,NULL,NULL", "2,1,NULL,NULL"}));
}

TEST_P(RealTimeTest, ACommitComesAfterTheWritesInTheLog) {
  CreateEvents(false);
  Upsert("id,a", R"([[1, "logged"]])");
  EXPECT_EQ(Must(OtherHandle()->Update(Batch("id,b", R"([[1, "committed"]])"), {.commit = true})).version, 2);
  EXPECT_EQ(Scan(), Lines{"1,NULL,'logged','committed'"});
}

TEST_P(RealTimeTest, ClosingFlushesAHandlesOwnWritesAndNotThoseOfOthers) {
  CreateEvents();
  Upsert("id,ts", "[[1, 1]]");
  Must(OtherHandle()->Info());
  EXPECT_EQ(Unflushed(), 1);
  Reopen();
  EXPECT_EQ(std::pair(Version(), Unflushed()), std::pair(1L, 0L));
}

TEST_P(RealTimeTest, TheLogIsFlushedForItsAge) {
  CreateEvents();
  Must(table_->Alter({.set = {{"lechwe.flushInterval", "10ms"}}}));
  for (const int id : {1, 2}) {
    Upsert("id,ts", fmt::format("[[{}, 1]]", id));
    ASSERT_TRUE(Eventually([&] { return Version() == 1 + id; }));
  }
}

TEST_F(DeltaRealTimeTest, OpeningATableFlushesWhatADeadWriterLeftOverdue) {
  CreateEvents();
  Upsert("id,ts", "[[1, 1]]");
  const std::string copy = CopyOfFolder();
  EXPECT_EQ(Must(Must(Table::Open(copy))->Info()).unflushed_rows, 1);
  const std::string entry = copy + fmt::format("/_delta_log/{:020}.json", 0);
  std::string text = Must(Must(OpenStorage(copy))->Read(entry.substr(copy.size() + 1)))->ToString();
  std::ofstream(entry) << text.replace(text.find("\"1h\""), 4, "\"1ms\"");
  std::this_thread::sleep_for(std::chrono::milliseconds(2));
  Must(Table::Open(copy));
  EXPECT_TRUE(std::filesystem::exists(copy + fmt::format("/_delta_log/{:020}.json", 1)));
}

TEST_P(RealTimeTest, AFullLogIsFlushedAndWritersWaitOrFailIfItCannotBe) {
  CreateEvents();
  Must(table_->Alter({.set = {{"lechwe.flushBytes", "64KB"}}}));
  const std::string text(10'000, 'x');
  int64_t id = 0;
  while (id < 7) Must(WriteRow(kInsert, {id++, 1, text, {}}));
  ASSERT_TRUE(Eventually([&] { return Unflushed() == 0; }));

  storage_->Watch([](const std::string& call, const std::string&) {
    return call == "Create" ? Error(ErrorKind::kIo, "disk full") : Status::OK();
  });
  Result<WriteReport> report;
  while (id < 30 && (report = WriteRow(kInsert, {id, 1, text, {}})).ok()) ++id;
  EXPECT_THAT(report, FailsWith(ErrorKind::kIo, "disk full"));
  EXPECT_EQ(Scan().size(), id);
  EXPECT_TRUE(Eventually([&] { return Must(table_->Info()).flush_error == "disk full"; }));
  storage_->Watch(nullptr);
  Must(WriteRow(kInsert, {id++, 1, text, {}}));
  EXPECT_EQ(Scan().size(), id);
  EXPECT_LE(Unflushed(), 1);
}

TEST_P(RealTimeTest, AReplayedBatchIsSkippedBeforeAndAfterItsFlush) {
  CreateEvents(false);
  const auto send = [&](int64_t batch) { return Upsert("id", "[[1]]", {.mark = {{"job", batch}}}); };
  EXPECT_EQ(send(5), "inserted 1");
  Must(OtherHandle()->Info());
  Delete("id", "[[1]]");
  for (int round = 0; round < 2; ++round) {
    EXPECT_EQ(send(5) + ", " + send(4), "already applied, already applied");
    EXPECT_TRUE(Must(WriteRow(kUpsert, {1, {}, {}, {}}, {.mark = {{"job", 5}}})).already_applied);
    EXPECT_EQ(Must(table_->Info()).writers["job"], 5);
    EXPECT_THAT(Scan(), IsEmpty());
    Reopen();
  }
  auto other = std::async(std::launch::async, [&] {
    return CountsOf(Must(OtherHandle()->Upsert(Batch("id", "[[1]]"), {.mark = {{"job", 6}}})));
  });
  EXPECT_EQ(Sorted({send(6), other.get()}), (Lines{"already applied", "inserted 1"}));
}

TEST_P(RealTimeTest, OneRowIsCheckedAsABatchIs) {
  Create({arrow::field("id", arrow::int32()), arrow::field("ts", arrow::float64()),
          arrow::field("p", arrow::utf8(), false)},
         {.key = {"id"}, .order_by = "ts", .partition_by = {"p"}});
  const std::vector<std::pair<std::vector<Value>, std::string>> refused{{{5'000'000'000, 1.0, "p"}, "column 'id'"},
                                                                        {{{}, 1.0, "p"}, "a key cannot be NULL"},
                                                                        {{1, std::nan(""), "p"}, "cannot be NaN"},
                                                                        {{1, {}, "p"}, "order value cannot be NULL"},
                                                                        {{1, 1.0, {}}, "NOT NULL"},
                                                                        {{1, 1.0, ""}, "column 'p'"},
                                                                        {{1, 1.0, "\xff"}, "UTF-8"},
                                                                        {{1, 1.0}, "one value for each"}};
  for (const auto& [values, words] : refused)
    EXPECT_THAT(WriteRow(kUpsert, values), FailsWith(ErrorKind::kInvalidInput, words));
  const auto partial = [&](const std::string& name, Value value) {
    return table_->Write(kUpsert, Row{arrow::schema({table_->schema()->field(0), arrow::field(name, arrow::float64())}),
                                      {1, std::move(value)}});
  };
  EXPECT_THAT(partial("ts", 2.0),
              FailsWith(ErrorKind::kInvalidInput, "row 1: key (id = 1) needs the NOT NULL column 'p'"));
  EXPECT_THAT(partial("other", 2.0), FailsWith(ErrorKind::kInvalidInput, "no column 'other'"));
  EXPECT_THAT(Scan(), IsEmpty());

  Must(WriteRow(kUpsert, {"1", -1.5, "p"}));
  Must(table_->Flush());
  EXPECT_EQ(CountsOf(Must(partial("ts", -2.0))), "stale 1");
  EXPECT_EQ(CountsOf(Must(partial("TS", 3))), "updated 1");
  EXPECT_EQ(Get({1}), "1,3,'p'");
}

TEST_F(DeltaRealTimeTest, AFlushResolvesItsKeysAgainAfterAnotherEnginesCommit) {
  CreateEvents();
  Upsert("id,ts", "[[4, 20]]", {.commit = true});
  Upsert("id,ts", "[[1, 10], [2, 10]]");
  Delete("id,ts", "[[3, 10], [4, 30]]");
  Must(Try(kInsert, "id,ts", "[[4, 1]]"));
  AddBehindLechwe(R"([[1, 11, "newer", null], [2, 9, "older", null], [3, 11, "newer", null]])");
  for (int round = 0; round < 2; ++round) {
    const Lines rows{"1,11,'newer',NULL", "2,10,NULL,NULL", "3,11,'newer',NULL", "4,1,NULL,NULL"};
    EXPECT_EQ(Scan(), rows);
    EXPECT_EQ((Lines{Get({1}), Get({2}), Get({3}), Get({4})}), rows);
    Must(table_->Flush());
  }
}

TEST_F(DeltaRealTimeTest, TheLogsRowsFollowAnotherEnginesChangeOfColumns) {
  CreateEvents();
  Upsert(R"([[1, 1, "a", "b"]])");
  ReplaceInSchemaBehindLechwe(R"(\"name\":\"a\")", R"(\"name\":\"c\")");
  EXPECT_EQ(Get({1}), "1,1,NULL,'b'");
  Upsert("id,ts,c", R"([[2, 1, "c"]])");
  EXPECT_EQ(Files(".log").size(), 2);
  Reopen();
  EXPECT_EQ(Scan(), (Lines{"1,1,NULL,'b'", "2,1,'c',NULL"}));
}

TEST_F(DeltaRealTimeTest, AFlushThatCannotBeMadeKeepsTheLogAndStopsWrites) {
  CreateEvents();
  Upsert("id,ts", "[[1, 1]]");
  CommitBehindLechwe(R"({"protocol":{"minReaderVersion":3,"minWriterVersion":7,"readerFeatures":["deletionVectors"],)"
                     R"("writerFeatures":["deletionVectors","fromTheFuture"]}})");
  EXPECT_THAT(table_->Flush(), FailsWith(ErrorKind::kUnsupported, "fromTheFuture"));
  EXPECT_THAT(WriteRow(kUpsert, {2, 1, {}, {}}), FailsWith(ErrorKind::kUnsupported, "fromTheFuture"));
  Reopen();
  EXPECT_EQ(Scan(), Lines{"1,1,NULL,NULL"});
}

TEST_P(RealTimeTest, AMissingOrDamagedLogFileIsAnErrorThatCheckReports) {
  CreateEvents();
  Upsert("id,ts,a", R"([[1, 1, "needle"]])");
  Upsert("id,ts", "[[2, 1]]");
  const std::string file = *Files(".log").begin();
  const std::string name = file.substr(folder_.path().size());
  const auto needle = static_cast<int64_t>(Must(storage_->real->Read(name.substr(1)))->ToString().find("needle"));
  for (const bool removed : {false, true}) {
    const std::string copy = CopyOfFolder();
    removed ? void(std::filesystem::remove(copy + name)) : test::FlipByte(copy + name, needle);
    const auto damaged = Must(Table::Open(copy));
    EXPECT_THAT(damaged->Scan(), FailsWith(ErrorKind::kCorrupt, copy + name));
    EXPECT_THAT(damaged->Upsert(Batch("id,ts", "[[3, 1]]")), FailsWith(ErrorKind::kCorrupt, copy + name));
    const auto problems = Must(damaged->Check()).problems;
    ASSERT_EQ(problems.size(), 1);
    EXPECT_THAT(problems[0].message, testing::HasSubstr(copy + name));
  }
  EXPECT_EQ(Must(table_->Check()).unflushed_rows, 2);
}

TEST_P(RealTimeTest, WhereLocksCannotBeTrustedEachWriteIsACommitAndUnflushedRowsAreRefused) {
  storage_->shares = false;
  CreateEvents();
  EXPECT_EQ(Must(WriteRow(kUpsert, {1, 1, {}, {}})).version, 1);
  EXPECT_FALSE(Must(table_->Info()).write_ahead_log);
  auto local = OtherHandle();
  Must(local->Upsert(Batch("id,ts", "[[2, 1]]")));
  EXPECT_THAT(table_->Scan(), FailsWith(ErrorKind::kUnsupported, "lechwe flush"));
  EXPECT_THAT(WriteRow(kUpsert, {2, 1, {}, {}}), FailsWith(ErrorKind::kUnsupported, "lechwe flush"));
  local.reset();
  EXPECT_EQ(Scan().size(), 2);
}

TEST_P(RealTimeTest, TheLogCanBeTurnedOffAndOnUnderOpenHandles) {
  CreateEvents();
  int64_t id = 0;
  for (const bool on : {false, true, false, true}) {
    Must(OtherHandle()->Alter({.set = {{"lechwe.log", on ? "true" : "false"}}}));
    EXPECT_EQ(Must(WriteRow(kInsert, {id++, 1, {}, {}})).version.has_value(), !on);
    EXPECT_EQ(LinesOf(OtherHandle()->Scan()).size(), id);
  }
}

TEST_P(RealTimeTest, NoWriteIsAcknowledgedOnceTheTableHasBeenDeleted) {
  CreateEvents();
  Upsert("id,ts", "[[1, 1]]");
  std::filesystem::remove_all(folder_.path());
  EXPECT_THAT(WriteRow(kUpsert, {2, 1, {}, {}}), FailsWith(ErrorKind::kNotFound, "deleted or replaced"));
}

TEST_P(RealTimeTest, AWriteToATableThatWasMovedAndReplacedHarmsNeither) {
  CreateEvents();
  Upsert("id,ts", "[[1, 1]]");
  Must(table_->Flush());
  std::filesystem::rename(folder_.path(), elsewhere_ / "old");
  std::filesystem::copy(elsewhere_ / "old", folder_.path(), std::filesystem::copy_options::recursive);
  EXPECT_THAT(WriteRow(kUpsert, {2, 1, {}, {}}), FailsWith(ErrorKind::kNotFound, "deleted or replaced"));
  for (const std::string& place : {elsewhere_ / "old", folder_.path()})
    EXPECT_EQ(LinesOf(Must(Table::Open(place))->Scan()).size(), 1);
}

TEST_P(RealTimeTest, AnotherWritersCommitIsMadeDurableBeforeAnythingIsAcknowledgedForIt) {
  CreateEvents();
  Lines synced;
  storage_->Watch([&](const std::string& call, const std::string& path) {
    if (call == "Sync") synced.push_back(path.ends_with("01.log") ? "log" : path);
    return Status::OK();
  });
  const WriteOptions first{.mark = {{"job", 1}}, .commit = true};
  Must(OtherHandle()->Upsert(Batch("id,ts", "[[1, 1]]"), first));
  EXPECT_EQ(Upsert("id,ts", "[[1, 1]]", first), "already applied");
  Must(OtherHandle()->Upsert(Batch("id,ts", "[[2, 1]]"), {.commit = true}));
  for (const char* rows : {"[[3, 1]]", "[[4, 1]]"}) Upsert("id,ts", rows);
  storage_->Watch(nullptr);
  EXPECT_EQ(synced, (Lines{CommitPath(1), CommitPath(2), "log", "log"}));
}

TEST_P(RealTimeTest, FlushesThatFailDoNotPileUpFiles) {
  CreateEvents();
  storage_->Watch([](const std::string& call, const std::string&) {
    return call == "Create" ? Error(ErrorKind::kIo, "disk full") : Status::OK();
  });
  for (int64_t id = 0; id < 6; ++id) {
    Must(WriteRow(kInsert, {id, 1, {}, {}}));
    EXPECT_THAT(table_->Flush(), FailsWith(ErrorKind::kIo, "disk full"));
  }
  EXPECT_EQ(Files(".log").size(), 2);
  storage_->Watch(nullptr);
  Must(table_->Flush());
  EXPECT_EQ(std::pair(Scan().size(), Unflushed()), std::pair(6UL, 0L));
}

TEST_F(DeltaRealTimeTest, TheLogsKeysAreNotBelievedUnderAnotherKey) {
  CreateEvents(false);
  Upsert("id,ts", "[[1, 100]]");
  ReplaceInSchemaBehindLechwe(R"("lechwe.key":"id")", R"("lechwe.key":"ts")");
  EXPECT_THAT(table_->Scan(), FailsWith(ErrorKind::kUnsupported, "changed the table's key"));
}

TEST_P(RealTimeTest, AReaderFlushesTheRowsOfAWriterThatCannot) {
  CreateEvents();
  Must(table_->Alter({.set = {{"lechwe.flushInterval", "10ms"}}}));
  const auto reader = OtherHandle();
  storage_->Watch([](const std::string& call, const std::string&) {
    return call == "Create" ? Error(ErrorKind::kIo, "dead") : Status::OK();
  });
  Upsert("id,ts", "[[1, 1]]");
  EXPECT_TRUE(Eventually([&] { return Must(reader->Info()).version == 2; }));
}

TEST_P(RealTimeTest, ACallbackThatWritesIsNeverLeftWaitingForItsOwnThread) {
  CreateEvents();
  const test::BudgetOverride small(128 << 10);
  std::vector<InputBatch> batches;
  for (int id = 20; id > 0; --id)
    batches.push_back({Batch("id,ts,a", fmt::format(R"([[{}, 1, "{:x<6000}"]])", id, ""))});
  int64_t ts = 0;
  int refused = 0;
  const auto write = [&](const WriteProgress&) {
    refused += Is(WriteRow(kUpsert, {1, ++ts, {}, {}}).status(), ErrorKind::kInvalidInput) ? 1 : 0;
    return true;
  };
  Must(table_->Upsert(std::unique_ptr<RowSource>(std::make_unique<BatchList>(batches)),
                      {.delete_missing = true, .on_progress = write}));
  EXPECT_GT(refused, 0);
  EXPECT_EQ(Scan().size(), 20);
}

TEST_P(RealTimeTest, WritersThatNeverPauseStarveNeitherACommitNorACompaction) {
  CreateEvents();
  std::atomic<bool> done = false;
  std::vector<std::future<int64_t>> writers;
  for (const bool commit : {false, false, true, true}) {
    writers.push_back(std::async(std::launch::async, [&, commit, id = std::ssize(writers), handle = OtherHandle()] {
      int64_t ts = 0;
      while (!done) Must(handle->Write(kUpsert, Row{handle->schema(), {id, ++ts, {}, {}}}, {.commit = commit}));
      return ts;
    }));
  }
  ASSERT_TRUE(Eventually([&] { return Scan().size() == writers.size(); }));
  for (int id = 10; id < 13; ++id) Upsert("id,ts", fmt::format("[[{}, 1]]", id), {.commit = true});
  const auto compacted = table_->Compact();
  done = true;
  EXPECT_GE(Must(compacted).files_removed, 3);
  for (int64_t id = 0; id < 4; ++id) {
    const int64_t last = writers[id].get();
    EXPECT_EQ(Get({id}), fmt::format("{},{},NULL,NULL", id, last));
  }
}

}  // namespace
}  // namespace lechwe
