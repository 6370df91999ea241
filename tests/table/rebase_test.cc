// A large write that other commits overtake.
#include <fmt/format.h>

#include <atomic>

#include "table/fixture.h"

namespace lechwe {
namespace {

constexpr int kRows = 6000;

class RebaseTest : public TableTest, public testing::WithParamInterface<std::tuple<test::TableKind, bool>> {
 protected:
  RebaseTest() {
    kind_ = std::get<test::TableKind>(GetParam());
    logs_ = true;
    CreateEvents();
  }

  // Ids from 0 at ts 10, larger than memory. `overtake` runs once they have all been applied.
  Result<WriteReport> Send(WriteKind kind, const std::string& columns, const std::function<void(Table&)>& overtake) {
    std::vector<InputBatch> batches;
    for (int start = 0; start < kRows; start += 100) {
      std::string json;
      for (int i = start; i < start + 100; ++i) {
        json += fmt::format(R"(,[{}, 10, "mine"{}])", ascending_ ? i : kRows - 1 - i, columns.empty() ? ", null" : "");
      }
      batches.push_back({.rows = Batch(columns, "[" + json.substr(1) + "]"), .origin = {"in.csv", start + 1}});
    }
    const test::BudgetOverride small(512 << 10);
    std::set<std::string> prepared;
    std::atomic<bool> overtaken = false;
    std::array<int, 2> staged{};  // Before it is overtaken, and after.
    storage_->Watch([&](const std::string& call, const std::string& path) {
      if (call == "Create" && path.ends_with(".spill")) ++staged[overtaken ? 1 : 0];
      return Status::OK();
    });
    const auto other = OtherHandle();
    const auto on_progress = [&](const WriteProgress& progress) {
      if (progress.rows_applied == kRows && !overtaken.exchange(true)) {
        prepared = Files(".parquet");
        overtake(*other);
      }
      return true;
    };
    auto report = table_->Write(kind, std::unique_ptr<RowSource>(std::make_unique<BatchList>(batches)),
                                {.on_progress = on_progress});
    storage_->Watch(nullptr);
    // What Hudi prepares is only the input of its commit.
    kept_its_files_ = IsDelta() ? !prepared.empty() && std::ranges::includes(Files(".parquet"), prepared)
                                : overtaken && 4 * staged[1] < staged[0];
    return report;
  }

  const bool ascending_ = std::get<bool>(GetParam());
  bool kept_its_files_ = false;
};

TEST_P(RebaseTest, OnlyTheKeysThatBothTouchAreResolvedAgain) {
  Upsert(
      R"([[1, 1, "old", "kept"], [2, 1, "old", "kept"], [3, 1, "old", "kept"], [4, 1, "old", "kept"], [5, 1, "old", "kept"], [6, 20, "old", "kept"]])");
  const auto report = Send(WriteKind::kUpsert, "id,ts,a", [&](Table& other) {
    Must(other.Upsert(
        Batch("id,ts,b",
              R"([[1, 2, "theirs"], [2, 30, "newer"], [100, 30, "newer"], [101, 2, "theirs"], [-1, 1, "apart"]])")));
    Must(other.Delete(Batch("id,ts", "[[3, 30], [4, 2], [102, 30]]")));
  });
  EXPECT_EQ(CountsOf(Must(report)), fmt::format("inserted {}, updated 3, stale 5", kRows - 8));
  EXPECT_TRUE(kept_its_files_);
  EXPECT_EQ((Lines{Get({1}), Get({2}), Get({3}), Get({4}), Get({5}), Get({6}), Get({100}), Get({101}), Get({102})}),
            (Lines{"1,10,'mine','theirs'", "2,30,'old','newer'", "absent", "4,10,'mine',NULL", "5,10,'mine','kept'",
                   "6,20,'old','kept'", "100,30,NULL,'newer'", "101,10,'mine','theirs'", "absent"}));
  EXPECT_EQ(Scan().size(), kRows - 1);
  EXPECT_THAT(Must(table_->Check()).problems, testing::IsEmpty());
}

TEST_P(RebaseTest, RowsThatACompactionMovedDieInTheirNewFile) {
  Upsert("id,ts", "[[1, 1], [-1, 1]]", {.commit = true});
  Upsert("id,ts", "[[2, 1], [-2, 1]]", {.commit = true});
  const auto report =
      Send(WriteKind::kUpsert, "", [](Table& other) { EXPECT_EQ(Must(other.Compact()).files_removed, 2); });
  EXPECT_EQ(CountsOf(Must(report)), fmt::format("inserted {}, updated 2", kRows - 2));
  EXPECT_TRUE(kept_its_files_);
  EXPECT_EQ(Scan().size(), kRows + 2);
}

TEST_P(RebaseTest, ADeleteThatHasBecomeStaleTakesItsTombstoneBack) {
  const auto report = Send(WriteKind::kDelete, "", [&](Table& other) {
    Must(other.Delete(Batch("id,ts", "[[7, 30]]")));
    Must(other.Upsert(Batch("id,ts", "[[8, 30], [9, 5]]")));
  });
  EXPECT_EQ(CountsOf(Must(report)), fmt::format("deleted 1, stale 1, missing {}", kRows - 2));
  EXPECT_EQ(Upsert("id,ts", "[[7, 20], [9, 9], [10, 9], [11, 20]]"), "inserted 1, stale 3");
  EXPECT_EQ(Scan(), (Lines{"11,20,NULL,NULL", "8,30,NULL,NULL"}));
}

TEST_P(RebaseTest, AnInsertThatNowMeetsARowFailsByItsRowAndLeavesNothing) {
  const auto report =
      Send(WriteKind::kInsert, "", [&](Table& other) { Must(other.Insert(Batch("id,ts", "[[1000, 1]]"))); });
  EXPECT_THAT(report, FailsWith(ErrorKind::kDuplicateKey,
                                fmt::format("in.csv, row {}: key (id = 1000)", ascending_ ? 1001 : kRows - 1000)));
  EXPECT_EQ(Files(".parquet").size(), 1);
}

TEST_P(RebaseTest, AfterTooManyChangesItStartsAgain) {
  const auto report = Send(WriteKind::kUpsert, "", [&](Table& other) {
    std::string json;
    for (int id = 0; id < kRows; id += 2) json += fmt::format(",[{}, 30]", id);
    Must(other.Upsert(Batch("id,ts", "[" + json.substr(1) + "]")));
  });
  EXPECT_EQ(CountsOf(Must(report)), fmt::format("inserted {0}, stale {0}", kRows / 2));
  EXPECT_FALSE(kept_its_files_);
  EXPECT_EQ(Scan().size(), kRows);
}

INSTANTIATE_TEST_SUITE_P(, RebaseTest, testing::Combine(test::DeltaAndHudi(), testing::Bool()), [](const auto& info) {
  return std::string(std::get<0>(info.param).name) + (std::get<1>(info.param) ? "Ascending" : "Descending");
});

}  // namespace
}  // namespace lechwe
