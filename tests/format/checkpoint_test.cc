#include <arrow/io/memory.h>
#include <arrow/table.h>
#include <parquet/arrow/reader.h>
#include <parquet/arrow/writer.h>

#include "format/delta/checkpoint_policy.h"
#include "format/fixture.h"

namespace lechwe::delta {
namespace {

using testing::ElementsAre;
using testing::Pair;

constexpr const char* kHint = "_delta_log/_last_checkpoint";

class CheckpointTest : public DeltaTest {
 protected:
  // Version 3 has a checkpoint, and version 4 follows it.
  void MakeHistory(Properties properties = {}) {
    properties["delta.checkpointInterval"] = "3";
    Create(properties, {arrow::field("ts", arrow::int64())}, "ts");
    Commit({.added = {File("z", 4), File("a", 1)}, .marks = {WriterMark{"job", 5}}, .tombstones = ManifestId{9}});
    Kill(0, {1});
    Add("b", 1);
    Kill(2, {0});
  }

  void ExpectHistory() {
    const SnapshotPtr loaded = Reopen();
    EXPECT_EQ(RowsOf(loaded), (LiveRows{{"z", {0, 2, 3}}, {"a", {0}}}));
    EXPECT_THAT(PathsOf(loaded), ElementsAre("z", "a"));
    EXPECT_THAT(loaded->writer_marks, ElementsAre(Pair("job", 5)));
    EXPECT_EQ(loaded->tombstones, ManifestId{9});
  }

  std::shared_ptr<arrow::Table> ReadParquet(const std::string& path) {
    const auto input = std::make_shared<arrow::io::BufferReader>(Must(storage_->Read(path)));
    std::shared_ptr<arrow::Table> table;
    Must(Must(parquet::arrow::OpenFile(input, arrow::default_memory_pool()))->ReadTable(&table));
    return table;
  }

  void WriteParquet(const std::string& path, const arrow::Table& table) {
    const auto sink = Must(arrow::io::BufferOutputStream::Create());
    Must(parquet::arrow::WriteTable(table, arrow::default_memory_pool(), sink));
    Write(path, Must(sink->Finish())->ToString());
  }

  int64_t Count(int64_t version, const std::string& action) {
    const auto column = ReadParquet(Checkpoint(version))->GetColumnByName(action);
    return column->length() - column->null_count();
  }
};

TEST_F(CheckpointTest, ACheckpointStandsInForTheEntriesBeforeIt) {
  MakeHistory();
  RemoveEntriesThrough(3);
  ExpectHistory();
  EXPECT_EQ(Read(kHint), R"({"version":3,"size":9,"sizeInBytes":)" + std::to_string(Read(Checkpoint(3)).size()) +
                             R"(,"numOfAddFiles":3})");
}

TEST_F(CheckpointTest, TheHintMayBeMissingStaleOrWrong) {
  MakeHistory();
  RemoveEntriesThrough(3);
  for (const char* hint : {"", "{", R"({"version":1})", R"({"version":99})", R"({"version":3,"parts":1})"}) {
    Write(kHint, hint);
    ExpectHistory();
  }
  Must(storage_->Remove(kHint));
  ExpectHistory();
}

TEST_F(CheckpointTest, AMultiPartCheckpointCountsOnlyWhenWhole) {
  MakeHistory();
  const auto table = ReadParquet(Checkpoint(3));
  Must(storage_->Remove(Checkpoint(3)));
  const std::string stem = "_delta_log/00000000000000000003.checkpoint.";
  WriteParquet(stem + "0000000001.0000000002.parquet", *table->Slice(0, 5));
  ExpectHistory();
  WriteParquet(stem + "0000000002.0000000002.parquet", *table->Slice(5));
  RemoveEntriesThrough(3);
  ExpectHistory();
}

TEST_F(CheckpointTest, AV2CheckpointNeedsAllItsSidecars) {
  MakeHistory();
  const auto table = ReadParquet(Checkpoint(3));
  const std::string sidecar = "_delta_log/_sidecars/a b.parquet";
  WriteParquet(sidecar, *Must(table->SelectColumns({table->schema()->GetFieldIndex("add")})));
  Write("_delta_log/00000000000000000003.checkpoint.80a083e8-7026-4e79-81be-64bd76c43a11.json",
        Read(Entry(0)) + R"({"checkpointMetadata":{"version":3}}
{"txn":{"appId":"job","version":5}}
{"txn":{"appId":"lechwe.tombstones","version":9}}
{"sidecar":{"path":"file:/moved/_delta_log/_sidecars/a%20b.parquet","sizeInBytes":1,"modificationTime":1}})");
  Must(storage_->Remove(Checkpoint(3)));
  RemoveEntriesThrough(3);
  ExpectHistory();
  EXPECT_THAT(Must(format_->ListFiles(Reopen())).needed, testing::Contains(sidecar));
  Must(storage_->Remove(sidecar));
  EXPECT_THAT(TryReopen(), FailsWith(ErrorKind::kCorrupt, sidecar));
}

TEST_F(CheckpointTest, ADamagedCheckpointFallsBackToTheLogOnlyIfThatIsWhole) {
  MakeHistory();
  std::string bytes = Read(Checkpoint(3));
  bytes[bytes.find("job")] = 'm';
  Write(Checkpoint(3), bytes);
  ExpectHistory();
  Write(Checkpoint(3), bytes.substr(0, bytes.size() / 2));
  ExpectHistory();
  RemoveEntriesThrough(0);
  EXPECT_THAT(TryReopen(), FailsWith(ErrorKind::kCorrupt, Checkpoint(3)));
}

TEST_F(CheckpointTest, RemovesAndLiveDomainsPassFromOneCheckpointToTheNext) {
  MakeHistory();
  Write(Entry(5), R"({"domainMetadata":{"domain":"kept","configuration":"{}","removed":false}}
{"domainMetadata":{"domain":"dropped","configuration":"{}","removed":true}}
{"remove":{"path":"expired","deletionTimestamp":1000,"dataChange":true}})");
  RemoveEntriesThrough(3);
  head_ = Reopen();
  for (const char* path : {"c", "d", "e", "f"}) Add(path);
  EXPECT_EQ(Count(9, "remove"), 2);
  EXPECT_EQ(Count(9, "domainMetadata"), 1);
  EXPECT_EQ(Count(9, "txn"), 3);
}

TEST_F(CheckpointTest, AFailedCheckpointDoesNotFailTheCommit) {
  storage_->put = [&](const std::string& path, std::string_view bytes) -> Result<bool> {
    if (path.ends_with(".parquet")) return Error(ErrorKind::kIo, "No space left on device");
    return storage_->real->PutIfAbsent(path, bytes);
  };
  MakeHistory();
  ExpectHistory();
  EXPECT_FALSE(Exists(kHint));
  storage_->put = nullptr;
  Add("c");
  Add("d");
  EXPECT_TRUE(Exists(Checkpoint(6)));
}

TEST_F(CheckpointTest, AWriterDoesNotRepeatAnothersCheckpoint) {
  Create({{"delta.checkpointInterval", "3"}});
  const SnapshotPtr other = Reopen();
  for (const char* path : {"a", "b", "c"}) Add(path);
  head_ = Must(format_->Refresh(other));
  Add("d");
  EXPECT_FALSE(Exists(Checkpoint(4)));
}

TEST(CheckpointPolicyTest, OneIsDueByCountOrOnceTheEntriesFarOutweighTheLast) {
  const CheckpointHint last{Version{100}, 1 << 20};
  EXPECT_FALSE(CheckpointIsDue(Version{199}, {last, 4 << 20}, 100));
  EXPECT_TRUE(CheckpointIsDue(Version{200}, {last, 1}, 100));
  EXPECT_TRUE(CheckpointIsDue(Version{110}, {last, 16 << 20}, 100));
  EXPECT_FALSE(CheckpointIsDue(Version{10}, {{}, 100 << 10}, 100));
}

}  // namespace
}  // namespace lechwe::delta
