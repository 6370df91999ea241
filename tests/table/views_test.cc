// The read-optimized and incremental views, and history by time and by instant.
#include <chrono>
#include <thread>

#include "table/fixture.h"

namespace lechwe {
namespace {

using testing::IsEmpty;

class ViewsTest : public OfEachKind<TableTest> {
 protected:
  void Make(CreateOptions options) {
    options.properties["lechwe.autoCompact"] = "false";
    Create({arrow::field("id", arrow::int64()), arrow::field("v", arrow::utf8())}, std::move(options));
  }
  // Versions 1 to 3, each with a time of its own.
  void MakeHistory() {
    Make({.key = {"id"}});
    for (const char* rows : {R"([[1, "a"], [2, "b"], [3, "c"]])", R"([[1, "x"]])", R"([[4, "d"]])"}) {
      std::this_thread::sleep_for(std::chrono::milliseconds(5));
      Upsert(rows);
    }
  }
  HistoryEntry Entry(int64_t version) const { return Must(table_->History()).at(Version() - version); }
  UnixTime TimeOf(int64_t version, int64_t later = 0) const {
    return UnixTime(std::chrono::milliseconds(Entry(version).unix_millis.value_or(0) + later));
  }
  std::set<std::string> VersionsIn(const ChangesOptions& options) const {
    const auto rows = Must(Must(table_->Changes(options))->ToTable());
    const Lines lines = LinesOf(*Must(rows->SelectColumns({3})));
    return {lines.begin(), lines.end()};
  }
};

INSTANTIATE_TEST_SUITE_P(Tables, ViewsTest, testing::ValuesIn(test::kTableKinds), test::NameOfKind);

using Versions = std::set<std::string>;

TEST_P(ViewsTest, IncrementalHasWhatWasWrittenAsItIsNow) {
  MakeHistory();
  Upsert(R"([[4, "e"], [5, "f"]])");
  Delete("id", "[[5], [3]]");
  for (int round = 0; round < 2; ++round) {
    EXPECT_EQ(Scan({.since = -1}), Scan());
    EXPECT_EQ(Scan({.since = 0}), Scan());
    EXPECT_EQ(Scan({.since = 1}), (Lines{"1,'x'", "4,'e'"}));
    EXPECT_EQ(Scan({.since = 2}), Lines{"4,'e'"});
    EXPECT_THAT(Scan({.since = 4}), IsEmpty());
    EXPECT_THAT(Scan({.since = Version()}), IsEmpty());
    Must(table_->Compact());
  }
  EXPECT_EQ(Sorted(LinesOf(Must(Table::Open(folder_.path(), {.version = 3}))->Scan({.since = 1}))),
            (Lines{"1,'x'", "4,'d'"}));
}

TEST_P(ViewsTest, IncrementalTakesTheOtherOptionsOfAScan) {
  MakeHistory();
  EXPECT_EQ(Scan({.columns = {"v"}, .where = "id < 4", .since = 1}), Lines{"'x'"});
  EXPECT_EQ(Scan({.limit = 1, .since = 1}).size(), 1);
  EXPECT_EQ(LinesOf(table_->Scan({.keys = KeyRange(), .since = 1})), (Lines{"1,'x'", "4,'d'"}));
  EXPECT_THAT(table_->Scan({.since = 4}), FailsWith(ErrorKind::kNotFound, "no version 4"));
  EXPECT_THAT(table_->Scan({.since = -2}), FailsWith(ErrorKind::kNotFound, "no version -2"));
  EXPECT_THAT(table_->Scan({.read_optimized = true, .since = 1}), FailsWith(ErrorKind::kInvalidInput, "one view"));
  Must(table_->Compact());
  Must(table_->Vacuum({.retain = std::chrono::milliseconds(0), .force = true}));
  EXPECT_THAT(table_->Scan({.since = 1}), FailsWith(ErrorKind::kNotFound, "no longer available"));
}

TEST_P(ViewsTest, IncrementalFollowsUnflushedRowsMovesAndNewColumns) {
  logs_ = true;
  Make({.key = {"id"}, .partition_by = {"v"}});
  Upsert("", R"([[1, "a"], [2, "a"], [3, "b"]])", {.commit = true});
  Must(table_->Alter({.columns = {{SchemaChange::Kind::kAdd, {"n"}, arrow::int32()}}}));
  EXPECT_THAT(Scan({.since = 1}), IsEmpty());
  Upsert(R"([[1, "b", null], [2, "a", 5], [3, "b", null]])");
  ASSERT_EQ(Must(table_->Info()).unflushed_rows, 3);
  const Lines written{"1,'b',NULL", "2,'a',5"};
  EXPECT_EQ(Scan({.since = 1}), written);
  EXPECT_EQ(Scan({.since = Version()}), written);
  Must(table_->Flush());
  EXPECT_EQ(Scan({.since = 1}), written);
}

TEST_P(ViewsTest, IncrementalCountsEqualRowsOfATableWithoutAKey) {
  Make({});
  Must(Try(WriteKind::kInsert, "", R"([[1, "a"], [2, "b"]])"));
  Must(Try(WriteKind::kInsert, "", R"([[1, "a"], [1, "a"]])"));
  Must(table_->Compact());
  EXPECT_EQ(Scan({.since = 1}), (Lines{"1,'a'", "1,'a'"}));
}

TEST_P(ViewsTest, IncrementalReadsNoFileThatStayedAsItWas) {
  Make({.key = {"id"}, .partition_by = {"v"}});
  Upsert(R"([[1, "a"]])");
  const std::set<std::string> untouched = Files(".parquet");
  Upsert(R"([[2, "b"]])");
  for (const std::string& path : untouched) test::FlipByte(folder_ / path, 20);
  Reopen();
  EXPECT_EQ(Scan({.since = 1}), Lines{"2,'b'"});
}

TEST_P(ViewsTest, ReadOptimizedCatchesUpWithACompaction) {
  Make({.key = {"id"}});
  std::string rows = R"([[0, "a"])";
  for (int id = 1; id < 1000; ++id) rows += ", [" + std::to_string(id) + R"(, "a"])";
  Upsert(rows + "]");
  Upsert(R"([[0, "b"]])");
  const bool in_log = !GetParam().is_delta() && GetParam().mode == Mode::kMergeOnRead;
  const Lines seen{in_log ? "0,'a'" : "0,'b'"};
  EXPECT_EQ(Scan({.where = "id = 0", .read_optimized = true}), seen);
  EXPECT_EQ(Scan({.keys = KeyRange{.to = {int64_t{1}}}, .read_optimized = true}), seen);
  EXPECT_EQ(Get({int64_t{0}}), "0,'b'");
  Must(table_->Compact());
  EXPECT_EQ(Scan({.read_optimized = true}), Scan());
}

TEST_P(ViewsTest, ATimeStandsForAVersion) {
  MakeHistory();
  EXPECT_EQ(Must(table_->VersionAt(TimeOf(2))), 2);
  EXPECT_EQ(Must(table_->VersionAt(TimeOf(2, -1))), 1);
  EXPECT_EQ(Must(table_->VersionAt(UnixTime())), -1);
  EXPECT_EQ(VersionsIn({.from = TimeOf(2)}), (Versions{"2", "3"}));
  EXPECT_EQ(VersionsIn({.from = TimeOf(2, 1)}), Versions{"3"});
  EXPECT_EQ(VersionsIn({.from = UnixTime(), .to = TimeOf(3, -1)}), (Versions{"1", "2"}));
  EXPECT_THAT(VersionsIn({.from = TimeOf(2, 1), .to = TimeOf(2, 2)}), IsEmpty());
  EXPECT_THAT(VersionsIn({.from = TimeOf(3, 1)}), IsEmpty());
  EXPECT_THAT(table_->Changes({.to = TimeOf(3), .follow = [] { return false; }}),
              FailsWith(ErrorKind::kInvalidInput, "only at a version"));
  EXPECT_EQ(Must(Must(Table::Open(folder_.path(), OpenOptions::At(TimeOf(1))))->VersionAt(TimeOf(3))), 1);
}

TEST_P(ViewsTest, AnInstantStandsForAVersionOfAHudiTable) {
  MakeHistory();
  if (GetParam().is_delta()) {
    EXPECT_THAT(table_->VersionAt(HudiInstant{"20250301120000"}), FailsWith(ErrorKind::kInvalidInput, "no instants"));
    return;
  }
  const HudiInstant second{Entry(2).parameters.at(kInstantParameter)};
  EXPECT_EQ(Must(table_->VersionAt(second)), 2);
  EXPECT_EQ(Must(Must(Table::Open(folder_.path(), OpenOptions::At(second)))->Info()).version, 2);
  EXPECT_EQ(VersionsIn({.from = second, .to = second}), Versions{"2"});
  EXPECT_EQ(VersionsIn({.from = HudiInstant{"20010101000000"}}), (Versions{"1", "2", "3"}));
  EXPECT_THAT(VersionsIn({.from = HudiInstant{"29990101000000000"}}), IsEmpty());
}

TEST(ParseMomentTest, TellsVersionsTimesAndInstantsApart) {
  EXPECT_EQ(std::get<int64_t>(Must(ParseMoment("010"))), 10);
  EXPECT_EQ(std::get<HudiInstant>(Must(ParseMoment("20250301120000"))).digits, "20250301120000");
  EXPECT_EQ(std::get<HudiInstant>(Must(ParseMoment("20250301120000123"))).digits, "20250301120000123");
  EXPECT_EQ(std::get<UnixTime>(Must(ParseMoment("1970-01-01T02:00:01.0029+02:00"))).time_since_epoch().count(), 1002);
  for (const char* text : {"", "-1", "yesterday", "99999999999999999999", "2025-13-01"})
    EXPECT_THAT(ParseMoment(text), FailsWith(ErrorKind::kInvalidInput, "is not a version")) << text;
}

}  // namespace
}  // namespace lechwe
