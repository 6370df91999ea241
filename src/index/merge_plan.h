// Picks the runs to merge next. Pure.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "index/segment_run.h"

namespace lechwe {

struct RunFacts {
  HeadRange heads;
  int64_t entries;
  int64_t rows;  // Of its segments that are still in the table.
};

// Places in `runs`. None if no merge is worth its cost.
std::vector<size_t> PlanMerge(std::span<const RunFacts> runs);

}  // namespace lechwe
