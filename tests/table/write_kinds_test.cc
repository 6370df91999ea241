// Copy-on-write, tables without a key, overwrites, and deletes by condition or by absence.
#include <fmt/format.h>

#include "table/fixture.h"

namespace lechwe {
namespace {

using enum WriteKind;
using testing::IsEmpty;

class WriteKindsTest : public OfEachKind<TableTest> {
 protected:
  WriteKindsTest() { logs_ = true; }

  // Columns id, ts and p.
  void CreateWith(CreateOptions options) {
    options.properties["lechwe.autoCompact"] = "false";
    Create({arrow::field("id", arrow::int64()), arrow::field("ts", arrow::int64()), arrow::field("p", arrow::utf8())},
           options);
  }

  std::string Write(WriteKind kind, const std::string& json, const WriteOptions& options = {.commit = true}) {
    return CountsOf(Must(Try(kind, "", json, options)));
  }

  std::unique_ptr<RowSource> Stream(int rows, int keys, int ts) const {
    std::vector<InputBatch> batches;
    for (int start = 0; start < rows; start += 100) {
      std::string json;
      for (int i = start; i < start + 100; ++i)
        json += fmt::format(R"(,[{}, {}, "{}"])", i % keys, i < keys ? ts : ts - 1, i % 2);
      batches.push_back({Batch("", "[" + json.substr(1) + "]")});
    }
    return std::make_unique<BatchList>(std::move(batches));
  }

  void TearDown() override {
    Must(table_->Flush());
    EXPECT_THAT(Must(table_->Check()).problems, IsEmpty());
    if (Must(table_->Info()).mode == Mode::kCopyOnWrite) {
      EXPECT_EQ(Must(table_->Info()).dead_rows, 0);
    }
  }
};

class DeltaWriteKindsTest : public WriteKindsTest {};

TEST_P(WriteKindsTest, OnlyTheFilesThatAWriteTouchesChangeAndOnlyOneModeWritesBitmaps) {
  CreateWith({.key = {"id"}});
  Write(kInsert, R"([[1, 1, "a"], [2, 1, "a"]])");
  Write(kInsert, R"([[3, 1, "a"], [4, 1, "a"]])");
  Write(kUpsert, R"([[1, 2, "b"]])", {});
  Must(table_->Flush());
  EXPECT_EQ(Scan(), (Lines{"1,2,'b'", "2,1,'a'", "3,1,'a'", "4,1,'a'"}));
  const bool copies = GetParam().mode == Mode::kCopyOnWrite;
  EXPECT_EQ(Files(".parquet").size(), (copies ? 3 : 2) + (IsDelta() ? 1 : 0));
  EXPECT_EQ(Files(".bin").size(), copies || !IsDelta() ? 0 : 1);
}

TEST_P(DeltaWriteKindsTest, TheModeCanBeChanged) {
  CreateWith({.key = {"id"}});
  Write(kInsert, R"([[1, 1, "a"], [2, 1, "a"], [3, 1, "a"]])");
  Write(kDelete, R"([[1, 1, "a"]])");
  const Mode other = GetParam().mode == Mode::kCopyOnWrite ? Mode::kMergeOnRead : Mode::kCopyOnWrite;
  Must(table_->Alter({.mode = other}));
  EXPECT_EQ(Must(table_->Info()).dead_rows, 0);
  Write(kDelete, R"([[2, 1, "a"]])");
  EXPECT_EQ(Must(table_->Info()).mode, other);
  EXPECT_EQ(Must(table_->Info()).dead_rows, other == Mode::kMergeOnRead ? 1 : 0);
  EXPECT_EQ(Scan(), Lines{"3,1,'a'"});
}

TEST_P(WriteKindsTest, ATableWithoutAKeyKeepsEveryRowAndRefusesWhatNeedsOne) {
  logs_ = false;
  CreateWith({.partition_by = {"p"}});
  EXPECT_EQ(Write(kInsert, R"([[1, 1, "a"], [1, 1, "a"], [2, 1, "a"], [null, 1, null]])", {}), "inserted 4");
  for (const WriteKind kind : {kUpsert, kUpdate, kDelete}) {
    EXPECT_THAT(Try(kind, "", R"([[1, 1, "a"]])"), FailsWith(ErrorKind::kUnsupported, "has no key"));
  }
  EXPECT_EQ(CountsOf(Must(table_->DeleteWhere("id = 1"))), "deleted 2");
  EXPECT_EQ(Scan(), (Lines{"2,1,'a'", "NULL,1,NULL"}));

  const test::BudgetOverride small(128 << 10);
  RaceWith([&](Table& other) { Must(other.Insert(Batch("", R"([[9, 9, "c"]])"))); });
  EXPECT_EQ(CountsOf(Must(table_->Insert(Stream(3000, 7, 1)))), "inserted 3000");
  EXPECT_EQ(Scan().size(), 3003);
  EXPECT_EQ(Write(kOverwrite, R"([[5, 5, "a"], [5, 5, "a"]])"), "inserted 2, deleted 3003");
}

TEST_P(WriteKindsTest, ATableWithoutAKeyIsCompactedUnaskedToo) {
  logs_ = false;
  CreateWith({});
  Must(table_->Alter({.unset = {"lechwe.autoCompact"}}));
  for (int i = 0; i < 12; ++i) Write(kInsert, R"([[1, 1, "a"]])");
  Reopen();
  EXPECT_LT(Must(table_->Info()).files, 10);
  EXPECT_EQ(Scan().size(), 12);
}

TEST_P(WriteKindsTest, AnOverwriteIgnoresWhatWasThereAndClearsTheTombstones) {
  CreateWith({.key = {"id"}, .order_by = "ts"});
  Write(kInsert, R"([[1, 50, "old"], [2, 50, "old"], [3, 50, "old"]])");
  Write(kDelete, R"([[3, 60, null], [4, 60, null]])", {});
  EXPECT_EQ(CountsOf(Must(Try(kOverwrite, "id,ts", "[[1, 2], [1, 1], [3, 1]]"))), "inserted 2, deleted 2, stale 1");
  EXPECT_EQ(Scan(), (Lines{"1,2,NULL", "3,1,NULL"}));
  EXPECT_EQ(Write(kUpsert, R"([[2, 1, "late"], [4, 1, "late"]])"), "inserted 2");

  const test::BudgetOverride small(128 << 10);
  EXPECT_EQ(CountsOf(Must(table_->Overwrite(Stream(4000, 3000, 1)))), "inserted 3000, deleted 4, stale 1000");
  EXPECT_EQ(Write(kOverwrite, "[]"), "deleted 3000");
  EXPECT_THAT(Scan(), IsEmpty());
}

TEST_P(WriteKindsTest, AnOverwriteOfPartitionsLeavesTheOthersAndTakesItsKeysFromThem) {
  logs_ = false;
  CreateWith({.key = {"id"}, .order_by = "ts", .partition_by = {"p"}});
  Write(kInsert, R"([[1, 50, "a"], [2, 50, "a"], [3, 50, "b"], [4, 50, "b"], [5, 50, null]])");
  RaceWith([&](Table& other) { Must(other.Insert(Batch("", R"([[6, 1, "a"], [7, 1, "b"]])"))); });
  EXPECT_EQ(Write(kOverwrite, R"([[3, 1, "a"], [8, 1, null]])", {.only_partitions = true}), "inserted 2, deleted 5");
  EXPECT_EQ(Scan(), (Lines{"3,1,'a'", "4,50,'b'", "7,1,'b'", "8,1,NULL"}));
}

TEST_P(WriteKindsTest, ADeleteByConditionMeetsUnflushedRowsAndLeavesTombstones) {
  CreateWith({.key = {"id"}, .order_by = "ts"});
  Write(kInsert, R"([[1, 5, "1"], [2, 5, "2"], [3, 5, "not a number"], [5, 5, null]])");
  Write(kUpsert, R"([[2, 6, "1"], [3, 6, "2"], [4, 6, "1"]])", {});
  const WriteOptions once{.mark = {{"job", 1}}};
  EXPECT_EQ(CountsOf(Must(table_->DeleteWhere("p::int = 1", once))), "deleted 3");
  EXPECT_EQ(CountsOf(Must(table_->DeleteWhere("true", once))), "already applied");
  EXPECT_EQ(Write(kUpsert, R"([[1, 5, "replay"], [4, 7, "newer"]])"), "inserted 1, stale 1");
  EXPECT_EQ(Scan(), (Lines{"3,6,'2'", "4,7,'newer'", "5,5,NULL"}));
  const int64_t version = Version();
  EXPECT_EQ(Must(table_->DeleteWhere("id > 9")).version, version);
  EXPECT_THAT(table_->DeleteWhere("colour = 1"), FailsWith(ErrorKind::kInvalidInput, "colour"));
  EXPECT_THAT(table_->DeleteWhere(""), FailsWith(ErrorKind::kInvalidInput, "filter"));
  EXPECT_EQ(Version(), version);
}

TEST_P(WriteKindsTest, ADeleteByConditionMeetsTheRowsThatARestoreBringsBackMeanwhile) {
  logs_ = false;
  CreateWith({.key = {"id"}});
  Write(kInsert, R"([[1, 1, "a"], [2, 1, "a"], [3, 1, "a"], [4, 1, "a"]])");
  Write(kDelete, R"([[1, 1, "a"]])");
  RaceWith([&](Table& other) {
    Must(other.Restore(1));
    Must(other.Delete(Batch("id", "[[4]]")));
  });
  EXPECT_EQ(CountsOf(Must(table_->DeleteWhere("id < 3"))), "deleted 2");
  EXPECT_EQ(Scan(), Lines{"3,1,'a'"});
}

TEST_P(DeltaWriteKindsTest, ARestoreLeavesTheSameWinnerAmongDuplicates) {
  logs_ = false;
  CreateWith({});
  Write(kInsert, R"([[1, 1, "old"], [2, 1, "other"]])");
  Write(kInsert, R"([[1, 1, "new"]])");
  const int64_t adopted = Must(Table::Adopt(folder_.path(), {.key = {"id"}})).version;
  for (const int64_t version : {adopted, adopted - 1}) {
    Must(table_->DeleteWhere("p <> 'new'"));
    Must(table_->Restore(version));
    EXPECT_EQ(Get({1}), "1,1,'new'");
    Reopen();
    EXPECT_EQ(Get({1}), "1,1,'new'");
    EXPECT_EQ(Scan().size(), 3);
  }
  Write(kDelete, "[[1, 1, null]]");
}

TEST_P(WriteKindsTest, NoTableIsMadeOfAnothersPartition) {
  CreateWith({.key = {"id"}, .partition_by = {"p"}});
  Write(kInsert, R"([[1, 1, "a"]])");
  EXPECT_THAT(Table::Adopt(folder_ / "p=a", {.key = {"id"}}), FailsWith(ErrorKind::kInvalidInput, "part of the table"));
  EXPECT_THAT(Table::Create(folder_ / "p=a/", table_->schema(), {{"id"}}),
              FailsWith(ErrorKind::kInvalidInput, "part of the table"));
  const test::TempFolder links;
  std::filesystem::create_directory_symlink(folder_ / "p=a", links / "more");
  EXPECT_THAT(Table::Adopt(links.path(), {.key = {"id"}}), FailsWith(ErrorKind::kInvalidInput, "link to a folder"));
}

TEST_P(WriteKindsTest, DeletingWhatIsMissingSparesStaleKeysAndTakesThoseOfAWriterThatCameFirst) {
  logs_ = false;
  CreateWith({.key = {"id"}, .order_by = "ts"});
  Write(kInsert, R"([[1, 9, "newer"], [2, 1, "a"], [-3, 1, "a"]])");
  RaceWith([&](Table& other) { Must(other.Insert(Batch("", R"([[-4, 1, "a"]])"))); });
  const test::BudgetOverride small(128 << 10);
  EXPECT_EQ(CountsOf(Must(table_->Upsert(Stream(3000, 3000, 5), {.delete_missing = true}))),
            "inserted 2998, updated 1, deleted 2, stale 1");
  EXPECT_EQ(Scan({.where = "id < 3"}), (Lines{"0,5,'0'", "1,9,'newer'", "2,5,'0'"}));
  EXPECT_THAT(Try(kInsert, "", "[]", {.delete_missing = true}), FailsWith(ErrorKind::kInvalidInput, "only an upsert"));
}

TEST_P(DeltaWriteKindsTest, AnAppendOnlyTableRefusesEveryOtherChangeBeforeItWritesAFile) {
  CreateWith({.key = {"id"}, .properties = {{"delta.appendOnly", "true"}}});
  Write(kUpsert, R"([[1, 1, "a"]])", {});
  EXPECT_THAT(Try(kUpsert, "", R"([[1, 2, "a"]])"), FailsWith(ErrorKind::kUnsupported, "appendOnly"));
  storage_->Watch([](const std::string& call, const std::string& path) {
    return call == "Create" ? Error(ErrorKind::kIo, "{}", path) : Status::OK();
  });
  for (const WriteKind kind : {kUpsert, kUpdate, kDelete, kOverwrite}) {
    EXPECT_THAT(Try(kind, "", R"([[1, 2, "a"]])"), FailsWith(ErrorKind::kUnsupported, "appendOnly"));
  }
  EXPECT_THAT(table_->DeleteWhere("true"), FailsWith(ErrorKind::kUnsupported, "appendOnly"));
  storage_->Watch(nullptr);
  EXPECT_EQ(Scan(), Lines{"1,1,'a'"});
}

INSTANTIATE_TEST_SUITE_P(, WriteKindsTest, testing::ValuesIn(test::kTableKinds), test::NameOfKind);
INSTANTIATE_TEST_SUITE_P(, DeltaWriteKindsTest, testing::Values(test::kDeltaMor, test::kDeltaCow), test::NameOfKind);

}  // namespace
}  // namespace lechwe
