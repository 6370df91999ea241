// Bounds on a column of integers, dates, times or decimals: the commonest kind of filter. Testing every row of a window
// with SIMD into one mask takes less time than following a list of the rows that are left.
#pragma once

#include <cstdint>
#include <duckdb/common/types/vector.hpp>
#include <duckdb/planner/table_filter.hpp>
#include <limits>
#include <span>

namespace lechwe {

class RangeFilter {
 public:
  explicit RangeFilter(size_t slot) : slot_(slot) {}

  size_t slot() const { return slot_; }
  bool is_bounded() const { return bounded_; }
  // False, and no change, unless the filter is such a bound.
  bool Tighten(const duckdb::TableFilter& filter);

  // `mask` has a bit for each of the rows. Clears those outside the bounds, and NULLs. False if none is left.
  bool Apply(duckdb::Vector& values, size_t count, std::span<uint64_t> mask) const;

 private:
  size_t slot_;
  bool bounded_ = false;
  // Both included, and wide enough for a strict bound at either end of a type.
  __int128_t least_ = std::numeric_limits<int64_t>::min();
  __int128_t most_ = std::numeric_limits<int64_t>::max();
};

// Gives how many of the first `bits` are set, and lists them. It may write eight places more.
size_t ListSetBits(std::span<const uint64_t> mask, size_t bits, uint32_t* out);

}  // namespace lechwe
