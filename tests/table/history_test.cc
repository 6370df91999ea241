// Reading earlier versions, and restoring them.
#include <fmt/format.h>
#include <sys/wait.h>
#include <unistd.h>

#include <thread>

#include "table/fixture.h"
#include "table/table_state.h"

namespace lechwe {
namespace {

using testing::IsEmpty;
using testing::SizeIs;
using enum SchemaChange::Kind;

Value Int(int64_t value) { return value; }

class HistoryFixture : public TableTest {
 protected:
  void CreatePairs(CreateOptions options = {{"id"}}) {
    options.properties["lechwe.autoCompact"] = "false";
    Create({arrow::field("id", arrow::int64()), arrow::field("v", arrow::utf8())}, options);
  }
  void Commit(const std::string& json) { Upsert("", json, {.commit = true}); }
  int64_t Change(std::vector<SchemaChange> changes) const {
    return Must(OtherHandle()->Alter({.columns = std::move(changes)}));
  }
  // Versions 1 and 2.
  void CreateTwoVersions() {
    CreatePairs();
    Commit(R"([[1, "a"], [2, "b"], [3, "c"]])");
    Commit(R"([[1, "z"], [4, "d"]])");
  }

  Result<std::shared_ptr<Table>> Open(const OpenOptions& options) const { return Table::Open(folder_.path(), options); }
  Lines RowsAt(const OpenOptions& options) const { return Sorted(LinesOf(Must(Open(options))->Scan())); }

  static void VacuumAll(Table& table) {
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
    Must(table.Vacuum({.retain = std::chrono::milliseconds(0), .force = true}));
  }

  // By scan and by index, on this handle and on a new one.
  void ExpectRows(const Lines& rows) const {
    for (const auto& table : {table_, OtherHandle()}) {
      EXPECT_EQ(Sorted(LinesOf(table->Scan())), rows);
      EXPECT_EQ(Sorted(LinesOf(table->Scan({.keys = KeyRange()}))), rows);
      EXPECT_THAT(Must(table->Check()).problems, IsEmpty());
    }
  }

  const Lines first_{"1,'a'", "2,'b'", "3,'c'"};
  const Lines second_{"1,'z'", "2,'b'", "3,'c'", "4,'d'"};
};

using DeltaHistoryTest = HistoryFixture;
using HistoryTest = OfEachKind<HistoryFixture>;
INSTANTIATE_TEST_SUITE_P(, HistoryTest, test::DeltaAndHudi(), test::NameOfKind);

TEST_P(HistoryTest, AnEarlierVersionAnswersEveryReadAndSeesNoLaterWrite) {
  logs_ = true;
  CreateTwoVersions();
  const auto past = Must(Open({1}));
  Must(table_->Compact());
  Upsert(R"([[2, "waits in the log"]])");
  EXPECT_EQ(Sorted(LinesOf(past->Scan())), first_);
  EXPECT_EQ(LineOf(*Must(past->Get(std::array{Int(2)}))), "2,'b'");
  EXPECT_EQ(Must(past->Get(std::array{Int(4)})), nullptr);
  EXPECT_EQ(LinesOf(past->Scan({.keys = KeyRange{{Int(1)}, {Int(3)}}})), (Lines{"1,'a'", "2,'b'"}));
  EXPECT_EQ(Must(past->Info()).version, 1);
  EXPECT_EQ(Must(past->Info()).rows, 3);
  const CheckReport check = Must(past->Check());
  EXPECT_EQ(check.version, 1);
  EXPECT_THAT(check.problems, IsEmpty());
  EXPECT_THAT(LinesOf(past->Changes({})), SizeIs(3));
  EXPECT_EQ(RowsAt({Version()}), second_);
}

TEST_P(HistoryTest, AnEarlierVersionRefusesEveryChange) {
  logs_ = true;
  CreateTwoVersions();
  Upsert(R"([[2, "waits in the log"]])");
  const auto files = Files();
  for (const int64_t version : {1, 2}) {
    const auto past = Must(Open({version}));
    const auto refused = FailsWith(ErrorKind::kInvalidInput, "for reading only");
    EXPECT_THAT(past->Upsert(Batch("", R"([[9, "x"]])")), refused);
    EXPECT_THAT(past->Write(WriteKind::kUpsert, Row{past->schema(), {Int(9), Value()}}), refused);
    EXPECT_THAT(past->Alter({.set = {{"a", "b"}}}), refused);
    EXPECT_THAT(past->Compact(), refused);
    EXPECT_THAT(past->Restore(0), refused);
    EXPECT_THAT(past->DeleteWhere("true"), refused);
    EXPECT_THAT(past->Tag("x"), refused);
    EXPECT_THAT(past->Vacuum(), refused);
    EXPECT_EQ(Must(past->Flush()), version);
  }
  EXPECT_EQ(Files(), files);
}

TEST_P(HistoryTest, AForkedChildStaysAtTheVersion) {
#ifdef __SANITIZE_THREAD__
  GTEST_SKIP() << "Arrow's jemalloc takes more locks before a fork than TSan can track";
#endif
  CreateTwoVersions();
  const auto past = Must(Open({1}));
  const pid_t child = fork();
  if (child == 0) _exit(Sorted(LinesOf(past->Scan())) == first_ && !past->Compact().ok() ? 0 : 1);
  int status = -1;
  ASSERT_EQ(waitpid(child, &status, 0), child);
  EXPECT_EQ(status, 0);
}

TEST_P(HistoryTest, ATimeMeansTheNewestVersionCommittedByThen) {
  CreatePairs();
  Commit(R"([[1, "a"]])");
  std::this_thread::sleep_for(std::chrono::milliseconds(2));
  Commit(R"([[1, "b"]])");
  const int64_t second = *Must(table_->History(1))[0].unix_millis;
  EXPECT_EQ(RowsAt({.as_of_millis = second - 1}), Lines{"1,'a'"});
  EXPECT_EQ(RowsAt({.as_of_millis = second}), Lines{"1,'b'"});
  EXPECT_THAT(Open({.as_of_millis = 0}), FailsWith(ErrorKind::kNotFound, "did not exist"));
}

TEST_P(HistoryTest, AVersionThatDoesNotExistIsRefused) {
  CreateTwoVersions();
  EXPECT_THAT(Open({3}), FailsWith(ErrorKind::kNotFound, "no version 3; the newest is 2"));
  EXPECT_THAT(Open({-1}), FailsWith(ErrorKind::kNotFound, "no version -1"));
  EXPECT_THAT(Open({.tag = "x"}), FailsWith(ErrorKind::kNotFound, "no tag"));
  EXPECT_THAT(Open({.version = 1, .tag = "x"}), FailsWith(ErrorKind::kInvalidInput, "only one"));
  EXPECT_THAT(table_->Restore(3), FailsWith(ErrorKind::kNotFound, "no version 3"));
}

TEST_P(HistoryTest, AVersionThatHasLostAFileIsNoLongerAvailable) {
  CreateTwoVersions();
  const auto state = Must(TableState::Open(storage_));
  Lines needed = Must(state->format().RowFiles(*state->Known()->snapshot));
  for (std::string& path : needed) path = folder_ / path;
  ASSERT_THAT(needed, SizeIs(GetParam().mode == Mode::kMergeOnRead ? 3 : 2));
  const int64_t version = Must(table_->Compact()).version;
  for (const std::string& path : needed) {
    std::filesystem::rename(path, path + ".away");
    EXPECT_THAT(Open({2}), FailsWith(ErrorKind::kNotFound, "no longer available")) << path;
    EXPECT_THAT(table_->Restore(2), FailsWith(ErrorKind::kNotFound, "no longer available")) << path;
    std::filesystem::rename(path + ".away", path);
  }
  EXPECT_EQ(Version(), version);
}

TEST_P(HistoryTest, BelowTheHorizonOnlyATaggedVersionIsAvailable) {
  CreateTwoVersions();
  Must(table_->Tag("first", 1));
  Must(table_->Compact());
  VacuumAll(*table_);
  EXPECT_THAT(Open({2}), FailsWith(ErrorKind::kNotFound, "no longer available"));
  EXPECT_THAT(table_->Restore(2), FailsWith(ErrorKind::kNotFound, "no longer available"));
  EXPECT_EQ(RowsAt({.tag = "first"}), first_);
  EXPECT_THAT(Must(table_->History()),
              testing::Contains(testing::AllOf(testing::Field(&HistoryEntry::version, 1),
                                               testing::Field(&HistoryEntry::tags, Lines{"first"}))));
  Must(table_->Restore(1));
  ExpectRows(first_);
}

TEST_P(HistoryTest, ARestoreThatAVacuumOvertakesIsRefused) {
  CreateTwoVersions();
  Must(table_->Compact());
  // A vacuum on another machine does not see this one's locks.
  storage_->put = [&](const std::string& path, std::string_view bytes) {
    if (IsCommitPath(path)) {
      std::filesystem::remove_all(folder_ / IndexFolder());
      VacuumAll(*OtherHandle());
    }
    return storage_->real->PutIfAbsent(path, bytes);
  };
  EXPECT_THAT(table_->Restore(1), FailsWith(ErrorKind::kNotFound, "no longer available"));
  ExpectRows(second_);
}

TEST_F(DeltaHistoryTest, ARestoreBringsBackColumnsAndNoLaterColumnTakesTheirValues) {
  using Kind = SchemaChange::Kind;
  CreateTwoVersions();
  Must(table_->Alter({.columns = {{Kind::kRename, {"id"}, nullptr, "key"}, {Kind::kAdd, {"w"}, arrow::utf8()}}}));
  Commit(R"([[2, "b", "w"]])");
  Must(table_->Alter({.columns = {{Kind::kDrop, {"v"}}}}));
  const auto last_id = [&] { return std::stoi(Must(table_->Info()).properties.at("delta.columnMapping.maxColumnId")); };
  const int used = last_id();
  Must(table_->Restore(1));
  EXPECT_EQ(Must(table_->Info()).key, Lines{"id"});
  ExpectRows(first_);
  Must(table_->Restore(3));
  EXPECT_EQ(table_->schema()->field_names(), (Lines{"key", "v", "w"}));
  EXPECT_GE(last_id(), used);
  Must(table_->Restore(5));
  Must(table_->Alter({.columns = {{Kind::kAdd, {"v"}, arrow::utf8()}}}));
  EXPECT_EQ(Upsert(R"([[3, "x", "y"]])"), "updated 1");
  ExpectRows({"1,NULL,NULL", "2,'w',NULL", "3,'x','y'", "4,NULL,NULL"});
}

TEST_P(HistoryTest, AColumnThatARestoreRemovedStartsEmptyWhenItIsAddedAgain) {
  CreateTwoVersions();
  Must(table_->Alter({.columns = {{kAdd, {"w"}, arrow::utf8()}}}));
  Commit(R"([[2, "b", "old"]])");
  EXPECT_EQ(Get({Int(2)}), "2,'b','old'");
  // A compaction that has copied the old values is under way.
  bool overtaken = false;
  Must(table_->Compact({.on_progress = [&](int64_t copied, int64_t /*total*/) {
    if (copied == 0 || std::exchange(overtaken, true)) return true;
    Must(OtherHandle()->Restore(2));
    Change({{kAdd, {"w"}, arrow::utf8()}});
    return true;
  }}));
  EXPECT_TRUE(overtaken);
  ExpectRows({"1,'z',NULL", "2,'b',NULL", "3,'c',NULL", "4,'d',NULL"});
  EXPECT_EQ(Get({Int(2)}), "2,'b',NULL");
  EXPECT_THAT(Scan({.where = "w = 'old'"}), IsEmpty());
  Commit(R"([[3, "c", "new"]])");
  Must(table_->Restore(4));
  ExpectRows({"1,'z',NULL", "2,'b','old'", "3,'c',NULL", "4,'d',NULL"});
}

TEST_P(HistoryTest, ARestoredColumnDoesNotTakeTheSettingsOfALaterOneOfItsName) {
  CreatePairs();
  Change({{kAdd, {"w"}, arrow::boolean()}});
  Must(table_->Restore(0));
  Must(table_->Alter({.set = {{"lechwe.encoding.w", "delta"}}, .columns = {{kAdd, {"w"}, arrow::int64()}}}));
  Must(table_->Restore(1));
  EXPECT_FALSE(Must(table_->Info()).properties.contains("lechwe.encoding.w"));
}

TEST_F(DeltaHistoryTest, InCopyOnWriteModeARestoreCopiesFilesThatHadDeadRows) {
  CreateTwoVersions();
  Must(table_->Alter({.columns = {{SchemaChange::Kind::kAdd, {"w"}, arrow::utf8()}}, .mode = Mode::kCopyOnWrite}));
  Delete("id", "[[2], [4]]");
  Must(table_->Restore(2));
  ExpectRows(second_);
  EXPECT_EQ(Must(table_->Info()).mode, Mode::kCopyOnWrite);
  EXPECT_EQ(Must(table_->Info()).dead_rows, 0);
  EXPECT_EQ(RowsAt({2}), second_);
}

TEST_F(DeltaHistoryTest, AVersionFromBeforeTheKeyReturnsWithItsDuplicatesButNotWithNullKeys) {
  CreatePairs({});
  Must(Try(WriteKind::kInsert, "", R"([[null, "n"]])"));
  Must(Try(WriteKind::kOverwrite, "", R"([[2, "b"], [1, "old"], [1, "a"]])"));
  Must(Table::Adopt(folder_.path(), {.key = {"id"}, .remove_duplicates = true}));
  EXPECT_THAT(table_->Restore(1), FailsWith(ErrorKind::kInvalidInput, "NULL"));
  Must(table_->Restore(2));
  EXPECT_EQ(Scan(), (Lines{"1,'a'", "1,'old'", "2,'b'"}));
  EXPECT_EQ(Upsert(R"([[1, "x"]])"), "updated 1");
  ExpectRows({"1,'x'", "2,'b'"});
}

TEST_P(HistoryTest, TheReadOptimizedViewLeavesOutTheLog) {
  logs_ = true;
  CreateTwoVersions();
  Delete("id", "[[1], [2], [3]]");
  EXPECT_EQ(Scan(), Lines{"4,'d'"});
  const bool has_logs = !IsDelta() && GetParam().mode == Mode::kMergeOnRead;  // Which it leaves out too.
  EXPECT_EQ(Scan({.read_optimized = true}), (has_logs ? Lines{"1,'a'", "2,'b'", "3,'c'", "4,'d'"} : second_));
}

TEST_P(HistoryTest, HistoryListsTheCommitsNewestFirst) {
  CreateTwoVersions();
  Must(table_->Restore(1));
  const std::vector<HistoryEntry> history = Must(table_->History());
  Lines commits;
  for (const HistoryEntry& entry : history) commits.push_back(fmt::format("{} {}", entry.version, entry.operation));
  const std::string upsert = IsDelta() ? "MERGE" : "UPSERT";
  EXPECT_EQ(commits, (Lines{"3 RESTORE", "2 " + upsert, "1 " + upsert, "0 CREATE TABLE"}));
  EXPECT_EQ(history[0].parameters.at("version"), "1");
  EXPECT_EQ(history[1].metrics.at("numTargetRowsUpdated"), "1");
  EXPECT_THAT(Must(table_->History(2)), SizeIs(2));
  EXPECT_THAT(table_->History(-1), FailsWith(ErrorKind::kInvalidInput, "negative"));
}

TEST_P(HistoryTest, ARestoreIsANewVersionThatCanBeUndoneAndInDeltaCopiesNoRows) {
  CreateTwoVersions();
  const auto data_files = Files(".parquet");
  const RestoreReport report = Must(table_->Restore(1));
  EXPECT_EQ(std::tie(report.files_restored, report.files_removed, report.rows, report.version),
            std::tuple(1, IsDelta() ? 1 : 2, 3, 3));
  ExpectRows(first_);
  EXPECT_EQ(RowsAt({2}), second_);
  Must(table_->Restore(2));
  ExpectRows(second_);
  Must(table_->Restore(0));
  ExpectRows({});
  if (IsDelta()) {
    EXPECT_EQ(Files(".parquet"), data_files);
  }
}

TEST_P(HistoryTest, RowsThatReturnAreFoundAndReplacedWhateverWasCachedOrIndexed) {
  for (const std::string index : {"record", "bloom"}) {
    std::filesystem::remove_all(folder_.path());
    CreatePairs({{"id"}, "", {{"lechwe.index", index}}});
    Commit(R"([[1, "a"], [2, "b"], [3, "c"]])");
    Delete("id", "[[1]]");
    Must(table_->Restore(1));
    Delete("id", "[[2]]");
    const auto other = OtherHandle();
    EXPECT_EQ(Must(other->Get(std::array{Int(2)})), nullptr);
    Must(table_->Restore(2));  // As many dead rows, but others.
    EXPECT_EQ(LineOf(*Must(other->Get(std::array{Int(2)}))), "2,'b'");
    EXPECT_EQ(Get({Int(1)}), "absent");
    Must(table_->Compact());
    Must(table_->Restore(1));
    EXPECT_EQ(Upsert(R"([[1, "x"], [4, "y"]])"), "inserted 1, updated 1");
    ExpectRows({"1,'x'", "2,'b'", "3,'c'", "4,'y'"});
  }
}

TEST_P(HistoryTest, ARestoreBringsBackTheTombstonesOfItsVersion) {
  CreateEvents();
  Delete("id,ts", "[[1, 10]]");
  Delete("id,ts", "[[2, 10]]");
  Must(table_->Compact({.purge_tombstones = true}));
  Must(table_->Restore(1));
  Reopen();
  EXPECT_EQ(Upsert("id,ts", "[[1, 5], [2, 5]]"), "inserted 1, stale 1");
  Must(table_->Restore(0));
  EXPECT_EQ(Upsert("id,ts", "[[1, 5]]"), "inserted 1");
}

TEST_P(HistoryTest, WriterMarksSettingsAndTheLogDoNotGoBack) {
  logs_ = true;
  CreateTwoVersions();
  Must(table_->Alter({.set = {{"owner", "me"}}}));
  Upsert("", R"([[7, "logged"]])", {.mark = WriterMark{"job", 5}});
  const RestoreReport report = Must(table_->Restore(1));
  Reopen();
  ExpectRows(first_);
  EXPECT_THAT(RowsAt({report.version - 1}), testing::Contains("7,'logged'"));
  EXPECT_EQ(Upsert("", R"([[7, "logged"]])", {.mark = WriterMark{"job", 5}}), "already applied");
  EXPECT_EQ(Must(table_->Info()).properties.at("owner"), "me");
}

TEST_P(HistoryTest, ADroppedRangeReturnsWithItsRows) {
  CreatePairs({.key = {"id"}, .ranges = {{Int(0), Int(10)}, {Int(10), Int(20)}}});
  Commit(R"([[1, "a"], [11, "b"]])");
  Must(table_->Alter({.drop_ranges = {{Int(0), Int(10)}}}));
  Must(table_->Restore(1));
  EXPECT_EQ(Upsert(R"([[2, "c"]])"), "inserted 1");
  ExpectRows({"1,'a'", "11,'b'", "2,'c'"});
}

TEST_F(DeltaHistoryTest, AnAppendOnlyTableRefusesARestoreThatRemovesRows) {
  CreatePairs({{"id"}, "", {{"delta.appendOnly", "true"}}});
  Commit(R"([[1, "a"]])");
  EXPECT_THAT(table_->Restore(0), FailsWith(ErrorKind::kUnsupported, "delta.appendOnly"));
}

TEST_P(HistoryTest, ACompactionThatARestoreOvertakesChangesNoAnswer) {
  CreateTwoVersions();
  Commit(R"([[5, "e"]])");
  for (const auto& [version, rows] : {std::pair(2, second_), {1, first_}}) {
    Must(table_->Restore(3));
    bool restored = false;
    Must(table_->Compact({.on_progress = [&](int64_t copied, int64_t /*total*/) {
      // NOLINTNEXTLINE(modernize-type-traits): it takes `version` for a trait.
      if (copied > 0 && !std::exchange(restored, true)) Must(OtherHandle()->Restore(version));
      return true;
    }}));
    EXPECT_TRUE(restored);
    ExpectRows(rows);
  }
}

TEST_P(HistoryTest, ALargeWriteThatARestoreOvertakesReplacesTheRowsThatReturned) {
  constexpr int kRows = 300'000;
  CreateTwoVersions();
  Delete("id", "[[2]]");
  std::string json;
  for (int id = 0; id < kRows; ++id) json += fmt::format(R"(,[{}, "large"])", id);
  bool restored = false;
  const auto restore = [&](const WriteProgress& progress) {
    if (progress.rows_applied > 0 && !std::exchange(restored, true)) Must(OtherHandle()->Restore(1));
    return true;
  };
  EXPECT_EQ(Upsert("", "[" + json.substr(1) + "]", {.on_progress = restore}),
            fmt::format("inserted {}, updated 3", kRows - 3));
  EXPECT_TRUE(restored);
  EXPECT_EQ(Must(table_->Info()).rows, kRows);
  EXPECT_THAT(Must(table_->Check()).problems, IsEmpty());
}

// The rows of the write stay in memory, or are applied as they arrive.
class OvertakenWriteTest : public HistoryFixture, public testing::WithParamInterface<int> {
 protected:
  // Writes the same values to the keys from 100 on, and calls `overtake` once all have been read.
  Status Send(const std::string& columns, const std::string& values, const std::function<void()>& overtake) {
    std::vector<InputBatch> batches;
    for (int id = 100; id < 100 + GetParam(); id += 2) {
      // Sliced, so that its arrays have offsets.
      const std::string json = fmt::format("[[0, {0}], [{1}, {0}], [{2}, {0}]]", values, id, id + 1);
      batches.push_back({Batch("id," + columns, json)->Slice(1)});
    }
    auto source = std::make_unique<BatchList>(batches);
    source->before_next = [&](size_t next) {
      if (next == batches.size()) overtake();
      return Status::OK();
    };
    return table_->Upsert(Rows(std::move(source))).status();
  }
  std::function<void()> Restoring(int64_t version) const {
    return [this, version] { Must(OtherHandle()->Restore(version)); };
  }
  void ExpectWritten(const Lines& columns, const std::string& line) const {
    EXPECT_EQ(Scan({.columns = columns, .where = "id >= 100"}), Lines(GetParam(), line));
    EXPECT_THAT(Must(table_->Check()).problems, IsEmpty());
  }

  const test::BudgetOverride small_{128 << 10};
  const std::shared_ptr<arrow::DataType> pair_ =
      arrow::struct_({arrow::field("x", arrow::int8()), arrow::field("y", arrow::int8())});
};

INSTANTIATE_TEST_SUITE_P(Rows, OvertakenWriteTest, testing::Values(2, 2000));

TEST_P(OvertakenWriteTest, ValuesStayWithTheirColumnsAndFieldsWhenARestoreExchangesTheNames) {
  logs_ = true;
  CreatePairs();
  const int64_t before = Change({{kAdd, {"w"}, arrow::utf8()},
                                 {kAdd, {"s"}, pair_},
                                 {kAdd, {"l"}, arrow::list(pair_)},
                                 {kAdd, {"m"}, arrow::map(arrow::utf8(), pair_)}});
  const auto exchange = [&](const Lines& parent, const char* a, const char* b) {
    for (const auto& [from, to] : {std::pair(a, "t"), {b, a}, {"t", b}}) {
      Lines path = parent;
      path.emplace_back(from);
      Change({{kRename, path, nullptr, to}});
    }
  };
  exchange({}, "v", "w");
  for (const Lines& parent : {Lines{"s"}, {"l", "element"}, {"m", "value"}}) exchange(parent, "x", "y");
  Reopen();
  Must(Send("w,v,s,l,m", R"("first", "second", [1, 2], [null, [3, 4]], [["k", [5, 6]]])", Restoring(before)));
  ExpectWritten({"v", "w", "s", "l"}, "'first','second',{x: 1, y: 2},[NULL, {x: 3, y: 4}]");
  EXPECT_THAT(Scan({.where = "m['k'].x = 5"}), SizeIs(GetParam()));
}

TEST_P(OvertakenWriteTest, ItFailsIfARestoreRemovesAColumnForWhichItHasValues) {
  CreatePairs();
  const int64_t narrow = Change({{kAdd, {"s"}, pair_}});
  const int64_t wide = Change({{kAdd, {"w"}, arrow::utf8()}, {kAdd, {"s", "z"}, arrow::int8()}});
  const auto send = [&](const std::string& values) {
    Must(table_->Restore(wide));
    return Send("s,w", values, Restoring(narrow));
  };
  EXPECT_THAT(send(R"(null, "lost")"), FailsWith(ErrorKind::kInvalidInput, "a restore removed column 'w'"));
  EXPECT_THAT(send("[1, 2, 3], null"), FailsWith(ErrorKind::kInvalidInput, "a restore removed column 's.z'"));
  ExpectRows({});
  Must(send("null, null"));
  Must(send("[1, 2, null], null"));
  ExpectWritten({"s"}, "{x: 1, y: 2}");
}

TEST_P(OvertakenWriteTest, AnotherColumnOfTheSameNameDoesNotGetItsValues) {
  CreatePairs();
  Must(table_->Alter({.columns = {{kAdd, {"w"}, arrow::utf8()}}}));
  const auto add_again = [&] {
    Restoring(0)();
    Change({{kAdd, {"w"}, arrow::utf8()}});
  };
  EXPECT_THAT(Send("w", R"("lost")", add_again), FailsWith(ErrorKind::kInvalidInput, "removed column 'w'"));
  EXPECT_THAT(Send("w", R"("lost")", Restoring(1)), FailsWith(ErrorKind::kInvalidInput, "removed column 'w'"));
  ExpectRows({});
}

TEST_P(OvertakenWriteTest, ANestedFieldThatIsDroppedAndAddedAgainStartsEmpty) {
  CreatePairs();
  Must(table_->Alter({.columns = {{kAdd, {"s"}, pair_}}}));
  Must(Send("s", "[1, 2]", [&] { Change({{kDrop, {"s", "y"}}, {kAdd, {"s", "y"}, arrow::int8()}}); }));
  ExpectWritten({"s"}, "{x: 1, y: NULL}");
}

TEST_P(OvertakenWriteTest, ItKeepsTheValuesAndTakesTheTypesAndDefaultsThatComeBack) {
  CreatePairs();
  Must(table_->Alter({.columns = {{kAdd, {"n"}, arrow::int8()}, {kSetDefault, {"v"}, nullptr, "'then'"}}}));
  Commit(R"([[100, "stored", 0]])");
  Must(table_->Alter({.columns = {{kDrop, {"v"}}, {kWiden, {"n"}, arrow::int64()}}}));
  EXPECT_THAT(Send("n", "1000", Restoring(2)), FailsWith(ErrorKind::kInvalidInput, "column 'n'"));
  Must(table_->Restore(3));
  Must(Send("n", "7", Restoring(2)));
  EXPECT_EQ(Scan({.where = "id < 102"}), (Lines{"100,'stored',7", "101,'then',7"}));

  Delete("id", "[[100]]");
  const int64_t before = Version();
  Must(table_->Alter({.columns = {{kSetDefault, {"v"}, nullptr, "'now'"}}}));
  Must(Send("n", "8", Restoring(before)));
  ExpectWritten({"v", "n"}, "'then',8");
}

}  // namespace
}  // namespace lechwe
