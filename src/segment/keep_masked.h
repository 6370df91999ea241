#pragma once

#include <cstdint>
#include <span>

namespace lechwe {

// Moves to the front the values whose bit is set, with SIMD. There must be 64 values for each word of the mask.
void KeepMasked(uint32_t* values, std::span<const uint64_t> mask);
void KeepMasked(uint64_t* values, std::span<const uint64_t> mask);

}  // namespace lechwe
