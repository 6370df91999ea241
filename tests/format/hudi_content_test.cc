// That Java reads these files too is shown by tests/spark/hudi.
#include <arrow/array.h>
#include <arrow/io/memory.h>
#include <arrow/table.h>
#include <parquet/arrow/reader.h>

#include <nlohmann/json.hpp>

#include "format/hudi/archive.h"
#include "format/hudi/instant_content.h"
#include "format/hudi/instant_schemas.h"
#include "support/support.h"

namespace lechwe::hudi {
namespace {

using nlohmann::json;
using test::FailsWith;
using test::Must;
using testing::ElementsAre;
using testing::HasSubstr;

CommitMetadata SomeCommit() {
  return {.operation = "UPSERT",
          .compacted = true,
          .files = {{"", "a-0", "a-0_0-0-0_2.parquet", "", 1, 2, 3, 4, 5, 6},
                    {"p=ž", "b-0", "p=ž/.b-0_1.log.7_0-0-0", "1", 8, 9, 10, 11, 12, 13, 7, 14, "b-0_0-0-0_1.parquet"}},
          .replaced = {{"p=1", {"c-0", "d-0"}}},
          .extra = {{"schema", R"({"a": "\n"})"}}};
}

std::vector<ListedSlice> SomeSlices() {
  return {{"p=1", "a-0", "1", "a.parquet", {".a.log.1", ".a.log.2"}}, {"", "b-0", "2", "", {".b.log.1"}}};
}

TEST(HudiContent, CommitMetadataSurvivesBothForms) {
  for (const Layout layout : {Layout::kFlat, Layout::kByCompletion}) {
    const std::string bytes = Must(WriteCommitMetadata(SomeCommit(), true, layout));
    EXPECT_THAT(bytes, testing::StartsWith(layout == Layout::kFlat ? "{" : "Obj"));
    const CommitMetadata read = Must(ReadCommitMetadata(bytes));
    EXPECT_EQ(CommitToJson(read, true), CommitToJson(SomeCommit(), true));
    EXPECT_EQ(read.files.at(0).previous_commit, "");
    EXPECT_TRUE(Must(ReadCommitMetadata(Must(WriteCommitMetadata(read, false, layout)))).replaced.empty());
    for (size_t size = 1; size < bytes.size(); ++size) {
      EXPECT_THAT(ReadCommitMetadata(bytes.substr(0, size)), FailsWith(ErrorKind::kCorrupt, "")) << size;
    }
  }
}

TEST(HudiContent, ReadsWhatOtherWritersLeaveOut) {
  EXPECT_TRUE(Must(ReadCommitMetadata("")).files.empty());
  const CommitMetadata commit = Must(ReadCommitMetadata(R"({"operationType": null, "extraMetadata": {"a": null},
    "partitionToWriteStats": {"p/": [{"path": "p/.a-0_1.log.12_0-1-2", "baseFile": null, "new": {}}]}})"));
  EXPECT_TRUE(commit.extra.empty());
  EXPECT_EQ(commit.files.at(0).partition, "p");
  EXPECT_EQ(commit.files.at(0).log_version, 12);
  EXPECT_THAT(ReadCommitMetadata(R"({"partitionToWriteStats": {"": [{"numWrites": "1"}]}})"),
              FailsWith(ErrorKind::kCorrupt, "numWrites"));
  EXPECT_THAT(ReadCommitMetadata("[]"), FailsWith(ErrorKind::kCorrupt, "not a record"));
}

TEST(HudiContent, PlansAndSavepointsListTheSlices) {
  const json compaction = Must(ReadAvroRecord(Must(WriteCompactionPlan(SomeSlices())))).at("operations");
  EXPECT_EQ(compaction.at(0).at("deltaFilePaths"), json::array({".a.log.1", ".a.log.2"}));
  EXPECT_FALSE(compaction.at(1).contains("dataFilePath"));

  const json request = Must(ReadAvroRecord(Must(WriteReplaceRequest("CLUSTER", SomeSlices(), "/t"))));
  EXPECT_EQ(request.at("/clusteringPlan/inputGroups/0/slices/0/deltaFilePaths/0"_json_pointer), "/t/.b.log.1");
  EXPECT_EQ(request.at("/clusteringPlan/inputGroups/1/slices/0/dataFilePath"_json_pointer), "/t/p=1/a.parquet");
  EXPECT_FALSE(
      Must(ReadAvroRecord(Must(WriteReplaceRequest("INSERT_OVERWRITE", {}, "/t")))).contains("clusteringPlan"));

  const json savepoint = Must(ReadAvroRecord(Must(WriteSavepoint("tag", 5, SomeSlices()))));
  EXPECT_EQ(savepoint.at("/partitionMetadata/p=1/savepointDataFile"_json_pointer),
            json::array({"a.parquet", ".a.log.1", ".a.log.2"}));
}

TEST(HudiContent, ACleanSaysWhatItRetains) {
  const Clean clean = {"9", "5", "commit", "8"};
  EXPECT_EQ(Must(ReadEarliestRetained(Must(WriteCleanMetadata(clean)))), "5");
  EXPECT_EQ(Must(ReadAvroRecord(Must(WriteCleanPlan(clean)))).at("earliestInstantToRetain").at("timestamp"), "5");
  EXPECT_EQ(Must(ReadEarliestRetained("")), "");
  EXPECT_THAT(ReadEarliestRetained("{}"), FailsWith(ErrorKind::kCorrupt, "Avro"));
}

class HudiArchive : public testing::Test {
 protected:
  Status Add(Layout layout, const std::vector<int>& times) {
    std::vector<ArchivedInstant> instants;
    instants.reserve(times.size());
    for (const int time : times) {
      instants.push_back({std::to_string(time), std::to_string(time + 1), "deltacommit", "",
                          Must(WriteCommitMetadata(SomeCommit(), false, Layout::kFlat))});
    }
    return Archive(*storage_, "old/", layout, instants);
  }

  std::string Read(const std::string& name) { return Must(storage_->Read("old/" + name))->ToString(); }
  std::vector<std::string> Names() { return Must(storage_->List("old/", "")); }

  // As a reader finds them.
  std::multiset<int> TimesInTree() {
    std::multiset<int> times;
    const json manifest = json::parse(Read("manifest_" + Read("_version_")));
    for (const json& file : manifest.at("files")) {
      const auto bytes = arrow::Buffer::FromString(Read(file.at("fileName")));
      EXPECT_EQ(file.at("fileLen"), bytes->size());
      const auto input = std::make_shared<arrow::io::BufferReader>(bytes);
      std::shared_ptr<arrow::Table> rows;
      Must(Must(parquet::arrow::OpenFile(input, arrow::default_memory_pool()))->ReadTable(&rows));
      const auto column = Must(rows->CombineChunksToBatch())->GetColumnByName("instantTime");
      for (const auto time : static_cast<arrow::StringArray&>(*column)) times.insert(std::stoi(std::string(*time)));
    }
    return times;
  }

  test::TempFolder folder_;
  std::shared_ptr<Storage> storage_ = Must(OpenStorage(folder_.path()));
};

TEST_F(HudiArchive, TheFlatLayoutGetsANewLogFileEachTime) {
  Must(storage_->PutIfAbsent("old/.commits_.archive.9_1-0-1", ""));
  Must(Add(Layout::kFlat, {100, 102}));
  Must(Add(Layout::kFlat, {}));
  const std::vector<ArchivedInstant> others = {{"104", "", "clean", "", Must(WriteCleanMetadata({"104", "kept"}))},
                                               {"106", "", "rollback", "", ""}};
  Must(Archive(*storage_, "old/", Layout::kFlat, others));
  EXPECT_THAT(Names(),
              ElementsAre(".commits_.archive.10_1-0-1", ".commits_.archive.11_1-0-1", ".commits_.archive.9_1-0-1"));
  EXPECT_THAT(Read(Names()[0]), HasSubstr("a-0_0-0-0_2.parquet"));
  EXPECT_THAT(Read(Names()[1]), HasSubstr("kept"));

  const std::vector<ArchivedInstant> damaged = {{"108", "", "commit", "", "{"}};
  EXPECT_THAT(Archive(*storage_, "old/", Layout::kFlat, damaged), FailsWith(ErrorKind::kCorrupt, "commit 108"));
}

TEST_F(HudiArchive, TheTreeMergesItsFilesAndDropsOldOnes) {
  std::multiset<int> times;
  for (int time = 100; time < 122; ++time) {
    Must(Add(Layout::kByCompletion, {time}));
    times.insert(time);
    ASSERT_EQ(TimesInTree(), times);
  }
  EXPECT_THAT(Names(), ElementsAre("100_109_1.parquet", "110_119_1.parquet", "120_120_0.parquet", "121_121_0.parquet",
                                   "_version_", "manifest_20", "manifest_21", "manifest_22"));
}

TEST_F(HudiArchive, TheTreeGoesOnAfterACrash) {
  Must(storage_->PutIfAbsent("old/100_104_0.parquet", "torn"));
  Must(Add(Layout::kByCompletion, {100, 104}));
  Must(storage_->Remove("old/_version_"));
  Must(Add(Layout::kByCompletion, {100, 104}));
  EXPECT_THAT(TimesInTree(), ElementsAre(100, 104));
  Must(Add(Layout::kByCompletion, {100, 102, 104}));
  EXPECT_THAT(TimesInTree(), testing::IsSupersetOf({100, 102, 104}));

  Must(storage_->PutIfAbsent("old/manifest_7", R"({"files": [{"fileName": "../x", "fileLen": 1}]})"));
  EXPECT_THAT(Add(Layout::kByCompletion, {106}), FailsWith(ErrorKind::kCorrupt, "manifest_7"));
}

}  // namespace
}  // namespace lechwe::hudi
