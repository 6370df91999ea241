#include "sql/scan/range_filter.h"

#include <algorithm>
#include <array>
#include <bit>
#include <duckdb/planner/filter/constant_filter.hpp>
#include <duckdb/planner/filter/optional_filter.hpp>
#include <optional>

#include "base/bytes.h"

namespace lechwe {
namespace {

using duckdb::ExpressionType;
using duckdb::PhysicalType;

// For each byte, the places of its set bits.
constexpr auto kSetBits = [] {
  std::array<std::array<uint32_t, 8>, 256> table{};
  for (size_t byte = 0; byte < table.size(); ++byte) {
    for (uint32_t bit = 0, count = 0; bit < 8; ++bit) {
      if ((byte >> bit & 1) != 0) table[byte][count++] = bit;
    }
  }
  return table;
}();

// Calls `work` with a zero of the type. False if it is no signed integer of up to 64 bits.
template <typename Work>
bool WithInteger(const duckdb::LogicalType& type, const Work& work) {
  switch (type.InternalType()) {
    case PhysicalType::INT8:
      return work(int8_t{}), true;
    case PhysicalType::INT16:
      return work(int16_t{}), true;
    case PhysicalType::INT32:
      return work(int32_t{}), true;
    case PhysicalType::INT64:
      return work(int64_t{}), true;
    default:
      return false;
  }
}

template <typename T>
LECHWE_VECTORIZED void TestRange(const T* __restrict values, size_t count, T least, T most,
                                 uint8_t* __restrict inside) {
  for (size_t i = 0; i < count; ++i)
    inside[i] = static_cast<uint8_t>(values[i] >= least) & static_cast<uint8_t>(values[i] <= most);
}

// From 64 bytes that are each 0 or 1.
uint64_t PackBits(const uint8_t* bytes) {
  uint64_t bits = 0;
#pragma GCC unroll 8
  for (size_t i = 0; i < 8; ++i)
    bits |= (Load<uint64_t>(reinterpret_cast<const char*>(bytes) + 8 * i) * 0x0102040810204080) >> 56 << (8 * i);
  return bits;
}

}  // namespace

bool RangeFilter::Tighten(const duckdb::TableFilter& filter) {
  if (filter.filter_type == duckdb::TableFilterType::OPTIONAL_FILTER)
    return Tighten(*filter.Cast<duckdb::OptionalFilter>().child_filter);
  if (filter.filter_type != duckdb::TableFilterType::CONSTANT_COMPARISON) return false;
  const auto& comparison = filter.Cast<duckdb::ConstantFilter>();
  __int128_t bound = 0;
  if (!WithInteger(comparison.constant.type(), [&]<typename T>(T) { bound = comparison.constant.GetValueUnsafe<T>(); }))
    return false;
  const ExpressionType type = comparison.comparison_type;
  const bool equal = type == ExpressionType::COMPARE_EQUAL;
  if (type == ExpressionType::COMPARE_GREATERTHAN) {
    least_ = std::max(least_, bound + 1);
  } else if (type == ExpressionType::COMPARE_LESSTHAN) {
    most_ = std::min(most_, bound - 1);
  } else if (equal || type == ExpressionType::COMPARE_GREATERTHANOREQUALTO ||
             type == ExpressionType::COMPARE_LESSTHANOREQUALTO) {
    if (type != ExpressionType::COMPARE_LESSTHANOREQUALTO) least_ = std::max(least_, bound);
    if (type != ExpressionType::COMPARE_GREATERTHANOREQUALTO) most_ = std::min(most_, bound);
  } else {
    return false;
  }
  return bounded_ = true;
}

bool RangeFilter::Apply(duckdb::Vector& values, size_t count, std::span<uint64_t> mask) const {
  values.Flatten(count);
  std::array<uint8_t, STANDARD_VECTOR_SIZE> inside{};
  WithInteger(values.GetType(), [&]<typename T>(T) {
    const __int128_t least = std::max<__int128_t>(least_, std::numeric_limits<T>::min());
    const __int128_t most = std::min<__int128_t>(most_, std::numeric_limits<T>::max());
    if (least <= most)
      TestRange(duckdb::FlatVector::GetDataUnsafe<T>(values), count, static_cast<T>(least), static_cast<T>(most),
                inside.data());
  });
  const duckdb::ValidityMask& valid = duckdb::FlatVector::Validity(values);
  uint64_t any = 0;
  for (size_t word = 0; 64 * word < count; ++word)
    any |= mask[word] &= PackBits(&inside[64 * word]) & valid.GetValidityEntry(word);
  return any != 0;
}

LECHWE_VECTORIZED size_t ListSetBits(std::span<const uint64_t> mask, size_t bits, uint32_t* __restrict out) {
  size_t count = 0;
  for (uint32_t first = 0; first < bits; first += 64) {
    uint64_t word = mask[first / 64];
    if (std::popcount(word) <= 6) {
      for (; word != 0; word &= word - 1) out[count++] = first + std::countr_zero(word);
      continue;
    }
    for (uint32_t place = first; place < first + 64; place += 8, word >>= 8) {
      for (size_t i = 0; i < 8; ++i) out[count + i] = place + kSetBits[word & 255][i];
      count += std::popcount(word & 255);
    }
  }
  while (count > 0 && out[count - 1] >= bits) --count;
  return count;
}

}  // namespace lechwe
