#include <arrow/array/array_base.h>
#include <fmt/format.h>

#include "table/fixture.h"
#include "table/new_segments.h"
#include "table/table_state.h"

namespace lechwe {
namespace {

using testing::ElementsAre;

class PlacedCompactionFixture : public TableTest {
 protected:
  void CreatePlaced(CreateOptions options) {
    options.key = {"id"};
    options.properties.emplace("lechwe.autoCompact", "false");
    Create(
        {arrow::field("id", arrow::int64()), arrow::field("part", arrow::int64()), arrow::field("v", arrow::int64())},
        options);
  }

  void Put(int first, int count, int partitions) {
    std::string json;
    for (int id = first; id < first + count; ++id) json += fmt::format(",[{}, {}, {}]", id, id % partitions, -id);
    Upsert("", "[" + json.substr(1) + "]", {.commit = true});
  }

  // Runs `other` once the rows have been copied, and before the copy is committed.
  CompactReport CompactAround(std::function<void()> other) {
    return Must(table_->Compact({.on_progress = [&](int64_t copied, int64_t total) {
      if (copied == total && other) std::exchange(other, nullptr)();
      return true;
    }}));
  }

  std::vector<Segment> Segments() const { return Must(TableState::Open(storage_->real))->Known()->snapshot->segments; }

  std::multiset<std::string> Places() const {
    std::multiset<std::string> places;
    for (const Segment& segment : Segments()) places.insert(segment.file->place.Identity());
    return places;
  }

  void ExpectSound() const {
    for (const auto& problem : Must(table_->Check()).problems) ADD_FAILURE() << problem.message;
  }

  const CreateOptions two_ranges_{.ranges = {{int64_t{0}, int64_t{100}}, {int64_t{100}, int64_t{200}}}};
};

using DeltaPlacedCompactionTest = PlacedCompactionFixture;
using PlacedCompactionTest = OfEachKind<PlacedCompactionFixture>;
INSTANTIATE_TEST_SUITE_P(, PlacedCompactionTest, test::DeltaAndHudi(), test::NameOfKind);

TEST_P(PlacedCompactionTest, EachPlaceGetsOneFileAndAllShareACommit) {
  CreatePlaced({.partition_by = {"part"}, .buckets = 2, .ranges = two_ranges_.ranges});
  for (int first = 0; first < 200; first += 50) Put(first, 50, 3);
  Put(20, 100, 2);
  const Lines rows = Scan();
  const auto before = Places();
  const int64_t version = Version();
  const bool folds_first = !IsDelta() && GetParam().mode == Mode::kMergeOnRead;
  EXPECT_EQ(Must(table_->Compact()).version, version + (folds_first ? 2 : 1));
  EXPECT_THAT(Places(), testing::ElementsAreArray(std::set(before.begin(), before.end())));
  EXPECT_EQ(Scan(), rows);
  for (int id = 0; id < 200; id += 7) EXPECT_EQ(Scan({.where = fmt::format("id = {}", id)}).size(), 1);

  Must(table_->Compact({.cluster_by = {"v", "part"}, .z_order = true}));
  EXPECT_THAT(Places(), testing::ElementsAreArray(std::set(before.begin(), before.end())));
  EXPECT_EQ(Scan(), rows);
  ExpectSound();
}

TEST_F(DeltaPlacedCompactionTest, ItOpensTheFilesThatItMergesAndAtMostOneMore) {
  CreatePlaced({.partition_by = {"part"}});
  Put(0, 50, 50);
  Put(50, 2, 50);
  Reopen();
  std::set<std::string> opened;
  storage_->before = [&](const std::string& call, const std::string& path) {
    if (call == "Open" && path.starts_with("part=")) opened.insert(path);
    return Status::OK();
  };
  EXPECT_EQ(Must(table_->Compact()).files_removed, 4);
  storage_->before = nullptr;
  EXPECT_LE(opened.size(), 5);
}

TEST_P(PlacedCompactionTest, ARowThatMovesMeanwhileIsNotDoubled) {
  CreatePlaced({.partition_by = {"part"}});
  Put(0, 2, 2);
  Put(2, 2, 2);
  CompactAround([&] { Upsert("", "[[0, 1, 7], [3, 5, 7]]", {.commit = true}); });
  EXPECT_THAT(Scan(), ElementsAre("0,1,7", "1,1,-1", "2,0,-2", "3,5,7"));
}

TEST_P(PlacedCompactionTest, FilesWithoutABucketAreMergedApartAndGetNone) {
  CreatePlaced({.buckets = 2});
  Put(0, 20, 1);
  const auto state = Must(TableState::Open(storage_));
  for (const std::string json : {"[[30, 0, 0], [31, 0, 0], [32, 0, 0]]", "[[33, 0, 0], [34, 0, 0]]"}) {
    const auto batch = Batch("", json);
    const ViewPtr view = Must(state->Newest());
    NewSegments files(*state, view);
    const SegmentRows rows{batch->num_rows(), 24, [&](int column, int64_t begin, int64_t end) {
                             return arrow::ArrayVector{batch->column(column)->Slice(begin, end - begin)};
                           }};
    Must(files.TryCommit(*view, {.added = {{Must(files.Write(files.Name({}), rows))}}}));
  }
  EXPECT_EQ(Must(table_->Compact()).files_removed, 2);
  EXPECT_EQ(Segments().back().file->place.bucket, std::nullopt);
  for (int id = 30; id < 35; ++id) EXPECT_EQ(Scan({.where = fmt::format("id = {}", id)}).size(), 1);
}

TEST_P(PlacedCompactionTest, AChangeOfPropertiesMeanwhileWastesNoWork) {
  CreatePlaced({});
  Put(0, 2, 1);
  Put(2, 2, 1);
  const auto alter = [&] { Must(OtherHandle()->Alter({.set = {{"lechwe.codec.v", "zstd"}}})); };
  EXPECT_EQ(CompactAround(alter).files_removed, 2);
  EXPECT_EQ(Must(table_->Info()).properties["lechwe.codec.v"], "zstd");
  EXPECT_EQ(Scan().size(), 4);
  ExpectSound();
}

TEST_P(PlacedCompactionTest, ARangeThatIsDroppedMeanwhileNeverComesBack) {
  CreatePlaced(two_ranges_);
  for (const int first : {0, 1, 100, 101}) Put(first, 1, 1);
  const CompactReport report = CompactAround([&] {
    Must(table_->Alter({.drop_ranges = {two_ranges_.ranges[1]}}));
    Must(table_->Alter({.add_ranges = {two_ranges_.ranges[1]}}));
  });
  EXPECT_EQ(report.files_added, 1);
  EXPECT_THAT(Scan({.columns = {"id"}}), ElementsAre("0", "1"));
  ExpectSound();
}

TEST_P(PlacedCompactionTest, WritesKeepEveryPartitionCompactUnasked) {
  CreatePlaced({.properties = {{"lechwe.autoCompact", "true"}}, .partition_by = {"part"}});
  for (int write = 0; write < 12; ++write) {
    Put(20 * write, 20, 20);
    Reopen();  // As a program that writes once and ends.
  }
  EXPECT_EQ(Segments().size(), 20 * 3);
  EXPECT_EQ(Scan().size(), 240);
}

}  // namespace
}  // namespace lechwe
