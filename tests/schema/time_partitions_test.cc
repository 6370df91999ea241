#include "schema/time_partitions.h"

#include "schema/row_rules.h"
#include "schema/value.h"
#include "support/support.h"

namespace lechwe::test {
namespace {

const auto kInstant = arrow::timestamp(arrow::TimeUnit::MICRO, "UTC");
const auto kZoneless = arrow::timestamp(arrow::TimeUnit::MICRO);

struct Partition {
  std::string sql;
  std::shared_ptr<arrow::DataType> type;
  std::string value;
};

// What a file in these partitions is known to hold in the column ts.
std::string Bounds(const std::shared_ptr<arrow::DataType>& type, const std::vector<Partition>& partitions) {
  TableDefinition table;
  arrow::FieldVector fields{arrow::field("ts", type)};
  Statistics statistics{.rows = 1, .columns = {{}}};
  RuleTexts texts;
  for (const Partition& partition : partitions) {
    table.partition.push_back(static_cast<int>(fields.size()));
    texts.generated[table.partition.back()] = partition.sql;
    fields.push_back(arrow::field("p" + std::to_string(fields.size()), partition.type));
    const Value value = Must(ConformValue(partition.value, partition.type));
    statistics.columns.push_back({value, value});
  }
  table.schema = arrow::schema(fields);
  table.rules = MakeRowRules(table, texts);
  BoundTimesByPartition(table, statistics);
  const auto show = [&](const Value& bound) { return DescribeValue(bound, type).substr(0, 19); };
  return show(statistics.columns[0].min) + " to " + show(statistics.columns[0].max);
}

TEST(TimePartitions, LechwesOwnBoundAnInstantExactly) {
  const auto own = [](const char* call) {
    return Must(ParseTimeColumn(arrow::Schema({arrow::field("ts", kInstant)}), call))->sql;
  };
  EXPECT_EQ(Bounds(kInstant, {{own("day(ts)"), arrow::date32(), "1969-12-31"}}),
            "1969-12-31 00:00:00 to 1969-12-31 23:59:59");
  EXPECT_EQ(Bounds(kInstant, {{own("month(ts)"), arrow::date32(), "2024-02-01"}}),
            "2024-02-01 00:00:00 to 2024-02-29 23:59:59");
  EXPECT_EQ(Bounds(kInstant, {{own("YEAR( ts )"), arrow::int32(), "2024"}}),
            "2024-01-01 00:00:00 to 2024-12-31 23:59:59");
}

TEST(TimePartitions, ThoseThatGoByTheWritersZoneLeaveADayOnEachSide) {
  EXPECT_EQ(Bounds(kInstant, {{"cast(`ts` as date)", arrow::date32(), "2024-03-05"}}),
            "2024-03-04 00:00:00 to 2024-03-06 23:59:59");
  EXPECT_EQ(Bounds(kZoneless, {{"cast(`ts` as date)", arrow::date32(), "2024-03-05"}}),
            "2024-03-05 00:00:00 to 2024-03-05 23:59:59");
  EXPECT_EQ(Bounds(kInstant, {{"DATE_TRUNC('MONTH', ts)", kInstant, "2024-02-29 23:00:00Z"}}),
            "2024-02-28 23:00:00 to 2024-04-01 22:59:59");
  EXPECT_EQ(Bounds(kInstant, {{"DATE_FORMAT(ts, 'yyyy-MM-dd-HH')", arrow::utf8(), "2024-03-05-07"}}),
            "2024-03-04 07:00:00 to 2024-03-06 07:59:59");
}

TEST(TimePartitions, FieldsNarrowTheYearForAsLongAsNoneIsMissing) {
  const Partition year{"YEAR(ts)", arrow::int32(), "2023"};
  const Partition month{"MONTH(ts)", arrow::int32(), "2"};
  const Partition day{"DAY(ts)", arrow::int32(), "7"};
  EXPECT_EQ(Bounds(arrow::date32(), {day, year, month}), "2023-02-07 to 2023-02-07");
  EXPECT_EQ(Bounds(arrow::date32(), {year, month}), "2023-02-01 to 2023-02-28");
  EXPECT_EQ(Bounds(arrow::date32(), {year, day}), "2023-01-01 to 2023-12-31");
  EXPECT_EQ(Bounds(arrow::date32(), {month, day}), "NULL to NULL");
}

TEST(TimePartitions, OtherExpressionsSayNothing) {
  EXPECT_EQ(Bounds(kZoneless, {{"date_add(ts, 5)", arrow::date32(), "2024-03-05"}}), "NULL to NULL");
  EXPECT_EQ(Bounds(kZoneless, {{"date_format(ts, 'yyyy-mm')", arrow::utf8(), "2024-03"}}), "NULL to NULL");
}

}  // namespace
}  // namespace lechwe::test
