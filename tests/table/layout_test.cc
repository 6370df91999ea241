// Partitions and tablets: where rows go, and which files a read opens.
#include <fmt/format.h>

#include "table/fixture.h"

namespace lechwe {
namespace {

Value Int(int64_t value) { return value; }

class LayoutFixture : public TableTest {
 protected:
  // Columns id (the key), p and ts.
  void CreateWith(CreateOptions options) {
    if (options.key.empty()) options.key = {"id"};
    options.properties["lechwe.autoCompact"] = "false";
    Create({arrow::field("id", arrow::int64()), arrow::field("p", arrow::utf8()), arrow::field("ts", arrow::int64())},
           options);
  }

  std::string Commit(const std::string& json) { return Upsert("", json, {.commit = true}); }

  // Ids from 0, spread over the values "p0" and so on.
  void Load(int rows, int values) {
    std::string json;
    for (int id = 0; id < rows; ++id) json += fmt::format(R"(,[{}, "p{}", 1])", id, id % values);
    Commit("[" + json.substr(1) + "]");
  }

  // How many data files a new handle opens for the work.
  size_t FilesOpenedBy(const std::function<void()>& work) {
    Reopen();
    std::set<std::string> opened;
    storage_->before = [&](const std::string& call, const std::string& path) {
      if (call == "Open" && path.ends_with(".parquet")) opened.insert(path);
      return Status::OK();
    };
    work();
    storage_->before = nullptr;
    return opened.size();
  }

  std::string Cost(const std::string& where) {
    size_t rows = 0;
    const size_t files = FilesOpenedBy([&] { rows = Scan({.where = where}).size(); });
    return fmt::format("{} rows, {} files", rows, files);
  }

  TableInfo Info() const { return Must(table_->Info()); }
  void ExpectSound() const { EXPECT_THAT(Must(table_->Check()).problems, testing::IsEmpty()); }
};

// With true, each write is a commit; with false, it goes to the write-ahead log.
class EitherTierTest : public LayoutFixture, public testing::WithParamInterface<std::tuple<test::TableKind, bool>> {
 protected:
  EitherTierTest() { kind_ = std::get<test::TableKind>(GetParam()); }

  static bool Commits() { return std::get<bool>(GetParam()); }
  std::string Write(const std::string& columns, const std::string& json) {
    return Upsert(columns, json, {.commit = Commits()});
  }

  // The answers must not change as the rows are flushed, compacted and read by a new handle.
  void AtEveryStage(const std::function<void()>& expect) {
    expect();
    Must(table_->Flush());
    expect();
    Must(table_->Compact());
    expect();
    Reopen();
    expect();
    ExpectSound();
  }
};

INSTANTIATE_TEST_SUITE_P(Layout, EitherTierTest, testing::Combine(test::DeltaAndHudi(), testing::Bool()),
                         [](const auto& info) {
                           return std::string(std::get<0>(info.param).name) +
                                  (std::get<1>(info.param) ? "Commit" : "Log");
                         });

TEST_P(EitherTierTest, AKeyMovesBetweenPartitions) {
  CreateWith({.order_by = "ts", .partition_by = {"p"}});
  EXPECT_EQ(Write("", R"([[1, "eu", 1]])"), "inserted 1");
  EXPECT_EQ(Write("", R"([[1, "us", 2]])"), "updated 1");
  EXPECT_EQ(Write("", R"([[1, "asia", 3]])"), "updated 1");
  EXPECT_EQ(Write("", R"([[1, "eu", 2]])"), "stale 1");
  AtEveryStage([&] {
    EXPECT_EQ(Scan(), Lines{"1,'asia',3"});
    EXPECT_EQ(Get({Int(1)}), "1,'asia',3");
    EXPECT_EQ(Scan({.where = "p = 'asia'"}), Lines{"1,'asia',3"});
    EXPECT_EQ(Scan({.where = "p = 'eu' or p = 'us'"}), Lines{});
  });
  EXPECT_EQ(Info().partitions, 1);
}

TEST_P(EitherTierTest, AWriteThatOmitsThePartitionColumnKeepsTheRowWhereItIs) {
  CreateWith({.partition_by = {"p"}, .buckets = 2});
  Commit(R"([[1, "eu", 1]])");
  EXPECT_EQ(Write("id,ts", "[[1, 2], [2, 2]]"), "inserted 1, updated 1");
  AtEveryStage([&] {
    EXPECT_EQ(Scan({.where = "p = 'eu'"}), Lines{"1,'eu',2"});
    EXPECT_EQ(Scan({.where = "p is null"}), Lines{"2,NULL,2"});
  });
}

TEST_P(EitherTierTest, OnlyNullIsANullPartitionValue) {
  CreateWith({.partition_by = {"p"}});
  for (const char* value : {"", "__HIVE_DEFAULT_PARTITION__"}) {
    EXPECT_THAT(
        Try(WriteKind::kUpsert, "", fmt::format(R"([[2, null, 1], [1, "{}", 1]])", value), {.commit = Commits()}),
        FailsWith(ErrorKind::kInvalidInput, fmt::format("row 2, column 'p': '{}' cannot be", value)));
  }
  EXPECT_EQ(Write("", R"([[2, null, 1], [4, "null", 1]])"), "inserted 2");
  EXPECT_EQ(Write("", R"([[2, null, 1], [4, "null", 1]])"), "updated 2");
  AtEveryStage([&] {
    EXPECT_EQ(Scan(), (Lines{"2,NULL,1", "4,'null',1"}));
    EXPECT_EQ(Scan({.where = "p is null"}), Lines{"2,NULL,1"});
    EXPECT_EQ(Scan({.where = "p is not null"}), Lines{"4,'null',1"});
  });
}

TEST_P(EitherTierTest, TheKeyAndOrderColumnsMayBePartitionColumns) {
  CreateWith({.key = {"p", "id"}, .order_by = "ts", .partition_by = {"ts", "p"}});
  Write("", R"([[1, "a", 5], [1, "b", 5]])");
  EXPECT_EQ(Write("", R"([[1, "a", 4], [1, "b", 6]])"), "updated 1, stale 1");
  AtEveryStage([&] {
    EXPECT_EQ(LinesOf(table_->Scan({.keys = KeyRange{}})), (Lines{"1,'a',5", "1,'b',6"}));
    EXPECT_EQ(Get({"b", Int(1)}), "1,'b',6");
  });
}

TEST_P(EitherTierTest, ARangeIsDroppedWithItsRowsAndCanBeAddedAgain) {
  CreateWith({.buckets = 2, .ranges = {{{}, Int(10)}, {Int(10), Int(20)}}});
  Write("", R"([[9, "a", 1], [10, "a", 1], [19, "a", 1]])");
  EXPECT_THAT(Try(WriteKind::kUpsert, "id", "[[20]]"),
              FailsWith(ErrorKind::kInvalidInput, "20 is outside every range"));
  EXPECT_EQ(Delete("id", "[[20]]"), "missing 1");

  const auto other = OtherHandle();
  Must(other->Alter({.drop_ranges = {{Int(10), Int(20)}}, .add_ranges = {{Int(20), {}}}}));
  EXPECT_EQ(Write("id", "[[20]]"), "inserted 1");
  EXPECT_THAT(Try(WriteKind::kUpsert, "id", "[[10]]"),
              FailsWith(ErrorKind::kInvalidInput, "10 is outside every range"));
  EXPECT_EQ(Get({Int(10)}), "absent");

  Must(table_->Alter({.add_ranges = {{Int(10), Int(20)}}}));
  EXPECT_EQ(Write("id", "[[19]]"), "inserted 1");
  AtEveryStage([&] { EXPECT_EQ(Scan(), (Lines{"19,NULL,NULL", "20,NULL,NULL", "9,'a',1"})); });
  EXPECT_EQ(Info().ranges.size(), 3);
}

using DeltaLayoutTest = LayoutFixture;  // Only the footers have Hudi's statistics, so it opens more files.
using LayoutTest = OfEachKind<LayoutFixture>;
INSTANTIATE_TEST_SUITE_P(, LayoutTest, test::DeltaAndHudi(), test::NameOfKind);

TEST_F(DeltaLayoutTest, AReadOpensOnlyThePartitionsThatItNeeds) {
  CreateWith({.partition_by = {"p"}});
  Load(100, 10);
  EXPECT_EQ(Info().partitions, 10);
  EXPECT_EQ(Cost(""), "100 rows, 10 files");
  EXPECT_EQ(Cost("p = 'p3'"), "10 rows, 1 files");
  EXPECT_EQ(Cost("p in ('p3', 'p7', 'none')"), "20 rows, 2 files");
  EXPECT_EQ(Cost("p > 'p6'"), "30 rows, 3 files");
  EXPECT_EQ(Cost("p <> 'p0'"), "90 rows, 9 files");
  EXPECT_EQ(Cost("p is null"), "0 rows, 0 files");
  EXPECT_EQ(FilesOpenedBy([&] { EXPECT_EQ(Get({Int(53)}), "53,'p3',1"); }), 1);
}

TEST_F(DeltaLayoutTest, AReadOpensOnlyTheTabletsThatItNeeds) {
  CreateWith({.buckets = 8, .ranges = {{{}, Int(1000)}, {Int(1000), {}}}});
  Load(2000, 1);
  const auto expect_pruning = [&] {
    EXPECT_EQ(Cost(""), "2000 rows, 16 files");
    EXPECT_EQ(Cost("id >= 1000"), "1000 rows, 8 files");
    EXPECT_EQ(Cost("id = 500"), "1 rows, 1 files");
    EXPECT_EQ(Cost("id in (500, 600) and ts = 1"), "2 rows, 2 files");
    EXPECT_EQ(FilesOpenedBy([&] { EXPECT_EQ(Get({Int(500)}), "500,'p0',1"); }), 1);
  };
  expect_pruning();
  Load(1500, 1);
  Must(table_->Compact());
  expect_pruning();
}

TEST_P(LayoutTest, BucketsMayHashAPartOfTheKey) {
  CreateWith({.key = {"id", "p"}, .buckets = 4, .bucket_by = {"p"}});
  Load(1000, 100);
  EXPECT_EQ(Cost("p = 'p50'"), "10 rows, 1 files");
  EXPECT_EQ(Cost("id = 500"), "1 rows, 4 files");
}

TEST_P(LayoutTest, ManySmallFilesComeInTheSameOrderWhateverTheBudget) {
  CreateWith({.partition_by = {"ts"}});
  std::string json;
  for (int id = 0; id < 600; ++id)
    json += fmt::format(R"(,[{}, "{}", {}])", id, std::string(id % 50 == 0 ? 50'000 : 1, 'x'), id / 3);
  Commit("[" + json.substr(1) + "]");
  Delete("id", "[[1], [301]]");
  const Lines all = LinesOf(table_->Scan());
  EXPECT_EQ(all.size(), 598);
  EXPECT_TRUE(LinesOf(table_->Scan({.limit = 100})) == Lines(all.begin(), all.begin() + 100));
  EXPECT_EQ(FilesOpenedBy([&] { EXPECT_EQ(Scan({.limit = 1}).size(), 1); }), 1);
  const test::BudgetOverride budget(256 << 10);  // Too little for a bundle that has one of the long values.
  EXPECT_TRUE(LinesOf(table_->Scan()) == all);
}

}  // namespace
}  // namespace lechwe
