#include "index/tombstones.h"

#include "support/support.h"

namespace lechwe {
namespace {

using std::chrono::milliseconds;
using test::Must;
using testing::ElementsAre;
using Dates = TombstoneRun::Dates;

int64_t now = 0;

class TombstoneRetention : public testing::Test {
 protected:
  TombstoneRetention() { now = 0; }

  static Keys KeysOf(const std::vector<uint64_t>& heads) {
    Keys keys;
    for (const uint64_t head : heads) keys.push_back({head});
    return keys;
  }

  void Commit(const Tombstones& tombstones) {
    manifest_ = Must(store_.WriteManifest(tombstones, manifest_));
    listed_ = Must(store_.Load(manifest_, listed_));
  }

  // As a write does.
  void Delete(const std::vector<uint64_t>& heads) {
    Tombstones next = listed_;
    Must(store_.MergeNewest(next));
    const Keys keys = KeysOf(heads);
    next.push_back(Must(store_.WriteRun({keys.view(), std::vector<uint64_t>(heads.size()), keys.view()})));
    Commit(next);
  }

  void Expire(bool eager = true) {
    if (const auto kept = store_.Expire(listed_, eager)) Commit(*kept);
  }

  std::set<uint64_t> Deleted() const {
    OwnedEntries all;
    for (const auto& run : listed_) Must(ReadEntries(*Must(run->Get()), all));
    return {all.keys.heads.begin(), all.keys.heads.end()};
  }

  test::TempFolder folder_;
  std::shared_ptr<Storage> storage_ = Must(OpenStorage(folder_.path()));
  TombstoneStore store_{storage_, "state/", "table", milliseconds(1000), [] { return now; }};
  ManifestId manifest_{};
  Tombstones listed_;
};

TEST_F(TombstoneRetention, EachStaysForTheRetentionAndGoesWithinTwiceThatWhileRunsAreMerged) {
  for (now = 0; now < 6000; now += 20) {
    Delete({static_cast<uint64_t>(now)});
    Expire(false);
    const std::set<uint64_t> deleted = Deleted();
    for (int64_t time = now; time >= 0 && time > now - 1000; time -= 20) ASSERT_TRUE(deleted.contains(time)) << now;
    ASSERT_GT(static_cast<int64_t>(*deleted.begin()), now - 2000);
    ASSERT_LT(listed_.size(), 20);
  }
}

TEST_F(TombstoneRetention, ItCountsFromTheCommitAndNotFromTheWritingOfTheRun) {
  const Keys keys = KeysOf({1});
  const auto run = Must(store_.WriteRun({keys.view(), {}, keys.view()}));
  now = 5000;
  Commit({run});
  now = 5999;
  Expire();
  EXPECT_THAT(Deleted(), ElementsAre(1));
  now = 6000;
  Expire();
  EXPECT_THAT(Deleted(), ElementsAre());
}

TEST_F(TombstoneRetention, ARunWrittenWithoutSomeKeysIsAsNewAsItsInput) {
  now = 100;
  Delete({1, 2});
  now = 900;
  Commit({Must(store_.WriteWithout(listed_[0], KeysOf({1}).view()))});
  EXPECT_THAT(Deleted(), ElementsAre(2));
  EXPECT_EQ(listed_[0]->dates(), (Dates{100, 100}));
}

TEST_F(TombstoneRetention, ARunNeverGoesBeforeAnOlderOneEvenIfTheClockWentBack) {
  now = 5000;
  Delete({1});
  now = 0;
  Delete({2});
  now = 5500;
  Expire();
  EXPECT_THAT(Deleted(), ElementsAre(1, 2));
}

TEST_F(TombstoneRetention, WithoutARetentionNothingExpires) {
  Delete({1});
  now = int64_t{1} << 60;
  EXPECT_FALSE(TombstoneStore(storage_, "state/", "table", std::nullopt, [] { return now; }).Expire(listed_, true));
}

TEST_F(TombstoneRetention, TheRunsOfAManifestInFormat1CountFromWhenTheyAreFirstDated) {
  Delete({1});
  Delete({2});
  Bytes body;
  AppendRaw(body, int64_t{77});
  Append(body, "table\n");
  for (const auto& run : listed_) AppendRaw(body, run->id());
  Bytes file;
  Append(file, std::string_view("LECHWMAN\1\0\0\0", 12));
  AppendRaw(file, Crc32(BytesOf(body)));
  Append(file, BytesOf(body));
  Must(storage_->PutIfAbsent("state/000000000000004d.manifest", BytesOf(file)));
  listed_ = Must(store_.Load(ManifestId{77}, {}));

  for (const int64_t time : {50'000, 50'999}) {
    now = time;
    Expire();
    EXPECT_THAT(Deleted(), ElementsAre(1, 2));
  }
  now = 51'000;
  Expire();
  EXPECT_THAT(Deleted(), ElementsAre());
}

}  // namespace
}  // namespace lechwe
