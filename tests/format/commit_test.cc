#include <random>

#include "format/fixture.h"

namespace lechwe::delta {
namespace {

using arrow::field;
using testing::ElementsAre;
using testing::IsEmpty;
using testing::Pair;
using testing::SizeIs;
using CommitTest = DeltaTest;

TEST_F(CommitTest, EveryStoredTypeSurvivesReopening) {
  const arrow::FieldVector columns = {
      field("a", arrow::boolean()),
      field("b", arrow::int8()),
      field("c", arrow::int16()),
      field("d", arrow::int32(), false),
      field("e", arrow::float32()),
      field("f", arrow::float64()),
      field("g", arrow::decimal128(38, 4)),
      field("h\"\\é", arrow::utf8()),
      field("i", arrow::binary()),
      field("j", arrow::date32()),
      field("k", arrow::timestamp(arrow::TimeUnit::MICRO, "UTC")),
      field("l", arrow::list(field("element", arrow::timestamp(arrow::TimeUnit::MICRO)))),
      field("m", arrow::map(arrow::utf8(), arrow::struct_({field("x", arrow::int64())})))};
  Create({{"owner", "line\none"}}, columns);
  const SnapshotPtr loaded = Reopen();
  EXPECT_EQ(loaded->definition->schema->RemoveField(0).ValueOrDie()->ToString(), arrow::Schema(columns).ToString());
  EXPECT_EQ(loaded->definition->properties.at("owner"), "line\none");
  EXPECT_THAT(loaded->definition->key, ElementsAre(0));
  EXPECT_TRUE(loaded->writable.ok());
  EXPECT_THAT(Read(Entry(0)), HasSubstr(R"("readerFeatures":["deletionVectors","timestampNtz"])"));
}

TEST_F(CommitTest, ANewTableListsOnlyTheFeaturesThatItNeeds) {
  Create();
  EXPECT_THAT(Read(Entry(0)), HasSubstr(R"({"minReaderVersion":3,"minWriterVersion":7,"readerFeatures":)"
                                        R"(["deletionVectors"],"writerFeatures":["deletionVectors","invariants"]})"));
  EXPECT_THAT(Read(Entry(0)), HasSubstr(R"("delta.enableDeletionVectors":"true")"));
}

TEST_F(CommitTest, PropertiesThatCannotBeHonouredAreRefusedByName) {
  for (const auto& [name, value] : Properties{{"delta.enableIcebergCompatV2", "true"},
                                              {"delta.enableRowTracking", "true"},
                                              {"Delta.AppendOnly", "true"},
                                              {"delta.setTransactionRetentionDuration", "interval 1 day"}}) {
    EXPECT_THAT(TryCreate({{name, value}}), FailsWith(ErrorKind::kUnsupported, name));
  }
  EXPECT_THAT(TryCreate({{"delta.checkpointInterval", "0"}}), FailsWith(ErrorKind::kInvalidInput, "positive"));
  EXPECT_THAT(TryReopen(), FailsWith(ErrorKind::kNotFound, "no table"));
}

TEST_F(CommitTest, ATableIsNotCreatedOverAnotherEvenIfItsFirstEntryIsGone) {
  Create({{"delta.checkpointInterval", "1"}});
  EXPECT_THAT(TryCreate(), FailsWith(ErrorKind::kAlreadyExists, "already a table"));
  Add("a");
  RemoveEntriesThrough(1);
  EXPECT_THAT(TryCreate(), FailsWith(ErrorKind::kAlreadyExists, "already a table"));
}

TEST_F(CommitTest, TheDeadRowsOfOneCommitShareAFileAndWidenTheBounds) {
  Create();
  Commit({.added = {File("a", 4), File("sub/b 50%:é", 3)}});
  Commit({.deaths = {{0, Dead({1})}, {1, Dead({0, 2})}}});
  EXPECT_EQ(RowsOf(Reopen()), (LiveRows{{"a", {0, 2, 3}}, {"sub/b 50%:é", {1}}}));
  EXPECT_THAT(VectorFiles(), SizeIs(1));
  EXPECT_THAT(Read(Entry(2)), testing::StartsWith(R"({"commitInfo":)"));
  EXPECT_THAT(Read(Entry(2)), HasSubstr(R"(\"tightBounds\":false)"));
  EXPECT_THAT(Read(Entry(2)), Not(HasSubstr(R"(\"tightBounds\":true)")));
}

TEST_F(CommitTest, AFileWithNoLiveRowLeavesTheTableOrNeverEntersIt) {
  Create();
  Add("a", 2);
  Commit({.added = {{File("b", 2).file, Dead({0, 1})}, {File("c", 2).file, Dead({0})}}, .deaths = {{0, Dead({0, 1})}}});
  EXPECT_EQ(RowsOf(head_), (LiveRows{{"c", {1}}}));
  EXPECT_EQ(RowsOf(Reopen()), RowsOf(head_));
  EXPECT_THAT(Read(Entry(2)), Not(HasSubstr(R"("path":"b")")));
}

TEST_F(CommitTest, MarksAndTombstonesAreRecorded) {
  Create({}, {field("ts", arrow::int64())}, "ts");
  Commit({.marks = {WriterMark{"job \"1\"", 5}}, .tombstones = ManifestId{77}});
  for (const SnapshotPtr& snapshot : {head_, Reopen()}) {
    EXPECT_THAT(snapshot->writer_marks, ElementsAre(Pair("job \"1\"", 5)));
    EXPECT_EQ(snapshot->tombstones, ManifestId{77});
  }
}

TEST_F(CommitTest, ALostTombstoneTxnStopsWrites) {
  Create({}, {field("ts", arrow::int64())}, "ts");
  std::string entry = Read(Entry(0));
  Write(Entry(0), entry.replace(entry.find("lechwe.tombstones"), 6, "others"));
  EXPECT_THAT(format_->TryCommit(Reopen(), {}), FailsWith(ErrorKind::kCorrupt, "lechwe.tombstones"));
}

TEST_F(CommitTest, TheLoserOfARaceLeavesNothingBehind) {
  Create();
  Add("a");
  const SnapshotPtr base = head_;
  Add("b");
  EXPECT_EQ(Must(format_->TryCommit(base, {.deaths = {{0, Dead({0})}}})), nullptr);
  EXPECT_THAT(VectorFiles(), IsEmpty());
}

TEST_F(CommitTest, OnlyAnotherWritersEntrySettlesAnUnknownOutcome) {
  Create();
  Add("a");
  const auto commit_storing = [&](const std::optional<std::string>& other) {
    storage_->put = [&](const std::string& path, std::string_view bytes) -> Result<bool> {
      Write(path, other ? *other : bytes);
      return Error(ErrorKind::kOutcomeUnknown, "cannot sync");
    };
    return format_->TryCommit(head_, {.deaths = {{0, Dead({0})}}});
  };
  EXPECT_EQ(Must(commit_storing(R"({"commitInfo":{}})")), nullptr);
  head_ = Must(format_->Refresh(head_));
  EXPECT_THAT(commit_storing(std::nullopt), FailsWith(ErrorKind::kOutcomeUnknown, "cannot sync"));
  EXPECT_EQ(RowsOf(Reopen()), (LiveRows{{"a", {1, 2, 3}}}));
}

TEST_F(CommitTest, RefreshWithNothingNewLooksOnce) {
  Create();
  Add("a");
  Must(format_->Refresh(head_));  // The first after a pause looks twice.
  storage_->calls.clear();
  EXPECT_EQ(Must(format_->Refresh(head_)), head_);
  EXPECT_THAT(storage_->calls, ElementsAre("Exists"));
}

TEST_F(CommitTest, WhatDidNotChangeKeepsItsObjects) {
  Create({{"delta.checkpointInterval", "3"}});
  Commit({.added = {File("a", 4), File("b", 4)}});
  Kill(0, {0});
  const SnapshotPtr known = Reopen();
  Kill(1, {2});
  const SnapshotPtr caught_up = Must(format_->Refresh(known));
  RemoveEntriesThrough(2);
  for (const SnapshotPtr& next : {caught_up, Must(format_->Refresh(known))}) {
    EXPECT_EQ(RowsOf(next), RowsOf(head_));
    EXPECT_EQ(next->definition, known->definition);
    EXPECT_EQ(next->segments[0].dead, known->segments[0].dead);
    EXPECT_EQ(next->segments[1].file, known->segments[1].file);
  }
}

TEST_F(CommitTest, AnIdleHandleDoesNotCommitWhereTheLogWasCleaned) {
  Create({{"delta.checkpointInterval", "3"}});
  const SnapshotPtr idle = head_;
  for (const char* path : {"a", "b", "c"}) Add(path);
  RemoveEntriesThrough(2);
  EXPECT_EQ(Must(format_->TryCommit(idle, {.added = {File("d", 1)}})), nullptr);
  EXPECT_FALSE(Exists(Entry(1)));
  EXPECT_EQ(Must(format_->Refresh(idle))->version, Version{3});
}

TEST_F(CommitTest, AnOldSnapshotIsCheckedAgainstTheListing) {
  Create({{"delta.checkpointInterval", "3"}});
  const SnapshotPtr idle = head_;
  const auto wary = MakeFormat(storage_, std::chrono::seconds(0));
  EXPECT_EQ(Must(wary->Refresh(idle)), idle);
  for (const char* path : {"a", "b", "c"}) Add(path);
  Must(storage_->Remove(Entry(1)));
  EXPECT_EQ(Must(wary->Refresh(idle))->version, Version{3});
  EXPECT_EQ(Must(wary->TryCommit(idle, {})), nullptr);
}

TEST_F(CommitTest, AHandleCommitsAfterItsOwnEntryWasReplacedByACheckpoint) {
  Create({{"delta.checkpointInterval", "2"}});
  Add("a");
  Add("b");
  RemoveEntriesThrough(2);
  Kill(1, {0, 1, 2});
  EXPECT_EQ(RowsOf(Reopen()), (LiveRows{{"a", {0, 1, 2, 3}}, {"b", {3}}}));
}

TEST_F(CommitTest, ACommitNeverLandsInADeletedOrReplacedTable) {
  Create();
  const SnapshotPtr old = head_;
  DeleteTable();
  EXPECT_THAT(format_->TryCommit(old, {}), FailsWith(ErrorKind::kNotFound, "no table"));
  Create();
  EXPECT_THAT(format_->TryCommit(old, {}), FailsWith(ErrorKind::kNotFound, "replaced"));
  EXPECT_FALSE(Exists(Entry(1)));
}

TEST_F(CommitTest, RefreshDoesNotMixTwoTables) {
  Create();
  const SnapshotPtr old = head_;
  DeleteTable();
  Create();
  Add("a");
  EXPECT_THAT(format_->Refresh(old), FailsWith(ErrorKind::kNotFound, "replaced"));
}

TEST_F(CommitTest, ACommitIsWithdrawnIfTheTableIsDeletedAtTheLastMoment) {
  Create();
  storage_->put = [&](const std::string& path, std::string_view bytes) {
    DeleteTable();
    return storage_->real->PutIfAbsent(path, bytes);
  };
  EXPECT_THAT(format_->TryCommit(head_, {}), FailsWith(ErrorKind::kNotFound, "deleted"));
  EXPECT_THAT(TryReopen(), FailsWith(ErrorKind::kNotFound, "no table"));
}

TEST_F(CommitTest, TheWriterAFollowerAndANewReaderAgreeWithAModel) {
  Create({{"delta.checkpointInterval", "7"}});
  SnapshotPtr follower = Reopen();
  LiveRows model;
  std::mt19937 random(1);
  for (int step = 0; step < 80; ++step) {
    ChangeSet changes;
    for (size_t i = 0; i < head_->segments.size(); ++i) {
      if (random() % 3 != 0) continue;
      const std::string& path = head_->segments[i].file->path;
      RowNumbers& live = model[path];
      live.erase(live.begin() + static_cast<int>(random() % live.size()));
      RowNumbers dead = {0, 1, 2, 3};
      for (const uint32_t row : live) std::erase(dead, row);
      changes.deaths.push_back({i, Dead(dead)});
      if (live.empty()) model.erase(path);
    }
    changes.added = {File(format_->NewSegmentPath(*head_->definition, {}), 4)};
    model[changes.added[0].file->path] = {0, 1, 2, 3};
    Commit(changes);
    if (random() % 3 == 0) continue;
    follower = Must(format_->Refresh(follower));
    for (const SnapshotPtr& snapshot : {head_, follower, Reopen()}) {
      ASSERT_EQ(RowsOf(snapshot), model) << "step " << step;
      ASSERT_EQ(PathsOf(snapshot), PathsOf(head_)) << "step " << step;
    }
  }
}

}  // namespace
}  // namespace lechwe::delta
