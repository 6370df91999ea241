// Both kinds of index, over real segments.
#include <arrow/array/builder_binary.h>
#include <arrow/array/builder_primitive.h>
#include <fmt/format.h>

#include <map>

#include "index/index.h"
#include "segment/writer.h"
#include "support/support.h"
#include "support/watched_storage.h"

namespace lechwe {
namespace {

using test::FailsWith;
using test::Must;
using Place = std::pair<uint32_t, uint32_t>;  // Segment and row.

Place PlaceOf(RowAddress address) { return {address.segment, address.row}; }

std::vector<int64_t> Every(int64_t step, int64_t first, int64_t end) {
  std::vector<int64_t> numbers;
  for (; first < end; first += step) numbers.push_back(first);
  return numbers;
}

// The kind of index, and whether keys are text.
class IndexTest : public testing::TestWithParam<std::tuple<std::string, bool>> {
 protected:
  std::shared_ptr<const TableDefinition> Define(const std::string& kind) const {
    const auto schema = arrow::schema({{"id", text_ ? arrow::utf8() : arrow::int64()}, {"ts", arrow::int64()}});
    return Must(DefineTable("t", schema, {{"lechwe.key", "id"}, {"lechwe.orderBy", "ts"}, {"lechwe.index", kind}}));
  }

  static std::shared_ptr<arrow::Array> Numbers(const std::vector<int64_t>& numbers) {
    arrow::Int64Builder builder;
    Must(builder.AppendValues(numbers));
    return Must(builder.Finish());
  }
  std::shared_ptr<arrow::Array> Ids(const std::vector<int64_t>& ids) const {
    if (!text_) return Numbers(ids);
    arrow::StringBuilder builder;
    for (const int64_t id : ids) Must(builder.Append(fmt::format("a long prefix {:06}", id)));
    return Must(builder.Finish());
  }
  Keys KeysOf(const std::vector<int64_t>& ids) const { return EncodeKeys(arrow::ArrayVector{Ids(ids)}); }
  static Keys OrdersOf(const std::vector<int64_t>& orders) { return EncodeKeys(arrow::ArrayVector{Numbers(orders)}); }

  void AddSegment(const std::vector<int64_t>& ids, const std::vector<int64_t>& orders, bool foreign = false) {
    const std::string path = fmt::format("{}.parquet", segments_.size());
    const arrow::ArrayVector columns{Ids(ids), Numbers(orders)};
    const auto out = Must(storage_->Create(path));
    const auto fetch = [&](int column, int64_t begin, int64_t end) {
      return arrow::ArrayVector{columns[column]->Slice(begin, end - begin)};
    };
    const auto written = Must(WriteSegment(*out, path, *table_, {std::ssize(ids), 32, fetch}));
    Must(out->Finish());
    const auto file =
        std::make_shared<SegmentFile>(path, written->bytes, written->rows, *Must(written->statistics.Get()));
    file->foreign = foreign;
    if (!foreign) Must(index_->Add({{&path, 1}, KeysOf(ids).view(), OrdersOf(orders).view()}));
    for (uint32_t row = 0; row < ids.size(); ++row) live_[ids[row]] = {segments_.size(), row};
    segments_.push_back({file});
  }

  // Three overlapping segments of several stretches. Each row's order value is its id.
  void AddOverlappingSegments() {
    AddSegment(Every(4, 8, kEnd - 8), Every(4, 8, kEnd - 8));
    AddSegment(Every(4, 9, kEnd / 2), Every(4, 9, kEnd / 2));
    roaring::Roaring dead;
    for (const int64_t id : Every(12, 8, kEnd - 8)) dead.add(live_[id].second);
    segments_[0].dead = std::make_shared<DeadRows>(dead);
    for (const int64_t id : Every(12, 8, kEnd - 8)) live_.erase(id);
    AddSegment(Every(24, 8, kEnd - 8), Every(24, 8, kEnd - 8));
  }

  std::vector<Place> Range(const IndexView& view, int64_t from, int64_t to) const {
    const Keys bounds = KeysOf({from, to});
    const auto stream = Must(view.Range(OwnedKey(bounds[0]), OwnedKey(bounds[1])));
    std::vector<Place> places;
    for (Vec<RowAddress> some; !(some = Must(stream->Next(1000))).empty();) {
      for (const RowAddress address : some) places.push_back(PlaceOf(address));
    }
    return places;
  }

  void ExpectAgreement() {
    const auto view = index_->View(segments_);
    const std::vector<int64_t> ids = Every(1, 0, kEnd);
    const Keys keys = KeysOf(ids);
    // Only the first half bring an order value that is not the newest, and so need the stored one.
    std::vector<int64_t> incoming(kEnd, kEnd);
    std::fill_n(incoming.begin(), kEnd / 2, 0);
    const Keys incoming_orders = OrdersOf(incoming);
    const Keys stored_orders = OrdersOf(ids);
    for (const int64_t id : Every(7, 0, kEnd)) {
      const std::optional<RowAddress> found = Must(view->Find(keys[id]));
      ASSERT_TRUE(live_.contains(id) ? found && PlaceOf(*found) == live_[id] : !found) << id;
    }
    KeyStates states(*table_, kEnd, incoming_orders.view());
    Must(view->FindAll(keys.view(), states));
    for (const int64_t id : ids) {
      const auto live = live_.find(id);
      ASSERT_EQ(states.address(id).segment == KeyStates::kAbsent, live == live_.end()) << id;
      if (live == live_.end()) continue;
      ASSERT_EQ(PlaceOf(states.address(id)), live->second) << id;
      ASSERT_TRUE(id >= kEnd / 2 || states.order(id) == stored_orders[id]) << id;
    }
    // 16388 is the last key of the first stretch of numbers.
    for (const auto& [from, to] :
         {std::pair<int64_t, int64_t>{0, kEnd}, {0, 8}, {8, 9}, {16388, 16393}, {9001, 25000}}) {
      std::vector<Place> expected;
      for (auto live = live_.lower_bound(from); live != live_.lower_bound(to); ++live) expected.push_back(live->second);
      ASSERT_EQ(Range(*view, from, to), expected) << from;
    }
  }

  std::vector<std::string> IndexFiles() const {
    std::vector<std::string> paths;
    for (const std::string& name : Must(storage_->List("index/", ""))) paths.push_back(folder_ / ("index/" + name));
    return paths;
  }

  static constexpr int64_t kEnd = 40'000;
  const bool bloom_ = std::get<0>(GetParam()) == "bloom";
  const bool text_ = std::get<1>(GetParam());
  test::TempFolder folder_;
  std::shared_ptr<test::WatchedStorage> storage_ =
      std::make_shared<test::WatchedStorage>(Must(OpenStorage(folder_.path())));
  std::shared_ptr<const TableDefinition> table_ = Define(std::get<0>(GetParam()));
  std::shared_ptr<Index> index_ = MakeIndex(storage_, "index/", table_);
  std::vector<Segment> segments_;
  std::map<int64_t, Place> live_;
};

TEST_P(IndexTest, FindsEveryLiveRowAndNoOtherWhateverTheBudget) {
  AddOverlappingSegments();
  storage_->calls.clear();
  ExpectAgreement();
  const test::BudgetOverride budget(64 << 10);
  segments_.resize(1);
  std::erase_if(live_, [](const auto& live) { return live.second.first != 0; });
  ExpectAgreement();
  EXPECT_EQ(std::ranges::count(storage_->calls, "Replace"), 0);
  for (const Segment& segment : segments_) Must(index_->Verify(*segment.file));
}

TEST_P(IndexTest, FilesThatAreMissingDamagedOrOfTheOtherKindChangeNoAnswer) {
  AddOverlappingSegments();
  const std::vector<std::string> paths = IndexFiles();
  std::filesystem::remove(paths[0]);
  test::FlipByte(paths[1], 30);
  test::FlipByte(paths[2], static_cast<int64_t>(std::filesystem::file_size(paths[2])) - 20);
  for (const Segment& segment : segments_) {
    EXPECT_THAT(index_->Verify(*segment.file), FailsWith(ErrorKind::kCorrupt, segment.file->path));
  }
  ExpectAgreement();
  EXPECT_EQ(IndexFiles(), paths);
  index_ = MakeIndex(storage_, "index/", Define(bloom_ ? "record" : "bloom"));
  ExpectAgreement();
}

TEST_P(IndexTest, VerifyNoticesASoundFileOfOtherRows) {
  AddSegment({10, 20, 30, 40}, {1, 1, 1, 1});
  Must(index_->Add(
      {std::vector<std::string>{"0.parquet"}, KeysOf({10, 21, 30, 40}).view(), OrdersOf({1, 1, 1, 1}).view()}));
  EXPECT_THAT(index_->Verify(*segments_[0].file), FailsWith(ErrorKind::kCorrupt, "does not agree"));
  const auto view = index_->View(segments_);
  EXPECT_FALSE(Must(view->Find(KeysOf({20})[0])));
  Must(index_->Repair(segments_[0].file));
  Must(index_->Verify(*segments_[0].file));
  EXPECT_TRUE(Must(view->Find(KeysOf({20})[0])));
}

TEST_P(IndexTest, AmongAnotherEnginesDuplicatesTheGreatestOrderValueWinsAndThenTheNewest) {
  AddSegment({1, 2, 3, 4}, {5, 5, 5, 5});
  AddSegment({3, 9, 1, 2, 9}, {5, 2, 4, 6, 1}, true);
  Must(index_->Verify(*segments_[1].file));
  const auto view = index_->View(segments_);
  const Keys keys = KeysOf({1, 2, 3, 4, 9});
  const std::vector<Place> winners{{0, 0}, {1, 3}, {1, 0}, {0, 3}, {1, 1}};
  KeyStates states(*table_, keys.size());
  Must(view->FindAll(keys.view(), states));
  for (size_t i = 0; i < keys.size(); ++i) {
    EXPECT_EQ(PlaceOf(states.address(i)), winners[i]);
    EXPECT_EQ(PlaceOf(Must(view->Find(keys[i])).value()), winners[i]);
  }
  std::vector<Place> losers;
  for (const RowAddress address : states.duplicates()) losers.push_back(PlaceOf(address));
  EXPECT_THAT(losers, testing::UnorderedElementsAre(Place{1, 2}, Place{0, 1}, Place{0, 2}, Place{1, 4}));
  EXPECT_EQ(Range(*view, 0, 10).size(), 9);
  Must(index_->Verify(*segments_[1].file));
}

TEST_P(IndexTest, OnlyTheBloomIndexIsSmallAndReadsTheDataFile) {
  std::vector<int64_t> ids = Every(50, 0, 500'000);
  for (int64_t& id : ids) id += static_cast<int64_t>(Mix(id) % 50);
  AddSegment(ids, ids);
  EXPECT_EQ(std::filesystem::file_size(IndexFiles()[0]) < 16 * ids.size() / 10, bloom_);
  storage_->calls.clear();
  const auto view = index_->View(segments_);
  EXPECT_FALSE(Must(view->Find(KeysOf({ids[100] + 1})[0])));
  EXPECT_EQ(std::ranges::count(storage_->calls, "Open"), 0);
  EXPECT_TRUE(Must(view->Find(KeysOf({ids[100]})[0])));
  EXPECT_EQ(std::ranges::count(storage_->calls, "Open"), bloom_ ? 1 : 0);
}

INSTANTIATE_TEST_SUITE_P(Kind, IndexTest, testing::Combine(testing::Values("record", "bloom"), testing::Bool()));

}  // namespace
}  // namespace lechwe
