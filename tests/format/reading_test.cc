// Logs that are damaged, or that other engines wrote.
#include <arrow/io/memory.h>
#include <arrow/table.h>
#include <fmt/format.h>
#include <parquet/arrow/writer.h>

#include "format/delta/deletion_vector.h"
#include "format/delta/json_writer.h"
#include "format/delta/z85.h"
#include "format/fixture.h"

namespace lechwe::delta {
namespace {

struct Foreign {
  std::string reader_feature = "deletionVectors";
  std::string writer_feature = "appendOnly";
  std::string type = "long";
  std::string column_metadata;
  std::string partition_columns;
  std::string configuration = R"("delta.enableDeletionVectors":"true")";
};

class ReadingTest : public DeltaTest {
 protected:
  void WriteForeign(const Foreign& table = {}) {
    std::string schema;
    AppendJson(
        fmt::format(R"({{"type":"struct","fields":[{{"name":"id","type":"{}","nullable":true,"metadata":{{{}}}}}]}})",
                    table.type, table.column_metadata),
        schema);
    Write(Entry(0), fmt::format(R"({{"protocol":{{"minReaderVersion":3,"minWriterVersion":7,"readerFeatures":["{0}"],)"
                                R"("writerFeatures":["{0}","{1}"]}}}})"
                                "\n"
                                R"({{"metaData":{{"id":"x","format":{{"provider":"parquet"}},"schemaString":{2},)"
                                R"("partitionColumns":[{3}],"configuration":{{{4}}}}}}})",
                                table.reader_feature, table.writer_feature, schema, table.partition_columns,
                                table.configuration));
  }

  void WriteAdd(std::string_view path, std::string_view more = "") {
    Write(Entry(1), fmt::format(R"({{"add":{{"path":"{}","size":9,"modificationTime":1,"dataChange":false,)"
                                R"("stats":"{{\"numRecords\":4}}"{}}}}})",
                                path, more));
  }
};

TEST_F(ReadingTest, AGapIsCorrupt) {
  Create();
  for (const char* path : {"a", "b"}) Add(path);
  Must(storage_->Remove(Entry(1)));
  EXPECT_THAT(TryReopen(), FailsWith(ErrorKind::kCorrupt, Entry(1) + " is missing"));
}

TEST_F(ReadingTest, AnEntryCutOffAnywhereIsCorrupt) {
  Create();
  const SnapshotPtr known = head_;
  Commit({.added = {File("a", 1), File("b", 1)}});
  const std::string entry = Read(Entry(1));
  for (size_t size = entry.size() - 1; size-- > 0;) {
    std::filesystem::resize_file(folder_ / ("t/" + Entry(1)), size);
    ASSERT_THAT(TryReopen(), FailsWith(ErrorKind::kCorrupt, Entry(1))) << size;
    ASSERT_THAT(format_->Refresh(known), FailsWith(ErrorKind::kCorrupt, Entry(1))) << size;
  }
}

TEST_F(ReadingTest, AMissingOrMistypedFieldIsNamed) {
  WriteForeign();
  Write(Entry(1), R"({"add":{"size":9,"modificationTime":1}})");
  EXPECT_THAT(TryReopen(), FailsWith(ErrorKind::kCorrupt, "line 1: the add action has no valid 'path'"));
  WriteAdd("a", R"(,"deletionVector":{"offset":"1"})");
  EXPECT_THAT(TryReopen(), FailsWith(ErrorKind::kCorrupt, "'offset'"));
}

TEST_F(ReadingTest, ADamagedOrMissingVectorFailsOnFirstUse) {
  Create();
  Add("a");
  Kill(0, {1});
  const std::string path = VectorFiles().at(0);
  const std::string bytes = Read(path);
  const auto dead = Reopen()->segments[0].dead;
  for (size_t i = 1; i < bytes.size(); ++i) {
    std::string damaged = bytes;
    damaged[i] ^= 2;
    Write(path, damaged);
    ASSERT_THAT(dead->bitmap.Get(), FailsWith(ErrorKind::kCorrupt, path)) << i;
  }
  Write(path, bytes.substr(0, bytes.size() - 1));
  EXPECT_THAT(dead->bitmap.Get(), FailsWith(ErrorKind::kCorrupt, path));
  Must(storage_->Remove(path));
  EXPECT_THAT(dead->bitmap.Get(), FailsWith(ErrorKind::kCorrupt, path));
}

TEST_F(ReadingTest, AVectorMustFitItsFileAndItsDescriptor) {
  VectorFileWriter writer;
  VectorDescriptor vector = Must(writer.Add({3, 70'000}));
  Must(writer.Write(*storage_));
  EXPECT_EQ(Must(ReadVector(*storage_, vector, 70'001)), (roaring::Roaring{3, 70'000}));
  EXPECT_THAT(ReadVector(*storage_, vector, 70'000), FailsWith(ErrorKind::kCorrupt, "beyond the 70000"));
  vector.cardinality = 1;
  EXPECT_THAT(ReadVector(*storage_, vector, 70'001), FailsWith(ErrorKind::kCorrupt, "the log says 1"));
}

TEST_F(ReadingTest, AVectorMayBeInlineOrInASubfolder) {
  VectorFileWriter writer;
  const VectorDescriptor vector = Must(writer.Add({1, 2}));
  Must(writer.Write(*storage_));
  const std::string file = Read(writer.path());
  Write("ab/deletion_vector_d2c639aa-8816-431a-aaf6-d3fe2512ff61.bin", file);  // The protocol's own example.
  WriteForeign();
  for (const std::string& place : {std::string(R"("u","offset":1,"pathOrInlineDv":"ab^-aqEH.-t@S}K{vb[*k^")"),
                                   R"("i","pathOrInlineDv":")" + EncodeZ85(file.substr(5, vector.bytes)) + '"'}) {
    WriteAdd("a", fmt::format(R"(,"deletionVector":{{"storageType":{},"sizeInBytes":{},"cardinality":2}})", place,
                              vector.bytes));
    EXPECT_EQ(RowsOf(Reopen()), (LiveRows{{"a", {0, 3}}}));
  }
}

TEST_F(ReadingTest, PathsThatLeaveTheTableAreRefused) {
  WriteForeign();
  for (const char* path : {"../a", "x/%2E%2E/%2e%2e/a", "/data/a", "%2Fdata/a", "file:/data/a", "s3://b/a", "a%00b"}) {
    WriteAdd(path);
    EXPECT_THAT(TryReopen(), FailsWith(ErrorKind::kUnsupported, path));
  }
  for (const char* place : {R"("u","pathOrInlineDv":"..^-aqEH.-t@S}K{vb[*k^")", R"("p","pathOrInlineDv":"/a")"}) {
    WriteAdd("a", fmt::format(R"(,"deletionVector":{{"storageType":{},"sizeInBytes":1,"cardinality":1}})", place));
    EXPECT_THAT(TryReopen(), FailsWith(ErrorKind::kUnsupported, "inside the table"));
  }
}

TEST_F(ReadingTest, AnAbsolutePathWillDoIfItIsInsideTheTable) {
  VectorFileWriter writer;
  const VectorDescriptor vector = Must(writer.Add({1}));
  Must(writer.Write(*storage_));
  WriteForeign();
  for (const std::string& root : {folder_ / "t", "file:" + folder_ / "t", "file://" + folder_ / "t"}) {
    WriteAdd(root + "/a%20b", fmt::format(R"(,"deletionVector":{{"storageType":"p","pathOrInlineDv":"{}/{}",)"
                                          R"("offset":1,"sizeInBytes":{},"cardinality":1}})",
                                          root, writer.path(), vector.bytes));
    EXPECT_EQ(RowsOf(Reopen()), (LiveRows{{"a b", {0, 2, 3}}}));
    for (const char* rest : {"2/a", "/../a"}) {
      WriteAdd(root + rest);
      EXPECT_THAT(TryReopen(), FailsWith(ErrorKind::kUnsupported, "inside the table"));
    }
  }
}

TEST_F(ReadingTest, TheInlineVectorThatTheProtocolGivesIsRead) {
  const VectorDescriptor vector{"i", "wi5b=000010000siXQKl0rr91000f55c8Xg0@@D72lkbi5=-{L", std::nullopt, 40, 6};
  EXPECT_EQ(Must(ReadVector(*storage_, vector, 30)), (roaring::Roaring{3, 4, 7, 11, 18, 29}));
}

TEST_F(ReadingTest, ALogCompactionFileStandsInForEntriesThatAreGone) {
  Create();
  for (const char* path : {"a", "b", "c"}) Add(path);
  Write("_delta_log/00000000000000000001.00000000000000000002.compacted.json", Read(Entry(1)) + Read(Entry(2)));
  Must(storage_->Remove(Entry(2)));
  EXPECT_THAT(PathsOf(Reopen()), testing::ElementsAre("a", "b", "c"));
}

TEST_F(ReadingTest, ARemoveMatchesItsAddHoweverThePathIsEscaped) {
  WriteForeign();
  WriteAdd("a+b%20c");
  EXPECT_THAT(PathsOf(Reopen()), testing::ElementsAre("a+b c"));
  Write(Entry(2), R"({"remove":{"path":"a%2Bb c","dataChange":true}})");
  EXPECT_THAT(Reopen()->segments, testing::IsEmpty());
  WriteAdd("/elsewhere/a");
  Write(Entry(2), R"({"remove":{"path":"file:///elsewhere/a","dataChange":true}})");
  EXPECT_THAT(Reopen()->segments, testing::IsEmpty());
}

TEST_F(ReadingTest, AFileWithoutStatisticsIsCountedFromItsFooter) {
  const auto sink = Must(arrow::io::BufferOutputStream::Create());
  const auto rows = test::BatchOf({arrow::field("id", arrow::int64())}, "[[1], [2], [3]]");
  Must(parquet::arrow::WriteTable(*Must(arrow::Table::FromRecordBatches({rows})), arrow::default_memory_pool(), sink));
  WriteForeign();
  Write(Entry(1), R"({"add":{"path":"a","size":9,"modificationTime":1,"future":[1]}})"
                  "\n"
                  R"({"future":{}})");
  EXPECT_THAT(TryReopen(), FailsWith(ErrorKind::kCorrupt, "data file a"));
  Write("a", Must(sink->Finish())->ToString());
  head_ = Reopen();
  Kill(0, {0});
  EXPECT_THAT(Read(Entry(2)), HasSubstr(R"("stats":"{\"numRecords\":3,\"tightBounds\":false}")"));
}

TEST_F(ReadingTest, TheUnusedFieldsOfAnAddSurviveNewDeadRowsAndACheckpoint) {
  constexpr std::string_view kTags = R"("tags":{"a":"b","c":null})";
  constexpr std::string_view kRest = R"("baseRowId":7,"defaultRowCommitVersion":1,"clusteringProvider":"liquid")";
  WriteForeign({.configuration = R"("delta.enableDeletionVectors":"true","delta.checkpointInterval":"2")"});
  WriteAdd("a", fmt::format(",{},{}", kTags, kRest));
  head_ = Reopen();
  Kill(0, {0});
  RemoveEntriesThrough(2);
  head_ = Reopen();
  Kill(0, {0, 1});
  EXPECT_THAT(Read(Entry(3)), testing::AllOf(HasSubstr(kTags), HasSubstr(kRest), Not(HasSubstr(R"(Change":false)"))));
}

TEST_F(ReadingTest, RowTrackingGivesEachRowItsOwnIdAndAFileKeepsThem) {
  WriteForeign({.writer_feature = "rowTracking"});
  Write(Entry(1), R"({"domainMetadata":{"domain":"delta.rowTracking","configuration":"{\"rowIdHighWaterMark\":9}"}})");
  head_ = Reopen();
  Commit({.added = {File("a", 4), File("b", 2)}});
  EXPECT_THAT(Read(Entry(2)), HasSubstr(R"("baseRowId":14,"defaultRowCommitVersion":2)"));
  Commit({.added = {File("c", 1)}, .deaths = {{0, Dead({0})}}});
  for (const char* part :
       {R"("baseRowId":10,"defaultRowCommitVersion":2)", R"("baseRowId":16,"defaultRowCommitVersion":3)",
        R"(HighWaterMark\":16})", R"("delta.rowTracking.preserved":"false")"}) {
    EXPECT_THAT(Read(Entry(3)), HasSubstr(part));
  }
}

TEST_F(ReadingTest, ClusteringColumnsGetStatisticsOrAreRefused) {
  WriteForeign({.writer_feature = "clustering", .configuration = R"("delta.dataSkippingNumIndexedCols":"0")"});
  const auto cluster_by = [&](const std::string& column) {
    Write(Entry(1), R"({"domainMetadata":{"domain":"delta.clustering","configuration":"{\"clusteringColumns\":[[\")" +
                        column + R"(\"]]}"}})");
    return format_->TryCommit(Reopen(), {.added = {File("a", 1, {{int64_t{5}, int64_t{5}, 0}})}});
  };
  EXPECT_THAT(cluster_by("gone"), FailsWith(ErrorKind::kUnsupported, "'clustering'"));
  Must(cluster_by("id"));
  EXPECT_THAT(Read(Entry(2)), HasSubstr(R"(\"minValues\":{\"id\":5})"));
}

TEST_F(ReadingTest, APropertyThatTheProtocolDoesNotAllowStaysIdleAndUpgradesNothing) {
  WriteForeign({.configuration = R"("delta.columnMapping.mode":"name","delta.enableChangeDataFeed":"true")"});
  head_ = Reopen();
  Set({{"owner", "me"}});
  EXPECT_FALSE(head_->change_feed);
  EXPECT_THAT(Read(Entry(1)), testing::AllOf(Not(HasSubstr("protocol")), Not(HasSubstr("physicalName"))));
}

TEST_F(ReadingTest, WhatCannotBeReadIsRefusedByName) {
  const std::map<std::string, Foreign> tables = {
      {"catalogManaged", {.reader_feature = "catalogManaged"}},
      {"decimal(39,0)", {.type = "decimal(39,0)"}},
      {"from string to long", {.column_metadata = R"("delta.typeChanges":[{"fromType":"string","toType":"long"}])"}},
      {"mode=other", {.reader_feature = "columnMapping", .configuration = R"("delta.columnMapping.mode":"other")"}}};
  for (const auto& [name, table] : tables) {
    WriteForeign(table);
    EXPECT_THAT(TryReopen(), FailsWith(ErrorKind::kUnsupported, name));
  }
}

TEST_F(ReadingTest, WhatCannotBeWrittenStillReads) {
  const std::map<std::string, Foreign> tables = {
      {"icebergCompatV2", {.writer_feature = "icebergCompatV2"}},
      {"column 'id' has delta.invariants", {.column_metadata = R"("delta.invariants":"{}")"}},
      {"delta.identity.start", {.column_metadata = R"("delta.identity.start":1)"}},
      {"void", {.type = "void"}},
      {"protocol does not allow", {.column_metadata = R"("delta.generationExpression":"1")"}}};
  for (const auto& [name, table] : tables) {
    WriteForeign(table);
    EXPECT_THAT(format_->TryCommit(Reopen(), {}), FailsWith(ErrorKind::kUnsupported, name));
  }
}

}  // namespace
}  // namespace lechwe::delta
