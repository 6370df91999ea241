// Runs that serve several segments, against a map.
#include "index/merged_run.h"

#include <arrow/array/builder_binary.h>
#include <arrow/array/builder_primitive.h>
#include <arrow/buffer.h>
#include <fmt/format.h>

#include <map>
#include <numeric>
#include <random>
#include <thread>

#include "index/index.h"
#include "index/merge_plan.h"
#include "segment/writer.h"
#include "support/support.h"
#include "support/watched_storage.h"

namespace lechwe {
namespace {

using test::FailsWith;
using test::Must;
using Ids = std::vector<int64_t>;

// One version of a table, and what a lookup in it should give.
struct Contents {
  struct Row {
    std::string path;
    uint32_t row;
    int64_t order;
  };

  std::vector<Segment> segments;
  std::map<int64_t, Row> live;
};

Ids Every(int64_t step, int64_t first, int64_t end) {
  Ids ids;
  for (; first < end; first += step) ids.push_back(first);
  return ids;
}

class MergedRuns : public testing::Test {
 protected:
  void Define(const std::string& kind, bool text) {
    text_ = text;
    const auto schema = arrow::schema({{"id", text ? arrow::utf8() : arrow::int64()}, {"ts", arrow::int64()}});
    table_ = Must(DefineTable("t", schema, {{"lechwe.key", "id"}, {"lechwe.orderBy", "ts"}, {"lechwe.index", kind}}));
    index_ = NewIndex();
  }
  void SetUp() override { Define("record", false); }
  std::shared_ptr<Index> NewIndex() const { return MakeIndex(storage_, "index/", table_); }

  static std::shared_ptr<arrow::Array> Numbers(const Ids& numbers) {
    arrow::Int64Builder builder;
    Must(builder.AppendValues(numbers));
    return Must(builder.Finish());
  }
  std::shared_ptr<arrow::Array> IdColumn(const Ids& ids) const {
    if (!text_) return Numbers(ids);
    arrow::StringBuilder builder;
    for (const int64_t id : ids) Must(builder.Append(fmt::format("a long prefix {:07}", id)));
    return Must(builder.Finish());
  }
  Keys KeysOf(const Ids& ids) const { return EncodeKeys(arrow::ArrayVector{IdColumn(ids)}); }
  static Keys OrdersOf(const Ids& orders) { return EncodeKeys(arrow::ArrayVector{Numbers(orders)}); }

  std::shared_ptr<SegmentFile> WriteFile(const Ids& ids, const Ids& orders) {
    const std::string path = fmt::format("{}.parquet", files_written_++);
    const arrow::ArrayVector columns{IdColumn(ids), Numbers(orders)};
    // A sync would only slow the test.
    struct InMemory final : NewFile {
      Status Append(std::span<const std::string_view> pieces) override {
        for (const std::string_view piece : pieces) bytes += piece;
        return Status::OK();
      }
      Status Finish() override { return Status::OK(); }
      std::string bytes;
    } out;
    const auto fetch = [&](int column, int64_t begin, int64_t end) {
      return arrow::ArrayVector{columns[column]->Slice(begin, end - begin)};
    };
    const auto written = Must(WriteSegment(out, path, *table_, {std::ssize(ids), 32, fetch}));
    Must(storage_->real->Replace(path, std::array{std::string_view(out.bytes)}));
    return std::make_shared<SegmentFile>(path, written->bytes, written->rows, *Must(written->statistics.Get()));
  }

  void Delete(const Ids& ids) {
    std::map<std::string, roaring::Roaring> deaths;
    for (const int64_t id : ids) {
      if (const auto row = now_.live.extract(id)) deaths[row.mapped().path].add(row.mapped().row);
    }
    for (Segment& segment : now_.segments) {
      const auto dead = deaths.find(segment.file->path);
      if (dead == deaths.end()) continue;
      if (segment.dead) dead->second |= *Must(segment.dead->bitmap.Get());
      segment.dead = std::make_shared<DeadRows>(dead->second);
    }
    std::erase_if(now_.segments, [](const Segment& segment) { return segment.live_rows() == 0; });
  }

  // Deals ascending ids out to some new segments, in which they descend if they are `clustered`.
  std::vector<std::string> Upsert(Index& index, const Ids& ids, size_t files, bool clustered = false) {
    Delete(ids);
    files = std::min(files, ids.size());
    Ids orders(ids.size());
    std::iota(orders.begin(), orders.end(), 1000 * files_written_);
    std::vector<RowAddress> addresses(ids.size());
    std::vector<std::string> paths;
    for (uint32_t file = 0; file < files; ++file) {
      Ids places = Every(static_cast<int64_t>(files), file, std::ssize(ids));
      if (clustered) std::ranges::reverse(places);
      Ids own_ids;
      Ids own_orders;
      for (const int64_t i : places) {
        addresses[i] = {static_cast<uint32_t>(own_ids.size()), file};
        own_ids.push_back(ids[i]);
        own_orders.push_back(orders[i]);
      }
      paths.push_back(now_.segments.emplace_back(WriteFile(own_ids, own_orders)).file->path);
      for (const int64_t i : places) now_.live[ids[i]] = {paths.back(), addresses[i].row, orders[i]};
    }
    if (files == 1 && !clustered) addresses.clear();
    Must(index.Add({paths, KeysOf(ids).view(), OrdersOf(orders).view(), addresses}));
    return paths;
  }

  // As a compaction does.
  void Rewrite(Index& index, const std::string& path) {
    Ids ids;
    for (const auto& [id, row] : now_.live) {
      if (row.path == path) ids.push_back(id);
    }
    if (!ids.empty()) Upsert(index, ids, 1);
  }

  static bool IsAt(const Contents& contents, RowAddress address, const Contents::Row& row) {
    return address.segment < contents.segments.size() && contents.segments[address.segment].file->path == row.path &&
           address.row == row.row;
  }

  void ExpectRange(const IndexView& view, const Contents& contents, int64_t from, int64_t to, size_t step) const {
    const Keys bounds = KeysOf({from, to});
    const auto stream = Must(view.Range(OwnedKey(bounds[0]), OwnedKey(bounds[1])));
    auto expected = contents.live.lower_bound(from);
    const auto end = contents.live.lower_bound(to);
    for (Vec<RowAddress> some; !(some = Must(stream->Next(step))).empty();) {
      for (const RowAddress address : some) ASSERT_TRUE(expected != end && IsAt(contents, address, expected++->second));
    }
    ASSERT_TRUE(expected == end);
  }

  void ExpectFinds(const IndexView& view, const Contents& contents, const Ids& ids) const {
    const Keys keys = KeysOf(ids);
    for (size_t i = 0; i < ids.size(); ++i) {
      const auto live = contents.live.find(ids[i]);
      const std::optional<RowAddress> found = Must(view.Find(keys[i]));
      ASSERT_TRUE(live == contents.live.end() ? !found : found && IsAt(contents, *found, live->second)) << ids[i];
    }
  }

  void ExpectFindsAll(const IndexView& view, const Contents& contents, const Ids& ids) const {
    const Keys incoming = OrdersOf(Ids(ids.size(), -1));
    KeyStates states(*table_, ids.size(), incoming.view());
    Must(view.FindAll(KeysOf(ids).view(), states));
    Ids orders(ids.size());
    for (size_t i = 0; i < ids.size(); ++i) {
      if (const auto live = contents.live.find(ids[i]); live != contents.live.end()) orders[i] = live->second.order;
    }
    const Keys stored = OrdersOf(orders);
    for (size_t i = 0; i < ids.size(); ++i) {
      const auto live = contents.live.find(ids[i]);
      ASSERT_TRUE(live == contents.live.end()
                      ? states.address(i).segment == KeyStates::kAbsent
                      : IsAt(contents, states.address(i), live->second) && states.order(i) == stored[i])
          << ids[i];
    }
  }

  void ExpectAgreement(Index& index, int64_t end) const {
    const auto view = index.View(now_.segments);
    ExpectFindsAll(*view, now_, Every(1, 0, end));
    ExpectFinds(*view, now_, Every(7, 0, end));
    ExpectRange(*view, now_, 0, end, 1000);
  }

  std::vector<std::string> Files(std::string_view suffix) const {
    std::vector<std::string> paths;
    for (const std::string folder : {"index/", "index/merged/"}) {
      for (const std::string& name : Must(storage_->real->List(folder, ""))) {
        if (name.ends_with(suffix) && name != "merged") paths.push_back(folder_ / (folder + name));
      }
    }
    return paths;
  }

  size_t MembersOfMergedRun() const {
    const RunFolder folder{storage_, "index/", table_};
    return Must(MergedRun::Open(folder, Must(ListMergedRuns(folder)).runs.at(0))).members().size();
  }

  template <typename Work>
  int64_t Count(const std::string& call, Work work) {
    storage_->calls.clear();
    work();
    return std::ranges::count(storage_->calls, call);
  }

  void AddSingles(int64_t files, int64_t end) {
    for (int64_t first = 0; first < files; ++first) Upsert(*index_, Every(files, first, end), 1);
  }

  test::TempFolder folder_;
  std::shared_ptr<test::WatchedStorage> storage_ =
      std::make_shared<test::WatchedStorage>(Must(OpenStorage(folder_.path())));
  bool text_ = false;
  std::shared_ptr<const TableDefinition> table_;
  std::shared_ptr<Index> index_;
  int64_t files_written_ = 0;
  Contents now_;
};

TEST_F(MergedRuns, AWriteOfManySegmentsMakesOneFileWhichAnotherProcessFindsByOneListing) {
  Upsert(*index_, Every(3, 0, 9000), 50);
  EXPECT_EQ(Files("").size(), 1);
  EXPECT_EQ(Count("List", [&] { ExpectAgreement(*index_, 9000); }), 0);
  const auto other = NewIndex();
  std::shared_ptr<const IndexView> view;
  storage_->calls.clear();
  view = other->View(now_.segments);
  EXPECT_THAT(storage_->calls, testing::IsEmpty());
  ExpectAgreement(*other, 9000);
  Delete(Every(6, 0, 9000));
  ExpectAgreement(*other, 9000);
  EXPECT_THAT(storage_->calls, testing::ElementsAre("List", "Map"));
}

TEST_F(MergedRuns, TheFileOfAWriteGoesWithTheLastOfItsSegments) {
  const std::vector<std::string> paths = Upsert(*index_, Every(1, 0, 100), 3);
  Must(index_->Remove(paths[0]));
  Must(index_->Remove(paths[0]));
  Must(index_->Remove(paths[2]));
  EXPECT_EQ(Files("").size(), 1);
  Must(index_->Remove(paths[1]));
  EXPECT_EQ(Files("").size(), 0);
}

TEST_F(MergedRuns, AMergeLeavesTheFileOfAWriteThatIsUnderWayAndRemovesOneWhoseSegmentsHaveGone) {
  Upsert(*index_, Every(1, 0, 100), 3);
  const auto other = NewIndex();
  EXPECT_FALSE(Must(other->Merge({})));
  // A writer may ask about its own version while an older one is being merged.
  EXPECT_FALSE(other->WantsMerge(now_.segments));
  EXPECT_FALSE(Must(other->Merge({})));
  EXPECT_EQ(Files("").size(), 1);
  other->NoteCommitted(now_.segments);
  EXPECT_TRUE(other->WantsMerge({}));
  EXPECT_TRUE(Must(other->Merge({})));
  EXPECT_EQ(Files("").size(), 0);
}

TEST_F(MergedRuns, OverlappingRunsBecomeOneInPartsAndViewsThatExistFollowWithoutRebuilding) {
  AddSingles(20, 20'000);
  const auto other = NewIndex();
  const auto view = other->View(now_.segments);
  ExpectFinds(*view, now_, {0});
  EXPECT_TRUE(index_->WantsMerge(now_.segments));
  const test::BudgetOverride budget(4 << 20);
  EXPECT_TRUE(Must(index_->Merge(now_.segments)));
  EXPECT_FALSE(index_->WantsMerge(now_.segments));
  EXPECT_EQ(Files(".run").size(), 0);
  EXPECT_EQ(Files(".merged").size(), 1);
  EXPECT_GT(Files(".part").size(), 2);
  EXPECT_EQ(Count("Open", [&] { ExpectAgreement(*other, 20'000); }), 0);
  ExpectFinds(*view, now_, Every(3, 0, 20'000));
  EXPECT_EQ(Files(".run").size(), 0);
}

TEST_F(MergedRuns, AMergeThatIsStoppedOrFailsAtAnyCallChangesNoAnswerAndTheNextCleansUp) {
  AddSingles(14, 2800);
  const test::BudgetOverride budget(1 << 20);
  int left = 16;
  EXPECT_THAT(index_->Merge(now_.segments, [&](int64_t) { return left-- > 0; }).status(),
              FailsWith(ErrorKind::kCancelled, "cancelled"));
  EXPECT_EQ(Files("").size(), 14);
  for (int failing = 0; left != -1 || failing == 0; ++failing) {
    left = failing;
    storage_->before = [&](auto&, auto&) { return --left < 0 ? Status::IOError("injected") : Status::OK(); };
    const bool merged = index_->Merge(now_.segments).ok();
    storage_->before = nullptr;
    ExpectAgreement(*NewIndex(), 2800);
    left = merged ? -1 : 0;
  }
  const size_t files = Files(".merged").size() + Files(".part").size();
  EXPECT_EQ(Files(".merged").size(), 1);
  EXPECT_EQ(Count("Map", [&] { ExpectAgreement(*NewIndex(), 2800); }), files);
}

TEST_F(MergedRuns, AMergeThatIsTooLargeToGoOnGivesWayToASmallerOne) {
  AddSingles(20, 2000);
  EXPECT_THAT(index_->Merge(now_.segments, [](int64_t keys) { return keys <= 1500; }).status(),
              FailsWith(ErrorKind::kCancelled, "cancelled"));
  EXPECT_EQ(MembersOfMergedRun(), 10);
  ExpectAgreement(*index_, 2000);
}

TEST_F(MergedRuns, SegmentsThatHaveLeftAreDroppedAndAnOldVersionIsStillRead) {
  const std::vector<std::string> paths = Upsert(*index_, Every(1, 0, 8000), 8);
  const Contents old = now_;
  for (size_t i = 0; i < 5; ++i) {
    EXPECT_FALSE(index_->WantsMerge(now_.segments));
    Rewrite(*index_, paths[i]);
  }
  EXPECT_TRUE(Must(index_->Merge(now_.segments)));
  ASSERT_EQ(Files(".merged").size(), 1);
  EXPECT_EQ(MembersOfMergedRun(), 3);
  ExpectAgreement(*index_, 8000);
  now_ = old;
  ExpectAgreement(*NewIndex(), 8000);
}

TEST_F(MergedRuns, ARangeOfOneSmallMemberIsReadFromItsDataFileAndNothingIsSaved) {
  const std::string path = Upsert(*index_, Every(1, 0, 60'000), 30)[7];
  Contents one{{now_.segments[7]}, now_.live};
  std::erase_if(one.live, [&](const auto& live) { return live.second.path != path; });
  const auto view = index_->View(one.segments);
  EXPECT_EQ(Count("Open", [&] { ExpectRange(*view, one, 100, 9000, 64); }), 0);
  EXPECT_EQ(Count("Open", [&] { ExpectFindsAll(*view, one, Every(1, 0, 9000)); }), 0);
  EXPECT_EQ(Count("Open", [&] { ExpectRange(*view, one, 0, 60'000, 64); }), 1);
  EXPECT_EQ(Files("").size(), 1);
}

TEST_F(MergedRuns, ARangeThatMeetsDamageAnywhereGivesEachRowOnce) {
  Upsert(*index_, Every(1, 0, 1000), 3);
  const std::string path = Files(".merged")[0];
  for (int64_t offset = 0; std::cmp_less(offset, std::filesystem::file_size(path)); offset += 37) {
    test::FlipByte(path, offset);
    ExpectRange(*NewIndex()->View(now_.segments), now_, 0, 1000, 100);
    test::FlipByte(path, offset);
  }
  EXPECT_EQ(Files(".run").size(), 3);
}

TEST_F(MergedRuns, AnotherEnginesDuplicatesAreAllFoundInAMergedRun) {
  for (int64_t order = 0; order < 14; ++order) {
    const auto file = WriteFile({2, 1, 2}, {order % 5, order, 0});
    file->foreign = true;
    now_.segments.push_back({file});
  }
  EXPECT_TRUE(Must(index_->Merge(now_.segments)));
  EXPECT_EQ(Files("").size(), 1);
  KeyStates states(*table_, 2);
  Must(index_->View(now_.segments)->FindAll(KeysOf({1, 2}).view(), states));
  EXPECT_TRUE(IsAt(now_, states.address(0), {"13.parquet", 1}));
  EXPECT_TRUE(IsAt(now_, states.address(1), {"9.parquet", 0}));
  EXPECT_EQ(states.duplicates().size(), 40);
}

TEST_F(MergedRuns, ABitmapThatCannotBeReadIsAnErrorAndCostsNoIndexFile) {
  Upsert(*index_, Every(1, 0, 10), 2);
  now_.segments[1].dead = std::make_shared<DeadRows>(1, []() -> Result<roaring::Roaring> { return Corrupt("bitmap"); });
  const auto view = index_->View(now_.segments);
  ExpectFinds(*view, now_, {0, 2});
  EXPECT_THAT(view->Find(KeysOf({1})[0]).status(), FailsWith(ErrorKind::kCorrupt, "bitmap"));
  EXPECT_THAT(Must(view->Range({}, {}))->Next(10).status(), FailsWith(ErrorKind::kCorrupt, "bitmap"));
  EXPECT_FALSE(index_->WantsMerge(now_.segments));
}

TEST_F(MergedRuns, VerifyNoticesDamageAndASoundFileOfOtherRowsAndRepairReachesViews) {
  const std::vector<std::string> paths = Upsert(*index_, {10, 20, 30, 40}, 2);
  EXPECT_THAT(Must(NewIndex()->VerifyShared(now_.segments)), testing::IsEmpty());
  Must(NewIndex()->Verify(*now_.segments[0].file));
  test::FlipByte(Files("")[0], static_cast<int64_t>(std::filesystem::file_size(Files("")[0])) - 20);
  EXPECT_THAT(Must(NewIndex()->VerifyShared(now_.segments)).at(0).problem, FailsWith(ErrorKind::kCorrupt, "checksum"));

  std::filesystem::remove(Files("")[0]);
  index_ = NewIndex();
  const std::vector<RowAddress> addresses{{0, 0}, {0, 1}, {1, 0}, {1, 1}};
  Must(index_->Add({paths, KeysOf({10, 21, 30, 40}).view(), OrdersOf({0, 1, 2, 3}).view(), addresses}));
  const auto view = index_->View(now_.segments);
  EXPECT_FALSE(Must(view->Find(KeysOf({20})[0])));
  const auto checker = NewIndex();
  const BadIndexFile bad = Must(checker->VerifyShared(now_.segments)).at(0);
  EXPECT_THAT(bad.problem, FailsWith(ErrorKind::kCorrupt, "does not agree with data file 1.parquet"));
  EXPECT_THAT(checker->Verify(*now_.segments[0].file), FailsWith(ErrorKind::kCorrupt, "missing"));
  Must(index_->Discard(bad));
  for (const Segment& segment : now_.segments) Must(index_->Repair(segment.file));
  for (const Segment& segment : now_.segments) Must(checker->Verify(*segment.file));
  EXPECT_EQ(Files(".merged").size(), 0);
  ExpectFinds(*view, now_, {10, 20, 21});
}

TEST_F(MergedRuns, ASegmentInMemoryIsNeitherLookedForNorSavedNorMerged) {
  AddSingles(14, 140);
  const auto file = WriteFile({5000}, {1});
  file->contents = Must(storage_->Read(file->path));
  now_.segments.push_back({file});
  now_.live[5000] = {file->path, 0, 1};
  EXPECT_TRUE(Must(index_->Merge(now_.segments)));
  const auto other = NewIndex();
  EXPECT_EQ(Count("Map", [&] { ExpectAgreement(*other, 5001); }), 1);
  EXPECT_EQ(Files("").size(), 1);
  EXPECT_EQ(MembersOfMergedRun(), 14);
}

TEST_F(MergedRuns, TheBloomIndexMergesNothingAndAGetOpensOnlyRunsOfItsBucket) {
  Define("bloom", false);
  Upsert(*index_, Every(1, 0, 400), 20);
  EXPECT_EQ(Files(".run").size(), 20);
  EXPECT_FALSE(index_->WantsMerge(now_.segments));
  for (uint32_t i = 0; i < 19; ++i) std::const_pointer_cast<SegmentFile>(now_.segments[i].file)->place.bucket = i;
  const auto view = index_->View(now_.segments);
  EXPECT_EQ(Count("Map", [&] { EXPECT_TRUE(Must(view->Find(KeysOf({218})[0], {.bucket = 18}))); }), 1);
  // The last may hold keys of any bucket.
  EXPECT_EQ(Count("Map", [&] { EXPECT_TRUE(Must(view->Find(KeysOf({219})[0], {.bucket = 3}))); }), 2);
}

TEST_F(MergedRuns, AGetOpensNoRunThatTheStatisticsOfALaterKeyColumnRuleOut) {
  table_ = Must(DefineTable("t", table_->schema, {{"lechwe.key", "id,ts"}}));
  for (int64_t ts = 0; ts < 5; ++ts) now_.segments.push_back({WriteFile({1, 2}, {ts, ts})});
  const std::vector<Value> key{int64_t{2}, int64_t{3}};
  const auto found = Must(NewIndex()->View(now_.segments)->Find(Must(EncodeKey(*table_, key)).view(), {key}));
  EXPECT_TRUE(found && IsAt(now_, *found, {"3.parquet", 1}));
  EXPECT_EQ(Files(".run").size(), 1);
}

TEST_F(MergedRuns, ThreadsReadWhileRunsAreMerged) {
  AddSingles(14, 1400);
  for (int round = 0; round < 4; ++round) {
    const auto other = NewIndex();
    const std::jthread same([&] { ExpectAgreement(*index_, 1400); });
    const std::jthread another([&] { ExpectAgreement(*other, 1400); });
    Must(index_->Merge(now_.segments));
    for (const std::string& path : Files(".merged")) std::filesystem::remove(path);
  }
}

class MergedRunsModel : public MergedRuns, public testing::WithParamInterface<int> {};

TEST_P(MergedRunsModel, TwoProcessesAgreeWithAMapWhileFilesAreMergedDeletedAndDamaged) {
  constexpr int64_t kEnd = 1500;
  std::mt19937_64 random(GetParam());
  const auto below = [&](size_t limit) { return static_cast<int64_t>(random() % limit); };
  const auto some_ids = [&] { return Every(1 + below(below(4) == 0 ? 3 : 90), below(50), kEnd - below(50)); };
  Define(GetParam() % 4 == 3 ? "bloom" : "record", GetParam() % 2 == 1);
  const test::BudgetOverride budget(512 << 10);
  std::array indexes{NewIndex(), NewIndex()};
  std::vector<std::pair<Contents, std::shared_ptr<const IndexView>>> versions;
  const bool harms = GetParam() != 0;
  for (int step = 0; step < 150 && !HasFailure(); ++step) {
    SCOPED_TRACE(step);
    std::shared_ptr<Index>& index = indexes[below(2)];
    const std::vector<std::string> files = Files("");
    const int64_t action = below(20);
    if (action < 10) {
      Upsert(*index, some_ids(), below(2) == 0 ? 1 : 1 + below(5), below(4) == 0);
    } else if (action < 11) {
      Delete(some_ids());
    } else if (action < 14 && !now_.segments.empty()) {
      Rewrite(*index, std::string(now_.segments[below(now_.segments.size())].file->path));
    } else if (action < 17) {
      Must(index->Merge(now_.segments));
      EXPECT_FALSE(index->WantsMerge(now_.segments));
    } else if (action < 18) {
      index = NewIndex();
    } else if (harms && !files.empty()) {
      // Merged files are last. A damaged copy takes the place of the file, as one that is open may not change.
      const std::string& path = files[files.size() - 1 - below(std::min<size_t>(files.size(), 1 + below(12)))];
      std::filesystem::copy_file(path, folder_ / "copy");
      test::FlipByte(folder_ / "copy", below(std::filesystem::file_size(path)));
      std::filesystem::rename(folder_ / "copy", path);
      if (action == 19) std::filesystem::remove(path);
      if (below(2) == 0) index = NewIndex();
    }

    versions.emplace_back(now_, index->View(now_.segments));
    if (versions.size() > 4) versions.erase(versions.begin() + below(4));
    const auto& [contents, view] = below(3) == 0 ? versions[below(versions.size())] : versions.back();
    const int64_t way = below(3);
    if (way == 0) ExpectFindsAll(*view, contents, some_ids());
    if (way == 1) ExpectFinds(*view, contents, some_ids());
    if (way == 2) ExpectRange(*view, contents, below(kEnd / 2), kEnd - below(kEnd / 2), 1 + below(300));
  }

  const auto checker = NewIndex();
  const std::vector<BadIndexFile> bad = Must(checker->VerifyShared(now_.segments));
  EXPECT_TRUE(harms || bad.empty());
  for (const BadIndexFile& file : bad) Must(indexes[0]->Discard(file));
  for (const Segment& segment : now_.segments) {
    if (checker->Verify(*segment.file).ok()) continue;
    EXPECT_TRUE(harms);
    Must(indexes[0]->Repair(segment.file));
  }
  const auto fresh = NewIndex();
  EXPECT_EQ(Count("Replace", [&] { ExpectAgreement(*fresh, kEnd); }), 0);
  EXPECT_THAT(Must(fresh->VerifyShared(now_.segments)), testing::IsEmpty());
}

INSTANTIATE_TEST_SUITE_P(Seed, MergedRunsModel, testing::Range(0, 12));

TEST(PlanMerge, LeavesLargeRunsThatShareNoKeys) {
  std::vector<RunFacts> runs;
  runs.reserve(500);
  for (uint64_t i = 0; i < 500; ++i) runs.push_back({{10 * i, 10 * i + 9}, 1 << 20, 1 << 20});
  EXPECT_THAT(PlanMerge(runs), testing::IsEmpty());
  for (RunFacts& run : runs) run.entries = run.rows = 100;
  EXPECT_EQ(PlanMerge(runs).size(), 500);
}

TEST(PlanMerge, KeepsUpWithSmallWritesAndRewritesEachEntryAFewTimes) {
  std::vector<RunFacts> runs{{{}, 100'000'000, 100'000'000}};
  int64_t rewritten = 0;
  constexpr int64_t kWrites = 20'000;
  for (int64_t write = 0; write < kWrites; ++write) {
    runs.push_back({{}, 100, 100});
    for (std::vector<size_t> inputs; !(inputs = PlanMerge(runs)).empty();) {
      int64_t rows = 0;
      for (const size_t input : inputs) rows += std::exchange(runs[input].rows, 0);
      std::erase_if(runs, [](const RunFacts& run) { return run.rows == 0; });
      runs.push_back({{}, rows, rows});
      rewritten += rows;
    }
    ASSERT_LE(runs.size(), 20);
  }
  EXPECT_LE(rewritten, 7 * 100 * kWrites);
}

}  // namespace
}  // namespace lechwe
