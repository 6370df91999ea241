// A writer of a Hudi table that is held up at each step of its commit, for longer than any lock would last.
#include <algorithm>
#include <filesystem>

#include "format/hudi/listing.h"
#include "table/fixture.h"

namespace lechwe {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

class HudiWritersTest : public TableTest, public testing::WithParamInterface<std::tuple<Mode, const char*>> {
 protected:
  void CreateRows() {
    table_ = nullptr;
    std::filesystem::remove_all(folder_.path());
    const auto [mode, version] = GetParam();
    Create({arrow::field("id", arrow::int64()), arrow::field("ts", arrow::int64())},
           {.key = {"id"},
            .order_by = "ts",
            .properties = {{"hoodie.table.version", version}, {"lechwe.autoCompact", "false"}},
            .mode = mode,
            .format = TableFormat::kHudi});
    Upsert("[[1, 1], [2, 1], [3, 1], [4, 1]]");
  }

  // What a reader finds that takes every file for committed, as hudi-rs does those that are older than a commit.
  Lines FilesOfNoCommit() const {
    std::set<std::string> committed;
    const auto storage = Must(OpenStorage(folder_.path()));
    const hudi::Ledger ledger = Must(hudi::Ledger::Read(*storage));
    Lines strays;
    for (const auto& [time, instant] : ledger.timeline().writes()) {
      if (!instant.completed()) strays.push_back(time);
      if (!instant.completed()) continue;
      for (const hudi::WriteStat& file : Must(ledger.ReadCommit(instant)).files) committed.insert(file.path);
    }
    for (const StoredFile& file : Must(storage->ListAll())) {
      if (hudi::ParseDataPath(file.path) && !committed.contains(file.path)) strays.push_back(file.path);
    }
    return strays;
  }
};

TEST_P(HudiWritersTest, OneThatIsOvertakenAtAnyStepDoublesAndLosesNothing) {
  storage_->locks = false;
  for (int pause = 0;; ++pause) {
    SCOPED_TRACE(pause);
    CreateRows();
    const auto other = OtherHandle();
    const auto others_rows = Batch("", "[[1, 3], [2, 2], [5, 3], [6, 2]]");
    int calls = 0;
    bool overtaken = false;
    storage_->Watch([&](const std::string& /*call*/, const std::string& /*path*/) {
      if (calls++ == pause) overtaken = other->Upsert(others_rows).ok();
      return Status::OK();
    });
    Upsert("[[1, 2], [2, 3], [5, 2], [7, 2]]");
    storage_->Watch(nullptr);
    if (calls <= pause) {
      EXPECT_GT(pause, 20);
      return;
    }
    ASSERT_TRUE(overtaken);
    const auto expected = ElementsAre("1,3", "2,3", "3,1", "4,1", "5,3", "6,2", "7,2");
    EXPECT_THAT(Scan(), expected);
    EXPECT_THAT(FilesOfNoCommit(), IsEmpty());
    // As another engine would, from the base files and logs alone.
    std::filesystem::remove_all(folder_.path() + "/" + hudi::kStateFolder);
    EXPECT_THAT(Sorted(LinesOf(OtherHandle()->Scan())), expected);
  }
}

TEST_P(HudiWritersTest, OneThatDiesAtAnyStepIsFinishedOrRolledBackByTheNext) {
  for (int death = 0;; ++death) {
    SCOPED_TRACE(death);
    CreateRows();
    const auto next = OtherHandle();
    int calls = 0;
    storage_->Watch([&](const std::string& /*call*/, const std::string& /*path*/) {
      return calls++ < death ? Status::OK() : Error(ErrorKind::kIo, "the writer has died");
    });
    const Status outcome = Try(WriteKind::kUpsert, "", "[[1, 2], [5, 2]]").status();
    storage_->Watch(nullptr);
    if (calls <= death) return;

    Must(next->Upsert(Batch("", "[[2, 2]]")));
    const bool applied = outcome.ok() || Is(outcome, ErrorKind::kOutcomeUnknown);
    const Lines expected = applied ? Lines{"1,2", "2,2", "3,1", "4,1", "5,2"} : Lines{"1,1", "2,2", "3,1", "4,1"};
    EXPECT_EQ(Sorted(LinesOf(next->Scan())), expected);
    EXPECT_THAT(FilesOfNoCommit(), IsEmpty());
  }
}

INSTANTIATE_TEST_SUITE_P(EachKind, HudiWritersTest,
                         testing::Combine(testing::Values(Mode::kCopyOnWrite, Mode::kMergeOnRead),
                                          testing::Values("6", "9")));

}  // namespace
}  // namespace lechwe
