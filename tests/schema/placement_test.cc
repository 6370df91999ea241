#include "schema/placement.h"

#include <arrow/array.h>

#include <limits>
#include <random>
#include <set>

#include "schema/conform.h"
#include "schema/duration.h"
#include "schema/value.h"
#include "support/support.h"

namespace lechwe::test {
namespace {

using namespace arrow;                 // NOLINT(google-build-using-namespace): the names of types.
using namespace std::chrono_literals;  // NOLINT(google-build-using-namespace)
using Op = Predicate::Op;

auto Refused(const char* text) { return FailsWith(ErrorKind::kInvalidInput, text); }

FieldVector Fields() {
  return {field("id", int64()),   field("name", utf8()), field("region", utf8()),
          field("day", date32()), field("x", float64()), field("tags", list(utf8()))};
}

auto Define(CreateOptions options) {
  if (options.key.empty()) options.key = {"id", "name"};
  return DefineNewTable(Schema(Fields()), options);
}

auto DefineWith(const std::string& name, const std::string& value) { return Define({.properties = {{name, value}}}); }

auto Reopen(const TableDefinition& table, Properties changed = {}) {
  changed.insert(table.properties.begin(), table.properties.end());
  return Must(DefineTable(table.id, table.schema, changed));
}

Value Int(int64_t value) { return value; }
Value Text(std::string text) { return text; }
Predicate Equal(int column, Value value) { return {.op = Op::kEqual, .column = column, .value = std::move(value)}; }

TEST(Durations, HaveAWholeNumberAndAUnit) {
  EXPECT_EQ(ParseDuration("500ms"), 500ms);
  EXPECT_EQ(ParseDuration("5s"), 5s);
  EXPECT_EQ(ParseDuration("7d"), 168h);
  EXPECT_EQ(ParseDuration("INTERVAL 1 week"), 168h);
  EXPECT_EQ(ParseDuration("30 minutes"), 30min);
  for (const char* text : {"", "5", "s", "-1s", "1.5s", "1 month", "1d 2h", "99999999999999999999d", "99999999w"}) {
    EXPECT_EQ(ParseDuration(text), std::nullopt) << text;
  }
}

TEST(Settings, OfTheLogAndOfUpkeep) {
  EXPECT_TRUE(Must(Define({}))->log.enabled);
  EXPECT_FALSE(Must(DefineWith("lechwe.log", "false"))->log.enabled);
  EXPECT_FALSE(Must(DefineTable("t", schema(Fields()), {{"lechwe.key", "id"}}))->log.enabled);
  EXPECT_EQ(Must(DefineWith("lechwe.flushBytes", "256MB"))->log.flush_bytes, 256 << 20);
  EXPECT_EQ(Must(DefineWith("lechwe.flushBytes", "1000"))->log.flush_bytes, 1000);
  for (const char* size : {"257MB", "1GB", "0", "-1", "MB"}) {
    EXPECT_THAT(DefineWith("lechwe.flushBytes", size), Refused("from 1 byte to 256MB"));
  }
  EXPECT_EQ(Must(DefineWith("lechwe.flushInterval", "5s"))->log.flush_interval, 5s);
  EXPECT_EQ(Must(DefineWith("lechwe.tombstoneRetention", "interval 1 days"))->tombstone_retention, 24h);
  EXPECT_THAT(DefineWith("lechwe.tombstoneRetention", "7"), Refused("not a duration"));
  EXPECT_EQ(Must(Define({.properties = {{"lechwe.clusterBy", "x, DAY"}, {"lechwe.zOrder", "true"}}}))->clustering,
            (Clustering{{4, 3}, true}));
  EXPECT_THAT(DefineWith("lechwe.clusterBy", "tags"), Refused("not nested"));
}

TEST(Layout, IsCheckedForANewTable) {
  EXPECT_EQ(Must(Define({.partition_by = {"DAY", "name"}}))->partition, (std::vector{3, 1}));
  EXPECT_THAT(Define({.partition_by = {"x"}}), Refused("column 'x' is double"));
  EXPECT_THAT(Define({.partition_by = {"day", "day"}}), Refused("named twice"));
  EXPECT_THAT(DefineNewTable(Schema({field("id", int8())}), {.key = {"id"}, .partition_by = {"id"}}),
              Refused("at least one column must be left"));
  EXPECT_THAT(Define({.buckets = -1}), Refused("from 1 to 10000"));
  EXPECT_THAT(Define({.buckets = 10'001}), Refused("from 1 to 10000"));
  EXPECT_THAT(Define({.properties = {{"lechwe.buckets", "2"}}, .buckets = 3}), Refused("contradicts"));
  EXPECT_THAT(Define({.bucket_by = {"id"}}), Refused("need a count"));
  EXPECT_THAT(Define({.buckets = 2, .bucket_by = {"day"}}), Refused("'day' is not part of the key"));
  EXPECT_THAT(Define({.range_by = "day"}), Refused("'day' is not part of the key"));
  EXPECT_THAT(Define({.ranges = {{Int(5), Int(5)}}}), Refused("from 5 to 5 is empty"));
  EXPECT_THAT(Define({.ranges = {{Int(4), {}}, {{}, Int(5)}}}), Refused("to 5 and from 4 to the end overlap"));
  EXPECT_THAT(Define({.ranges = {{Text("many"), {}}}}), Refused("range of column 'id'"));
  EXPECT_THAT(Define({.ranges = std::vector<TabletRange>(10'001)}), Refused("the limit is 10000"));
}

TEST(Ranges, KeepAnyBoundInTheirProperty) {
  const auto table = Must(Define({.ranges = {{Int(500), {}}, {{}, Text("100")}}}));
  EXPECT_EQ(table->properties.at("lechwe.ranges"), "/100,500/");
  EXPECT_EQ(table->properties.at("lechwe.rangeBy"), "id");

  using Limits = std::numeric_limits<int64_t>;
  const std::vector<std::pair<std::shared_ptr<DataType>, TabletRange>> cases{
      {utf8(), {Text(" a,b/%2F"), Text("東京 ")}},
      {binary(), {Text(std::string("\0\xff", 2)), Text("\xff")}},
      {boolean(), {false, true}},
      {date32(), {Int(std::numeric_limits<int32_t>::min()), Int(std::numeric_limits<int32_t>::max())}},
      {timestamp(TimeUnit::MICRO, "UTC"), {Int(Limits::min()), Int(Limits::max())}},
      {decimal128(38, 38), {Decimal128(-1), Decimal128(10)}}};
  for (const auto& [type, range] : cases) {
    const auto made = Must(DefineNewTable(Schema({field("k", type)}), {.key = {"k"}, .ranges = {range}}));
    const auto ranges = Reopen(*made)->tablets.ranges;
    ASSERT_EQ(ranges.size(), 1) << made->properties.at("lechwe.ranges");
    EXPECT_TRUE(ranges[0].from == range.from && ranges[0].to == range.to) << made->properties.at("lechwe.ranges");
    EXPECT_EQ(ranges[0].name, made->tablets.ranges[0].name);
  }
}

TEST(Alteration, SetsPropertiesAndChangesRanges) {
  const auto table = Must(Define({.properties = {{"lechwe.autoCompact", "false"}}, .ranges = {{Int(0), Int(10)}}}));
  const auto altered = Must(AlterDefinition(*table, {.set = {{"lechwe.flushInterval", "1s"}},
                                                     .unset = {"lechwe.autoCompact"},
                                                     .drop_ranges = {{Text("0"), Int(10)}},
                                                     .add_ranges = {{Int(5), {}}}}));
  EXPECT_TRUE(altered->auto_compact);
  EXPECT_EQ(altered->log.flush_interval, 1s);
  EXPECT_EQ(altered->properties.at("lechwe.ranges"), "5/");
  const auto emptied = Reopen(*Must(AlterDefinition(*altered, {.drop_ranges = {{Int(5), {}}}})));
  EXPECT_THAT(CheckPlaceable(*emptied, 0, Int(7)), Refused("7 is outside every range"));

  for (const char* fixed : {"lechwe.key", "lechwe.orderBy", "lechwe.buckets", "lechwe.bucketBy", "lechwe.rangeBy"}) {
    EXPECT_THAT(AlterDefinition(*table, {.set = {{fixed, "id"}}}), Refused("cannot change"));
    EXPECT_THAT(AlterDefinition(*table, {.unset = {fixed}}), Refused("cannot change"));
  }
  EXPECT_THAT(AlterDefinition(*table, {.set = {{"lechwe.ranges", "/"}}}), Refused("only by adding and dropping"));
  EXPECT_THAT(AlterDefinition(*table, {.set = {{"lechwe.log", "maybe"}}}), Refused("'lechwe.log'"));
  EXPECT_THAT(AlterDefinition(*table, {.unset = {"owner"}}), Refused("no property 'owner'"));
  EXPECT_THAT(AlterDefinition(*table, {.drop_ranges = {{Int(0), Int(9)}}}), Refused("no range from 0 to 9"));
  EXPECT_THAT(AlterDefinition(*table, {.add_ranges = {{Int(9), {}}}}), Refused("overlap"));
  EXPECT_THAT(AlterDefinition(*Must(Define({})), {.add_ranges = {{}}}), Refused("has no ranges"));
}

TEST(TabletNames, MeanNothingOnceTheLayoutIsChangedOrBroken) {
  const auto table = Must(Define({.buckets = 8, .ranges = {{Int(0), Int(10)}}}));
  const Place written{.bucket = 3, .range = table->tablets.ranges[0].name};
  const auto read_with = [&](const Properties& changed) {
    Place place;
    ReadTabletName(*Reopen(*table, changed), TabletName(*table, written), place);
    return place.Identity();
  };
  EXPECT_EQ(read_with({}), written.Identity());
  for (const Properties& changed : std::vector<Properties>{{{"lechwe.buckets", "9"}},
                                                           {{"lechwe.buckets", "many"}},
                                                           {{"lechwe.bucketBy", "id"}},
                                                           {{"lechwe.bucketBy", "gone"}}}) {
    EXPECT_EQ(read_with(changed), Place{.range = written.range}.Identity());
  }
  for (const Properties& changed : std::vector<Properties>{
           {{"lechwe.ranges", "0/11"}}, {{"lechwe.ranges", "0/10,5/%"}}, {{"lechwe.rangeBy", "name"}}}) {
    EXPECT_EQ(read_with(changed), Place{.bucket = 3}.Identity());
  }
  EXPECT_TRUE(Reopen(*table, {{"lechwe.log", "perhaps"}})->log.enabled);
}

TEST(Buckets, OfAKeyNeverChange) {
  std::vector<uint32_t> buckets;
  for (const std::vector<std::string>& columns : {std::vector<std::string>{"id"}, {"name"}, {"name", "id"}}) {
    const auto table = Must(Define({.buckets = 1000, .bucket_by = columns}));
    for (const std::vector<Value>& key : {std::vector{Int(1), Text("a")}, {Int(-7), Text("longer than a head")}}) {
      buckets.push_back(*Must(BucketOfKey(*table, key)));
    }
  }
  EXPECT_THAT(buckets, testing::ElementsAre(142, 72, 245, 178, 149, 802));
}

TEST(Buckets, MayMatchUnlessEveryHashedColumnIsFixed) {
  const auto table = Must(Define({.buckets = 64}));
  const Predicate either{.op = Op::kOr, .children = {Equal(0, Int(1)), Equal(0, Int(2))}};
  std::vector<bool> expected(64);
  for (const int id : {1, 2}) expected[*Must(BucketOfKey(*table, std::vector{Int(id), Text("a")}))] = true;
  EXPECT_EQ(BucketsThatMayMatch(*table, {.op = Op::kAnd, .children = {either, Equal(1, Text("a")), {}}}), expected);
  const std::vector<bool> all(64, true);
  EXPECT_EQ(BucketsThatMayMatch(*table, either), all);
  EXPECT_EQ(BucketsThatMayMatch(*table, {.op = Op::kOr, .children = {either, Equal(1, Text("a"))}}), all);
}

TEST(PlaceRows, GivesEachRowThePlaceOfItsOwnValues) {
  const auto table =
      Must(Define({.partition_by = {"region", "day"},
                   .buckets = 5,
                   .ranges = {{{}, Text("name 1")}, {Text("name 1"), Text("name 5555555")}, {Text("name 5555555"), {}}},
                   .range_by = "name"}));
  std::mt19937 random(1);
  std::string json;
  for (int i = 0; i < 10'000; ++i) {
    json += std::string(i == 0 ? "[" : ",") + "[" + std::to_string(i) + ", \"name " + std::to_string(random()) +
            "\", " + (i % 7 == 0 ? "null" : "\"r" + std::to_string(random() % 40) + "\"") + ", " +
            std::to_string(random() % 3) + ", 0, []]";
  }
  const auto rows = BatchOf(Fields(), json + "]")->Slice(1);
  const PlacedRows placed = Must(PlaceRows(*table, rows->columns()));
  std::set<std::string> distinct;
  for (int64_t row = 0; row < rows->num_rows(); ++row) {
    const auto at = [&](int column) { return Must(ValueAt(*rows->column(column), row)); };
    const size_t range = (at(1) >= Text("name 1") ? 1 : 0) + (at(1) >= Text("name 5555555") ? 1 : 0);
    const Place expected{
        {at(2), at(3)}, Must(BucketOfKey(*table, std::vector{at(0), at(1)})), table->tablets.ranges[range].name};
    ASSERT_EQ(placed.places[placed.place_of_row[row]].Identity(), expected.Identity()) << row;
    distinct.insert(expected.Identity());
  }
  EXPECT_EQ(placed.places.size(), distinct.size());
}

TEST(Conform, RefusesARowThatHasNoPlaceUnlessItIsADeleteOrALookup) {
  const auto table = Must(Define({.key = {"id"}, .partition_by = {"region", "day"}, .ranges = {{Int(0), Int(10)}}}));
  const FieldVector fields{field("id", int64()), field("region", utf8()), field("day", date32()), field("op", utf8())};
  const auto write = [&](const std::string& row) {
    return Conform(*table, {.rows = BatchOf(fields, R"([[0, null, null, "u"], )" + row + "]")}, WriteKind::kUpsert,
                   "op");
  };
  EXPECT_THAT(write(R"([10, "a", 0, "u"])"), Refused("row 2, column 'id': 10 is outside every range"));
  EXPECT_THAT(write(R"([-1, "a", 0, "u"])"), Refused("-1 is outside every range"));
  EXPECT_THAT(write(R"([9, "", 0, "u"])"), Refused("row 2, column 'region': '' cannot be a partition value"));
  EXPECT_THAT(write(R"([9, "__HIVE_DEFAULT_PARTITION__", 0, "u"])"), Refused("read back as NULL"));
  EXPECT_THAT(write(R"([9, "a", 2932897, "u"])"), Refused("+10000-01-01 cannot be a partition value"));
  EXPECT_THAT(write(R"([9, "a", -719163, "u"])"), Refused("0000-12-31 cannot be a partition value"));
  EXPECT_THAT(write(R"([9, ")" + std::string(83, '/') + R"(", 0, "u"])"), Refused("over 255 bytes"));
  Must(write(R"([9, ")" + std::string(248, 'a') + R"(", 2932896, "u"])"));
  Must(write(R"([10, "", 2932897, "d"])"));
  const InputBatch outside{.rows = BatchOf({fields[0]}, "[[10]]")};
  Must(Conform(*table, outside, WriteKind::kDelete, ""));
  Must(ConformKeys(*table, outside));
}

TEST(PartitionValues, AreSpelledAsDeltaHasThem) {
  const auto instant = timestamp(TimeUnit::MICRO, "UTC");
  const std::vector<std::tuple<std::shared_ptr<DataType>, Value, std::string>> cases{
      {boolean(), true, "true"},
      {int8(), Int(-128), "-128"},
      {utf8(), Text(" a "), " a "},
      {binary(), Text("\x01\x02"), "\x01\x02"},
      {float32(), double{0.1F}, "0.1"},
      {float64(), -std::numeric_limits<double>::infinity(), "-Infinity"},
      {decimal128(12, 10), Decimal128(-5), "-0.0000000005"},
      {date32(), Int(19'783), "2024-03-01"},
      {date32(), Int(-719'529), "-0001-12-31"},
      {instant, Int(-1), "1969-12-31T23:59:59.999999Z"},
      {timestamp(TimeUnit::MICRO), Int(1'000'000), "1970-01-01 00:00:01.000000"}};
  for (const auto& [type, value, text] : cases) {
    EXPECT_EQ(PartitionText(value, *type), text);
    EXPECT_TRUE(Must(ParsePartitionText(text, type)) == value) << text;
  }
  EXPECT_TRUE(Must(ParsePartitionText("1970-01-01 00:00:01", instant)) == Int(1'000'000));
  EXPECT_TRUE(Must(ParsePartitionText("1.0E10", float64())) == Value(1e10));
  EXPECT_TRUE(Must(ParsePartitionText("1E-8", decimal128(9, 8))) == Value(Decimal128(1)));
  EXPECT_THAT(ParsePartitionText("2023-02-29", date32()), Refused("not a date"));
  EXPECT_FALSE(ParsePartitionText("128", int8()).ok());
  EXPECT_EQ(PartitionFolder(*Must(Define({.partition_by = {"region", "day"}})), {.partition = {Text("a/b c%é"), {}}}),
            "region=a%2Fb c%25é/day=__HIVE_DEFAULT_PARTITION__/");
}

}  // namespace
}  // namespace lechwe::test
