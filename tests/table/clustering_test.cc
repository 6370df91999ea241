#include <arrow/memory_pool.h>
#include <fmt/format.h>

#include <cmath>
#include <random>
#include <thread>

#include "segment/reader.h"
#include "table/fixture.h"
#include "table/table_state.h"
#include "table/upkeep/row_order.h"

namespace lechwe {
namespace {

using testing::ElementsAre;

TEST(CutSortedKeys, CutsWhereTheKeysDifferMostButLeavesNoTinyPiece) {
  EXPECT_THAT(CutSortedKeys(std::vector<uint64_t>{1, 2, 3, 64, 65, 66, 67, 68}, 5), ElementsAre(3, 8));
  EXPECT_THAT(CutSortedKeys(std::vector<uint64_t>{0, 64, 64, 64, 64, 64, 64, 64}, 5), ElementsAre(4, 8));
  EXPECT_THAT(CutSortedKeys(std::vector<uint64_t>{7, 7, 7}, 1), ElementsAre(1, 2, 3));
}

class ClusteringTest : public OfEachKind<TableTest> {
 protected:
  static constexpr int kRows = 40'000;

  void CreatePoints(Properties properties = {}) {
    properties.emplace("lechwe.autoCompact", "false");
    Create({arrow::field("id", arrow::int64()), arrow::field("ts", arrow::int64()), arrow::field("x", arrow::float64()),
            arrow::field("name", arrow::utf8())},
           {{"id"}, "ts", properties});
  }

  // Neither column follows the key. x is skewed over many powers of ten and now and then NULL, and all names start
  // alike.
  std::shared_ptr<arrow::RecordBatch> Points(int first, int count, int ts = 1) const {
    std::mt19937 random(first + ts);
    std::string json;
    for (int id = first; id < first + count; ++id) {
      const std::string x =
          id % 50 == 0 ? "null" : fmt::format("{}", std::exp(static_cast<double>(random() % 1000) / 20));
      json += fmt::format(R"(,[{}, {}, {}, "customer number {:03}"])", id, ts, x, random() % 1000);
    }
    return Batch("", "[" + json.substr(1) + "]");
  }

  void Put(int first, int count, int ts = 1) { Must(table_->Upsert(Points(first, count, ts), {.commit = true})); }

  ViewPtr View() const { return Must(TableState::Open(storage_->real))->Known(); }

  // The share of the rows that lie in row groups whose bounds allow the value, or NULL.
  double ShareRead(int column, const Value& value) const {
    const ViewPtr view = View();
    int64_t all = 0;
    int64_t read = 0;
    for (const Segment& segment : view->snapshot->segments) {
      const auto reader = Must(SegmentReader::Open(*view->storage, *segment.file, view->definition().schema));
      for (int group = 0; group < reader->groups(); ++group) {
        const ColumnStatistics bounds = reader->GroupStatistics(group, {&column, 1}).columns[column];
        const auto within = [&]<typename T>(const T& wanted) {
          if constexpr (std::is_same_v<T, double> || std::is_same_v<T, std::string>) {
            return std::holds_alternative<T>(bounds.min) && std::get<T>(bounds.min) <= wanted &&
                   wanted <= std::get<T>(bounds.max);
          }
          return bounds.nulls != 0;
        };
        all += reader->GroupRows(group);
        read += std::visit(within, value) ? reader->GroupRows(group) : 0;
      }
    }
    return static_cast<double>(read) / static_cast<double>(all);
  }

  size_t FilesOpenedBy(const std::string& where) {
    Reopen();
    std::set<std::string> opened;
    storage_->before = [&](const std::string& call, const std::string& path) {
      if (call == "Open" && path.starts_with("part-")) opened.insert(path);
      return Status::OK();
    };
    EXPECT_THAT(Scan({.where = where}), testing::Not(testing::IsEmpty()));
    storage_->before = nullptr;
    return opened.size();
  }

  // Rows in key order count under "".
  std::map<std::string, int64_t> RowsByOrder() const {
    const ViewPtr view = View();
    std::map<std::string, int64_t> rows;
    for (const Segment& segment : view->snapshot->segments)
      rows[std::string(OrderOfCluster(segment.file->clustering))] += segment.live_rows();
    return rows;
  }

  void ExpectSound() const {
    for (const auto& problem : Must(table_->Check()).problems) ADD_FAILURE() << problem.message;
    EXPECT_EQ(Scan({.keys = KeyRange{}}), Scan());
  }

  const CompactOptions z_order_{.cluster_by = {"x", "name"}, .z_order = true};
  const std::string z_name_ = R"(zorder("x","name"))";
};

INSTANTIATE_TEST_SUITE_P(, ClusteringTest, test::DeltaAndHudi(), test::NameOfKind);

TEST_P(ClusteringTest, RowsAreSortedByEachColumnInTurnWithNullFirstAndThenByKey) {
  CreatePoints();
  Upsert(R"([[1, 1, 2.5, "b"], [2, 1, null, "b"], [3, 1, -1, "b"], [4, 1, 0, null]])");
  Upsert(R"([[5, 1, 9, ""], [6, 1, -1, "b"], [7, 1, null, null]])");
  Must(table_->Compact({.cluster_by = {"NAME", "x"}}));
  EXPECT_THAT(LinesOf(table_->Scan({.columns = {"id"}})), ElementsAre("7", "4", "5", "2", "3", "6", "1"));
  EXPECT_THAT(LinesOf(table_->Scan({.columns = {"id"}, .keys = KeyRange{}})),
              ElementsAre("1", "2", "3", "4", "5", "6", "7"));
  EXPECT_EQ(Get({int64_t{5}}), "5,1,9,''");
  ExpectSound();
}

TEST_P(ClusteringTest, AZOrderLetsAFilterOnEitherColumnSkipRowGroups) {
  CreatePoints();
  Put(0, kRows);
  const Lines rows = Scan();
  EXPECT_EQ(ShareRead(2, 100.0), 1);
  Must(table_->Compact(z_order_));
  for (const Value& x : {Value(), Value(2.0), Value(1e9), Value(1e20)}) EXPECT_LT(ShareRead(2, x), 0.45);
  for (const char* name : {"customer number 100", "customer number 600", "customer number 900"})
    EXPECT_LT(ShareRead(3, name), 0.45);
  EXPECT_EQ(Scan(), rows);
  EXPECT_EQ(Must(table_->Compact(z_order_)).files_removed, 0);
}

TEST_P(ClusteringTest, RowsFarLargerThanTheBudgetAreClusteredWithinIt) {
  constexpr int64_t kBudget = 1 << 20;
  CreatePoints();
  for (int first = 0; first < 2 * kRows; first += kRows / 4) Put(first, kRows / 4);
  const Lines rows = Scan();
  {
    const test::BudgetOverride small(kBudget);
    Reopen();
    const int64_t before = arrow::default_memory_pool()->bytes_allocated();
    int64_t peak = 0;
    storage_->before = [&](const std::string&, const std::string&) {
      peak = std::max(peak, arrow::default_memory_pool()->bytes_allocated() - before);
      return Status::OK();
    };
    Must(table_->Compact(z_order_));
    storage_->before = nullptr;
    EXPECT_LT(peak, kBudget);
  }
  EXPECT_THAT(Files(".spill"), testing::IsEmpty());
  EXPECT_EQ(Scan(), rows);
  const auto files = static_cast<size_t>(Must(table_->Info()).files);
  ExpectSound();
  if (!IsDelta()) return;  // Only the footers have Hudi's statistics.
  for (const char* where : {"x is null", "x = 1", "x > 1e21", "name = 'customer number 600'"})
    EXPECT_LT(FilesOpenedBy(where), files / 3) << where;
}

TEST_P(ClusteringTest, ASortThroughFilesGivesTheSameOrderAsOneInMemory) {
  CreatePoints();
  Put(0, 5'000);
  const Lines by_key = LinesOf(table_->Scan());
  Must(table_->Compact({.cluster_by = {"name", "x"}}));
  const Lines by_name = LinesOf(table_->Scan());
  const test::BudgetOverride small(256 << 10);
  Must(table_->Compact({.cluster_by = {"id"}}));
  EXPECT_EQ(LinesOf(table_->Scan()), by_key);
  EXPECT_THAT(RowsByOrder(), ElementsAre(std::pair("", 5'000)));
  Must(table_->Compact({.cluster_by = {"name", "x"}}));
  EXPECT_EQ(LinesOf(table_->Scan()), by_name);
}

TEST_P(ClusteringTest, OneThatIsStoppedLeavesNoFile) {
  CreatePoints();
  Put(0, 5'000);
  const auto files = Files();
  const test::BudgetOverride small(256 << 10);
  EXPECT_THAT(table_->Compact({.cluster_by = {"x"}, .on_progress = [](int64_t rows, int64_t) { return rows < 4'000; }}),
              FailsWith(ErrorKind::kCancelled, "cancelled"));
  EXPECT_EQ(Files(), files);
}

TEST_P(ClusteringTest, LaterCompactionsKeepWhatWasClusteredOnDemand) {
  CreatePoints();
  Put(0, kRows);
  {
    const test::BudgetOverride small(2 << 20);
    EXPECT_GT(Must(table_->Compact(z_order_)).files_added, 10);
    EXPECT_EQ(Must(table_->Info()).files_to_compact, 0);
  }
  Put(0, 1'000, 2);
  const Lines rows = Scan();
  EXPECT_EQ(Must(table_->Compact()).dead_rows_dropped, GetParam().mode == Mode::kMergeOnRead ? 1'000 : 0);
  if (IsDelta()) {
    EXPECT_THAT(RowsByOrder(), ElementsAre(std::pair("", 1'000), std::pair(z_name_, kRows - 1'000)));
    EXPECT_LT(ShareRead(2, 1e9), 0.45);
  } else {  // An updated row stays in its file group.
    EXPECT_THAT(RowsByOrder(), ElementsAre(std::pair(z_name_, kRows)));
    EXPECT_EQ(Must(table_->Compact(z_order_)).rows_copied, kRows);
  }
  EXPECT_EQ(Scan(), rows);
  ExpectSound();
}

TEST_P(ClusteringTest, WritesKeepTheStandingOrderUnasked) {
  CreatePoints({{"lechwe.clusterBy", "x,name"}, {"lechwe.zOrder", "true"}, {"lechwe.autoCompact", "true"}});
  for (int first = 0; first < kRows; first += 1'000) {
    Put(first, 1'000);
    Reopen();  // As a program that writes once and ends.
  }
  EXPECT_GT(RowsByOrder()[z_name_], kRows * 3 / 4);
  EXPECT_EQ(Must(table_->Info()).files_to_compact, 0);
  Put(kRows, 10);
  Must(table_->Compact());
  EXPECT_THAT(RowsByOrder(), ElementsAre(std::pair(z_name_, kRows + 10)));
  EXPECT_EQ(Must(table_->Compact()).files_removed, 0);
}

TEST_P(ClusteringTest, WritersThatRaceWithItLoseAndDoubleNothing) {
  constexpr int kKeys = 3'000;
  constexpr int kSteps = 30;
  CreatePoints();
  Put(0, kKeys, 0);
  std::map<int64_t, std::string> expected;
  const auto note = [&](const std::shared_ptr<arrow::RecordBatch>& batch) {
    for (const std::string& line : LinesOf(*Must(arrow::Table::FromRecordBatches({batch}))))
      expected[std::stoi(line)] = line;
  };
  note(Points(0, kKeys, 0));

  const test::BudgetOverride small(512 << 10);
  std::atomic<int> steps{0};
  std::thread writer([&, table = OtherHandle()] {
    for (int ts = 1; ts <= kSteps; steps = ts++) {
      const auto batch = Points(ts * 997 % kKeys, 100, ts);
      EXPECT_TRUE(table->Upsert(batch, {.commit = true}).ok());
      note(batch);
      EXPECT_TRUE(table->Delete(Batch("id,ts", fmt::format("[[{}, {}]]", ts * 83, ts))).ok());
      expected.erase(int64_t{ts} * 83);
    }
  });
  for (bool z_order = true; steps < kSteps; z_order = !z_order) {
    // Each commit is overtaken by a write, for as long as there are any.
    const int goal = std::min(kSteps, steps + 2);
    const auto wait = [&](int64_t copied, int64_t total) {
      while (copied == total && steps < goal) std::this_thread::yield();
      return true;
    };
    EXPECT_TRUE(table_->Compact({.cluster_by = {"x", "name"}, .z_order = z_order, .on_progress = wait}).ok());
  }
  writer.join();

  Lines lines;
  for (const auto& [id, line] : expected) lines.push_back(line);
  EXPECT_EQ(LinesOf(table_->Scan({.keys = KeyRange{}})), lines);
  ExpectSound();
}

TEST_P(ClusteringTest, ColumnsThatGiveNoOrderAreRefused) {
  Create({arrow::field("id", arrow::int64()), arrow::field("tags", arrow::list(arrow::utf8()))}, {{"id"}});
  EXPECT_THAT(table_->Compact({.cluster_by = {"nope"}}), FailsWith(ErrorKind::kInvalidInput, "nope"));
  EXPECT_THAT(table_->Compact({.cluster_by = {"tags"}}), FailsWith(ErrorKind::kInvalidInput, "nested"));
  EXPECT_THAT(table_->Compact({.cluster_by = {"id", "ID"}}), FailsWith(ErrorKind::kInvalidInput, "twice"));
  EXPECT_THAT(table_->Compact({.z_order = true}), FailsWith(ErrorKind::kInvalidInput, "needs the columns"));
}

}  // namespace
}  // namespace lechwe
