#include <fmt/format.h>

#include <fstream>
#include <random>
#include <thread>

#include "table/fixture.h"

namespace lechwe {
namespace {

class CompactionTest : public OfEachKind<TableTest> {
 protected:
  // Ids 1 to 3 and 4 to 6, in two files.
  void LoadTwoFiles() {
    CreateEvents();
    Upsert("id,ts", "[[1, 1], [2, 1], [3, 1]]");
    Upsert("id,ts", "[[4, 1], [5, 1], [6, 1]]");
  }

  // Runs `other` once the rows have been copied, and before the copy is committed.
  Result<CompactReport> CompactAround(std::function<void()> other) {
    return table_->Compact({.on_progress = [&](int64_t copied, int64_t total) {
      if (copied == total && other) std::exchange(other, nullptr)();
      return true;
    }});
  }

  static bool CopiesOnWrite() { return GetParam().mode == Mode::kCopyOnWrite; }
  TableInfo Info() const { return Must(table_->Info()); }
};

INSTANTIATE_TEST_SUITE_P(, CompactionTest, test::DeltaAndHudi(), test::NameOfKind);

TEST_P(CompactionTest, LeavesOneFileOfLiveRowsAndChangesNoAnswer) {
  LoadTwoFiles();
  Upsert(R"([[2, 2, "x", "y"]])");
  Upsert("id,ts,b", "[[2, 3, null]]");
  Delete("id,ts", "[[5, 30]]");
  const Lines rows = Scan();
  const CompactReport report = Must(table_->Compact());
  using Counts = std::array<int64_t, 4>;
  // Hudi's logs are folded into their own groups first.
  const Counts expected = IsDelta() ? Counts{3, 1, 5, 2} : CopiesOnWrite() ? Counts{2, 1, 5, 0} : Counts{7, 3, 10, 2};
  EXPECT_EQ((std::array{report.files_removed, report.files_added, report.rows_copied, report.dead_rows_dropped}),
            expected);
  Reopen();
  EXPECT_EQ(LinesOf(table_->Scan()), rows);
  EXPECT_EQ(Info().dead_rows, 0);
  EXPECT_EQ(Upsert("id,ts", "[[5, 20], [2, 2]]"), "stale 2");
  EXPECT_EQ(Must(table_->Compact()).version, report.version);

  if (!IsDelta()) return;
  std::ifstream entry(folder_ / fmt::format("_delta_log/{:020}.json", report.version));
  const std::string text(std::istreambuf_iterator<char>(entry), {});
  EXPECT_THAT(text,
              testing::AllOf(testing::HasSubstr("OPTIMIZE"), testing::Not(testing::HasSubstr("\"dataChange\":true"))));
}

TEST_P(CompactionTest, AWriterThatCommitsMeanwhileLosesNothing) {
  LoadTwoFiles();
  const CompactReport report = Must(CompactAround([&] {
    Delete("id", "[[2]]");
    Upsert("id,ts,a", R"([[5, 2, "new"]])");
  }));
  EXPECT_EQ(report.files_removed, CopiesOnWrite() ? 0 : 2);
  EXPECT_EQ(Scan({.columns = {"id", "a"}}), (Lines{"1,NULL", "3,NULL", "4,NULL", "5,'new'", "6,NULL"}));
}

TEST_P(CompactionTest, AWriterThatIsOvertakenByItLosesNothing) {
  LoadTwoFiles();
  RaceWith([](Table& other) { Must(other.Compact()); });
  Upsert("id,ts,a,op", R"([[2, 2, null, "d"], [5, 2, "new", "u"]])", {.op_column = "op"});
  EXPECT_EQ(Version(), 4);
  EXPECT_EQ(Scan({.columns = {"id", "a"}}), (Lines{"1,NULL", "3,NULL", "4,NULL", "5,'new'", "6,NULL"}));
}

TEST_P(CompactionTest, TheRowsOfAFileThatDiesMeanwhileStayDead) {
  LoadTwoFiles();
  Must(CompactAround([&] { Delete("id", "[[1], [2], [3]]"); }));
  EXPECT_EQ(Scan({.columns = {"id"}}), (Lines{"4", "5", "6"}));
}

TEST_P(CompactionTest, TwoCompactionsOfTheSameFilesDoubleNothing) {
  LoadTwoFiles();
  storage_->locks = false;
  const auto files = Files(".parquet").size();
  EXPECT_EQ(Must(CompactAround([&] { Must(OtherHandle()->Compact()); })).files_added, 0);
  EXPECT_EQ(Scan().size(), 6);
  EXPECT_EQ(Files(".parquet").size(), files + 1);
}

TEST_P(CompactionTest, OneThatIsStoppedOrFailsLeavesNoFile) {
  LoadTwoFiles();
  const auto files = Files();
  EXPECT_THAT(table_->Compact({.on_progress = [](int64_t copied, int64_t) { return copied == 0; }}),
              FailsWith(ErrorKind::kCancelled, "cancelled"));
  storage_->put = [](const std::string&, std::string_view) -> Result<bool> {
    return Error(ErrorKind::kIo, "disk full");
  };
  EXPECT_THAT(table_->Compact(), FailsWith(ErrorKind::kIo, "disk full"));
  EXPECT_EQ(Files(), files);
}

TEST_P(CompactionTest, ATableLargerThanTheBudgetBecomesFilesThatDoNotOverlap) {
  Create({arrow::field("id", arrow::int32())}, {{"id"}, "", {{"lechwe.autoCompact", "false"}}});
  for (int file = 0; file < 12; ++file) {
    std::string json;
    for (int id = file; id < 6000; id += 12) json += fmt::format(",[{}]", id);
    Upsert("[" + json.substr(1) + "]");
  }
  EXPECT_EQ(Info().files_to_compact, 12);
  const Lines in_key_order = LinesOf(table_->Scan({.keys = KeyRange{}}));
  const test::BudgetOverride small(256 << 10);
  EXPECT_GT(Must(table_->Compact()).files_added, 4);
  EXPECT_EQ(LinesOf(table_->Scan()), in_key_order);
  EXPECT_EQ(Must(table_->Compact()).files_removed, 0);
  EXPECT_EQ(Info().files_to_compact, 0);
}

TEST_P(CompactionTest, PurgedTombstonesNoLongerStopALateEvent) {
  LoadTwoFiles();
  Delete("id,ts", "[[1, 30]]");
  const int64_t version = Must(table_->Compact({.purge_tombstones = true})).version;
  EXPECT_EQ(Must(table_->Compact({.purge_tombstones = true})).version, version);
  EXPECT_EQ(Upsert("id,ts", "[[1, 20]]"), "inserted 1");
}

TEST_P(CompactionTest, TombstonesGoOnlyOnceTheirRetentionHasPassed) {
  const auto late_event = [&](const std::string& retention, const std::string& automatic) {
    std::filesystem::remove_all(folder_.path());
    Create({arrow::field("id", arrow::int64()), arrow::field("ts", arrow::int64())},
           {{"id"}, "ts", {{"lechwe.tombstoneRetention", retention}, {"lechwe.autoCompact", automatic}}});
    Delete("id,ts", "[[1, 30]]");
    Must(table_->Upsert(Batch("", "[[2, 1]]"), {.commit = true}));
    if (automatic == "false") Must(table_->Compact());
    Reopen();
    const std::string counts = Upsert("[[1, 20]]");
    table_ = nullptr;
    return counts;
  };
  for (const char* automatic : {"false", "true"}) {
    EXPECT_EQ(late_event("1h", automatic), "stale 1");
    EXPECT_EQ(late_event("0s", automatic), "inserted 1");
  }
}

TEST_P(CompactionTest, WritesKeepTheTableCompactUnasked) {
  CreateEvents(true, true);
  for (int id = 0; id < 60; ++id) {
    Upsert("id,ts", fmt::format("[[{}, 1]]", id));
    Reopen();  // As a program that writes once and ends.
  }
  EXPECT_LT(Info().files, 10);
  EXPECT_EQ(Info().rows, 60);
}

TEST_P(CompactionTest, AFailureInTheBackgroundFailsNoWriteAndIsShown) {
  CreateEvents(true, true);
  // Only a compaction reads a file of a Delta table, or replaces one of a Hudi table.
  storage_->before = [this](const std::string& call, const std::string& path) {
    const bool fails = IsDelta() ? call == "Open" && path.ends_with(".parquet")
                                 : call == "PutIfAbsent" && path.ends_with(".replacecommit.requested");
    return fails ? Error(ErrorKind::kIo, "bad sector") : Status::OK();
  };
  for (int id = 0; id < 10; ++id) Upsert("id,ts", fmt::format("[[{}, 1]]", id));
  for (int waits = 0; waits < 6000 && Info().compaction_error.empty(); ++waits) {
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  EXPECT_THAT(Info().compaction_error, testing::HasSubstr("bad sector"));
  EXPECT_EQ(Upsert("id,ts", "[[10, 1]]"), "inserted 1");
}

TEST_P(CompactionTest, ItCanBeStoppedWhileAnotherWriterHoldsTheLock) {
  LoadTwoFiles();
  const auto held = Must(storage_->real->Lock(IndexFolder() + "writers.lock"));
  int calls = 0;
  EXPECT_THAT(table_->Compact({.on_progress = [&](int64_t, int64_t) { return ++calls < 20; }}),
              FailsWith(ErrorKind::kCancelled, "cancelled"));
}

TEST_P(CompactionTest, WritersAndCompactionsRacingOnFewKeysLoseAndDoubleNothing) {
  CreateEvents(true, true);
  constexpr int kWriters = 3;
  constexpr int kKeys = 40;
  std::array<std::map<int, int>, kWriters> written;
  std::atomic<int> writing{kWriters};
  std::vector<std::thread> threads;
  threads.reserve(kWriters);
  for (int writer = 0; writer < kWriters; ++writer) {
    threads.emplace_back([&, writer] {
      const auto table = OtherHandle();
      std::mt19937 random(writer);
      for (int step = 0; step < (IsDelta() ? 150 : 50); ++step) {
        const int id = static_cast<int>(random() % kKeys);
        const int ts = written[writer][id] = step * kWriters + writer;
        EXPECT_TRUE(table->Upsert(Batch("id,ts", fmt::format("[[{}, {}]]", id, ts))).ok());
      }
      --writing;
    });
  }
  while (writing > 0) {
    EXPECT_TRUE(table_->Compact().ok());
    const Lines ids = Scan({.columns = {"id"}});
    EXPECT_EQ(std::ranges::adjacent_find(ids), ids.end());
  }
  for (std::thread& thread : threads) thread.join();

  std::map<int, int> newest;
  for (const auto& rows : written) {
    for (const auto& [id, ts] : rows) newest[id] = std::max(newest[id], ts);
  }
  Lines expected;
  for (const auto& [id, ts] : newest) expected.push_back(fmt::format("{},{}", id, ts));
  EXPECT_EQ(Scan({.columns = {"id", "ts"}}), Sorted(expected));
}

}  // namespace
}  // namespace lechwe
