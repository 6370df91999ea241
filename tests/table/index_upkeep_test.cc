// What becomes of merged index runs in a partitioned table.
#include <fmt/format.h>

#include "fixture.h"

namespace lechwe {
namespace {

using testing::HasSubstr;

class IndexUpkeep : public TableTest {
 protected:
  void CreatePartitioned(bool auto_compact) {
    CreateOptions options{.key = {"id"}};
    options.partition_by = {"part"};
    options.properties["lechwe.autoCompact"] = auto_compact ? "true" : "false";
    Create({arrow::field("id", arrow::int64()), arrow::field("part", arrow::int64())}, options);
  }

  // Gives each partition a low key and a high one, so that all files overlap.
  void Write(int first_part, int end_part, int offset = 0) {
    std::string json;
    for (int part = first_part; part < end_part; ++part) {
      json +=
          fmt::format("{0}[{1}, {2}], [{3}, {2}]", json.empty() ? "" : ",", offset + part, part, 5000 + offset + part);
    }
    Upsert("[" + json + "]");
  }
};

TEST_F(IndexUpkeep, CompactionLeavesOneRunForAllPartitions) {
  CreatePartitioned(false);
  Write(0, 20);
  Write(0, 20, 100);
  EXPECT_EQ(Files(".merged").size(), 2);
  Must(table_->Compact());
  EXPECT_EQ(Files(".merged").size(), 1);
  EXPECT_EQ(Files(".run").size(), 0);
  Reopen();
  EXPECT_EQ(Get({5107}), "5107,7");
  EXPECT_THAT(Must(table_->Check()).problems, testing::IsEmpty());
}

TEST_F(IndexUpkeep, RunsAreMergedInTheBackgroundThoughNoFileNeedsCompaction) {
  CreatePartitioned(true);
  for (int part = 0; part < 13; ++part) Write(part, part + 1);
  Reopen();
  EXPECT_EQ(Version(), 13);
  EXPECT_EQ(Files(".merged").size(), 1);
  EXPECT_EQ(Files(".run").size(), 0);
  EXPECT_EQ(Get({5012}), "5012,12");
}

TEST_F(IndexUpkeep, CheckNamesADamagedMergedRunAndRepairReplacesIt) {
  CreatePartitioned(false);
  Write(0, 2);
  const std::string path = *Files(".merged").begin();
  test::FlipByte(path, 40);
  const CheckReport report = Must(table_->Check({.repair = true}));
  ASSERT_EQ(report.problems.size(), 3);
  EXPECT_THAT(report.problems[0].message, HasSubstr(path + " is damaged"));
  EXPECT_THAT(Must(table_->Check()).problems, testing::IsEmpty());
  EXPECT_EQ(Get({5001}), "5001,1");
}

}  // namespace
}  // namespace lechwe
