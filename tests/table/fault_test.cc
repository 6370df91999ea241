// Failing storage, damaged files and racing writers.
#include <arrow/array/util.h>
#include <fmt/format.h>

#include <future>
#include <thread>

#include "table/fixture.h"

namespace lechwe {
namespace {

class FaultTest : public OfEachKind<TableTest> {
 protected:
  // Ids from `first` to `end` in batches of a hundred, ascending or descending.
  std::unique_ptr<BatchList> Stream(int first, int end, int ts, bool ascending, const std::string& columns = "") const {
    std::vector<InputBatch> batches;
    for (int start = 0; start < end - first; start += 100) {
      std::string json;
      for (int i = start; i < start + 100; ++i) {
        json += fmt::format(R"(,[{}, {}, "mine"{}])", ascending ? first + i : end - 1 - i, ts,
                            columns.empty() ? ", null" : "");
      }
      batches.push_back({.rows = Batch(columns, "[" + json.substr(1) + "]"), .origin = {"in.csv", start + 1}});
    }
    return std::make_unique<BatchList>(std::move(batches));
  }

  Result<WriteReport> Send(WriteKind kind, std::unique_ptr<RowSource> rows, const WriteOptions& options = {}) {
    return table_->Write(kind, std::move(rows), options);
  }
};

INSTANTIATE_TEST_SUITE_P(, FaultTest, test::DeltaAndHudi(), test::NameOfKind);

TEST_P(FaultTest, AFullDiskAtAnyPointLeavesTheTableAsItWas) {
  CreateEvents();
  Must(Send(WriteKind::kUpsert, Stream(0, 2000, 1, true)));
  const test::BudgetOverride spills(128 << 10);
  const Lines rows = Scan();
  // The claim of a Hudi instant may stay until the next commit.
  const auto files_but_claims = [&] {
    auto paths = Files();
    std::erase_if(paths, [](const std::string& path) { return path.find("/claims/") != path.npos; });
    return paths;
  };
  const auto files = files_but_claims();
  int failures = 0;
  for (;; ++failures) {
    int writes = 0;
    storage_->before = [&](const std::string& call, const std::string& path) {
      const bool writing =
          call == "Create" || call == "Append" || call == "Finish" || call == "PutIfAbsent" || call == "Replace";
      return writing && writes++ >= failures ? Error(ErrorKind::kIo, "cannot write {}: disk full", path) : Status::OK();
    };
    std::vector<InputBatch> batches{{Batch("id,ts,op", R"([[5, 2, "d"]])")}};
    const auto stream = Stream(1000, 2500, 2, false);
    while (auto batch = Must(stream->Next())) {
      batch->rows = Must(batch->rows->AddColumn(4, "op", Must(arrow::MakeArrayOfNull(arrow::utf8(), 100))));
      batches.push_back(*batch);
    }
    const auto report = Send(WriteKind::kUpsert, std::make_unique<BatchList>(batches), {.op_column = "op"});
    if (report.ok()) break;
    if (!IsDelta() && Is(report.status(), ErrorKind::kOutcomeUnknown)) {  // Its record is stored, but not published.
      EXPECT_THAT(report, FailsWith(ErrorKind::kOutcomeUnknown, "the commit is in the table"));
      break;
    }
    ASSERT_THAT(report, FailsWith(ErrorKind::kIo, "disk full"));
    ASSERT_EQ(files_but_claims(), files);
    ASSERT_EQ(Scan(), rows);
  }
  EXPECT_GT(failures, 20);
  EXPECT_EQ(Scan().size(), 2499);
  EXPECT_THAT(Files(".spill"), testing::IsEmpty());
}

TEST_P(FaultTest, AnUnknownOutcomeSaysSoAndKeepsTheFilesThatItMayNeed) {
  CreateEvents();
  storage_->put = [&](const std::string& path, std::string_view bytes) -> Result<bool> {
    const bool put = Must(storage_->real->PutIfAbsent(path, bytes));
    if (!IsCommitPath(path)) return put;
    return Error(ErrorKind::kOutcomeUnknown, "sync failed");
  };
  EXPECT_THAT(Try(WriteKind::kUpsert, "id,ts", "[[1, 1]]"), FailsWith(ErrorKind::kOutcomeUnknown, "may or may not"));
  EXPECT_EQ(Scan(), Lines{"1,1,NULL,NULL"});
}

TEST_P(FaultTest, InputThatFailsLateLeavesNothing) {
  CreateEvents();
  const test::BudgetOverride small(128 << 10);
  const auto files = Files();
  for (const bool ascending : {true, false}) {
    auto stream = Stream(0, 5000, 1, ascending);
    stream->before_next = [](size_t next) { return next == 45 ? InvalidInput("in.csv is cut off") : Status::OK(); };
    EXPECT_THAT(Send(WriteKind::kUpsert, std::move(stream)), FailsWith(ErrorKind::kInvalidInput, "cut off"));
    EXPECT_EQ(Files(), files);
  }
}

TEST_P(FaultTest, AnErrorNamesItsRowEvenAfterASpill) {
  CreateEvents();
  Upsert("id,ts", "[[1234, 1]]");
  const test::BudgetOverride small(128 << 10);
  EXPECT_THAT(Send(WriteKind::kInsert, Stream(0, 5000, 1, false)),
              FailsWith(ErrorKind::kDuplicateKey, "in.csv, row 3766: key (id = 1234)"));
}

TEST_P(FaultTest, AMissingOrDamagedRunIsRebuilt) {
  CreateEvents();
  Must(Send(WriteKind::kUpsert, Stream(0, 1000, 5, true)));
  Get({0});  // A Hudi file is indexed when it is first needed.
  const std::string run = *Files(".run").begin();
  const auto size = static_cast<int64_t>(std::filesystem::file_size(run));
  constexpr int64_t kLastKeyBlockFromEnd = 16 + 8 * 23 + 5;  // Past the padding and eight blocks of order values.
  const std::vector<std::function<void()>> damages{
      [&] { std::filesystem::remove(run); }, [&] { std::filesystem::resize_file(run, size / 2); },
      [&] { test::FlipByte(run, 20); }, [&] { test::FlipByte(run, size - kLastKeyBlockFromEnd); }};
  const std::vector<std::function<void()>> uses{[&] { EXPECT_EQ(Get({999}), "999,5,'mine',NULL"); },
                                                [&] { EXPECT_EQ(Upsert("id,ts", "[[0, 4], [999, 4]]"), "stale 2"); },
                                                [&] { EXPECT_EQ(Scan({.keys = KeyRange{}}), Scan()); }};
  for (const auto& damage : damages) {
    for (const auto& use : uses) {
      damage();
      Reopen();
      storage_->calls.clear();
      use();
      EXPECT_THAT(storage_->calls, testing::Contains("Replace").Times(1));
    }
  }
}

TEST_P(FaultTest, ATableThatCannotBeWrittenToIsReadWithoutItsIndex) {
  CreateEvents();
  Upsert("id,ts", "[[1, 1]]");
  std::filesystem::remove_all(folder_ / IndexFolder());
  storage_->before = [](const std::string& call, const std::string&) {
    return call == "Replace" ? Error(ErrorKind::kIo, "read-only") : Status::OK();
  };
  Reopen();
  EXPECT_EQ(Get({1}), "1,1,NULL,NULL");
}

TEST_P(FaultTest, LostTombstonesStopWritesButNotReads) {
  CreateEvents();
  Upsert("id,ts", "[[1, 1], [2, 1]]");
  Delete("id,ts", "[[1, 30]]");
  for (const char* ending : {".tombstones", ".manifest"}) {
    const std::string path = *Files(ending).begin();
    const auto expect_stop = [&] {
      Reopen();
      EXPECT_THAT(Try(WriteKind::kUpsert, "id,ts", "[[1, 20]]"), FailsWith(ErrorKind::kCorrupt, path));
      EXPECT_EQ(Scan(), Lines{"2,1,NULL,NULL"});
    };
    test::FlipByte(path, static_cast<int64_t>(std::filesystem::file_size(path)) - 20);
    expect_stop();
    std::filesystem::remove(path);
    expect_stop();
  }
}

TEST_P(FaultTest, AMissingDataFileIsAnErrorAndNeverAPartOfTheTable) {
  CreateEvents();
  Upsert("id,ts", "[[1, 1]]");
  const std::string path = *Files(".parquet").begin();
  Upsert("id,ts", "[[2, 1]]");
  std::filesystem::remove(path);
  if (!IsDelta()) {  // Opening it lists its files.
    EXPECT_THAT(Table::Open(folder_.path()), FailsWith(ErrorKind::kCorrupt, path));
    const auto rows = Must(table_->Scan())->ToTable();
    EXPECT_TRUE(rows.ok() ? (*rows)->num_rows() == 2 : Is(rows.status(), ErrorKind::kCorrupt)) << rows.status();
    return;
  }
  const auto scan = Must(table_->Scan());
  EXPECT_THAT(scan->Next(), FailsWith(ErrorKind::kCorrupt, path));
  EXPECT_THAT(scan->Next(), FailsWith(ErrorKind::kCorrupt, path));
}

TEST_P(FaultTest, TwoWritersThatAddTheSameKeyLeaveOneRow) {
  CreateEvents();
  RaceWith([&](Table& other) { Must(other.Upsert(Batch("id,ts,a", R"([[7, 20, "a"], [8, 10, "b"]])"))); });
  EXPECT_EQ(Upsert("id,ts,a", R"([[7, 10, "b"], [8, 20, "a"]])"), "updated 1, stale 1");
  EXPECT_EQ(Scan(), (Lines{"7,20,'a',NULL", "8,20,'a',NULL"}));
  const auto is_data = [](const std::string& path) {
    return path.ends_with(".parquet") || path.find(".log.") != path.npos;
  };
  EXPECT_EQ(std::ranges::count_if(Files(), is_data), 2);
}

TEST_P(FaultTest, ABatchThatTwoWritersSendAtOnceIsAppliedOnce) {
  CreateEvents();
  const WriteOptions options{.mark = {{"job", 6}}};
  RaceWith([&](Table& other) { Must(other.Insert(Batch("id,ts", "[[1, 1]]"), options)); });
  EXPECT_EQ(CountsOf(Must(Try(WriteKind::kInsert, "id,ts", "[[1, 1]]", options))), "already applied");
  EXPECT_EQ(Version(), 1);
}

TEST_P(FaultTest, AWriteLargerThanMemoryThatLosesARaceIsAppliedAgain) {
  CreateEvents();
  const test::BudgetOverride small(128 << 10);
  int first = 0;
  for (const bool ascending : {true, false}) {
    for (const std::string columns : {"", "id,ts,a"}) {
      RaceWith([&](Table& other) {
        Must(other.Upsert(
            Batch("", fmt::format(R"([[{}, 9, "theirs", "b"], [{}, 1, "theirs", "b"]])", first, first + 1))));
        Must(other.Delete(Batch("id,ts", fmt::format("[[{}, 9]]", first + 2))));
      });
      EXPECT_EQ(CountsOf(Must(Send(WriteKind::kUpsert, Stream(first, first + 3000, 5, ascending, columns)))),
                "inserted 2997, updated 1, stale 2");
      EXPECT_EQ(Scan({.columns = {"a", "b"}, .keys = KeyRange{{first}, {first + 3}}}),
                (Lines{columns.empty() ? "'mine',NULL" : "'mine','b'", "'theirs','b'"}));
      first += 3000;
    }
  }
  EXPECT_EQ(Scan().size(), 4 * 2999);
  EXPECT_THAT(Files(".spill"), testing::IsEmpty());
  // Each race leaves one earlier base file in a table that copies on write.
  EXPECT_LE(std::ssize(Files(".run")), Must(table_->Info()).files + (GetParam().mode == Mode::kCopyOnWrite ? 4 : 0));
}

TEST_P(FaultTest, AHandlesOwnCompactionDoesNotMakeItsLargeWriteStartAgain) {
  CreateEvents(true, true);
  const test::BudgetOverride small(128 << 10);
  // The compaction that these start gets no further than its lock until the large write is under way.
  std::promise<void> under_way;
  storage_->before_lock = [started = under_way.get_future().share()](const std::string& path) {
    if (path.ends_with("compaction.lock")) started.wait();
  };
  for (int id = -10; id < 0; ++id) Upsert("id,ts", fmt::format("[[{}, 1]]", id));
  auto stream = Stream(0, 3000, 1, true);
  stream->before_next = [&](size_t next) {
    if (next != 20) return Status::OK();
    under_way.set_value();
    std::this_thread::sleep_for(std::chrono::milliseconds(200));  // Time enough for it to commit, if it would.
    return Status::OK();
  };
  EXPECT_EQ(Must(Send(WriteKind::kUpsert, std::move(stream))).version, 11);
  Reopen();
  EXPECT_GT(Version(), 11);
  EXPECT_EQ(Scan().size(), 3010);
}

TEST_P(FaultTest, ThreadsAndHandlesLoseNoPartialUpdate) {
  CreateEvents(false, true);
  const auto other = OtherHandle();
  std::vector<std::thread> threads;
  for (const std::string column : {"a", "b"}) {
    for (int half = 0; half < 2; ++half) {
      threads.emplace_back([&, column, half] {
        Table& table = column == "a" ? *table_ : *other;
        for (int id = half; id < 40; id += 2) {
          EXPECT_TRUE(table.Upsert(Batch("id," + column, fmt::format(R"([[{}, "set"]])", id))).ok());
          EXPECT_NE(table.Get(std::vector<Value>{id}).ValueOr(nullptr), nullptr);
        }
      });
    }
  }
  for (std::thread& thread : threads) thread.join();
  EXPECT_EQ(Scan({.columns = {"a", "b"}}), Lines(40, "'set','set'"));
}

}  // namespace
}  // namespace lechwe
