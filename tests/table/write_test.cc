// What a write means.
#include "schema/definition.h"
#include "schema/sizes.h"
#include "table/fixture.h"

namespace lechwe {
namespace {

using WriteTest = OfEachKind<TableTest>;
using enum WriteKind;

INSTANTIATE_TEST_SUITE_P(Tables, WriteTest, testing::Values(test::kDeltaMor, test::kHudiMor, test::kHudiCow),
                         test::NameOfKind);

TEST_P(WriteTest, RepeatsInABatchEndAsIfAppliedOneAtATime) {
  CreateEvents();
  Upsert("id,ts,a", R"([[1, 1, "old"]])");
  EXPECT_EQ(Upsert("id,ts,a", R"([[1, 5, "b"], [1, 9, "c"], [1, 7, "d"], [2, 3, "e"], [2, 4, "f"]])"),
            "inserted 1, updated 3, stale 1");
  EXPECT_EQ(Scan(), (Lines{"1,9,'c',NULL", "2,4,'f',NULL"}));
}

TEST_P(WriteTest, ATieGoesToTheLaterWrite) {
  CreateEvents();
  Upsert("id,ts,a", R"([[1, 5, "first"], [1, 5, "second"]])");
  EXPECT_EQ(Get({1}), "1,5,'second',NULL");
  Upsert("id,ts,a", R"([[1, 5, "third"]])");
  EXPECT_EQ(Get({1}), "1,5,'third',NULL");
}

TEST_P(WriteTest, SeparatorsInsideACompositeKeyKeepKeysApart) {
  Create({arrow::field("a", arrow::utf8()), arrow::field("b", arrow::utf8()), arrow::field("v", arrow::int32())},
         {{"a", "b"}});
  if (!GetParam().is_delta()) {  // It would spell the first two alike.
    EXPECT_THAT(Try(kUpsert, "", R"([["x,b:y", "z", 1]])"), FailsWith(ErrorKind::kInvalidInput, "row 1, column 'a'"));
    EXPECT_EQ(Upsert(R"([["x", "y,b:z", 2], [",", ":", 3]])"), "inserted 2");
    EXPECT_EQ(Delete("a,b", R"([[",", ":"]])"), "deleted 1");
    Reopen();
    EXPECT_EQ(Scan(), Lines{"'x','y,b:z',2"});
    return;
  }
  Upsert(R"([["x,b:y", "z", 1], ["x", "y,b:z", 2], [",", ":", 3], ["", "", 4], ["\u0000", "", 5], ["", "\u0000", 6]])");
  Must(Try(kUpdate, "", R"([["x,b:y", "z", 9]])"));
  EXPECT_EQ(Delete("a,b", R"([[",", ":"], ["\u0000", ""], ["", "\u0000"]])"), "deleted 3");
  EXPECT_EQ(Scan(), (Lines{"'','',4", "'x','y,b:z',2", "'x,b:y','z',9"}));
  EXPECT_EQ(Get({"x,b:y", "z"}), "'x,b:y','z',9");
  EXPECT_EQ(Get({"x", "y,b:z"}), "'x','y,b:z',2");
  EXPECT_EQ(Get({",", ":"}), "absent");
}

TEST_P(WriteTest, ALateEventDoesNotReviveADeletedRow) {
  CreateEvents();
  Upsert("id,ts,a", R"([[1, 10, "a"], [2, 10, "a"]])");
  Upsert("id,ts,a", R"([[2, 20, "late"]])");
  EXPECT_EQ(Delete("id,ts", "[[1, 30], [2, 30], [3, 30]]"), "deleted 2, missing 1");
  Reopen();
  EXPECT_EQ(Upsert("id,ts,a", R"([[1, 20, "late"], [3, 20, "late"]])"), "stale 2");
  EXPECT_EQ(Scan(), Lines{});
  Upsert("id,ts,a", R"([[1, 40, "new"]])");
  EXPECT_EQ(Delete("id,ts", "[[1, 35]]"), "stale 1");
  EXPECT_EQ(Scan(), Lines{"1,40,'new',NULL"});
}

TEST_P(WriteTest, ADeleteWithoutAnOrderValueTakesTheRowsAndWinsTies) {
  CreateEvents();
  Upsert("id,ts", "[[1, 10], [2, 10]]");
  Delete("id", "[[1]]");
  Delete("id,ts", "[[2, 10]]");
  EXPECT_EQ(Upsert("id,ts", "[[1, 10], [2, 10]]"), "inserted 1, stale 1");
  EXPECT_EQ(Get({1}), "absent");
  EXPECT_EQ(Upsert("id,ts", "[[1, 11]]"), "inserted 1");
}

TEST_P(WriteTest, TombstoneRunsAreMergedAndKeepTheNewestOfEachKey) {
  CreateEvents();
  for (int ts = 1; ts <= 60; ++ts) Delete("id,ts", "[[" + std::to_string(ts % 20) + ", " + std::to_string(ts) + "]]");
  Reopen();
  storage_->calls.clear();
  EXPECT_EQ(Upsert("id,ts", "[[1, 40], [2, 42], [0, 59]]"), "inserted 1, stale 2");
  EXPECT_LE(std::ranges::count(storage_->calls, "Map"), GetParam().is_delta() ? 7 : 9);
}

using DeltaWriteTest = TableTest;

TEST_F(DeltaWriteTest, AColumnMayBeNamedLikeAFieldOfAnother) {
  Create({arrow::field("id", arrow::int32()), arrow::field("a", arrow::struct_({arrow::field("b", arrow::int64())})),
          arrow::field("a.b", arrow::int64())},
         {{"id"}});
  Upsert(R"([[1, {"b": 2}, 3]])");
  EXPECT_EQ(Scan({.columns = {"a.b"}, .where = "a.b is not null"}), Lines{"3"});
  EXPECT_EQ(Scan().size(), 1);
}

TEST_P(WriteTest, LargeValuesThatBunchTogetherAreStillCutToTheBudget) {
  CreateEvents(false);
  const test::BudgetOverride budget(8 << 20);
  const std::string large(200 << 10, 'x');
  std::string rows;
  std::string keys;
  for (int id = 0; id < 5000; ++id) {
    rows += ",[" + std::to_string(id * 7 % 5000) + ", \"" + (id * 7 % 5000 < 30 ? large : "") + "\"]";
    keys += ",[" + std::to_string(id) + ", \"b\"]";
  }
  const auto expect_small_batches = [&](const ScanOptions& options) {
    int64_t bytes = 0;
    for (const auto& batch : Must(Must(table_->Scan(options))->ToRecordBatches())) {
      EXPECT_LE(DecodedBytes(*batch->column(2)), 1 << 20);
      bytes += DecodedBytes(*batch->column(2));
    }
    EXPECT_EQ(bytes, 30 * std::ssize(large) + 4 * 5000);
  };
  Upsert("id,a", "[" + rows.substr(1) + "]");
  expect_small_batches({});
  Upsert("id,b", "[" + keys.substr(1) + "]");
  expect_small_batches({});
  expect_small_batches({.keys = KeyRange{}});
}

TEST_P(WriteTest, OneRowMayBeLargerThanTheBudget) {
  Create({arrow::field("id", arrow::int32()), arrow::field("parts", arrow::list(arrow::utf8()))}, {{"id"}});
  const test::BudgetOverride budget(1 << 20);
  const std::string part(1 << 20, 'x');
  Upsert(R"([[3, ["c"]], [1, [")" + part + R"(", ")" + part + R"("]], [2, null]])");
  Upsert("id", "[[2], [1], [3]]");
  const auto rows = Must(table_->GetMany(Batch("id", "[[3], [1]]")));
  EXPECT_EQ(DecodedBytes(*rows->column(1)->Slice(1)->chunk(0)), 4 + 2 * (4 + std::ssize(part)));
}

TEST_P(WriteTest, AnInsertIgnoresTombstonesAndFailsOnALiveKey) {
  CreateEvents();
  Delete("id,ts", "[[1, 30]]");
  EXPECT_EQ(CountsOf(Must(Try(kInsert, "id,ts", "[[1, 5]]"))), "inserted 1");
  EXPECT_THAT(Try(kInsert, "id,ts", "[[2, 5], [1, 99]]"), FailsWith(ErrorKind::kDuplicateKey, "row 2: key (id = 1)"));
  EXPECT_THAT(Try(kInsert, "id,ts", "[[3, 5], [4, 5], [3, 6]]"),
              FailsWith(ErrorKind::kDuplicateKey, "row 3: key (id = 3)"));
  EXPECT_EQ(Scan(), Lines{"1,5,NULL,NULL"});
}

TEST_P(WriteTest, AnUpdateFailsOnAMissingKeyAndChangesNothing) {
  CreateEvents();
  Upsert("id,ts", "[[1, 1]]");
  const auto files = Files();
  EXPECT_THAT(Try(kUpdate, "id,ts", "[[1, 2], [7, 2]]"), FailsWith(ErrorKind::kMissingKey, "row 2: key (id = 7)"));
  EXPECT_EQ(Files(), files);
  EXPECT_EQ(Scan(), Lines{"1,1,NULL,NULL"});
}

TEST_P(WriteTest, AnAbsentColumnKeepsItsValueAndNullClearsIt) {
  CreateEvents();
  Upsert(R"([[1, 1, "x", "y"]])");
  Upsert("id,ts,b", R"([[1, 2, "z"]])");
  EXPECT_EQ(Scan(), Lines{"1,2,'x','z'"});
  Upsert("id,ts,b", "[[1, 3, null]]");
  EXPECT_EQ(Scan(), Lines{"1,3,'x',NULL"});
  Upsert("id,ts,b", R"([[1, 4, "only"]])", {.replace = true});
  EXPECT_EQ(Scan(), Lines{"1,4,NULL,'only'"});
}

TEST_P(WriteTest, BatchingDoesNotLetAStalePartialUpdateIn) {
  CreateEvents();
  Upsert(R"([[1, 50, "5", "a"], [2, 50, "5", "a"]])");
  Upsert("id,ts,a", R"([[1, 40, "8"]])");
  Upsert("id,ts,b", R"([[1, 60, "b"]])");
  Must(table_->Upsert(std::unique_ptr<RowSource>(std::make_unique<BatchList>(
      std::vector<InputBatch>{{Batch("id,ts,a", R"([[2, 40, "8"]])")}, {Batch("id,ts,b", R"([[2, 60, "b"]])")}}))));
  EXPECT_EQ(Scan(), (Lines{"1,60,'5','b'", "2,60,'5','b'"}));
}

TEST_P(WriteTest, AWriteWithoutTheOrderColumnChangesARowButCannotCreateOrReplaceOne) {
  CreateEvents();
  Upsert("id,ts", "[[1, 50]]");
  Upsert("id,a", R"([[1, "x"]])");
  EXPECT_EQ(Upsert("id,ts", "[[1, 49]]"), "stale 1");
  EXPECT_THAT(Try(kUpsert, "id,a", R"([[2, "x"]])"), FailsWith(ErrorKind::kInvalidInput, "order column 'ts'"));
  EXPECT_THAT(Try(kUpsert, "id,a", R"([[1, "y"]])", {.replace = true}),
              FailsWith(ErrorKind::kInvalidInput, "order column 'ts'"));
  EXPECT_EQ(Scan(), Lines{"1,50,'x',NULL"});
}

TEST_P(WriteTest, ANewRowNeedsItsNotNullColumns) {
  Create({arrow::field("id", arrow::int64()), arrow::field("name", arrow::utf8(), false),
          arrow::field("n", arrow::int32())},
         {{"id"}});
  Upsert(R"([[1, "kob", 1]])");
  Upsert("id,n", "[[1, 2]]");
  EXPECT_THAT(Try(kUpsert, "id,n", "[[1, 3], [2, 3]]"),
              FailsWith(ErrorKind::kInvalidInput, "row 2: key (id = 2) needs the NOT NULL column 'name'"));
  EXPECT_EQ(Scan(), Lines{"1,'kob',2"});
}

TEST_P(WriteTest, OneBatchCarriesUpsertsAndDeletes) {
  CreateEvents(false);
  Upsert(R"([[1, 1, "x", "y"], [2, 1, "x", "y"]])");
  EXPECT_EQ(Upsert("id,a,op", R"([[1, null, "d"], [1, "again", "c"], [2, null, "delete"], [3, null, "d"]])",
                   {.op_column = "op"}),
            "inserted 1, deleted 2, missing 1");
  EXPECT_EQ(Scan(), Lines{"1,NULL,'again',NULL"});
}

TEST_P(WriteTest, BadInputNamesItsPlaceAndChangesNothing) {
  CreateEvents();
  const auto files = Files();
  EXPECT_THAT(Try(kUpsert, "id,ts", "[[1, 1], [null, 1]]"), FailsWith(ErrorKind::kInvalidInput, "row 2"));
  EXPECT_THAT(Try(kUpsert, "id,ts", "[[1, null]]"), FailsWith(ErrorKind::kInvalidInput, "'ts'"));
  EXPECT_THAT(Try(kUpsert, "id,ts,c", "[]"), FailsWith(ErrorKind::kInvalidInput, "'c'"));
  EXPECT_THAT(Try(kUpsert, "ts", "[[1]]"), FailsWith(ErrorKind::kInvalidInput, "'id'"));
  EXPECT_EQ(Files(), files);
}

TEST_P(WriteTest, AKeyPastTheLimitIsRefused) {
  Create({arrow::field("id", arrow::utf8())}, {{"id"}});
  const std::string longest(16 << 10, 'k');
  Upsert("[[\"" + longest + "\"]]");
  EXPECT_EQ(Get({longest}), "'" + longest + "'");
  EXPECT_THAT(Try(kUpsert, "", "[[\"" + longest + "k\"]]"),
              FailsWith(ErrorKind::kInvalidInput, "row 1: the key is longer"));
}

TEST_P(WriteTest, AWriteThatChangesNothingMakesNoVersion) {
  CreateEvents();
  Upsert("id,ts", "[[1, 5]]");
  Upsert("[]");
  Upsert("id,ts", "[[1, 4]]");
  Delete("id", "[[2]]");
  EXPECT_EQ(Version(), 1);
}

TEST_P(WriteTest, AReplayedBatchIsSkipped) {
  Create({arrow::field("id", arrow::int64())},
         {{"id"}, "", GetParam().is_delta() ? Properties{{"delta.checkpointInterval", "2"}} : Properties()});
  const auto send = [&](int64_t batch, const std::string& rows) {
    return Upsert("", rows, {.mark = {{"job", batch}}});
  };
  send(5, "[[1]]");
  Delete("id", "[[1]]");
  for (const char* entry : {"00000000000000000000.json", "00000000000000000001.json"}) {
    ASSERT_EQ(std::filesystem::remove(folder_ / "_delta_log/" + entry), GetParam().is_delta());
  }
  Reopen();
  EXPECT_EQ(send(5, "[[1]]"), "already applied");
  EXPECT_EQ(send(4, "[[1]]"), "already applied");
  EXPECT_EQ(send(6, "[]"), "");
  EXPECT_EQ(send(6, "[[1]]"), "already applied");
  EXPECT_EQ(Scan(), Lines{});
  EXPECT_EQ(Must(table_->Info()).writers, (std::map<std::string, int64_t>{{"job", 6}}));
  EXPECT_THAT(Try(kUpsert, "", "[]", {.mark = {{"lechwe.tombstones", 1}}}),
              FailsWith(ErrorKind::kInvalidInput, "reserved"));
}

TEST_P(WriteTest, ACancelledWriteLeavesNothing) {
  CreateEvents();
  const auto files = Files();
  const WriteOptions options{.on_progress = [](const WriteProgress& progress) { return progress.rows_read == 0; }};
  EXPECT_THAT(Try(kUpsert, "id,ts", "[[1, 1]]", options), FailsWith(ErrorKind::kCancelled, "cancelled"));
  EXPECT_EQ(Files(), files);
}

}  // namespace
}  // namespace lechwe
