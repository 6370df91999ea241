// What each of Delta's features asks of a commit or a checkpoint.
#include <parquet/file_reader.h>
#include <parquet/metadata.h>

#include "base/clock.h"
#include "format/fixture.h"

namespace lechwe::delta {
namespace {

using arrow::field;
using testing::Contains;

class FeaturesTest : public DeltaTest {
 protected:
  void CreateWithoutLog(Properties properties, const arrow::FieldVector& columns = {}) {
    properties["lechwe.log"] = "false";
    Create(properties, columns);
  }

  Result<SnapshotPtr> TryKill(const RowNumbers& rows, ChangeSet changes = {}) {
    changes.deaths = {{0, Dead(rows)}};
    return format_->TryCommit(head_, changes);
  }

  bool CheckpointHas(int64_t version, const std::string& column) {
    const auto file = parquet::ParquetFileReader::OpenFile(folder_ / ("t/" + Checkpoint(version)));
    return file->metadata()->schema()->ColumnIndex(column) >= 0;
  }
};

TEST_F(FeaturesTest, ACopyOnWriteTableHasTheLowestProtocolThatItsSchemaAllows) {
  const auto protocol = [&](Properties properties, const arrow::FieldVector& columns = {}) {
    DeleteTable();
    properties["delta.enableDeletionVectors"] = "false";
    CreateWithoutLog(properties, columns);
    return Read(Entry(0));
  };
  EXPECT_THAT(protocol({}), HasSubstr(R"({"minReaderVersion":1,"minWriterVersion":2})"));
  EXPECT_THAT(protocol({{"delta.columnMapping.mode", "id"}}),
              HasSubstr(R"({"minReaderVersion":2,"minWriterVersion":5})"));
  EXPECT_THAT(
      protocol({{"delta.enableInCommitTimestamps", "true"}}),
      HasSubstr(R"({"minReaderVersion":1,"minWriterVersion":7,"writerFeatures":["inCommitTimestamp","invariants"]})"));
  EXPECT_THAT(protocol({}, {field("t", arrow::timestamp(arrow::TimeUnit::MICRO))}),
              HasSubstr(R"("readerFeatures":["timestampNtz"])"));
}

TEST_F(FeaturesTest, CopyOnWriteRemovesOnlyWholeFilesAndTheModeCanBeSwitched) {
  CreateWithoutLog({{"delta.enableDeletionVectors", "false"}, {"delta.columnMapping.mode", "name"}});
  Add("a");
  EXPECT_TRUE(head_->copy_on_write);
  EXPECT_THAT(TryKill({0}), FailsWith(ErrorKind::kUnsupported, "delta.enableDeletionVectors"));
  EXPECT_THAT(format_->TryCommit(head_, {.added = {{File("b", 2).file, Dead({0})}}}),
              FailsWith(ErrorKind::kUnsupported, "delta.enableDeletionVectors"));

  Set({{"delta.enableDeletionVectors", "true"}});
  EXPECT_THAT(
      Read(Entry(2)),
      HasSubstr(
          R"("readerFeatures":["columnMapping","deletionVectors"],"writerFeatures":["appendOnly",)"
          R"("invariants","checkConstraints","changeDataFeed","generatedColumns","columnMapping","deletionVectors"])"));
  Kill(0, {0});
  Set({{"delta.enableDeletionVectors", "false"}});
  EXPECT_EQ(RowsOf(Reopen()), (LiveRows{{"a", {1, 2, 3}}}));
  EXPECT_THAT(TryKill({0, 1}), FailsWith(ErrorKind::kUnsupported, "delta.enableDeletionVectors"));
  Must(TryKill({0, 1, 2, 3}, {.added = {File("b", 2)}}));
  EXPECT_EQ(RowsOf(Reopen()), (LiveRows{{"b", {0, 1}}}));
}

TEST_F(FeaturesTest, AnAppendOnlyTableCanStillBeCompacted) {
  CreateWithoutLog({{"delta.appendOnly", "true"}});
  Add("a", 1);
  EXPECT_THAT(TryKill({0}), FailsWith(ErrorKind::kUnsupported, "delta.appendOnly"));
  EXPECT_NE(Must(TryKill({0}, {.operation = Operation::kCompact, .added = {File("b", 1)}})), nullptr);
}

TEST_F(FeaturesTest, WithTheChangeFeedOnAnUpdateNeedsChangeFiles) {
  CreateWithoutLog({{"delta.enableChangeDataFeed", "true"}});
  Add("a");
  EXPECT_THAT(TryKill({0}), FailsWith(ErrorKind::kUnsupported, "delta.enableChangeDataFeed"));
  const std::string path = format_->NewChangePath(*head_->definition, {});
  head_ = Must(TryKill({0}, {.change_files = {File(path, 1).file}}));
  EXPECT_THAT(Read(Entry(2)), HasSubstr(R"({"cdc":{"path":"_change_data/cdc-)"));
  EXPECT_EQ(RowsOf(Reopen()), (LiveRows{{"a", {1, 2, 3}}}));
  EXPECT_THAT(Must(format_->ListFiles(head_)).history, Contains(path));
  EXPECT_NE(Must(TryKill({0, 1, 2, 3})), nullptr);
}

TEST_F(FeaturesTest, InCommitTimestampsRiseEvenIfTheClockIsBehind) {
  Create();
  Set({{"delta.enableInCommitTimestamps", "true"}});
  const int64_t since = Must(format_->History(1))[0].unix_millis.value();
  EXPECT_EQ(head_->definition->properties.at("delta.inCommitTimestampEnablementVersion"), "1");
  EXPECT_EQ(head_->definition->properties.at("delta.inCommitTimestampEnablementTimestamp"), std::to_string(since));

  const int64_t future = UnixMillis() + 3'600'000;
  Write(Entry(2), R"({"commitInfo":{"inCommitTimestamp":)" + std::to_string(future) + "}}");
  head_ = Reopen();
  for (const char* path : {"a", "b"}) Add(path);
  EXPECT_THAT(Read(Entry(4)),
              testing::StartsWith(R"({"commitInfo":{"inCommitTimestamp":)" + std::to_string(future + 2)));
}

TEST_F(FeaturesTest, CheckpointsTakeTheFormThatTheTableAsksFor) {
  Create({{"delta.checkpointInterval", "2"},
          {"delta.checkpointPolicy", "v2"},
          {"delta.checkpoint.writeStatsAsStruct", "true"},
          {"delta.checkpoint.writeStatsAsJson", "false"}},
         {field("price", arrow::decimal128(30, 2))});
  const Value price = arrow::Decimal128(-125);
  Commit({.added = {File("a", 4, {{int64_t{1}, int64_t{9}, 0}, {price, price, 4}})}});
  Kill(0, {0});
  EXPECT_TRUE(CheckpointHas(2, "checkpointMetadata.version"));
  EXPECT_TRUE(CheckpointHas(2, "add.stats_parsed.tightBounds"));
  EXPECT_FALSE(CheckpointHas(2, "add.stats"));
  RemoveEntriesThrough(2);
  const SnapshotPtr loaded = Reopen();
  EXPECT_EQ(RowsOf(loaded), RowsOf(head_));
  const auto& columns = Must(loaded->segments[0].file->statistics.Get())->columns;
  EXPECT_TRUE(columns[0].max == Value(int64_t{9}) && columns[1].min == price && columns[1].nulls == 4);
}

}  // namespace
}  // namespace lechwe::delta
