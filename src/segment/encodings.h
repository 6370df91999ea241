// Parquet's encodings of integers, as its Encodings.md defines them.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "base/bytes.h"
#include "base/vec.h"

namespace lechwe {

// The RLE and bit-packing hybrid, for dictionary indices and definition levels. Packed runs are made as long as they
// can be, so that a point read finds its value without walking through many.
void AppendHybrid(Bytes& out, std::span<const uint32_t> values, int width);
void AppendHybridRun(Bytes& out, uint32_t value, size_t count, int width);

// Reads chosen values of the hybrid encoding, in ascending order of place.
class HybridCursor {
 public:
  // kBitPackedSlack bytes must be readable after `bytes`.
  HybridCursor(std::string_view bytes, int width) : bytes_(bytes), width_(width) {}

  // False if the data ends before `place`, or is damaged.
  bool Seek(uint64_t place, uint32_t& value) {
    while (place >= end_) {
      if (!NextRun()) return false;
    }
    value = packed_ == nullptr ? repeated_ : static_cast<uint32_t>(BitPackedAt(packed_, place - begin_, width_));
    return true;
  }

  // Reads the first values, all at once. T must hold `width` bits.
  template <typename T>
  bool ReadAll(std::span<T> out);

  // After a Seek: whether its value is known to repeat up to `end`.
  bool RepeatsUntil(uint64_t end) const { return packed_ == nullptr && end_ >= end; }

  // With a width of one bit, and after Seek(place): how many values before it are 1.
  uint64_t OnesBefore(uint64_t place);

 private:
  bool NextRun();

  std::string_view bytes_;
  int width_;
  uint64_t begin_ = 0;  // The places in the current run.
  uint64_t end_ = 0;
  const char* packed_ = nullptr;  // Null if the run repeats one value.
  uint32_t repeated_ = 0;
  uint64_t counted_ = 0;  // ones_ covers the places before this.
  uint64_t ones_ = 0;
};

template <typename T>
bool ReadHybrid(std::string_view bytes, int width, std::span<T> out) {
  return HybridCursor(bytes, width).ReadAll(out);
}

// DELTA_BINARY_PACKED.
void AppendDeltas(Bytes& out, std::span<const int32_t> values);
void AppendDeltas(Bytes& out, std::span<const int64_t> values);

// Reads the first values. False if there are fewer, or the data is damaged. kBitPackedSlack bytes must be readable
// after it.
template <typename T>
bool ReadDeltas(std::string_view bytes, std::span<T> out);

// About how many bits AppendDeltas takes for each value.
double EstimateDeltaBits(std::span<const int32_t> values);
double EstimateDeltaBits(std::span<const int64_t> values);

}  // namespace lechwe
