// Picks the runs to merge next. Pure.
#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <span>
#include <vector>

#include "index/segment_run.h"

namespace lechwe {

struct RunFacts {
  HeadRange heads;
  int64_t entries;
  int64_t rows;  // Of its segments that are still in the table.
};

inline constexpr int64_t kAnyRows = std::numeric_limits<int64_t>::max();

// Places in `runs`, which have at most so many rows together. None if no merge is worth its cost.
std::vector<size_t> PlanMerge(std::span<const RunFacts> runs, int64_t most_rows = kAnyRows);

}  // namespace lechwe
