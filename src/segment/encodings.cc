#include "segment/encodings.h"

#include <arrow/util/bitmap_ops.h>

#include <algorithm>
#include <array>
#include <bit>
#include <limits>
#include <type_traits>
#include <utility>

#include "base/bytes.h"

namespace lechwe {
namespace {

// A shorter run of one value stays bit-packed. A multiple of 8, as packed runs must be.
constexpr size_t kLeastRepeats = 64;

constexpr size_t kMiniblockValues = 256;
constexpr size_t kMiniblocks = 4;
constexpr size_t kBlockValues = kMiniblocks * kMiniblockValues;

void AppendPackedRun(Bytes& out, std::span<const uint32_t> values, int width) {
  if (values.empty()) return;
  AppendVarint(out, (values.size() + 7) / 8 << 1 | 1);
  AppendBitPacked(out, values, width);
}

// Sets out[i] to values[i + 1] - values[i] - least, wrapping as the format says, and gives that least step.
template <typename T>
LECHWE_VECTORIZED T ReduceDeltas(const T* values, size_t count, std::make_unsigned_t<T>* out) {
  using U = std::make_unsigned_t<T>;
  T least = std::numeric_limits<T>::max();
  for (size_t i = 0; i < count; ++i) {
    out[i] = static_cast<U>(values[i + 1]) - static_cast<U>(values[i]);
    least = std::min(least, static_cast<T>(out[i]));
  }
  for (size_t i = 0; i < count; ++i) out[i] -= static_cast<U>(least);
  return least;
}

template <typename U>
LECHWE_VECTORIZED int WidthOf(const U* values, size_t count) {
  U bits = 0;
  for (size_t i = 0; i < count; ++i) bits |= values[i];
  return std::bit_width(bits);
}

template <typename T>
void AppendDeltasOf(Bytes& out, std::span<const T> values) {
  using U = std::make_unsigned_t<T>;
  AppendVarint(out, kBlockValues);
  AppendVarint(out, kMiniblocks);
  AppendVarint(out, values.size());
  AppendVarint(out, ZigZag(values.empty() ? 0 : values[0]));

  std::array<U, kBlockValues> deltas;
  for (size_t first = 0; first + 1 < values.size(); first += kBlockValues) {
    const size_t count = std::min(kBlockValues, values.size() - 1 - first);
    AppendVarint(out, ZigZag(ReduceDeltas(&values[first], count, deltas.data())));
    std::fill(deltas.begin() + count, deltas.end(), 0);
    const size_t widths = out.size();
    std::fill_n(Extend(out, kMiniblocks), kMiniblocks, 0);
    for (size_t miniblock = 0; miniblock * kMiniblockValues < count; ++miniblock) {
      const std::span<const U> part(&deltas[miniblock * kMiniblockValues], kMiniblockValues);
      const int width = WidthOf(part.data(), part.size());
      out[widths + miniblock] = static_cast<char>(width);
      AppendBitPacked(out, part, width);
    }
  }
}

template <typename T>
double EstimateDeltaBitsOf(std::span<const T> values) {
  constexpr size_t kSamples = 4;
  if (values.size() <= kMiniblockValues) return 8 * sizeof(T);  // The padding would outweigh the gain.
  std::array<std::make_unsigned_t<T>, kMiniblockValues> deltas;
  double bits = 0;
  for (size_t sample = 0; sample < kSamples; ++sample) {
    ReduceDeltas(&values[(values.size() - kMiniblockValues - 1) * sample / kSamples], deltas.size(), deltas.data());
    bits += WidthOf(deltas.data(), deltas.size());
  }
  return bits / kSamples;
}

// Eight values fill whole bytes, so with a constant width every shift is a constant too.
template <typename T, size_t Width>
void UnpackEights(const char* packed, size_t eights, T* __restrict out) {
  for (; eights > 0; --eights, packed += Width, out += 8) {
#pragma GCC unroll 8
    for (size_t i = 0; i < 8; ++i) out[i] = static_cast<T>(BitPackedAt(packed, i, Width));
  }
}

template <typename T>
void Unpack(const char* packed, int width, std::span<T> out) {
  static constexpr auto kByWidth = []<size_t... Widths>(std::index_sequence<Widths...>) {
    return std::array{&UnpackEights<T, Widths>...};
  }(std::make_index_sequence<8 * sizeof(T) + 1>());
  kByWidth[width](packed, out.size() / 8, out.data());
  for (size_t i = out.size() / 8 * 8; i < out.size(); ++i) out[i] = static_cast<T>(BitPackedAt(packed, i, width));
}

}  // namespace

void AppendHybridRun(Bytes& out, uint32_t value, size_t count, int width) {
  AppendVarint(out, count << 1);
  Append(out, {reinterpret_cast<const char*>(&value), static_cast<size_t>(width + 7) / 8});
}

void AppendHybrid(Bytes& out, std::span<const uint32_t> values, int width) {
  size_t written = 0;
  for (size_t at = 0; at + kLeastRepeats <= values.size();) {
    const uint32_t value = values[at];
    // One test, without branches, turns nearly all noisy data away.
    const uint32_t differs =
        (value ^ values[at + 1]) | (value ^ values[at + 21]) | (value ^ values[at + 42]) | (value ^ values[at + 63]);
    size_t end = at;
    while (differs == 0 && end < values.size() && values[end] == value) ++end;
    if (end - at < kLeastRepeats) {
      at += kLeastRepeats / 2;
      continue;
    }
    AppendPackedRun(out, values.subspan(written, at - written), width);
    AppendHybridRun(out, value, end - at, width);
    written = at = end;
  }
  AppendPackedRun(out, values.subspan(written), width);
}

bool HybridCursor::NextRun() {
  if (width_ == 1) OnesBefore(end_);
  uint64_t header = 0;
  if (!TakeVarint(bytes_, header) || header >> 1 == 0 || header >> 32 != 0 || width_ > 32) return false;
  begin_ = end_;
  if ((header & 1) != 0) {
    // Some writers leave out the padding of the last run.
    const size_t size = std::min<size_t>((header >> 1) * width_, bytes_.size());
    packed_ = bytes_.data();
    end_ += width_ == 0 ? (header >> 1) * 8 : size * 8 / width_;
    bytes_.remove_prefix(size);
    return true;
  }
  const size_t size = (width_ + 7) / 8;
  if (size > bytes_.size()) return false;
  packed_ = nullptr;
  repeated_ = static_cast<uint32_t>(BitPackedAt(bytes_.data(), 0, width_));
  end_ += header >> 1;
  bytes_.remove_prefix(size);
  return true;
}

template <typename T>
bool HybridCursor::ReadAll(std::span<T> out) {
  while (end_ < out.size()) {
    counted_ = end_;
    if (!NextRun()) return false;
    const std::span run = out.subspan(begin_, std::min<size_t>(end_, out.size()) - begin_);
    if (packed_ == nullptr) {
      std::ranges::fill(run, static_cast<T>(repeated_));
    } else {
      Unpack(packed_, width_, run);
    }
  }
  return true;
}

template bool HybridCursor::ReadAll(std::span<uint8_t>);
template bool HybridCursor::ReadAll(std::span<uint16_t>);
template bool HybridCursor::ReadAll(std::span<uint32_t>);

template <typename T>
bool ReadDeltas(std::string_view bytes, std::span<T> out) {
  using Bits = std::make_unsigned_t<T>;
  const auto take_signed = [&](Bits& value) {
    uint64_t zigzag = 0;
    if (!TakeVarint(bytes, zigzag)) return false;
    value = static_cast<Bits>((zigzag >> 1) ^ -(zigzag & 1));
    return true;
  };
  uint64_t block_values = 0;
  uint64_t parts = 0;
  uint64_t total = 0;
  Bits value = 0;
  if (!TakeVarint(bytes, block_values) || !TakeVarint(bytes, parts) || !TakeVarint(bytes, total) ||
      !take_signed(value) || parts == 0 || block_values >> 32 != 0 || total < out.size()) {
    return false;
  }
  const size_t part_values = block_values / parts;
  if (part_values == 0 || part_values % 8 != 0) return false;

  std::span rest(reinterpret_cast<Bits*>(out.data()), out.size());
  if (rest.empty()) return true;
  rest[0] = value;
  for (rest = rest.subspan(1); !rest.empty();) {
    Bits least = 0;
    if (!take_signed(least) || bytes.size() < parts) return false;
    const std::string_view widths = bytes.substr(0, parts);
    bytes.remove_prefix(parts);
    for (size_t part = 0; part < parts && !rest.empty(); ++part) {
      const size_t width = static_cast<uint8_t>(widths[part]);
      const std::span deltas = rest.first(std::min(part_values, rest.size()));
      if (width > 8 * sizeof(T) || 8 * bytes.size() < width * deltas.size()) return false;
      Unpack(bytes.data(), static_cast<int>(width), deltas);
#pragma GCC unroll 8
      for (Bits& delta : deltas) delta = value += least + delta;
      bytes.remove_prefix(std::min(bytes.size(), width * part_values / 8));
      rest = rest.subspan(deltas.size());
    }
  }
  return true;
}

template bool ReadDeltas(std::string_view, std::span<int32_t>);
template bool ReadDeltas(std::string_view, std::span<int64_t>);

uint64_t HybridCursor::OnesBefore(uint64_t place) {
  const auto count = static_cast<int64_t>(place - counted_);
  ones_ += packed_ == nullptr ? repeated_ * count
                              : arrow::internal::CountSetBits(reinterpret_cast<const uint8_t*>(packed_),
                                                              static_cast<int64_t>(counted_ - begin_), count);
  counted_ = place;
  return ones_;
}

void AppendDeltas(Bytes& out, std::span<const int32_t> values) { AppendDeltasOf(out, values); }
void AppendDeltas(Bytes& out, std::span<const int64_t> values) { AppendDeltasOf(out, values); }

double EstimateDeltaBits(std::span<const int32_t> values) { return EstimateDeltaBitsOf(values); }
double EstimateDeltaBits(std::span<const int64_t> values) { return EstimateDeltaBitsOf(values); }

}  // namespace lechwe
