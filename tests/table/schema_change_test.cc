// Changes of columns, defaults, and writes that add columns or that a change overtakes.
#include <arrow/array/array_primitive.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "table/fixture.h"

namespace lechwe {
namespace {

using enum WriteKind;
using enum SchemaChange::Kind;
using arrow::field;
using test::BatchOf;

class SchemaChangeTest : public TableTest {
 protected:
  SchemaChangeTest() {
    logs_ = true;
    CreateEvents(false);
  }

  Status Change(std::vector<SchemaChange> changes) const {
    return table_->Alter({.columns = std::move(changes)}).status();
  }
  std::string Columns() const { return fmt::to_string(fmt::join(table_->schema()->field_names(), ",")); }

  Result<WriteReport> Send(std::vector<InputBatch> batches, const WriteOptions& options,
                           const std::function<void()>& at_the_end = {}) const {
    const size_t count = batches.size();
    auto source = std::make_unique<BatchList>(std::move(batches));
    source->before_next = [&](size_t next) {
      if (next == count && at_the_end) at_the_end();
      return Status::OK();
    };
    return table_->Upsert(std::unique_ptr<RowSource>(std::move(source)), options);
  }

  const std::shared_ptr<arrow::Field> id_ = field("id", arrow::int64());
};

TEST_F(SchemaChangeTest, ARenamedColumnKeepsItsValuesAndOneThatIsAddedAgainDoesNot) {
  Upsert("id,a,b", R"([[1, "keep", "gone"]])");
  Must(table_->Flush());
  const auto files = Files(".parquet");
  EXPECT_EQ(Get({1}), "1,NULL,'keep','gone'");
  Must(Change({{kRename, {"a"}, {}, "c"}, {kDrop, {"b"}}, {kRename, {"id"}, {}, "the key"}}));
  Must(Change({{kAdd, {"b"}, arrow::utf8()}, {kAdd, {"a"}, arrow::utf8()}}));
  EXPECT_EQ(Columns(), "the key,ts,c,b,a");
  EXPECT_EQ(Files(".parquet"), files);
  for (int round = 0; round < 2; ++round) {
    EXPECT_EQ(Get({1}), "1,NULL,'keep',NULL,NULL");
    EXPECT_EQ(Scan({.where = "c = 'keep' and a is null and b is null"}).size(), 1);
    EXPECT_THAT(Scan({.where = "a = 'keep' or b = 'gone'"}), testing::IsEmpty());
    Upsert("the key", "[[2]]");
    Must(table_->Compact());
    Reopen();
  }
}

TEST_F(SchemaChangeTest, NestedFieldsAreAddedRenamedWidenedAndDropped) {
  Must(Change({{kAdd, {"s"}, arrow::struct_({field("x", arrow::int8()), field("y", arrow::utf8())})}}));
  Upsert("id,s", R"([[1, [5, "y"]]])");
  Must(Change({{kWiden, {"s", "x"}, arrow::int64()},
               {kRename, {"s", "x"}, {}, "w"},
               {kDrop, {"s", "y"}},
               {kAdd, {"s", "y"}, arrow::utf8()}}));
  Upsert("id,s", R"([[2, [5000000000, "new"]]])");
  Upsert("id,ts", "[[1, 1]]");
  EXPECT_EQ(Scan({.columns = {"s"}}), (Lines{"{w: 5, y: NULL}", "{w: 5000000000, y: 'new'}"}));
}

TEST_F(SchemaChangeTest, OnlyANewRowThatLacksAColumnGetsItsDefault) {
  Upsert("id", "[[1]]");
  Must(Change(
      {{kSetDefault, {"a"}, {}, "'none'"}, {kAdd, {"d"}, arrow::decimal128(4, 2)}, {kSetDefault, {"d"}, {}, "-1.5"}}));
  for (const bool commit : {false, true}) {
    Delete("id", "[[2], [3], [4]]");
    Upsert("id,b", R"([[1, "b"], [2, "b"]])", {.commit = commit});
    Upsert("id,a", "[[3, null]]", {.commit = commit});
    Upsert("id", "[[4]]", {.replace = true, .commit = commit});
    EXPECT_EQ(Scan(), (Lines{"1,NULL,NULL,'b',NULL", "2,NULL,'none','b',-1.50", "3,NULL,NULL,NULL,-1.50",
                             "4,NULL,NULL,NULL,NULL"}));
  }
  EXPECT_EQ(Must(table_->Info()).defaults.at("a"), "'none'");
}

TEST_F(SchemaChangeTest, ADefaultThatEnginesCouldReadDifferentlyIsRefused) {
  for (const char* sql : {"'it''s'", R"('a\n')", "\"text\"", "upper('a')", "5", "current_date"}) {
    EXPECT_THAT(Change({{kSetDefault, {"a"}, {}, sql}}), FailsWith(ErrorKind::kUnsupported, "not a plain constant"))
        << sql;
  }
  EXPECT_THAT(Change({{kSetDefault, {"ts"}, {}, "1.5"}}), FailsWith(ErrorKind::kInvalidInput, "column 'ts'"));
  EXPECT_THAT(Change({{kSetDefault, {"id"}, {}, "1"}}), FailsWith(ErrorKind::kUnsupported, "a key"));
  Must(Change({{kAdd, {"at"}, arrow::timestamp(arrow::TimeUnit::MICRO, "UTC")},
               {kSetDefault, {"at"}, {}, "CURRENT_TIMESTAMP()"}}));
  Upsert("id", "[[1]]");
  EXPECT_EQ(Scan({.where = "\"at\" > '2020-01-01'"}).size(), 1);
}

TEST_F(SchemaChangeTest, NamesThatDifferOnlyInCaseAddNoColumn) {
  const WriteOptions adding{.add_columns = true};
  Must(table_->Upsert(BatchOf({field("ID", arrow::int8()), field("A", arrow::utf8())}, R"([[1, "x"]])"), adding));
  EXPECT_THAT(
      table_->Upsert(BatchOf({id_, field("tag", arrow::utf8()), field("TAG", arrow::utf8())}, R"([[2, "x", "y"]])"),
                     adding),
      FailsWith(ErrorKind::kInvalidInput, "case"));
  EXPECT_THAT(table_->Upsert(BatchOf({id_, field("tag", arrow::null())}, "[[2, null]]"), adding),
              FailsWith(ErrorKind::kInvalidInput, "tells its type"));
  EXPECT_EQ(Scan(), Lines{"1,NULL,'x',NULL"});
  EXPECT_EQ(Version(), 0);
}

TEST_F(SchemaChangeTest, ColumnsThatAnyBatchBringsComeWithTheRowsInOneCommit) {
  Must(Change({{kAdd, {"s"}, arrow::struct_({field("x", arrow::int8())})}}));
  Upsert("id,a,s", R"([[1, "kept", [7]]])", {.commit = true});
  const test::BudgetOverride small(128 << 10);
  std::vector<InputBatch> batches;
  for (int id = 40; id > 3; --id) batches.push_back({Batch("id,a", fmt::format(R"([[{}, "{:x<4000}"]])", id, ""))});
  const auto first_only =
      std::static_pointer_cast<arrow::BooleanArray>(test::ArrayOf(arrow::boolean(), "[false, true]"));
  batches.push_back({BatchOf({id_, field("n", arrow::null())}, "[[2, null]]")});
  batches.push_back({BatchOf({id_, field("n", arrow::int64())}, "[[1, 1], [2, 9]]"), {nullptr, first_only}});
  batches.push_back(
      {BatchOf({id_, field("N", arrow::float64()), field("s", arrow::struct_({field("y", arrow::boolean())}))},
               "[[3, 0.5, [true]]]")});
  EXPECT_EQ(Must(Send(batches, {.add_columns = true})).version, 3);
  EXPECT_EQ(Columns(), "id,ts,a,b,s,n");
  EXPECT_EQ(Scan({.where = "id < 4"}), (Lines{"1,NULL,'kept',NULL,{x: 7, y: NULL},1", "2,NULL,NULL,NULL,NULL,NULL",
                                              "3,NULL,NULL,NULL,{x: NULL, y: true},0.5"}));
  EXPECT_THAT(Files(".spill"), testing::IsEmpty());
  EXPECT_THAT(Must(table_->Check()).problems, testing::IsEmpty());
}

TEST_F(SchemaChangeTest, AWriteTurnsOnWhatItsNewColumnsNeed) {
  const arrow::FieldVector fields{id_, field("seen at", arrow::timestamp(arrow::TimeUnit::MICRO))};
  Upsert("id,a", R"([[1, "kept"]])", {.commit = true});
  Must(table_->Upsert(BatchOf(fields, R"([[1, "2024-03-01"]])"), {.add_columns = true}));
  Reopen();
  EXPECT_EQ(Scan({.columns = {"a"}, .where = "\"seen at\" = '2024-03-01'"}), Lines{"'kept'"});
}

TEST_F(SchemaChangeTest, AFollowerIsToldOfAColumnThatIsDroppedAndAddedAgain) {
  const auto feed = Must(table_->Changes({.from = 1, .to = 2, .follow = [] { return true; }}));
  Must(Change({{kDrop, {"b"}}, {kAdd, {"b"}, arrow::utf8()}}));
  Upsert("id,b", R"([[1, "new"]])", {.commit = true});
  EXPECT_THAT(feed->ToTable(), FailsWith(ErrorKind::kUnsupported, "columns changed"));
}

TEST_F(SchemaChangeTest, TwoWritersThatAddColumnsAtOnceBothSucceed) {
  const auto other = [&] {
    Must(OtherHandle()->Upsert(BatchOf({id_, field("y", arrow::int64()), field("x", arrow::int64())}, "[[1, 1, 1]]"),
                               {.add_columns = true}));
  };
  Must(Send({{BatchOf({id_, field("x", arrow::int64()), field("z", arrow::int64())}, "[[1, 2, 2]]")}},
            {.add_columns = true}, other));
  EXPECT_EQ(Scan({.columns = {"x", "y", "z"}}), Lines{"2,1,2"});
}

TEST_F(SchemaChangeTest, AWriteThatAChangeOfColumnsOvertakesFollowsIt) {
  const test::BudgetOverride small(128 << 10);
  for (const int rows : {2, 40}) {
    const Lines names = table_->schema()->field_names();
    std::vector<InputBatch> batches;
    batches.reserve(rows);
    for (int id = 0; id < rows; ++id) {
      batches.push_back({Batch(fmt::format("id,{},b,op", names[2]),
                               fmt::format(R"([[{}, "{:x<4000}", "b", "{}"]])", id, "", id == 0 ? "d" : "u"))});
    }
    const auto change = [&] {
      Must(OtherHandle()->Alter(
          {.columns = {{kRename, {names[2]}, {}, names[2] + "a"}, {kDrop, {"b"}}, {kAdd, {"b"}, arrow::utf8()}}}));
    };
    EXPECT_EQ(Must(Send(batches, {.op_column = "op"}, change)).missing, 1);
    EXPECT_EQ(Scan({.where = fmt::format("length({}a) = 4000 and b is null", names[2])}).size(), rows - 1);
  }
}

}  // namespace
}  // namespace lechwe
