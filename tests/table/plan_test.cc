#include "table/upkeep/plan.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <ranges>
#include <set>

namespace lechwe {
namespace {

constexpr int64_t kFileRows = 1'000'000;

struct File {
  int64_t rows;
  int64_t live_rows;
  uint64_t first = 0;
  uint64_t last = 99;
  uint32_t place = 0;
  uint32_t cluster = 0;
  bool out_of_order = false;
};

std::vector<FileFacts> Facts(const std::vector<File>& files) {
  std::vector<FileFacts> facts;
  facts.reserve(files.size());
  for (const File& file : files) {
    facts.push_back({facts.size(), file.rows, file.live_rows, 50 * file.rows,
                     FileFacts::Range{OwnedKey({file.first}), OwnedKey({file.last})}, file.place, file.cluster,
                     file.out_of_order});
  }
  return facts;
}

std::set<size_t> Segments(const CompactionJob& job) {
  std::set<size_t> segments;
  for (const Merge& merge : job.merges) {
    for (const FileFacts& file : merge.files) segments.insert(file.segment);
  }
  return segments;
}

std::set<size_t> Plan(const std::vector<File>& files) { return Segments(PlanUpkeep(Facts(files), kFileRows)); }

TEST(PlanUpkeep, MergesTenSmallFilesButNotOneAsLargeAsThemAll) {
  std::vector<File> files(9, {20'000, 20'000});
  files.push_back({200'000, 200'000});
  EXPECT_THAT(Plan(files), testing::IsEmpty());
  files.push_back({20'000, 20'000});
  EXPECT_EQ(Plan(files), (std::set<size_t>{0, 1, 2, 3, 4, 5, 6, 7, 8, 10}));
}

TEST(PlanUpkeep, RewritesTheDeadestFileOnceItsPlaceIsHalfDeadOrItIsThreeQuarters) {
  EXPECT_THAT(Plan({{kFileRows, 600'000}, {10, 1}}), testing::IsEmpty());
  EXPECT_EQ(Plan({{kFileRows, 500'000}, {kFileRows, 300'000}}), std::set<size_t>{1});
  EXPECT_THAT(Plan({{kFileRows, kFileRows}, {kFileRows, 300'000}}), testing::IsEmpty());
  EXPECT_EQ(Plan({{kFileRows, kFileRows}, {kFileRows, 250'000}}), std::set<size_t>{1});
}

TEST(PlanUpkeep, MergesLargeFilesOnceSixteenCoverOneKey) {
  std::vector<File> files(15, {kFileRows, kFileRows, 10, 50});
  files.push_back({kFileRows, kFileRows, 51, 60});
  EXPECT_THAT(Plan(files), testing::IsEmpty());
  files.push_back({kFileRows, kFileRows, 0, 10});
  EXPECT_EQ(Plan(files), (std::set<size_t>{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 16}));
}

TEST(PlanUpkeep, CopiesEachRowOnlyAFewTimesAndKeepsFilesFew) {
  constexpr int64_t kBatchRows = 1'000;
  constexpr int64_t kBatches = 5'000;
  std::vector<File> files;
  int64_t copied = 0;
  for (uint64_t batch = 0; batch < kBatches; ++batch) {
    files.push_back({kBatchRows, kBatchRows, batch, batch});
    const std::set<size_t> job = Plan(files);
    if (job.empty()) continue;
    File merged{0, 0, batch, batch};
    for (const size_t segment : job | std::views::reverse) {
      merged.live_rows = merged.rows += files[segment].rows;
      files.erase(files.begin() + static_cast<ptrdiff_t>(segment));
    }
    files.push_back(merged);
    copied += merged.rows;
    ASSERT_LT(std::ranges::count_if(files, [](const File& file) { return file.rows < kFileRows / 4; }), 20);
  }
  EXPECT_LT(copied, 5 * kBatchRows * kBatches);
}

TEST(PlanFullCompaction, LeavesCleanFilesAndDoesNotMergeAcrossThem) {
  const auto jobs = PlanFullCompaction(Facts({{10, 10, 0, 1},
                                              {10, 10, 2, 3},
                                              {kFileRows, kFileRows, 4, 9},
                                              {10, 10, 10, 11},
                                              {kFileRows, kFileRows, 12, 19},
                                              {kFileRows, kFileRows, 20, 40},
                                              {kFileRows, kFileRows, 21, 22},
                                              {kFileRows, kFileRows, 30, 50},
                                              {kFileRows, kFileRows - 1, 60, 70}}),
                                       kFileRows);
  ASSERT_EQ(jobs.size(), 1);
  ASSERT_EQ(jobs[0].merges.size(), 2);
  EXPECT_EQ(Segments({{jobs[0].merges[0]}}), (std::set<size_t>{0, 1}));
  EXPECT_EQ(Segments({{jobs[0].merges[1]}}), (std::set<size_t>{5, 6, 7, 8}));
}

TEST(PlanUpkeep, MergesEachPlaceByItselfAndManyInOneJob) {
  std::vector<File> files;
  files.reserve(29);
  for (uint32_t file = 0; file < 29; ++file) files.push_back({.rows = 10, .live_rows = 10, .place = file % 3});
  const CompactionJob job = PlanUpkeep(Facts(files), kFileRows);
  ASSERT_EQ(job.merges.size(), 2);
  for (uint32_t place = 0; place < 2; ++place) {
    EXPECT_THAT(job.merges[place].files, testing::SizeIs(10));
    EXPECT_THAT(job.merges[place].files, testing::Each(testing::Field(&FileFacts::place, place)));
  }
}

TEST(PlanUpkeep, DoesNotMergeClusteredFilesForOverlapOrSize) {
  EXPECT_THAT(Plan(std::vector<File>(20, {.rows = kFileRows, .live_rows = kFileRows, .cluster = 1})),
              testing::IsEmpty());
  EXPECT_THAT(Plan(std::vector<File>(20, {.rows = 100, .live_rows = 100, .cluster = 1})), testing::IsEmpty());
}

TEST(PlanUpkeep, KeepsAStandingOrderInFewClustersAndCopiesEachRowOnlyAFewTimes) {
  constexpr int64_t kBatchRows = 10'000;
  constexpr uint32_t kBatches = 2'000;
  std::vector<File> files;
  int64_t copied = 0;
  for (uint32_t batch = 1; batch <= kBatches; ++batch) {
    files.push_back({.rows = kBatchRows, .live_rows = kBatchRows, .out_of_order = true});
    for (CompactionJob job; !(job = PlanUpkeep(Facts(files), kFileRows)).empty(); copied += job.live_rows()) {
      const bool reorder = job.merges[0].reorder;
      for (const size_t segment : Segments(job) | std::views::reverse)
        files.erase(files.begin() + static_cast<ptrdiff_t>(segment));
      files.push_back({job.live_rows(), job.live_rows(), 0, 99, 0, reorder ? batch : 0, !reorder});
    }
    int64_t out_of_order = 0;
    for (const File& file : files) out_of_order += file.out_of_order ? file.rows : 0;
    ASSERT_LE(out_of_order, std::max(kBatchRows, batch * kBatchRows / 16));
    ASSERT_LE(std::ranges::count(files, false, &File::out_of_order), 4);
  }
  EXPECT_LT(copied, 8 * kBatchRows * kBatches);
}

TEST(PlanKeys, OnlyPlacesWithLargeFilesNeedThem) {
  std::vector<File> files(20, {10, 10});
  files.push_back({.rows = kFileRows, .live_rows = kFileRows, .place = 1});
  files.push_back({.rows = kFileRows, .live_rows = kFileRows, .place = 2});
  files.push_back({.rows = 10, .live_rows = 10, .place = 2});
  EXPECT_THAT(KeysForUpkeep(Facts(files), kFileRows), testing::IsEmpty());
  EXPECT_THAT(KeysForFullCompaction(Facts(files), kFileRows), testing::ElementsAre(21, 22));
}

}  // namespace
}  // namespace lechwe
