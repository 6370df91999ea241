// Partitions, tablets, the flush position, and commits that change the definition.
#include "format/fixture.h"

namespace lechwe::delta {
namespace {

using arrow::field;
using testing::ElementsAre;
using testing::Pair;

class DefinitionTest : public DeltaTest {
 protected:
  void CreateWith(CreateOptions options) {
    options.key = {"id"};
    const arrow::Schema schema({field("city", arrow::utf8()), field("id", arrow::int64())});
    head_ = Must(format_->Create(Must(DefineNewTable(schema, options))));
  }

  void AddAt(const Place& place, const std::string& clustering = "") {
    const auto file = std::make_shared<SegmentFile>(format_->NewSegmentPath(*head_->definition, place), 9, 4,
                                                    Statistics{4, {{}, {int64_t{1}, int64_t{2}, 0}}});
    file->place = place;
    file->clustering = clustering;
    Commit({.added = {{file}}});
  }
};

TEST_F(DefinitionTest, PartitionValuesSurviveDeathsAndCheckpointsAndGiveExactBounds) {
  CreateWith({.properties = {{"delta.checkpointInterval", "3"}}, .partition_by = {"city"}});
  const Value city = std::string("a:b/é");
  AddAt({.partition = {city}});
  AddAt({.partition = {Value()}});
  EXPECT_THAT(Read(Entry(1)), HasSubstr(R"("path":"city%3Da%253Ab%252F)"));
  EXPECT_THAT(Read(Entry(2)), HasSubstr(R"("partitionValues":{"city":null})"));
  Kill(0, {1});
  RemoveEntriesThrough(3);

  const SnapshotPtr loaded = Reopen();
  EXPECT_THAT(loaded->definition->partition, ElementsAre(0));
  EXPECT_EQ(PathsOf(loaded), PathsOf(head_));
  EXPECT_TRUE(loaded->segments[0].file->place.partition == std::vector{city});
  const auto& columns = Must(loaded->segments[0].file->statistics.Get())->columns;
  EXPECT_TRUE(columns[0].min == city && columns[0].max == city && columns[1].max == Value(int64_t{2}));
  EXPECT_EQ(Must(loaded->segments[1].file->statistics.Get())->columns[0].nulls, 4);
}

TEST_F(DefinitionTest, TagsCarryTheTabletAndTheClustering) {
  CreateWith({.buckets = 8});
  AddAt({.bucket = 5}, "by city");
  const auto file = Reopen()->segments[0].file;
  EXPECT_EQ(file->place.bucket, 5);
  EXPECT_EQ(file->clustering, "by city");
}

TEST_F(DefinitionTest, TheFlushPositionStartsWithTheLogAndNeverGoesBack) {
  CreateWith({.properties = {{"lechwe.log", "false"}}});
  EXPECT_EQ(head_->flushed, std::nullopt);
  Set({{"lechwe.log", "true"}});
  EXPECT_EQ(Reopen()->flushed, LogFileNumber{0});
  Commit({.marks = {{"a", 1}, {"b", 2}}, .flushed = LogFileNumber{7}});
  Set({{"lechwe.log", "false"}});
  Set({{"lechwe.log", "true"}});
  for (const SnapshotPtr& snapshot : {head_, Reopen()}) {
    EXPECT_EQ(snapshot->flushed, LogFileNumber{7});
    EXPECT_THAT(snapshot->writer_marks, ElementsAre(Pair("a", 1), Pair("b", 2)));
  }
}

TEST_F(DefinitionTest, ALostFlushPositionStopsWrites) {
  Create();
  std::string entry = Read(Entry(0));
  Write(Entry(0), entry.replace(entry.find(R"("appId":"lechwe.log")"), 15, R"("appId":"others)"));
  EXPECT_EQ(Reopen()->flushed, std::nullopt);
  EXPECT_THAT(format_->TryCommit(Reopen(), {}), FailsWith(ErrorKind::kCorrupt, "lechwe.log"));
}

TEST_F(DefinitionTest, NewPropertiesAreCheckedAndLeaveTheFilesAsTheyAre) {
  Create();
  Add("a");
  const SnapshotPtr before = head_;
  EXPECT_THAT(TrySet({{"delta.checkpointInterval", "0"}}), FailsWith(ErrorKind::kInvalidInput, "positive"));
  Set({{"delta.checkpointInterval", "2"}});
  EXPECT_TRUE(Exists(Checkpoint(2)));
  EXPECT_EQ(head_->segments[0].file, before->segments[0].file);
  EXPECT_EQ(head_->definition->schema, before->definition->schema);
  EXPECT_EQ(Reopen()->definition->properties, head_->definition->properties);
  EXPECT_EQ(Reopen()->definition->id, before->definition->id);
}

}  // namespace
}  // namespace lechwe::delta
