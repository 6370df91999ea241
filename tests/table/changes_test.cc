// The change feed, from the difference between versions and from change data files.
#include <arrow/array/builder_primitive.h>
#include <arrow/scalar.h>
#include <fmt/format.h>

#include <atomic>
#include <random>
#include <thread>

#include "table/fixture.h"

namespace lechwe {
namespace {

using testing::IsEmpty;
using testing::SizeIs;
using enum SchemaChange::Kind;

// Its commits write change data files, and the feed is read from those.
constexpr test::TableKind kChangeFiles{"DeltaChangeFiles", TableFormat::kDelta, Mode::kMergeOnRead};

class ChangesTest : public OfEachKind<TableTest> {
 protected:
  static bool HasChangeFiles() { return std::string_view(GetParam().name) == kChangeFiles.name; }

  void CreateWith(const arrow::FieldVector& fields, CreateOptions options) {
    options.properties["lechwe.autoCompact"] = "false";
    if (HasChangeFiles()) options.properties["delta.enableChangeDataFeed"] = "true";
    Create(fields, options);
  }
  void CreatePairs(CreateOptions options = {{"id"}}) {
    CreateWith({arrow::field("id", arrow::int64()), arrow::field("v", arrow::utf8())}, std::move(options));
  }

  // Each line ends with the type of change and the version.
  static Lines Untimed(const Result<std::shared_ptr<arrow::RecordBatchReader>>& feed) {
    const auto rows = Must(Must(feed)->ToTable());
    return LinesOf(*Must(rows->RemoveColumn(rows->num_columns() - 1)));
  }
  Lines Feed(int64_t from, std::optional<int64_t> to = std::nullopt) const {
    return Sorted(Untimed(table_->Changes({from, to})));
  }
  Lines Last() const { return Feed(Version()); }
  void Change(std::vector<SchemaChange> changes) const { Must(table_->Alter({.columns = std::move(changes)})); }

  // Rows with ids from `begin` in steps of `step`, and a value.
  static std::shared_ptr<arrow::RecordBatch> Numbers(int64_t begin, int64_t end, int64_t step, int64_t value) {
    arrow::Int64Builder ids;
    arrow::Int64Builder values;
    for (int64_t id = begin; id < end; id += step) Must(ids.Append(id) & values.Append(value));
    const int64_t rows = ids.length();
    return arrow::RecordBatch::Make(
        arrow::schema({arrow::field("id", arrow::int64()), arrow::field("v", arrow::int64())}), rows,
        {Must(ids.Finish()), Must(values.Finish())});
  }

  std::set<std::string> DataFilesOpenedBy(const std::function<void()>& work) {
    Reopen();
    std::set<std::string> opened;
    storage_->Watch([&](const std::string& call, const std::string& path) {
      if (call == "Open" && path.ends_with(".parquet")) opened.insert(path);
      return Status::OK();
    });
    work();
    storage_->Watch(nullptr);
    return opened;
  }

  size_t ChangeFileCount() const {
    return std::ranges::count_if(Files(), [](const std::string& path) { return path.find("/cdc-") != path.npos; });
  }
};

class DeltaChangesTest : public ChangesTest {};

INSTANTIATE_TEST_SUITE_P(, ChangesTest, testing::Values(test::kDeltaMor, kChangeFiles, test::kHudiMor, test::kHudiCow),
                         test::NameOfKind);
INSTANTIATE_TEST_SUITE_P(, DeltaChangesTest, testing::Values(test::kDeltaMor, kChangeFiles), test::NameOfKind);

TEST_P(ChangesTest, AnUpdateHasBothImagesAndRemovalsComeFirst) {
  CreatePairs();
  Upsert(R"([[1, "a"], [2, "b"], [3, "c"]])");
  Upsert("id,v,op", R"([[0, "new", "u"], [1, null, "u"], [2, null, "d"]])", {.op_column = "op"});
  Lines changes = Untimed(table_->Changes({2}));
  ASSERT_THAT(changes, SizeIs(4));
  std::sort(changes.begin() + 2, changes.end());  // Hudi has the new key in a file of its own.
  EXPECT_EQ(changes, (Lines{"1,'a','update_preimage',2", "2,'b','delete',2", "0,'new','insert',2",
                            "1,NULL,'update_postimage',2"}));
  EXPECT_EQ(Feed(0, 1), (Lines{"1,'a','insert',1", "2,'b','insert',1", "3,'c','insert',1"}));
  EXPECT_EQ(ChangeFileCount(), HasChangeFiles() ? 1 : 0);
}

TEST_P(ChangesTest, EachRowHasItsCommitsTime) {
  CreatePairs();
  Upsert(R"([[1, "a"]])");
  const auto rows = Must(Must(table_->Changes({}))->ToTable());
  EXPECT_EQ(rows->ColumnNames(), (Lines{"id", "v", "_change_type", "_commit_version", "_commit_timestamp"}));
  const arrow::TimestampScalar time(*Must(table_->History(1))[0].unix_millis * 1000, arrow::TimeUnit::MICRO, "UTC");
  EXPECT_TRUE(Must(rows->column(4)->GetScalar(0))->Equals(time));
}

TEST_P(ChangesTest, EveryRemovalIsInTheFeedInEitherMode) {
  for (const Mode mode : {Mode::kMergeOnRead, Mode::kCopyOnWrite}) {
    std::filesystem::remove_all(folder_.path());
    CreatePairs({.key = {"id"}, .mode = mode});
    Upsert(R"([[1, "a"], [2, "b"], [3, "c"]])");
    Delete("id", "[[2]]");
    Must(table_->Compact());
    Must(Try(WriteKind::kOverwrite, "", R"([[8, "h"], [9, "i"]])"));
    const auto last = [&](const char* change) { return fmt::format("{},{}", change, Version()); };
    EXPECT_EQ(Feed(0),
              (Lines{last("1,'a','delete'"), "1,'a','insert',1", "2,'b','delete',2", "2,'b','insert',1",
                     last("3,'c','delete'"), "3,'c','insert',1", last("8,'h','insert'"), last("9,'i','insert'")}));
  }
}

TEST_P(ChangesTest, WithoutAKeyOnlyTheCountOfEachRowMatters) {
  CreatePairs({});
  Must(Try(WriteKind::kInsert, "", R"([[1, "a"], [1, "a"], [1, "a"], [2, "b"], [null, null]])"));
  Must(Try(WriteKind::kOverwrite, "", R"([[null, null], [2, "c"], [1, "a"]])"));
  EXPECT_EQ(Last(), (Lines{"1,'a','delete',2", "1,'a','delete',2", "2,'b','delete',2", "2,'c','insert',2"}));
}

TEST_P(DeltaChangesTest, RowsHaveTheColumnsOfTheLastVersionAskedFor) {
  using Kind = SchemaChange::Kind;
  CreateWith({arrow::field("id", arrow::int64()), arrow::field("n", arrow::int32()), arrow::field("v", arrow::utf8())},
             {{"id"}});
  Upsert(R"([[1, 10, "a"]])");
  Upsert(R"([[1, 11, "a"]])");
  Must(table_->Alter({.columns = {{Kind::kWiden, {"n"}, arrow::int64()},
                                  {Kind::kRename, {"n"}, nullptr, "m"},
                                  {Kind::kDrop, {"v"}},
                                  {Kind::kAdd, {"v"}, arrow::utf8()}}}));
  Upsert("id,m,w", R"([[1, 5000000000, "new"]])", {.add_columns = true});
  EXPECT_EQ(Feed(1, 1), Lines{"1,10,'a','insert',1"});
  EXPECT_EQ(
      Untimed(table_->Changes({})),
      (Lines{"1,10,NULL,NULL,'insert',1", "1,10,NULL,NULL,'update_preimage',2", "1,11,NULL,NULL,'update_postimage',2",
             "1,11,NULL,NULL,'update_preimage',4", "1,5000000000,NULL,'new','update_postimage',4"}));

  Upsert("id,m", "[[1, 12]]");
  Must(table_->Restore(1));
  EXPECT_EQ(Last(), (Lines{"1,10,'a','update_postimage',6", "1,12,NULL,'update_preimage',6"}));
  EXPECT_THAT(Must(table_->Changes({}))->ToTable(), FailsWith(ErrorKind::kUnsupported, "was bigint"));
}

TEST_P(ChangesTest, AFollowerStopsWhereTheColumnsChange) {
  CreatePairs();
  const auto feed = Must(table_->Changes({.follow = [] { return true; }}));
  Upsert("id,w", R"([[1, "new"]])", {.add_columns = true});
  EXPECT_THAT(feed->Next(), FailsWith(ErrorKind::kUnsupported, "version 1: the columns changed"));
}

TEST_P(DeltaChangesTest, AVersionThatOnlyAddsRowsNeedsNoEarlierEntryOfTheLog) {
  CreatePairs({{"id"}, "", {{"delta.checkpointInterval", "2"}}});
  Upsert(R"([[1, "a"]])");
  Upsert(R"([[2, "b"]])");
  for (const char* name : {"00000000000000000000.json", "00000000000000000001.json"})
    ASSERT_TRUE(std::filesystem::remove(folder_ / (std::string("_delta_log/") + name)));
  Reopen();
  EXPECT_EQ(Feed(2), Lines{"2,'b','insert',2"});
  EXPECT_THAT(Must(table_->Changes({1}))->Next(), FailsWith(ErrorKind::kNotFound, "no longer available"));
}

TEST_P(ChangesTest, ItStartsNoEarlierThanTheHorizon) {
  CreatePairs();
  Upsert(R"([[1, "a"]])");
  Upsert(R"([[1, "b"]])");
  Upsert(R"([[2, "c"]])");
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
  const int64_t oldest = Must(table_->Vacuum({.retain = std::chrono::milliseconds(0), .force = true})).oldest_version;
  Upsert(R"([[1, "d"]])");
  EXPECT_THAT(table_->Changes({1}), FailsWith(ErrorKind::kNotFound, "no longer available"));
  EXPECT_THAT(Feed(oldest), testing::Contains(fmt::format("1,'b','update_preimage',{}", Version())));
}

TEST_P(ChangesTest, ARowThatIsWrittenAgainUnchangedIsNoChange) {
  CreateWith(
      {arrow::field("id", arrow::utf8()), arrow::field("x", arrow::float64()),
       arrow::field("s", arrow::struct_({arrow::field("l", arrow::list(arrow::utf8()))})),
       arrow::field("m", arrow::map(arrow::utf8(), arrow::decimal128(30, 2))), arrow::field("b", arrow::boolean())},
      {{"id"}});
  const auto changes = [&](const std::string& values) {
    Upsert(R"([["k", )" + values + "]]");
    return Must(Must(table_->Changes({Version()}))->ToTable())->num_rows();
  };
  EXPECT_EQ(changes(R"(NaN, {"l": ["ab", "c"]}, [["k", "1.00"]], true)"), 1);
  EXPECT_EQ(changes(R"(NaN, {"l": ["ab", "c"]}, [["k", "1.00"]], true)"), 0);
  for (const char* values :
       {R"(0.0, {"l": ["ab", "c"]}, [["k", "1.00"]], true)", R"(-0.0, {"l": ["ab", "c"]}, [["k", "1.00"]], true)",
        R"(null, {"l": ["ab", "c"]}, [["k", "1.00"]], true)", R"(null, {"l": ["a", "bc"]}, [["k", "1.00"]], true)",
        R"(null, {"l": ["bc", "a"]}, [["k", "1.00"]], true)", R"(null, {"l": [""]}, [["k", "1.00"]], true)",
        R"(null, {"l": [null]}, [["k", "1.00"]], true)", R"(null, {"l": []}, [["k", "1.00"]], true)",
        R"(null, {"l": null}, [["k", "1.00"]], true)", R"(null, null, [["k", "1.00"]], true)",
        R"(null, null, [["k", "1.01"]], true)", R"(null, null, [], true)", R"(null, null, [], false)",
        R"(null, null, [], null)"}) {
    EXPECT_EQ(changes(values), 2) << values;
    EXPECT_EQ(changes(values), 0) << values;
  }
}

TEST_P(ChangesTest, ARowThatMovesToAnotherPartitionIsUpdated) {
  CreateWith({arrow::field("id", arrow::int64()), arrow::field("p", arrow::utf8()), arrow::field("v", arrow::int64())},
             {.key = {"id"}, .partition_by = {"p"}});
  Upsert(R"([[1, "a/b", 7], [2, "a/b", 8]])");
  Upsert("id,p", R"([[1, null]])");
  EXPECT_EQ(Last(), (Lines{"1,'a/b',7,'update_preimage',2", "1,NULL,7,'update_postimage',2"}));
  EXPECT_EQ(ChangeFileCount(), HasChangeFiles() ? 2 : 0);
}

TEST_P(ChangesTest, TheRowsOfADroppedRangeAreDeleted) {
  CreatePairs({.key = {"id"}, .ranges = {{int64_t{0}, int64_t{10}}, {int64_t{10}, int64_t{20}}}});
  Upsert(R"([[1, "a"], [2, "b"], [11, "c"]])");
  Delete("id", "[[1]]");
  Must(table_->Alter({.drop_ranges = {{int64_t{0}, int64_t{10}}}}));
  EXPECT_EQ(Last(), Lines{"2,'b','delete',3"});
}

TEST_P(ChangesTest, ARestoreUndoesEachChange) {
  CreatePairs();
  Upsert(R"([[1, "a"], [2, "b"], [3, "c"]])");
  Upsert(R"([[1, "z"], [4, "d"]])");
  Delete("id", "[[2]]");
  Must(table_->Compact());
  Must(table_->Restore(1));
  Lines undone{"1,'a','update_postimage',", "1,'z','update_preimage',", "2,'b','insert',", "4,'d','delete',"};
  for (std::string& line : undone) line += std::to_string(Version());
  EXPECT_EQ(Last(), undone);
}

TEST_P(DeltaChangesTest, ValuesThatARestoreBringsBackWithTheirColumnAreUpdates) {
  for (const Mode mode : {Mode::kMergeOnRead, Mode::kCopyOnWrite}) {
    std::filesystem::remove_all(folder_.path());
    CreateWith({arrow::field("id", arrow::int64()), arrow::field("v", arrow::utf8()), arrow::field("n", arrow::int8())},
               {.key = {"id"}, .mode = mode});
    Upsert(R"([[1, "a", 0], [2, null, 0], [3, "c", 0], [4, "d", 0]])");
    Change({{kDrop, {"v"}}});
    Upsert("id,n,op", R"([[3, 1, "u"], [4, 0, "d"], [5, 0, "u"]])", {.op_column = "op"});
    Must(table_->Restore(1));
    EXPECT_EQ(Last(),
              (Lines{"1,'a',0,'update_postimage',4", "1,NULL,0,'update_preimage',4", "3,'c',0,'update_postimage',4",
                     "3,NULL,1,'update_preimage',4", "4,'d',0,'insert',4", "5,NULL,0,'delete',4"}));
  }
}

TEST_P(DeltaChangesTest, AColumnThatComesBackIsNullWhileItIsAway) {
  CreateWith({arrow::field("id", arrow::int64()), arrow::field("v", arrow::utf8(), /*nullable=*/false)}, {{"id"}});
  Upsert(R"([[1, "a"]])");
  Change({{kDrop, {"v"}}});
  Must(table_->Restore(1));
  EXPECT_THAT(Feed(2, 2), IsEmpty());
  EXPECT_EQ(Untimed(table_->Changes({2})), (Lines{"1,'a','update_preimage',2", "1,NULL,'update_postimage',2",
                                                  "1,NULL,'update_preimage',3", "1,'a','update_postimage',3"}));
  EXPECT_EQ(ChangeFileCount(), HasChangeFiles() ? 1 : 0);
}

TEST_P(DeltaChangesTest, SoIsANestedField) {
  const auto pair = arrow::struct_({arrow::field("x", arrow::int8()), arrow::field("y", arrow::int8(), false)});
  CreateWith({arrow::field("id", arrow::int64()), arrow::field("s", pair), arrow::field("l", arrow::list(pair)),
              arrow::field("m", arrow::map(arrow::utf8(), pair))},
             {{"id"}});
  Upsert(
      R"([[1, [1, 2], null, null], [2, null, [[3, 4]], null], [3, null, null, [["k", [5, 6]]]], [4, null, [], []]])");
  Change({{kDrop, {"s", "y"}}, {kDrop, {"l", "element", "y"}}, {kDrop, {"m", "value", "y"}}});
  Must(table_->Restore(1));
  const auto images = [&](const char* type, int version) {
    Lines rows;
    const std::string end = fmt::format(",'update_{}',{}", type, version);
    for (const std::string& line : Feed(2)) {
      if (line.ends_with(end)) rows.push_back(line.substr(0, line.size() - end.size()));
    }
    return rows;
  };
  EXPECT_THAT(Feed(2), SizeIs(12));
  EXPECT_EQ(images("preimage", 2), Scan({.where = "id < 4"}));
  EXPECT_EQ(images("postimage", 3), Scan({.where = "id < 4"}));
  EXPECT_EQ(images("postimage", 2), images("preimage", 3));
  EXPECT_THAT(images("preimage", 3), testing::AllOf(SizeIs(3), testing::Each(testing::HasSubstr("y: NULL"))));
}

TEST_P(ChangesTest, ARestoreMayNarrowANestedFieldWhoseValuesFit) {
  CreateWith({arrow::field("id", arrow::int64()), arrow::field("l", arrow::list(arrow::int32()))}, {{"id"}});
  Upsert("[[1, [1]]]");
  Change({{kWiden, {"l", "element"}, arrow::int64()}});
  Upsert("[[1, [5000000000]]]");
  Upsert("[[1, [2]]]");
  Must(table_->Restore(1));
  EXPECT_EQ(Last(), (Lines{"1,[1],'update_postimage',5", "1,[2],'update_preimage',5"}));
  EXPECT_THAT(Must(table_->Changes({}))->ToTable(), FailsWith(ErrorKind::kUnsupported, "cannot hold"));
}

TEST_P(DeltaChangesTest, WithoutAKeyTheRowsWhoseValuesComeBackAreDeletedAndInserted) {
  CreatePairs({});
  Must(Try(WriteKind::kInsert, "", R"([[1, "a"], [1, null]])"));
  Change({{kDrop, {"v"}}});
  Must(table_->Restore(1));
  EXPECT_EQ(Last(), (Lines{"1,'a','insert',3", "1,NULL,'delete',3"}));
}

TEST_P(ChangesTest, AddingAColumnReadsNoFile) {
  CreatePairs();
  Upsert(R"([[1, "a"]])");
  Change({{kAdd, {"w"}, arrow::utf8()}});
  EXPECT_THAT(DataFilesOpenedBy([&] { EXPECT_THAT(Feed(2), IsEmpty()); }), IsEmpty());
}

TEST_P(ChangesTest, AColumnThatARestoreRemovedIsNotTheOneThatIsAddedUnderItsName) {
  CreateWith(
      {arrow::field("id", arrow::int64()), arrow::field("s", arrow::struct_({arrow::field("x", arrow::int8())}))},
      {{"id"}});
  Change({{kAdd, {"w"}, arrow::utf8()}, {kAdd, {"s", "y"}, arrow::int8()}});
  Upsert(R"([[1, [1, 2], "old"]])");
  Must(table_->Restore(0));
  Change({{kAdd, {"w"}, arrow::int64()}, {kAdd, {"s", "y"}, arrow::int8()}});
  Upsert("[[1, [1, 2], 7]]");
  ASSERT_FALSE(Must(table_->Info()).properties.contains("delta.columnMapping.mode"));
  EXPECT_EQ(Untimed(table_->Changes({})), (Lines{"1,{x: 1, y: NULL},NULL,'insert',2",
                                                 "1,{x: 1, y: NULL},NULL,'delete',3", "1,{x: 1, y: 2},7,'insert',5"}));
  Must(table_->Restore(2));
  EXPECT_EQ(Untimed(table_->Changes({6})),
            (Lines{"1,{x: 1, y: NULL},NULL,'update_preimage',6", "1,{x: 1, y: 2},'old','update_postimage',6"}));
}

TEST_P(ChangesTest, AFollowerStopsWhereARestoreExchangesAColumnForAnotherOfItsName) {
  CreatePairs();
  Change({{kAdd, {"w"}, arrow::utf8()}});
  Must(table_->Restore(0));
  Change({{kAdd, {"w"}, arrow::utf8()}});
  const auto feed = Must(table_->Changes({.from = 4, .to = 4, .follow = [] { return true; }}));
  Must(table_->Restore(1));
  EXPECT_THAT(feed->Next(), FailsWith(ErrorKind::kUnsupported, "version 4: the columns changed"));
}

TEST_P(ChangesTest, ASlowCommitThatIsOvertakenIsSeenOnce) {
  CreatePairs();
  Lines seen;
  int64_t position = 0;
  const auto consume = [&] {
    const int64_t newest = Must(OtherHandle()->Info()).version;
    std::ranges::copy(Untimed(OtherHandle()->Changes({position + 1, newest})), std::back_inserter(seen));
    position = newest;
  };
  auto slow = std::make_unique<BatchList>(std::vector<InputBatch>{{Batch("", R"([[1, "slow"]])")}});
  slow->before_next = [&](size_t next) {
    if (next == 0) return Status::OK();
    Must(OtherHandle()->Upsert(Batch("", R"([[2, "fast"]])")));
    consume();
    return Status::OK();
  };
  Must(table_->Upsert(Rows(std::move(slow))));
  consume();
  consume();
  EXPECT_EQ(seen, (Lines{"2,'fast','insert',1", "1,'slow','insert',2"}));
}

TEST_P(ChangesTest, ItStartsAtMostOnePastTheNewestVersion) {
  CreatePairs();
  Upsert(R"([[1, "a"]])");
  EXPECT_THAT(Feed(2), IsEmpty());
  EXPECT_THAT(table_->Changes({3}), FailsWith(ErrorKind::kNotFound, "no version 3; the newest is 1"));
  EXPECT_THAT(table_->Changes({0, 2}), FailsWith(ErrorKind::kNotFound, "no version 2"));
  EXPECT_THAT(table_->Changes({-1}), FailsWith(ErrorKind::kInvalidInput, "negative"));
  EXPECT_THAT(table_->Changes({2, 0}), FailsWith(ErrorKind::kInvalidInput, "before its start"));
}

TEST_P(ChangesTest, WithNoEndItHasTheWritesThatWaitInTheLog) {
  logs_ = true;
  CreatePairs();
  Upsert(R"([[1, "a"], [2, "b"]])");
  EXPECT_THAT(Feed(0, 0), IsEmpty());
  EXPECT_THAT(Feed(1), SizeIs(2));
  Upsert(R"([[1, "x"]])");
  Upsert(R"([[1, "y"]])");
  EXPECT_EQ(Feed(2), (Lines{"1,'a','update_preimage',2", "1,'y','update_postimage',2"}));
}

TEST_P(ChangesTest, AFollowerGetsLaterVersionsUntilItStopsAndMayOutliveTheTable) {
  CreatePairs();
  Upsert(R"([[1, "a"]])");
  std::atomic<bool> writing = true;
  const auto feed = OtherHandle()->Changes({.follow = [&] { return writing.load(); }});
  const std::jthread writer([&] {
    Upsert(R"([[2, "b"]])");
    Delete("id", "[[1]]");
    writing = false;
  });
  EXPECT_EQ(Untimed(feed), (Lines{"1,'a','insert',1", "2,'b','insert',2", "1,'a','delete',3"}));
}

TEST_P(ChangesTest, ItReadsOnlyTheFilesThatChangedAndNoneForACompaction) {
  CreatePairs();
  for (int id = 0; id < 10; id += 2) Upsert(fmt::format(R"([[{}, "a"], [{}, "a"]])", id, id + 1));
  Upsert(R"([[4, "b"]])");
  const bool has_one_file = HasChangeFiles() || (!IsDelta() && GetParam().mode == Mode::kMergeOnRead);
  EXPECT_THAT(DataFilesOpenedBy([&] { EXPECT_THAT(Feed(6), SizeIs(2)); }), SizeIs(has_one_file ? 1 : 2));
  Must(table_->Compact());
  EXPECT_THAT(DataFilesOpenedBy([&] { EXPECT_THAT(Feed(7, 7), IsEmpty()); }), IsEmpty());
}

TEST_P(ChangesTest, AVersionLargerThanTheBudgetIsPaired) {
  constexpr int64_t kRows = 300'000;
  CreateWith({arrow::field("id", arrow::int64()), arrow::field("v", arrow::int64())}, {{"id"}});
  const test::BudgetOverride budget(8 << 20);
  Must(table_->Upsert(Numbers(0, kRows, 1, 0)));
  Must(table_->Upsert(Numbers(0, kRows + 30, 3, 1)));
  Must(table_->Compact());
  Must(table_->Restore(1));
  std::map<std::string, int64_t> counts;
  for (const std::string& line : Untimed(table_->Changes({Version()}))) {
    ASSERT_EQ(std::stoll(line) % 3, 0) << line;
    ++counts[line.substr(line.find(',') + 1, line.rfind(',') - line.find(',') - 1)];
  }
  EXPECT_EQ(counts, (std::map<std::string, int64_t>{
                        {"1,'delete'", 10}, {"1,'update_preimage'", kRows / 3}, {"0,'update_postimage'", kRows / 3}}));
}

TEST_P(ChangesTest, ChangesWhoseFilesHaveGoneAreNoLongerAvailable) {
  CreatePairs();
  Upsert(R"([[1, "a"]])");
  Upsert(R"([[1, "b"]])");
  const auto old_files = Files(".parquet");
  Must(Try(WriteKind::kOverwrite, "", R"([[1, "c"]])"));
  for (const std::string& path : old_files) std::filesystem::remove(path);
  Reopen();
  const auto feed = Must(table_->Changes({2}));
  EXPECT_THAT(feed->Next(), FailsWith(ErrorKind::kNotFound, "no longer available"));
  EXPECT_THAT(feed->Next(), FailsWith(ErrorKind::kNotFound, "changes of version 2"));
}

TEST_P(ChangesTest, AColumnMayNotHaveOneOfTheFeedsNames) {
  const arrow::FieldVector fields{arrow::field("id", arrow::int64()), arrow::field("_Commit_Version", arrow::int64())};
  if (HasChangeFiles()) {
    EXPECT_THAT(
        Table::Create(folder_.path(), arrow::schema(fields), {{"id"}, "", {{"delta.enableChangeDataFeed", "true"}}}),
        FailsWith(ErrorKind::kUnsupported, "_commit_version"));
    return;
  }
  CreateWith(fields, {{"id"}});
  EXPECT_THAT(table_->Changes({}), FailsWith(ErrorKind::kUnsupported, "_commit_version"));
}

TEST_P(DeltaChangesTest, ACommitThatIsLostOrFailsLeavesNoChangeFile) {
  CreatePairs();
  Upsert(R"([[1, "a"], [2, "b"]])");
  const auto files = Files();
  storage_->put = [](const std::string&, std::string_view) -> Result<bool> {
    return Error(ErrorKind::kIo, "disk full");
  };
  EXPECT_THAT(Try(WriteKind::kUpsert, "", R"([[1, "x"]])"), FailsWith(ErrorKind::kIo, "disk full"));
  EXPECT_EQ(Files(), files);

  int puts = 0;
  storage_->put = [&](const std::string& path, std::string_view bytes) {
    if (puts++ == 0) Must(storage_->real->PutIfAbsent(path, R"({"commitInfo":{"operation":"NOTHING"}})"));
    return storage_->real->PutIfAbsent(path, bytes);
  };
  Upsert(R"([[1, "y"]])");
  EXPECT_EQ(Feed(2), (Lines{"1,'a','update_preimage',3", "1,'y','update_postimage',3"}));
  EXPECT_EQ(ChangeFileCount(), HasChangeFiles() ? 1 : 0);
}

TEST_P(ChangesTest, ReplayingTheFeedRebuildsEveryVersion) {
  std::mt19937 random(HasChangeFiles() ? 1 : 2);
  CreateWith({arrow::field("id", arrow::int64()), arrow::field("p", arrow::int64()), arrow::field("v", arrow::int64())},
             {.key = {"id"}, .partition_by = {"p"}, .buckets = 2});
  const auto some_rows = [&] {
    std::string json;
    for (auto rows = 1 + random() % 12; rows > 0; --rows)
      json += fmt::format(",[{}, {}, {}]", random() % 30, random() % 2, random() % 2);
    return "[" + json.substr(1) + "]";
  };
  for (int step = 0; step < (IsDelta() ? 120 : 50); ++step) {
    const auto choice = random() % 12;
    if (choice == 0) Must(table_->Compact());
    if (choice == 1) Must(table_->Restore(static_cast<int64_t>(random() % (Version() + 1))));
    if (choice == 2 || choice == 3) Delete("", some_rows());
    if (choice == 4) Must(Try(WriteKind::kOverwrite, "", some_rows(), {.only_partitions = random() % 2 == 0}));
    if (choice == 5 && IsDelta())
      Must(table_->Alter({.mode = random() % 2 == 0 ? Mode::kCopyOnWrite : Mode::kMergeOnRead}));
    if (choice > 5) Upsert(some_rows());
  }

  std::map<int64_t, std::string> rows;
  for (int64_t version = 0; version <= Version(); ++version) {
    SCOPED_TRACE(version);
    std::map<int64_t, std::string> preimages;
    std::set<int64_t> deleted;
    for (const std::string& line : Untimed(table_->Changes({version, version}))) {
      const int64_t id = std::stoll(line);
      const std::string row = line.substr(0, line.find(",'"));
      const std::string type = line.substr(row.size() + 2, line.rfind('\'') - row.size() - 2);
      if (type == "delete" || type == "update_preimage") {
        ASSERT_EQ(rows[id], row);
        rows.erase(id);
        type == "delete" ? void(deleted.insert(id)) : void(preimages[id] = row);
        continue;
      }
      ASSERT_FALSE(deleted.contains(id));
      ASSERT_NE(preimages.contains(id) ? preimages[id] : "", row);
      ASSERT_EQ(type, preimages.erase(id) > 0 ? "update_postimage" : "insert");
      ASSERT_TRUE(rows.emplace(id, row).second);
    }
    EXPECT_THAT(preimages, IsEmpty());
    Lines replayed;
    for (const auto& [id, row] : rows) replayed.push_back(row);
    ASSERT_EQ(Sorted(replayed), Sorted(LinesOf(Must(Table::Open(folder_.path(), {version}))->Scan())));
  }
  EXPECT_THAT(Must(table_->Check()).problems, IsEmpty());
}

}  // namespace
}  // namespace lechwe
