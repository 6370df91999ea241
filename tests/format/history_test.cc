#include "format/fixture.h"

namespace lechwe::delta {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::Pair;
using HistoryTest = DeltaTest;

TEST_F(HistoryTest, EveryVersionLoadsAsItWasFromACheckpointOrFromAnEarlierOne) {
  Create({{"delta.checkpointInterval", "3"}});
  std::vector<SnapshotPtr> versions = {head_};
  for (uint32_t i = 0; i < 7; ++i) {
    ChangeSet changes{.added = {File(std::to_string(i), 4)}};
    if (i > 0) changes.deaths = {{i - 1, Dead({i % 4})}};
    Commit(changes);
    versions.push_back(head_);
  }
  for (const SnapshotPtr& version : versions) {
    EXPECT_EQ(RowsOf(Must(format_->LoadVersion(version->version))), RowsOf(version));
    for (const SnapshotPtr& other : versions) {
      ASSERT_EQ(RowsOf(Must(format_->LoadVersion(version->version, other))), RowsOf(version));
    }
  }
  EXPECT_EQ(Must(format_->LoadVersion(Version{5}, versions[4]))->segments[0].file, versions[4]->segments[0].file);
  EXPECT_EQ(Must(format_->TryCommit(Must(format_->LoadVersion(Version{2})), {})), nullptr);
}

TEST_F(HistoryTest, AVersionThatWasCleanedAwayIsNoLongerAvailable) {
  Create({{"delta.checkpointInterval", "2"}});
  for (const char* path : {"a", "b", "c", "d", "e"}) Add(path);
  RemoveEntriesThrough(3);
  EXPECT_THAT(format_->LoadVersion(Version{3}),
              FailsWith(ErrorKind::kNotFound, "no longer available; the oldest is 4"));
  EXPECT_THAT(format_->LoadVersion(Version{6}), FailsWith(ErrorKind::kNotFound, "the newest is 5"));
  EXPECT_THAT(format_->VersionAt(0), FailsWith(ErrorKind::kNotFound, "no longer available"));
  EXPECT_THAT(PathsOf(Must(format_->LoadVersion(Version{2}))), ElementsAre("a", "b"));
  EXPECT_EQ(Must(format_->History()).size(), 2);
}

TEST_F(HistoryTest, HistoryGivesWhatEachCommitSaysNewestFirst) {
  Create();
  Commit({.operation = Operation::kDelete, .counts = {.deleted = 3}});
  Write(Entry(2), R"({"txn":{"appId":"commitInfo","version":1}}
{"commitInfo":{"timestamp":5,"operation":"WRITE","operationMetrics":{"num_added_rows":7}}})");
  const std::vector<CommitRecord> history = Must(format_->History(2));
  ASSERT_EQ(history.size(), 2);
  EXPECT_EQ(history[0].unix_millis, 5);
  EXPECT_THAT(history[0].metrics, ElementsAre(Pair("num_added_rows", "7")));
  EXPECT_EQ(history[1].version, Version{1});
  EXPECT_EQ(history[1].operation, "DELETE");
  EXPECT_THAT(history[1].metrics, Contains(Pair("numTargetRowsDeleted", "3")));
}

TEST_F(HistoryTest, TheVersionAtATimeGoesByInCommitTimestampsWhereThereAreAny) {
  Create();
  Write(Entry(0), R"({"commitInfo":{"timestamp":1000}})");
  Write(Entry(1), R"({"commitInfo":{"timestamp":2000}})");
  Write(Entry(2), R"({"commitInfo":{"timestamp":9000,"inCommitTimestamp":3000}})");
  for (const auto& [time, version] : {std::pair(1000, 0), {1999, 0}, {2000, 1}, {3000, 2}, {99'999, 2}}) {
    EXPECT_EQ(Must(format_->VersionAt(time)), Version{version}) << time;
  }
  EXPECT_THAT(format_->VersionAt(999), FailsWith(ErrorKind::kNotFound, "did not exist"));
  Write(Entry(3), R"({"txn":{"appId":"a","version":1}})");
  EXPECT_THAT(format_->VersionAt(3000), FailsWith(ErrorKind::kUnsupported, "version 3"));
}

}  // namespace
}  // namespace lechwe::delta
