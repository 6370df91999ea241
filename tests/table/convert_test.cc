#include <filesystem>
#include <thread>

#include "schema/widen_keys.h"
#include "table/fixture.h"
#include "table/table_state.h"

namespace lechwe {
namespace {

namespace fs = std::filesystem;
using arrow::field;
using test::TableKind;
using testing::ElementsAre;
using testing::IsEmpty;

class ConvertBase : public TableTest {
 protected:
  // The fixture's calls then go to the new table.
  ConvertReport MoveTo(const ConvertOptions& options) {
    ConvertReport report = Must(table_->Convert(target_, options));
    table_ = Must(Table::Open(target_));
    EXPECT_THAT(Must(table_->Check()).problems, IsEmpty());
    return report;
  }

  test::TempFolder elsewhere_;
  const std::string target_ = elsewhere_ / "lake/copy";
};

// From one kind of table to another.
class ConvertTest : public ConvertBase, public testing::WithParamInterface<std::tuple<TableKind, TableKind>> {
 protected:
  static const TableKind& from() { return std::get<0>(GetParam()); }
  static const TableKind& to() { return std::get<1>(GetParam()); }
  ConvertReport Move() { return MoveTo({.format = to().format, .mode = to().mode}); }
};

INSTANTIATE_TEST_SUITE_P(
    Tables, ConvertTest,
    testing::Values(std::tuple(test::kDeltaMor, test::kHudiCow), std::tuple(test::kDeltaCow, test::kHudiMor),
                    std::tuple(test::kDeltaMor, test::kDeltaCow), std::tuple(test::kHudiMor, test::kDeltaMor),
                    std::tuple(test::kHudiCow, test::kDeltaCow), std::tuple(test::kHudiCow, test::kHudiMor)),
    [](const auto& info) { return std::string(std::get<0>(info.param).name) + "To" + std::get<1>(info.param).name; });

TEST_P(ConvertTest, KeepsRowsTombstonesAndMarks) {
  logs_ = true;
  Create({field("id", arrow::int16()), field("name", arrow::utf8()), field("ts", arrow::int8())},
         from().Of({.key = {"id", "name"}, .order_by = "ts"}));
  Upsert("", R"([[-1, "a", 1], [2, "b", 1], [-3, "a long name", -5], [4, "d", 1]])", {.commit = true});
  Delete("id,name", R"([[-3, "a long name"]])");  // It wins a tie.
  Must(table_->Flush());
  Delete("", R"([[2, "b", 9]])");
  Upsert("", R"([[5, "e", 1]])", {.mark = WriterMark{"job", 7}});
  const Lines rows = Scan();

  const ConvertReport report = Move();
  EXPECT_EQ(report.rows, 3);
  EXPECT_EQ(report.tombstones, 2);
  EXPECT_THAT(report.left_behind, IsEmpty());
  EXPECT_EQ(report.widened.size(), from().is_delta() && !to().is_delta() ? 2 : 0);
  EXPECT_EQ(Scan(), rows);
  EXPECT_EQ(Must(table_->Info()).mode, to().mode);
  EXPECT_EQ(Upsert("", R"([[6, "f", 1]])", {.mark = WriterMark{"job", 7}}), "already applied");
  EXPECT_EQ(Upsert(R"([[2, "b", 8], [-3, "a long name", -5], [4, "d", 0]])"), "stale 3");
  EXPECT_EQ(Upsert(R"([[2, "b", 9], [-3, "a long name", -4]])"), "inserted 2");
}

TEST_P(ConvertTest, KeepsLayoutRulesAndSettings) {
  Create({field("id", arrow::int64()), field("ts", arrow::timestamp(arrow::TimeUnit::MICRO, "UTC")),
          field("n", arrow::int64()), field("twice", arrow::int64())},
         from().Of({.key = {"id"},
                    .properties = {{"lechwe.index", "bloom"}, {"owner", "kob"}},
                    .partition_by = {"day(ts)"},
                    .buckets = 2,
                    .ranges = {{{}, int64_t{100}}},
                    .checks = {{"positive", "n > 0"}},
                    .generated = {{"twice", "n * 2"}},
                    .defaults = {{"n", "5"}}}));
  Upsert("id,ts", R"([[1, "2024-01-01"], [2, "2024-01-02"]])");
  const TableInfo before = Must(table_->Info());
  const Lines rows = Scan();
  Move();
  const TableInfo after = Must(table_->Info());
  EXPECT_EQ(Scan(), rows);
  EXPECT_NE(after.id, before.id);
  EXPECT_EQ(std::tie(after.partition_by, after.buckets, after.checks, after.generated, after.defaults),
            std::tie(before.partition_by, before.buckets, before.checks, before.generated, before.defaults));
  EXPECT_EQ(after.properties.at("lechwe.index") + after.properties.at("owner"), "bloomkob");
  Upsert("id,ts", R"([[3, "2024-01-03"]])");
  EXPECT_EQ(Scan({.columns = {"twice", "ts_day"}, .where = "id = 3"}), Lines{"10,2024-01-03"});
  EXPECT_THAT(Try(WriteKind::kUpsert, "id,n", "[[3, 0]]"), FailsWith(ErrorKind::kInvalidInput, "positive"));
  EXPECT_THAT(Try(WriteKind::kUpsert, "id", "[[100]]"), FailsWith(ErrorKind::kInvalidInput, "range"));
}

TEST_P(ConvertTest, TakesATableWithNoKeyOrNoRows) {
  Create({field("n", arrow::int64())}, from().Of({}));
  EXPECT_EQ(Must(table_->Convert(elsewhere_ / "empty", {.format = to().format})).rows, 0);
  EXPECT_THAT(LinesOf(Must(Table::Open(elsewhere_ / "empty"))->Scan()), IsEmpty());
  Must(Try(WriteKind::kInsert, "", "[[1], [1], [null]]"));
  Move();
  EXPECT_EQ(Scan(), (Lines{"1", "1", "NULL"}));
}

using Conversion = ConvertBase;

TEST_F(Conversion, NamesThePropertiesThatItLeavesBehind) {
  Create({field("id", arrow::int64())},
         {.key = {"id"}, .properties = {{"delta.enableChangeDataFeed", "true"}}, .mode = Mode::kCopyOnWrite});
  EXPECT_THAT(Must(table_->Convert(elsewhere_ / "hudi", {.format = TableFormat::kHudi})).left_behind,
              ElementsAre("delta.enableChangeDataFeed"));
  EXPECT_THAT(MoveTo({.properties = {{"lechwe.index", "bloom"}}}).left_behind, IsEmpty());
  const TableInfo info = Must(table_->Info());
  EXPECT_EQ(info.properties.at("delta.enableChangeDataFeed") + info.properties.at("lechwe.index"), "truebloom");
  EXPECT_EQ(info.mode, Mode::kCopyOnWrite);
}

TEST_F(Conversion, KeepsTheAgeOfTombstones) {
  CreateEvents();
  Delete("id,ts", "[[1, 5]]");
  const auto dates_in = [](const std::string& location) {
    const auto state = Must(TableState::Open(Must(OpenStorage(location))));
    return Must(state->TombstonesOf(*state->Known()->snapshot)).at(0)->dates();
  };
  std::this_thread::sleep_for(std::chrono::milliseconds(5));
  MoveTo({.format = TableFormat::kHudi});
  EXPECT_EQ(dates_in(target_), dates_in(folder_.path()));
}

TEST_F(Conversion, CopiesAnEarlierVersionOfAMappedTable) {
  CreateEvents(/*ordered=*/false);
  Upsert("id,a", R"([[1, "x"]])");
  const int64_t renamed = Must(table_->Alter({.columns = {{SchemaChange::Kind::kRename, {"a"}, nullptr, "a b"}}}));
  Upsert("id", "[[2]]");
  table_ = Must(Table::Open(folder_.path(), {.version = renamed}));
  EXPECT_THAT(table_->Convert(target_, {.format = TableFormat::kHudi}).status().message(), testing::HasSubstr("'a b'"));
  EXPECT_EQ(MoveTo({}).source_version, renamed);
  EXPECT_EQ(Scan({.columns = {"id", "a b"}}), Lines{"1,'x'"});
}

TEST_F(Conversion, LeavesNothingWhenItFails) {
  Create({field("id", arrow::binary())}, {.key = {"id"}});
  Upsert(R"([["a"]])");
  EXPECT_THAT(table_->Convert(target_, {.format = TableFormat::kHudi}).status().message(), testing::HasSubstr("'id'"));
  EXPECT_THAT(table_->Convert(target_, {.on_progress = [](int64_t, int64_t) { return false; }}),
              FailsWith(ErrorKind::kCancelled, target_));
  EXPECT_TRUE(fs::is_empty(elsewhere_.path()));
  EXPECT_THAT(table_->Convert(folder_ / "inner", {}), FailsWith(ErrorKind::kInvalidInput, "inside the table"));
  fs::create_directories(target_ + "/.new-of-a-killed-run");
  Must(table_->Convert(target_, {}));
  EXPECT_THAT(table_->Convert(target_, {}), FailsWith(ErrorKind::kAlreadyExists, "not empty"));
}

TEST(WidenKeysTest, GivesWhatTheWiderColumnsWouldHaveBeenEncodedAs) {
  const auto encode = [](const arrow::DataTypeVector& types) {
    arrow::FieldVector fields;
    for (const auto& type : types) fields.push_back(field("", type));
    const char* rows = R"([[-128, "", 32767, ""], [0, "a\u0000", -1, "b"], [127, "a longer one", -32768, "\u0001z"]])";
    return EncodeKeys(test::BatchOf(fields, rows)->columns());
  };
  const arrow::DataTypeVector from{arrow::int8(), arrow::utf8(), arrow::int16(), arrow::utf8()};
  const arrow::DataTypeVector to{arrow::int32(), arrow::utf8(), arrow::int32(), arrow::utf8()};
  const Keys widened = Must(WidenKeys(encode(from).view(), from, to));
  const Keys expected = encode(to);
  ASSERT_EQ(widened.size(), 3);
  for (size_t i = 0; i < 3; ++i) EXPECT_TRUE(widened[i] == expected[i]) << i;
}

}  // namespace
}  // namespace lechwe
