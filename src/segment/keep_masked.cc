// Highway compiles this file once for each instruction set, and chooses among them when it runs.
#include "segment/keep_masked.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "segment/keep_masked.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace lechwe::HWY_NAMESPACE {

namespace simd = hwy::HWY_NAMESPACE;

// A store never reaches past the values that have just been loaded.
template <typename T>
void Keep(T* values, std::span<const uint64_t> mask) {
  const simd::CappedTag<T, 16> tag;
  const size_t lanes = simd::Lanes(tag);
  T* out = values;
  for (const uint64_t word : mask) {
    for (size_t bit = 0; bit < 64; bit += lanes, values += lanes) {
      const uint64_t bits = word >> bit;
      out += simd::CompressBitsStore(simd::LoadU(tag, values), reinterpret_cast<const uint8_t*>(&bits), tag, out);
    }
  }
}

void KeepNarrow(uint32_t* values, std::span<const uint64_t> mask) { Keep(values, mask); }
void KeepWide(uint64_t* values, std::span<const uint64_t> mask) { Keep(values, mask); }

}  // namespace lechwe::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lechwe {

HWY_EXPORT(KeepNarrow);
HWY_EXPORT(KeepWide);

void KeepMasked(uint32_t* values, std::span<const uint64_t> mask) { HWY_DYNAMIC_DISPATCH(KeepNarrow)(values, mask); }
void KeepMasked(uint64_t* values, std::span<const uint64_t> mask) { HWY_DYNAMIC_DISPATCH(KeepWide)(values, mask); }

}  // namespace lechwe
#endif
