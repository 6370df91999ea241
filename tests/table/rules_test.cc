// Checks and generated columns, on every path that a row can take.
#include <arrow/array/array_primitive.h>
#include <fmt/format.h>

#include <fstream>

#include "expr/schema_text.h"
#include "schema/definition.h"
#include "table/fixture.h"

namespace lechwe {
namespace {

using testing::HasSubstr;
using testing::IsEmpty;
using Kind = SchemaChange::Kind;

enum class Path : uint8_t { kLog, kCommit, kCopyOnWrite };

class RulesTest : public TableTest, public testing::WithParamInterface<Path> {
 protected:
  RulesTest() { logs_ = GetParam() == Path::kLog; }

  void Make(const std::string& schema, CreateOptions options = {.key = {"id"}}) {
    if (GetParam() == Path::kCopyOnWrite) options.mode = Mode::kCopyOnWrite;
    options.properties["lechwe.autoCompact"] = "false";
    const auto columns = Must(ParseSchema(schema, &options));
    Create(columns->fields(), options);
  }
  void MakeOrders() {
    Make(
        "id int, qty int, price int default 10, total int generated always as (qty * price), note string, "
        "constraint Cheap check (total is null or total <= 100)");
  }
  Status Fails(const std::string& columns, const std::string& json, const WriteOptions& options = {}) {
    return Try(WriteKind::kUpsert, columns, json, options).status();
  }
  static auto Refused(const std::string& message) { return FailsWith(ErrorKind::kInvalidInput, message); }
};

INSTANTIATE_TEST_SUITE_P(, RulesTest, testing::Values(Path::kLog, Path::kCommit, Path::kCopyOnWrite));

TEST_P(RulesTest, AFailedCheckNamesItselfTheRowAndTheValuesAndWritesNothing) {
  Make("id int, lo int, hi int", {.key = {"id"}, .checks = {{"ordered", "lo <= hi"}}});
  for (const WriteKind kind : {WriteKind::kInsert, WriteKind::kUpsert, WriteKind::kOverwrite}) {
    EXPECT_THAT(Try(kind, "", "[[1, 1, 2], [2, 5, 4]]"),
                Refused("row 2: the check 'ordered' (lo <= hi) fails for id = 2, lo = 5, hi = 4"));
  }
  EXPECT_THAT(Fails("", "[[1, 5, 4], [1, 1, 2]]"), Refused("row 1"));
  EXPECT_THAT(Fails("id,lo", "[[1, 1]]"), Refused("hi = NULL; in Delta Lake, a check that gives NULL fails"));
  EXPECT_THAT(table_->Write(WriteKind::kUpsert, Row{table_->schema(), {int64_t{1}, int64_t{5}, int64_t{4}}}),
              Refused("'ordered'"));
  EXPECT_THAT(Scan(), IsEmpty());
  EXPECT_THAT(Files(".parquet"), IsEmpty());
}

TEST_P(RulesTest, RulesSeeTheRowAsItWillBeStored) {
  MakeOrders();
  Upsert("id,qty", "[[1, 2], [2, 3], [3, 4]]");
  Upsert("id,price", "[[1, 20]]");
  Must(table_->Flush());
  Upsert("id,qty", "[[1, 5], [2, 1], [2, 7]]");
  Upsert("id,note", R"([[3, "kept"]])");
  EXPECT_EQ(Scan(), (Lines{"1,5,20,100,NULL", "2,7,10,70,NULL", "3,4,10,40,'kept'"}));
  EXPECT_THAT(Fails("id,qty", "[[2, 1], [1, 6]]"),
              Refused("row 2: the check 'cheap' (total IS NULL OR total <= 100) fails for id = 1, total = 120"));
  Upsert("id,qty", "[[1, 6]]", {.replace = true});
  Must(table_->Flush());
  EXPECT_EQ(Get({1}), "1,6,NULL,NULL,NULL");
}

TEST_P(RulesTest, AGeneratedValueThatIsGivenMustBeTheRightOne) {
  MakeOrders();
  Upsert("id,qty,price,total", "[[1, 2, 3, 6]]");
  Upsert("id,qty,total", "[[1, 3, 9]]");
  EXPECT_THAT(Fails("id,qty,price,total", "[[1, 2, 3, 7]]"),
              Refused("'total' (qty * price) is 6 for id = 1, qty = 2, price = 3, but the row has 7"));
  EXPECT_THAT(Fails("id,total", "[[1, null]]"), Refused("is 9 for id = 1, qty = 3, price = 3, but the row has NULL"));
  EXPECT_EQ(Scan(), Lines{"1,3,3,9,NULL"});
}

TEST_P(RulesTest, RowsOfOneBatchMayEachLeaveOutOtherColumnsOrBeDeletes) {
  MakeOrders();
  Upsert("id,qty", "[[9, 1]]");
  const auto flags = [](const char* json) {
    return std::static_pointer_cast<arrow::BooleanArray>(
        test::BatchOf({arrow::field("", arrow::boolean())}, json)->column(0));
  };
  const InputBatch batch{
      Batch("id,qty,price,op", R"([[1, 2, 3, "u"], [1, 4, 999, "u"], [9, 999, 999, "d"], [2, 5, 999, "u"]])"),
      {nullptr, nullptr, flags("[[false], [true], [false], [true]]"), nullptr}};
  Must(table_->Write(WriteKind::kUpsert, std::unique_ptr<RowSource>(new BatchList({batch})), {.op_column = "op"}));
  EXPECT_EQ(Scan(), (Lines{"1,4,3,12,NULL", "2,5,10,50,NULL"}));
}

TEST_P(RulesTest, ARowOnWhichSessionsOfSparkWouldDisagreeIsRefused) {
  Make("id int, a int, b int, s string, sum int as (a + b), ratio double as (a / b), loud string as (upper(s))");
  EXPECT_THAT(
      Fails("id,a,b", "[[1, 1, 1], [2, 1, 1], [3, 2147483647, 1], [4, 1, 1]]"),
      Refused(
          "row 3: the generated column 'sum' (a + b) cannot be computed for id = 3, a = 2147483647, b = 1: Overflow"));
  EXPECT_THAT(Fails("id,a,b", "[[1, 1, 0]]"), Refused("division by zero"));
  EXPECT_THAT(Fails("id,s", R"([[1, "Straße"]])"), Refused("a letter whose case"));
}

TEST_P(RulesTest, AGeneratedColumnMayBeNotNull) {
  Make("id int, a int, b int not null", {.key = {"id"}, .generated = {{"b", "a + 1"}}});
  Upsert("id,a", "[[1, 1]]");
  EXPECT_THAT(Fails("id", "[[2]]"), Refused("NULL is not allowed"));
  EXPECT_EQ(Scan(), Lines{"1,1,2"});
}

TEST_P(RulesTest, ATableWithoutAKeyHasThemToo) {
  Make("a int check (a > 0), b int default 2, c int as (a * b)", {});
  Must(Try(WriteKind::kInsert, "a", "[[3], [4]]"));
  EXPECT_THAT(Try(WriteKind::kInsert, "b", "[[3]]"), Refused("'check_1' (a > 0) fails for a = NULL"));
  EXPECT_EQ(Scan(), (Lines{"3,2,6", "4,2,8"}));
}

TEST_P(RulesTest, ARowMovesWithItsTimeAndAFilterOnThatSkipsPartitionsEvenWithoutStatistics) {
  Make("id int, ts timestamptz, n int",
       {.key = {"id"}, .properties = {{"delta.dataSkippingNumIndexedCols", "0"}}, .partition_by = {"day(ts)"}});
  Upsert("id,ts", R"([[1, "2024-03-01 23:59:59.999999Z"], [2, "2024-03-01 10:00:00Z"], [3, null]])");
  Upsert("id,ts", R"([[2, "2024-03-02 00:00:00Z"]])");
  Upsert("id,n", "[[1, 7], [2, 8]]");
  EXPECT_THAT(Fails("id,ts", "[[4, 400000000000000000]]"), Refused("outside the years 1 to 9999"));
  Must(table_->Flush());
  EXPECT_EQ(Scan({.columns = {"id", "n", "ts_day"}}), (Lines{"1,7,2024-03-01", "2,8,2024-03-02", "3,NULL,NULL"}));
  std::filesystem::remove_all(folder_.path() + "/ts_day=2024-03-02");
  Reopen();
  EXPECT_EQ(Scan({.columns = {"id"}, .where = "ts < '2024-03-02'"}), Lines{"1"});
}

TEST_P(RulesTest, AWriteLargerThanMemoryIsHeldToThemInEveryPartition) {
  Make("id int, a int, b int, part int as ((a + b) % 3), check (a + b < 9000)",
       {.key = {"id"}, .partition_by = {"part"}});
  constexpr int kRows = 6000;
  const auto send = [&](const std::string& columns, int times) {
    std::vector<InputBatch> batches;
    for (int start = 0; start < kRows; start += 100) {
      std::string json;
      for (int i = kRows - start - 1; i >= kRows - start - 100; --i)
        json += fmt::format(",[{}, {}{}]", i, i * times, columns == "id,a,b" ? ", 1" : "");
      batches.push_back({.rows = Batch(columns, "[" + json.substr(1) + "]"), .origin = {"in.csv", start + 1}});
    }
    const test::BudgetOverride small(512 << 10);
    return table_->Write(WriteKind::kUpsert, std::unique_ptr<RowSource>(new BatchList(batches)));
  };
  Must(send("id,a,b", 0));
  Must(send("id,a", 1));
  EXPECT_THAT(send("id,b", 1), Refused("in.csv, row "));
  EXPECT_EQ(Scan({.where = "part = (id + 1) % 3 and a = id and b = 1"}).size(), kRows);
}

TEST_P(RulesTest, ANewCheckMustHoldOfTheLiveRows) {
  Make("id int, n int");
  Upsert("", "[[1, -1], [2, 2]]", {.commit = true});
  Upsert("[[3, -3]]");
  const Alteration add{.add_checks = {{"Positive", "n > 0"}}};
  Delete("id", "[[1]]");
  EXPECT_THAT(table_->Alter(add), Refused("a stored row: the check 'positive' (n > 0) fails for id = 3, n = -3"));
  Upsert("[[3, 3]]");
  Must(table_->Alter(add));
  EXPECT_THAT(table_->Alter(add), Refused("already"));
  EXPECT_THAT(OtherHandle()->Upsert(Batch("", "[[4, 0]]")), Refused("'positive'"));
  EXPECT_THAT(table_->Alter({.unset = {"delta.constraints.positive"}}), Refused("dropping checks"));
  Must(table_->Alter({.drop_checks = {"POSITIVE"}}));
  EXPECT_THAT(table_->Alter({.drop_checks = {"positive"}}), Refused("no check 'positive'"));
  EXPECT_EQ(Upsert("[[4, 0]]"), "inserted 1");
}

TEST_P(RulesTest, ANewCheckSeesTheColumnsAsTheSameCallLeavesThem) {
  Make("id int, gone int, n int check (n > 0)");
  Upsert("[[1, 0, 5]]");
  Alteration change{.columns = {{Kind::kDrop, {"gone"}},
                                {Kind::kRename, {"n"}, nullptr, "m"},
                                {Kind::kWiden, {"m"}, arrow::int64()},
                                {Kind::kAdd, {"gone"}, arrow::int32()}},
                    .drop_checks = {"check_1"},
                    .add_checks = {{"c", "m = 5 and gone = 0"}}};
  EXPECT_THAT(table_->Alter(change), Refused("fails for id = 1, m = 5, gone = NULL"));
  change.add_checks = {{"c", "m = 5 and gone is null"}};
  Must(table_->Alter(change));
  EXPECT_EQ(Must(table_->Info()).checks, (Properties{{"c", "m = 5 AND gone IS NULL"}}));
}

TEST_P(RulesTest, AWriteThatANewCheckOvertakesIsHeldToIt) {
  Make("id int, n int");
  const auto rows = new BatchList({{Batch("", "[[1, 1]]")}, {Batch("", "[[2, -1]]")}});
  rows->before_next = [&](size_t next) {
    return next == 1 ? OtherHandle()->Alter({.add_checks = {{"c", "n > 0"}}}).status() : Status::OK();
  };
  EXPECT_THAT(table_->Write(WriteKind::kUpsert, std::unique_ptr<RowSource>(rows)),
              Refused("'c' (n > 0) fails for id = 2"));
  EXPECT_THAT(Scan(), IsEmpty());
}

TEST_P(RulesTest, WhatARuleReadsCannotChangeButAGeneratedColumnCanBeRenamedOrDropped) {
  Make("id int, a int, s struct(x int, y int), g int as (a + 1), check (s.x > 0)");
  const auto alter = [&](std::vector<SchemaChange> changes) { return table_->Alter({.columns = std::move(changes)}); };
  EXPECT_THAT(alter({{Kind::kDrop, {"A"}}}), Refused("the generated column 'g' (a + 1) reads it"));
  EXPECT_THAT(alter({{Kind::kRename, {"s"}, nullptr, "t"}}), Refused("'check_1' (s.x > 0) reads it"));
  EXPECT_THAT(alter({{Kind::kWiden, {"s", "x"}, arrow::int64()}}), Refused("reads it"));
  EXPECT_THAT(alter({{Kind::kWiden, {"g"}, arrow::int64()}}), Refused("no other type"));
  EXPECT_THAT(alter({{Kind::kSetDefault, {"g"}, nullptr, "1"}}), Refused("no default"));
  Must(alter({{Kind::kDrop, {"s", "y"}}, {Kind::kRename, {"g"}, nullptr, "h"}}));
  Upsert("id,a,s,extra", R"([[1, 1, {"x": 1}, "new"]])", {.add_columns = true});
  EXPECT_EQ(Scan({.columns = {"h", "extra"}}), Lines{"2,'new'"});
  Must(alter({{Kind::kDrop, {"h"}}, {Kind::kDrop, {"a"}}}));
  EXPECT_THAT(Must(table_->Info()).generated, IsEmpty());
}

TEST_P(RulesTest, ARestoreBringsBackTheChecksOfItsVersion) {
  Make("id int, n int check (n < 9)");
  Upsert("", "[[1, -1]]", {.commit = true});
  Upsert("[[1, 1]]");
  Must(table_->Alter({.drop_checks = {"check_1"}, .add_checks = {{"later", "n > 0"}}}));
  Must(table_->Restore(1));
  EXPECT_EQ(Must(table_->Info()).checks, (Properties{{"check_1", "n < 9"}}));
}

TEST_P(RulesTest, ATableIsNotMadeWithARuleThatCannotHold) {
  const auto create = [&](const CreateOptions& options) {
    return Table::Create(folder_.path(), Must(ParseSchema("id int, a int, b int, d date, d_day int")), options);
  };
  const auto unsupported = [](const char* message) { return FailsWith(ErrorKind::kUnsupported, message); };
  EXPECT_THAT(create({.key = {"id"}, .generated = {{"id", "a"}}}), unsupported("must come with its row"));
  EXPECT_THAT(create({.generated = {{"a", "b"}, {"b", "id"}}}), unsupported("'b', which is generated itself"));
  EXPECT_THAT(create({.generated = {{"a", "id / 2"}}}), unsupported("fraction to an integer"));
  EXPECT_THAT(create({.generated = {{"a", "id"}}, .defaults = {{"a", "1"}}}), Refused("no default"));
  EXPECT_THAT(create({.checks = {{"a b", "a > 0"}}}), Refused("letters, digits and underscores"));
  EXPECT_THAT(create({.properties = {{"delta.constraints.c", "a > 0"}}}), Refused("adding and dropping checks"));
  EXPECT_THAT(create({.partition_by = {"day(a)"}}), Refused("needs a date or a timestamp"));
  EXPECT_THAT(create({.partition_by = {"day(d)"}}), Refused("'d_day'"));
  EXPECT_THAT(create({.partition_by = {"week(d)"}}), unsupported("'week(d)'"));
  EXPECT_THAT(Files(), IsEmpty());
}

class LoggedRulesTest : public TableTest {};

TEST_F(LoggedRulesTest, ARowThatAnotherEnginesNewCheckRefusesStaysInTheLogUntilItIsMended) {
  logs_ = true;
  CreateEvents(/*ordered=*/false);
  Upsert("id,ts", "[[1, -1], [2, 2]]");
  std::ifstream first(folder_.path() + "/_delta_log/00000000000000000000.json");
  std::string metadata;
  while (std::getline(first, metadata) && !metadata.starts_with(R"({"metaData")")) {
  }
  const std::string_view properties = R"("configuration":{)";
  metadata.insert(metadata.find(properties) + properties.size(), R"("delta.constraints.c":"ts > 0",)");
  std::ofstream(folder_.path() + "/_delta_log/00000000000000000001.json") << metadata << '\n';

  EXPECT_THAT(table_->Flush().status().message(), HasSubstr("the check 'c' (ts > 0) fails for id = 1, ts = -1"));
  Upsert("id,ts", "[[1, 1]]");
  Must(table_->Flush());
  EXPECT_EQ(Scan({.columns = {"ts"}, .read_optimized = true}), (Lines{"1", "2"}));
}

}  // namespace
}  // namespace lechwe
