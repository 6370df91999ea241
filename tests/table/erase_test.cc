#include <arrow/io/file.h>
#include <arrow/scalar.h>
#include <parquet/arrow/reader.h>
#include <parquet/arrow/writer.h>

#include <thread>

#include "index/merged_run.h"
#include "table/cleanup_fixture.h"
#include "table/new_segments.h"

namespace lechwe {
namespace {

namespace fs = std::filesystem;
using testing::Contains;
using testing::ElementsAre;
using testing::EndsWith;
using testing::IsEmpty;

// The key, its partition, its order value and its other values all hold this.
constexpr std::string_view kSecret = "secret";

// Every string of a run's keys and order values, which are stored without their common prefixes.
std::string Decode(const Run& run) {
  OwnedEntries entries;
  Must(ReadEntries(run, entries));
  std::string text;
  for (const Keys* keys : {&entries.keys, &entries.orders}) {
    for (size_t i = 0; i < keys->size(); ++i) {
      for (int shift = 56; shift >= 0; shift -= 8) text += static_cast<char>((*keys)[i].head >> shift);
      text += (*keys)[i].tail;
    }
  }
  return text;
}

std::string DecodeParquet(const std::string& path) {
  parquet::ArrowReaderProperties on_this_thread;  // TSan cannot follow Arrow's own threads.
  on_this_thread.set_pre_buffer(false);
  parquet::arrow::FileReaderBuilder builder;
  Must(builder.Open(Must(arrow::io::ReadableFile::Open(path))));
  const auto reader = Must(builder.properties(on_this_thread)->Build());
  std::shared_ptr<arrow::Table> rows;
  Must(reader->ReadTable(&rows));
  std::string text;
  for (const auto& column : rows->columns()) {
    for (int64_t row = 0; row < column->length(); ++row) text += Must(column->GetScalar(row))->ToString();
  }
  return text;
}

class EraseFixture : public CleanupFixture {
 protected:
  void CreatePeople(Properties properties = {}, bool partitioned = true) {
    properties.try_emplace("lechwe.autoCompact", "false");
    properties.try_emplace("delta.checkpointInterval", "3");
    CreateOptions options{{"id"}, "seen", properties};
    if (partitioned) options.partition_by = {"town"};
    Create({arrow::field("id", arrow::utf8()), arrow::field("seen", arrow::utf8()), arrow::field("town", arrow::utf8()),
            arrow::field("note", arrow::utf8())},
           options);
  }

  // Leaves "secret-1" alive in one file and dead in another, and "secret-2" dead with a tombstone.
  void WriteHistory() {
    const WriteOptions commit{.commit = true};
    Upsert("", R"([["a", "1", "x", "n"], ["secret-1", "secret1", "x", "old secret"], ["z", "1", "y", "n"],
                   ["secret-2", "secret1", "y", "my secret"]])",
           commit);
    Upsert("", R"([["secret-1", "secret2", "secretville", "new secret"]])", commit);
    Must(Try(WriteKind::kDelete, "id,seen", R"([["secret-2", "secret3"], ["gone", "5"]])", commit));
    Upsert(R"([["secret-1", "secret4", "secretville", "last secret"], ["b", "1", "x", "n"]])");
  }
  const Lines kOthers{"'a','1','x','n'", "'b','1','x','n'", "'z','1','y','n'"};

  Result<EraseReport> Erase(Table& table) const {
    return table.Erase(Batch("id", R"([["secret-2"], ["secret-1"], ["secret-1"]])"));
  }

  // The paths under the folder that hold the secret, in their names, their bytes or what those decode to.
  static Lines Leaks(const std::string& location) {
    const auto storage = Must(OpenStorage(location));
    const auto state = Must(TableState::Open(storage));
    const RunFolder runs{storage, state->format().index_folder(), state->Known()->snapshot->definition};
    Lines owners;
    for (const StoredFile& file : Must(storage->ListAll())) {
      owners.push_back(runs.OwnerOf(file.path));
      owners.push_back(runs.OwnerOf(file.path + "#rows"));  // The rows of a Hudi log.
      owners.push_back(runs.table->id + " tombstones " + fs::path(file.path).stem().string());
    }
    const auto decode_run = [&](const std::string& path) {
      for (const std::string& owner : owners) {
        if (const auto run = Run::Open(Must(storage->Read(path)), owner, path); run.ok()) return Decode(**run);
      }
      return std::string(kSecret);  // Its segment has gone, so nothing can be said for it.
    };
    Lines leaks;
    for (const auto& entry : fs::recursive_directory_iterator(location)) {
      const std::string path = fs::relative(entry.path(), location);
      std::string text = path + (entry.is_regular_file() ? Contents(entry.path()) : "");
      if (path.ends_with(".parquet") && text.ends_with("PAR1")) text += DecodeParquet(entry.path());
      if (path.ends_with(".run") || path.ends_with(".tombstones")) text += decode_run(path);
      if (path.ends_with(".merged")) {
        const MergedRun run =
            Must(MergedRun::Open(runs, MergedRunId::OfFile(entry.path().filename().string()).value()));
        for (const auto& part : run.parts()) text += Decode(*part);
      }
      if (text.find(kSecret) != std::string::npos) leaks.push_back(path);
    }
    return leaks;
  }
  Lines Leaks() const { return Leaks(folder_.path()); }
};

using DeltaEraseTest = EraseFixture;
using EraseTest = OfEachKind<EraseFixture>;
INSTANTIATE_TEST_SUITE_P(, EraseTest, test::DeltaAndHudi(), test::NameOfKind);

TEST_P(EraseTest, NoFileHoldsTheKeysOrTheirValuesAfterwards) {
  logs_ = true;
  CreatePeople();
  WriteHistory();
  const std::string stray = IsDelta() ? "part-1.parquet" : "a-0_0-1-1_29990101000000000.parquet";
  Plant(IndexFolder() + "1.spill", "a secret");
  Plant("town=x/" + stray, "a secret");
  Plant("town=secretville/." + stray + ".crc");
  Plant(IsDelta() ? "_delta_log/.7.json.a-b.tmp" : ".hoodie/.lechwe/commits/.7.a-b.tmp", "a secret");
  Lines kinds{".parquet", ".run", ".tombstones", ".log", "town=secretville"};
  if (IsDelta()) {
    Plant("_delta_log/00000000000000000002.crc", "a secret");
    kinds.insert(kinds.end(), {".checkpoint.parquet", ".json", ".merged"});
  }
  for (const std::string& kind : kinds) EXPECT_THAT(Leaks(), Contains(EndsWith(kind)));

  const EraseReport report = Must(Erase(*table_));
  EXPECT_THAT(Leaks(), IsEmpty());
  EXPECT_EQ(report.rows, 1);
  if (IsDelta()) {
    EXPECT_EQ(report.files_rewritten, 3);
    EXPECT_THAT(Must(storage_->List("_delta_log/", "")),
                ElementsAre(EndsWith(Checkpoint(report.version).substr(11)), EndsWith(Entry(report.version).substr(11)),
                            "_last_checkpoint", "_lechwe"));
  }
  Reopen();
  EXPECT_EQ(Scan(), kOthers);
  EXPECT_EQ(Must(table_->Info()).oldest_version, report.version);
  EXPECT_THAT(RowsAt(report.version - 1), FailsWith(ErrorKind::kNotFound, "no longer available"));
  ExpectSound();

  for (int i = 2; i < 6; ++i) Upsert("", fmt::format(R"([["a", "{}", "x", "n"]])", i), {.commit = true});
  EXPECT_THAT(Leaks(), IsEmpty());
  EXPECT_EQ(Upsert(R"([["secret-2", "0", "x", "anew"], ["gone", "4", "x", "late"]])"), "inserted 1, stale 1");
}

TEST_P(EraseTest, ItWorksWithEveryKindOfTable) {
  for (const Properties& properties :
       {Properties{{"lechwe.index", "bloom"}}, Properties{{"delta.checkpointInterval", "1"}},
        Properties{{"delta.enableDeletionVectors", "false"}}, Properties{{"delta.enableChangeDataFeed", "true"}},
        Properties{{"delta.checkpointPolicy", "v2"}, {"delta.enableInCommitTimestamps", "true"}}}) {
    if (!IsDelta() && properties.begin()->first.starts_with("delta.")) continue;
    SCOPED_TRACE(properties.begin()->first);
    table_.reset();
    fs::remove_all(folder_.path());
    CreatePeople(properties);
    WriteHistory();
    Must(Erase(*table_));
    EXPECT_THAT(Leaks(), IsEmpty());
    Reopen();
    EXPECT_EQ(Scan(), kOthers);
    ExpectSound();
  }
}

TEST_P(EraseTest, WhatItRebuildsOfALostIndexGoesToo) {
  CreatePeople({}, false);
  WriteHistory();
  Reopen();
  fs::remove_all(folder_ / IndexFolder());
  Must(Erase(*table_));
  EXPECT_THAT(Leaks(), IsEmpty());
  EXPECT_EQ(Scan(), kOthers);
}

TEST_P(EraseTest, FilesThatSharedAMergedRunWithTheKeyKeepAnIndex) {
  CreatePeople();
  Upsert(R"([["a", "1", "x", "n"], ["secret-1", "1", "y", "n"]])");
  EXPECT_EQ(Must(Erase(*table_)).files_rewritten, 1);
  EXPECT_THAT(Leaks(), IsEmpty());
  ExpectSound();
}

TEST_F(DeltaEraseTest, AnAdoptedFileInNoOrderIsRewritten) {
  const auto rows = test::BatchOf({arrow::field("id", arrow::utf8()), arrow::field("note", arrow::utf8())},
                                  R"([["z", "n"], ["secret-1", "a secret"], ["a", "n"]])");
  const auto out = Must(arrow::io::FileOutputStream::Open(folder_ / "people.parquet"));
  Must(parquet::arrow::WriteTable(*Must(arrow::Table::FromRecordBatches({rows})), arrow::default_memory_pool(), out));
  Must(out->Close());
  Must(Table::Adopt(folder_.path(), {.key = {"id"}}));
  Reopen();
  EXPECT_EQ(Must(Erase(*table_)).rows, 1);
  EXPECT_THAT(Leaks(), IsEmpty());
  EXPECT_THAT(Scan(), ElementsAre("'a','n'", "'z','n'"));
  ExpectSound();
}

TEST_P(EraseTest, ATagBlocksItBeforeAnythingChanges) {
  logs_ = true;
  CreatePeople();
  Must(table_->Tag("audit"));
  WriteHistory();
  const auto before = Files();
  EXPECT_THAT(Erase(*table_), FailsWith(ErrorKind::kInvalidInput, "'audit' (version 0)"));
  EXPECT_EQ(Files(), before);
  Must(table_->DeleteTag("audit"));
  EXPECT_THAT(table_->Erase(Batch("id", "[]")), FailsWith(ErrorKind::kInvalidInput, "no keys"));
  EXPECT_THAT(table_->Erase(Batch("note", R"([["n"]])")), FailsWith(ErrorKind::kInvalidInput, "'id'"));
  Must(Erase(*table_));
}

TEST_P(EraseTest, OtherHandlesStopServingTheRowsAndLoseNoWrite) {
  for (const bool logs : {false, true}) {
    table_.reset();
    fs::remove_all(folder_.path());
    logs_ = logs;
    CreatePeople();
    WriteHistory();
    const auto reader = OtherHandle();
    const auto deleter = OtherHandle();
    const auto writer = OtherHandle();
    const std::vector<Value> key{std::string("secret-1")};
    ASSERT_NE(Must(reader->Get(key)), nullptr);
    Upsert(R"([["c", "1", "x", "n"]])");
    Must(Erase(*table_));

    EXPECT_EQ(Must(reader->Get(key)), nullptr);
    EXPECT_EQ(Must(deleter->Delete(Batch("id", R"([["c"]])"))).deleted, 1);
    Must(writer->Upsert(Batch("", R"([["d", "1", "x", "n"]])")));
    EXPECT_THAT(Sorted(LinesOf(OtherHandle()->Scan())),
                ElementsAre(kOthers[0], kOthers[1], "'d','1','x','n'", kOthers[2]));
  }
}

TEST_P(EraseTest, ALargeWriteInFlightIsAppliedAgain) {
  CreatePeople({}, false);
  WriteHistory();
  std::string rows = R"([["secret-1", "t"])";
  constexpr int kRows = 260 << 10;
  for (int i = 0; i < kRows; ++i) rows += fmt::format(R"(,["t{}", "1"])", i);
  bool erased = false;
  // By then it has copied the stored values of the key into a file of its own.
  storage_->before_lock = [&](const std::string& path) {
    if (path.ends_with("writers.lock") && !std::exchange(erased, true)) Must(Erase(*OtherHandle()));
  };
  Must(Try(WriteKind::kUpsert, "id,seen", rows + "]"));
  Reopen();
  EXPECT_EQ(Get({std::string("secret-1")}), "'secret-1','t',NULL,NULL");
  EXPECT_EQ(Must(table_->Info()).rows, kRows + 4);
  ExpectSound();
}

TEST_P(EraseTest, FilesFromBeforeItCannotBeCommitted) {
  CreatePeople({}, false);
  WriteHistory();
  const auto state = Must(TableState::Open(storage_));
  NewSegments files(*state, state->Known());
  files.Name({});
  Must(Erase(*table_));
  EXPECT_THAT(files.TryCommit(*Must(state->Newest()), {}), FailsWith(ErrorKind::kIo, "keys were erased"));
}

TEST_P(EraseTest, AFileBehindALinkIsNamedAndLeftAlone) {
  CreatePeople();
  WriteHistory();
  const test::TempFolder outside;
  fs::rename(folder_ / "town=y", outside / "y");
  fs::create_directory_symlink(outside / "y", folder_ / "town=y");
  EXPECT_THAT(Erase(*table_), FailsWith(ErrorKind::kOutcomeUnknown, "/town=y/"));
  EXPECT_THAT(Erase(*table_), FailsWith(ErrorKind::kOutcomeUnknown, "must be removed by hand"));
  EXPECT_EQ(Scan(), kOthers);
}

TEST_P(EraseTest, RunningItAgainAfterACrashFinishesTheJob) {
  CreatePeople();
  WriteHistory();
  const Lines everyone = Scan();
  // Whether it got through with so many changes to storage.
  const auto crash_after = [&](int allowed) {
    const test::TempFolder copy;
    fs::copy(folder_.path(), copy.path(), fs::copy_options::recursive);
    const auto storage = std::make_shared<test::WatchedStorage>(Must(OpenStorage(copy.path())));
    storage->Watch([left = allowed](const std::string& call, const std::string& /*path*/) mutable {
      if (call == "Create" || call == "PutIfAbsent" || call == "Replace" || call == "Remove") --left;
      return left >= 0 ? Status::OK() : Status::IOError("crashed");
    });
    const bool whole = Erase(*std::make_shared<Table>(Must(TableState::Open(storage)))).ok();
    const auto table = Must(Table::Open(copy.path()));
    EXPECT_THAT(Sorted(LinesOf(table->Scan())), testing::AnyOf(everyone, kOthers)) << allowed;
    Must(Erase(*table));
    EXPECT_THAT(Leaks(copy.path()), IsEmpty()) << allowed;
    EXPECT_EQ(Sorted(LinesOf(table->Scan())), kOthers) << allowed;
    return whole;
  };
  // Side by side, since each mostly waits.
  constexpr int kAtOnce = 16;
  std::atomic<bool> whole{false};
  for (int first = 0; !whole; first += kAtOnce) {
    std::vector<std::jthread> threads;
    threads.reserve(kAtOnce);
    for (int i = 0; i < kAtOnce; ++i) {
      threads.emplace_back([&, allowed = first + i] {
        if (crash_after(allowed)) whole = true;
      });
    }
  }
}

}  // namespace
}  // namespace lechwe
