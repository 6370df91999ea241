#include "index/merge_plan.h"

#include <algorithm>
#include <queue>

namespace lechwe {
namespace {

// A lookup asks the filter of each run that covers its key. Compaction keeps a table without partitions below this.
constexpr size_t kMostOverlapping = 12;
// It also tests the range of every run, and a new handle opens those that a batch touches.
constexpr size_t kMostSmall = 64;
constexpr int64_t kSmallRows = 128 << 10;

constexpr size_t kLeastInputs = 4;
constexpr size_t kMostInputs = 2048;  // All are open at once.

// The runs that cover the key which most runs cover.
std::vector<size_t> DeepestOverlap(std::span<const RunFacts> runs) {
  std::vector<HeadRange> ranges;
  ranges.reserve(runs.size());
  for (const RunFacts& run : runs) ranges.push_back(run.heads);
  std::ranges::sort(ranges, {}, &HeadRange::least);
  std::priority_queue<uint64_t, std::vector<uint64_t>, std::greater<>> ends;
  size_t depth = 0;
  Key deepest{};
  for (const HeadRange& range : ranges) {
    while (!ends.empty() && ends.top() < range.least) ends.pop();
    ends.push(range.most);
    if (ends.size() <= depth) continue;
    depth = ends.size();
    deepest.head = range.least;
  }
  std::vector<size_t> places;
  for (size_t i = 0; i < runs.size(); ++i) {
    if (runs[i].heads.Overlaps(deepest, deepest)) places.push_back(i);
  }
  return places;
}

// As many of the smallest as can be taken with none larger than half of the others together. Each merge so puts an
// entry in a run three times as large, which bounds how often it is rewritten.
std::vector<size_t> SmallestTier(std::span<const RunFacts> runs, std::vector<size_t> places, int64_t most_rows) {
  std::ranges::stable_sort(places, {}, [&](size_t place) { return runs[place].rows; });
  size_t count = 0;
  int64_t smaller = 0;
  for (size_t i = 0; i < std::min(places.size(), kMostInputs); smaller += runs[places[i++]].rows) {
    if (smaller + runs[places[i]].rows > most_rows) break;
    if (2 * runs[places[i]].rows <= smaller) count = i + 1;
  }
  places.resize(count >= kLeastInputs ? count : 0);
  return places;
}

}  // namespace

std::vector<size_t> PlanMerge(std::span<const RunFacts> runs, int64_t most_rows) {
  if (runs.size() > kMostOverlapping) {
    if (std::vector<size_t> overlapping = DeepestOverlap(runs); overlapping.size() > kMostOverlapping) {
      if (auto tier = SmallestTier(runs, std::move(overlapping), most_rows); !tier.empty()) return tier;
    }
    std::vector<size_t> small;
    for (size_t i = 0; i < runs.size(); ++i) {
      if (runs[i].rows < kSmallRows) small.push_back(i);
    }
    if (small.size() > kMostSmall) return SmallestTier(runs, std::move(small), most_rows);
  }
  for (size_t i = 0; i < runs.size(); ++i) {
    if (2 * runs[i].rows < runs[i].entries && runs[i].rows <= most_rows) return {i};
  }
  return {};
}

}  // namespace lechwe
