#include "table/adopt/adopt.h"

#include <arrow/io/file.h>
#include <fmt/format.h>
#include <parquet/arrow/writer.h>

#include "table/fixture.h"
#include "table/table_state.h"

namespace lechwe {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

// Plays the other engine, with libparquet and by hand.
class AdoptTest : public TableTest {
 protected:
  void WriteParquet(const std::string& path, const std::string& json, arrow::FieldVector fields = {}) {
    if (fields.empty()) {
      fields = {arrow::field("id", arrow::int64()), arrow::field("ts", arrow::int64()),
                arrow::field("a", arrow::utf8())};
    }
    std::filesystem::create_directories(std::filesystem::path(folder_ / path).parent_path());
    const auto out = Must(arrow::io::FileOutputStream::Open(folder_ / path));
    const auto rows = Must(arrow::Table::FromRecordBatches({test::BatchOf(fields, json)}));
    Must(parquet::arrow::WriteTable(*rows, arrow::default_memory_pool(), out, /*chunk_size=*/1000));
    Must(out->Close());
  }

  void Commit(const std::string& lines) const {
    std::filesystem::create_directories(folder_ / "_delta_log");
    const auto entry = [&](int version) { return folder_ / fmt::format("_delta_log/{:020}.json", version); };
    int version = 0;
    while (std::filesystem::exists(entry(version))) ++version;
    std::ofstream(entry(version)) << lines << '\n';
  }

  void CreateForeign(bool vectors = true) const {
    const auto column = [](const char* name, const char* type) {
      return fmt::format(R"({{\"name\":\"{}\",\"type\":\"{}\",\"nullable\":true,\"metadata\":{{}}}})", name, type);
    };
    Commit(fmt::format(
        R"({{"protocol":{{{}}}}})"
        "\n"
        R"({{"metaData":{{"id":"t","format":{{"provider":"parquet"}},"partitionColumns":[],"configuration":{{{}}},)"
        R"("schemaString":"{{\"type\":\"struct\",\"fields\":[{},{},{}]}}"}}}})",
        vectors ? R"("minReaderVersion":3,"minWriterVersion":7,"readerFeatures":["deletionVectors"],)"
                  R"("writerFeatures":["deletionVectors"])"
                : R"("minReaderVersion":1,"minWriterVersion":2)",
        vectors ? R"("delta.enableDeletionVectors":"true")" : "", column("id", "long"), column("ts", "long"),
        column("a", "string")));
  }

  void Append(const std::string& json) {
    const std::string path = fmt::format("other-{}.parquet", appended_++);
    WriteParquet(path, json);
    Commit(fmt::format(
        R"({{"add":{{"path":"{}","partitionValues":{{}},"size":{},"modificationTime":1,"dataChange":true}}}})", path,
        std::filesystem::file_size(folder_ / path)));
  }

  void BeforeEachCommit(const std::function<void()>& interfere) {
    storage_->put = [this, interfere](const std::string& path, std::string_view bytes) {
      if (path.ends_with(".json")) interfere();
      return storage_->real->PutIfAbsent(path, bytes);
    };
  }

  Result<AdoptReport> TryAdopt(const AdoptOptions& options) { return AdoptTable(storage_, options); }
  AdoptReport Adopt(const AdoptOptions& options = {.key = {"id"}, .order_by = "ts"}) {
    AdoptReport report = Must(TryAdopt(options));
    Reopen();
    return report;
  }

  int64_t ForeignFiles() const {
    return std::ranges::count_if(Must(TableState::Open(storage_))->Known()->snapshot->segments,
                                 [](const Segment& segment) { return segment.file->foreign; });
  }
  Lines Problems() const {
    Lines lines;
    for (const auto& problem : Must(table_->Check()).problems) lines.push_back(problem.message);
    return lines;
  }

  int appended_ = 0;
};

TEST_F(AdoptTest, ATableGetsAKeyAndKeepsItsFiles) {
  CreateForeign();
  Append(R"([[3,1,"c"],[1,1,"a"]])");
  Append(R"([[2,1,"b"]])");
  const auto files = Files(".parquet");
  const AdoptReport report = Adopt({.key = {"ID"}, .order_by = "ts"});
  EXPECT_EQ(std::tuple(report.files, report.rows, report.duplicate_keys, report.version), std::tuple(2, 3, 0, 3));
  EXPECT_THAT(report.changes, Contains(HasSubstr("the key (id) and the order column ts")));
  EXPECT_THAT(report.changes, testing::Each(testing::Not(HasSubstr("vacuum"))));
  EXPECT_EQ(Files(".parquet"), files);
  EXPECT_EQ(Files(".run").size(), 2);
  EXPECT_EQ(ForeignFiles(), 0);
  EXPECT_FALSE(Must(table_->Info()).write_ahead_log);
  EXPECT_EQ(Upsert(R"([[1,2,"A"],[3,0,"old"],[4,1,"d"]])"), "inserted 1, updated 1, stale 1");
  EXPECT_THAT(Scan(), ElementsAre("1,2,'A'", "2,1,'b'", "3,1,'c'", "4,1,'d'"));
  EXPECT_THAT(Problems(), IsEmpty());
}

TEST_F(AdoptTest, ADryRunWritesNothingAndSaysWhatARealOneDoes) {
  WriteParquet("a.parquet", R"([[1,1,"a"],[1,2,"b"]])");
  const auto files = Files();
  AdoptOptions options{.key = {"id"}, .sole_writer = true, .remove_duplicates = true, .dry_run = true};
  const AdoptReport dry = Must(TryAdopt(options));
  EXPECT_EQ(Files(), files);
  options.dry_run = false;
  const AdoptReport real = Adopt(options);
  EXPECT_EQ(dry.changes, real.changes);
  EXPECT_THAT(dry.examples, ElementsAre("id = 1 has 2 rows, in a.parquet"));
  EXPECT_THAT(Scan(), ElementsAre("1,2,'b'"));
}

TEST_F(AdoptTest, DuplicatesStayUntilAskedAndThenTheRowThatGetGaveIsKept) {
  CreateForeign();
  Append(R"([[1,9,"greatest"],[2,1,"old"],[3,1,"first"],[3,1,"last"],[4,1,"alone"]])");
  Append(R"([[1,1,"less"],[2,1,"new"],[1,2,"less"]])");
  const AdoptReport found = Adopt();
  EXPECT_EQ(std::pair(found.duplicate_keys, found.duplicate_rows), (std::pair<int64_t, int64_t>(3, 4)));
  EXPECT_EQ(Scan().size(), 8);
  const Lines winners{Get({1}), Get({2}), Get({3}), Get({4})};
  EXPECT_THAT(winners, ElementsAre("1,9,'greatest'", "2,1,'new'", "3,1,'last'", "4,1,'alone'"));

  EXPECT_EQ(Adopt({.remove_duplicates = true}).duplicate_rows, 4);
  EXPECT_EQ(Scan(), winners);
  const int64_t version = Version();
  EXPECT_THAT(Adopt({.remove_duplicates = true}).changes, IsEmpty());
  EXPECT_EQ(Version(), version);
}

TEST_F(AdoptTest, DuplicatesAreFoundAmongMoreKeysThanFitInMemory) {
  CreateForeign();
  for (const int step : {1, 7}) {
    std::string json;
    for (int i = 0; i < 7000; i += step) json += fmt::format(R"(,[{},{},"x"])", i * 7919 % 7000, step);
    Append("[" + json.substr(1) + "]");
  }
  const test::BudgetOverride budget(128 << 10);
  EXPECT_EQ(Adopt({.key = {"id"}, .remove_duplicates = true}).duplicate_keys, 1000);
  EXPECT_EQ(Scan().size(), 7000);
  EXPECT_EQ(Scan({.where = "ts = 7"}).size(), 1000);
}

TEST_F(AdoptTest, NullKeysAndOrderValuesAreRefusedByFileAndColumn) {
  WriteParquet("a.parquet", R"([[1,1,"a"],[2,null,null]])");
  EXPECT_THAT(TryAdopt({.key = {"a"}}),
              FailsWith(ErrorKind::kInvalidInput, "a.parquet, row 2: the key column 'a' is NULL"));
  EXPECT_THAT(TryAdopt({.key = {"id"}, .order_by = "ts"}), FailsWith(ErrorKind::kInvalidInput, "order column 'ts'"));
  EXPECT_THAT(TryAdopt({.key = {"nope"}}), FailsWith(ErrorKind::kInvalidInput, "no column 'nope'"));
  EXPECT_THAT(TryAdopt({}), FailsWith(ErrorKind::kInvalidInput, "key"));
  EXPECT_EQ(Files().size(), 1);
}

TEST_F(AdoptTest, RunningAgainCanAddTheLogButNotChangeTheKey) {
  CreateForeign();
  Append(R"([[1,1,"a"]])");
  Adopt();
  EXPECT_THAT(TryAdopt({.key = {"a"}}), FailsWith(ErrorKind::kInvalidInput, "already has the key (id)"));
  EXPECT_THAT(TryAdopt({.order_by = "a"}), FailsWith(ErrorKind::kInvalidInput, "order column ts"));
  EXPECT_THAT(Adopt({.key = {"id"}, .sole_writer = true}).changes, ElementsAre(HasSubstr("write-ahead log")));
  EXPECT_FALSE(Must(Try(WriteKind::kUpsert, "", R"([[1,2,"b"]])")).version);
  EXPECT_EQ(Get({1}), "1,2,'b'");
}

TEST_F(AdoptTest, WritesNeedAKeyAndAnOrderValueThoughTheSchemaAllowsNull) {
  WriteParquet("a.parquet", R"([[1,1,"a"]])");
  for (const bool sole_writer : {false, true}) {
    Adopt({.key = {"id"}, .order_by = "ts", .sole_writer = sole_writer});
    for (const WriteKind kind : {WriteKind::kInsert, WriteKind::kUpsert}) {
      EXPECT_THAT(Try(kind, "", R"([[null,1,"x"]])"), FailsWith(ErrorKind::kInvalidInput, "NULL"));
      EXPECT_THAT(Try(kind, "", R"([[2,null,"x"]])"), FailsWith(ErrorKind::kInvalidInput, "NULL"));
      EXPECT_THAT(Try(kind, "ts,a", R"([[1,"x"]])"), FailsWith(ErrorKind::kInvalidInput, "id"));
      EXPECT_THAT(Try(kind, "id,a", R"([[2,"x"]])"), FailsWith(ErrorKind::kInvalidInput, "ts"));
      EXPECT_THAT(table_->Write(kind, Row{table_->schema(), {Value(), 1, Value()}}),
                  FailsWith(ErrorKind::kInvalidInput, "NULL"));
    }
    EXPECT_THAT(Scan(), ElementsAre("1,1,'a'"));
  }
}

TEST_F(AdoptTest, AFolderGivesItsPartitionsAndTheUnionOfItsSchemas) {
  WriteParquet("year=2024/code=007/a.parquet", R"([[1,null]])",
               {arrow::field("id", arrow::int32()), arrow::field("note", arrow::null())});
  WriteParquet("year=2025/code=a%2Fb/b", R"([["x",2,[5]]])",
               {arrow::field("note", arrow::utf8()), arrow::field("ID", arrow::int64()),
                arrow::field("a list", arrow::list(arrow::int8()))});
  WriteParquet("year=__HIVE_DEFAULT_PARTITION__/code=1/c.parquet", R"([[3]])", {arrow::field("id", arrow::uint8())});
  WriteParquet("_temporary/0/d.parquet", R"([[4,1,"hidden"]])");
  std::ofstream(folder_ / "_SUCCESS") << "done";
  std::ofstream(folder_ / "year=2024/code=007/.a.parquet.crc") << "crc";
  EXPECT_THAT(Adopt({.key = {"id"}}).changes, Contains("Partition it by year bigint, code string."));
  EXPECT_THAT(table_->schema()->field_names(), ElementsAre("id", "note", "a list", "year", "code"));
  EXPECT_THAT(Scan({.columns = {"id", "note", "year", "code"}}),
              ElementsAre("1,NULL,2024,'007'", "2,'x',2025,'a/b'", "3,NULL,NULL,'1'"));
  EXPECT_EQ(Upsert("id,year", "[[2,2026]]"), "updated 1");
  EXPECT_THAT(Get({2}), AllOf(HasSubstr("5"), HasSubstr("2026,'a/b'")));
  EXPECT_THAT(Problems(), IsEmpty());
}

TEST_F(AdoptTest, AFolderThatIsNotOneTableIsRefusedByFile) {
  const AdoptOptions options{.key = {"id"}};
  EXPECT_THAT(TryAdopt(options), FailsWith(ErrorKind::kNotFound, "neither a table nor"));
  WriteParquet("a.parquet", R"([[1,1,"a"]])");
  const auto refuses = [&](const std::string& path, const std::string& cause) {
    const Status status = TryAdopt(options).status();
    EXPECT_THAT(status.message(), AllOf(HasSubstr(path), HasSubstr(cause)));
    std::filesystem::remove(folder_ / path);
  };
  WriteParquet("b.parquet", R"([["2"]])", {arrow::field("id", arrow::utf8())});
  refuses("b.parquet", "column 'id': it is string here, and bigint");
  WriteParquet("day=1/b.parquet", R"([[2,1,"a"]])");
  refuses("day=1/b.parquet", "different partition columns");
  WriteParquet("b.parquet", "[[2,1]]",
               {arrow::field("id", arrow::int64()), arrow::field("at", arrow::timestamp(arrow::TimeUnit::NANO))});
  refuses("b.parquet", "'at'");
  std::ofstream(folder_ / "notes.txt") << "Not a Parquet file.";
  refuses("notes.txt", "cannot be read as Parquet");
  WriteParquet("inner/_delta_log/0.checkpoint.parquet", "[]");
  refuses("inner/_delta_log/0.checkpoint.parquet", "not a plain folder");
  EXPECT_EQ(Files().size(), 1);
}

TEST_F(AdoptTest, RowsThatAnotherEngineCommitsMeanwhileAreExaminedToo) {
  CreateForeign();
  Append(R"([[1,1,"old"]])");
  BeforeEachCommit([&] {
    if (appended_ == 1) Append(R"([[1,2,"new"]])");
  });
  EXPECT_EQ(Adopt().duplicate_keys, 1);
  EXPECT_EQ(Get({1}), "1,2,'new'");
}

TEST_F(AdoptTest, AnEngineThatKeepsAppendingDoesNotStarveIt) {
  CreateForeign();
  BeforeEachCommit([&] {
    if (appended_ < 6) Append(fmt::format(R"([[{},{},"x"]])", appended_ % 5, appended_));
  });
  Adopt();
  EXPECT_EQ(Get({0}), "0,5,'x'");
}

TEST_F(AdoptTest, AWriteThatAnotherEngineOvertakesSettlesTheKeyAgain) {
  CreateForeign();
  Append(R"([[1,1,"a"],[2,1,"b"]])");
  Adopt();
  BeforeEachCommit([&] {
    if (appended_ == 1) Append(R"([[2,9,"theirs"],[1,2,"theirs"],[3,1,"c"]])");
  });
  EXPECT_EQ(Upsert(R"([[1,5,"ours"],[2,5,"ours"]])"), "updated 1, stale 1");
  EXPECT_THAT(Scan(), ElementsAre("1,5,'ours'", "2,9,'theirs'", "3,1,'c'"));
}

TEST_F(AdoptTest, CompactionTakesOtherEnginesFilesButNotThoseWithDuplicates) {
  CreateForeign();
  Append(R"([[5,1,"e"],[1,1,"a"]])");
  Append(R"([[2,1,"old"]])");
  Adopt();
  Append(R"([[2,1,"new"],[9,1,"i"]])");
  Append(R"([[7,1,"g"],[3,1,"c"]])");
  Upsert(R"([[4,1,"d"]])");
  const Lines rows = Scan();
  const CompactReport report = Must(table_->Compact());
  EXPECT_EQ(std::pair(report.files_removed, report.files_added), (std::pair<int64_t, int64_t>(3, 1)));
  EXPECT_EQ(Scan(), rows);
  EXPECT_EQ(Get({2}), "2,1,'new'");

  Adopt({.remove_duplicates = true});
  Must(table_->Compact());
  EXPECT_THAT(LinesOf(table_->Scan({.columns = {"id"}})), ElementsAre("1", "2", "3", "4", "5", "7", "9"));
  EXPECT_EQ(ForeignFiles(), 0);
  EXPECT_THAT(Problems(), IsEmpty());
}

TEST_F(AdoptTest, UpkeepGoesOnAfterOtherEnginesCommits) {
  CreateForeign();
  Adopt();
  Append(R"([[0,1,"old"]])");
  for (int id = 12; id >= 0; --id) Append(fmt::format(R"([[{},1,"x"]])", id));
  Upsert(R"([[20,1,"ours"]])");
  const Lines rows = Scan();
  table_.reset();
  Reopen();
  EXPECT_EQ(Must(table_->Info()).files, 3);
  EXPECT_EQ(Scan(), rows);
  EXPECT_EQ(Get({0}), "0,1,'x'");
}

TEST_F(AdoptTest, ACompactionThatAnotherEngineOvertakesChangesNoAnswer) {
  CreateForeign();
  Append(R"([[2,1,"b"],[1,1,"old"]])");
  Adopt();
  BeforeEachCommit([&] {
    if (appended_ == 1) Append(R"([[1,1,"new"]])");
  });
  Must(table_->Compact());
  EXPECT_EQ(Get({1}), "1,1,'new'");
}

TEST_F(AdoptTest, ARewriteOfAnOlderFileDoesNotMakeItsDuplicatesWin) {
  CreateForeign(/*vectors=*/false);
  Append(R"([[1,1,"old"],[7,1,"g"]])");
  Append(R"([[1,1,"new"],[2,1,"old"]])");
  Append(R"([[2,1,"new"]])");
  Append(R"([[3,1,"c"]])");
  Adopt({.key = {"id"}});
  EXPECT_EQ(Delete("id", "[[7]]"), "deleted 1");
  Reopen();
  EXPECT_THAT((Lines{Get({1}), Get({2})}), ElementsAre("1,1,'new'", "2,1,'new'"));
  EXPECT_EQ(Scan().size(), 5);

  Adopt({.remove_duplicates = true});
  EXPECT_THAT(Scan(), ElementsAre("1,1,'new'", "2,1,'new'", "3,1,'c'"));
  EXPECT_THAT(Files(".bin"), IsEmpty());
}

TEST_F(AdoptTest, ALaterNullKeyIsAnErrorUntilItsRowIsDeleted) {
  CreateForeign();
  Adopt();
  Append(R"([[0,1,"zero"],[null,9,"null"]])");
  EXPECT_THAT(table_->Get(std::vector<Value>{0}),
              FailsWith(ErrorKind::kCorrupt, "other-0.parquet holds NULL in column 'id'"));
  EXPECT_THAT(table_->Compact(), FailsWith(ErrorKind::kInvalidInput, "other-0.parquet, row 2"));
  EXPECT_EQ(Scan().size(), 2);
  EXPECT_EQ(Must(table_->DeleteWhere("id is null")).deleted, 1);
  Must(table_->Compact());
  EXPECT_EQ(Get({0}), "0,1,'zero'");
  Delete("id", "[[0]]");
  EXPECT_EQ(Upsert(R"([[0,2,"again"]])"), "inserted 1");  // The NULL key left no tombstone.
}

TEST_F(AdoptTest, ATableThatLechweMadeWithoutAKeyMayHoldDuplicates) {
  Create({arrow::field("id", arrow::int64()), arrow::field("a", arrow::utf8())}, {});
  Must(Try(WriteKind::kInsert, "", R"([[2,"b"],[1,"old"],[1,"new"]])"));
  EXPECT_EQ(Must(TryAdopt({.key = {"id"}})).duplicate_rows, 1);
  EXPECT_EQ(Get({1}), "1,'new'");  // Through the handle from before.
  Upsert(R"([[1,"one"]])");
  EXPECT_THAT(Scan(), ElementsAre("1,'one'", "2,'b'"));
}

TEST_F(AdoptTest, ATableWithoutAKeyIsCompactedOnlyWhenAsked) {
  CreateForeign(/*vectors=*/false);
  for (int i = 0; i < 12; ++i) Append(fmt::format(R"([[{},null,"x"]])", 5 - i % 3));
  Reopen();
  const Lines rows = Scan();
  EXPECT_EQ(Must(table_->Compact()).files_removed, 12);
  EXPECT_EQ(Must(table_->Compact()).files_removed, 0);
  EXPECT_EQ(Must(table_->Compact({.cluster_by = {"id"}})).files_removed, 1);
  EXPECT_EQ(LinesOf(table_->Scan()), rows);
  // That Lechwe wrote the file says nothing of a key that comes later.
  EXPECT_EQ(Adopt({.key = {"id"}}).duplicate_rows, 9);
  EXPECT_EQ(ForeignFiles(), 1);
}

}  // namespace
}  // namespace lechwe
