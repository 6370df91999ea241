// The pieces of Avro's binary encoding.
//
//   int, long, enum   a zigzag varint
//   boolean           one byte; float and double are little-endian
//   bytes, string     a long, and that many bytes
//   union             the long index of a branch, and its datum
//   array, map        blocks, each a long count and that many items, up to a count of zero. After a negative count
//                     comes the block's size in bytes. A map's item is a string and a datum.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "base/bytes.h"
#include "base/vec.h"

namespace lechwe::avro {

inline constexpr size_t kMaxLongBytes = 10;

// Never reads past its input. After a failure every read gives zero or nothing, so one check of ok() can follow many.
class Reader {
 public:
  explicit Reader(std::string_view bytes) : at_(bytes.data()), end_(bytes.data() + bytes.size()) {}

  bool ok() const { return ok_; }
  size_t left() const { return end_ - at_; }
  std::string_view rest() const { return {at_, left()}; }

  void Fail() {
    ok_ = false;
    at_ = end_;
  }

  int64_t ReadLong() {
    if (at_ != end_ && static_cast<uint8_t>(*at_) < 0x80) return UnZigZag(static_cast<uint8_t>(*at_++));
    std::string_view bytes = rest();
    uint64_t value = 0;
    if (!TakeVarint(bytes, value)) return Failed();
    at_ = bytes.data();
    return UnZigZag(value);
  }

  int32_t ReadInt() {
    const int64_t value = ReadLong();
    return value == static_cast<int32_t>(value) ? static_cast<int32_t>(value) : Failed();
  }

  // Of a union's branch or an enum's symbol.
  size_t ReadIndex(size_t count) {
    const auto index = static_cast<uint64_t>(ReadLong());
    return index < count ? index : Failed();
  }

  bool ReadBoolean() {
    const auto byte = ReadRaw<uint8_t>();
    if (byte > 1) Fail();
    return byte == 1;
  }

  float ReadFloat() { return ReadRaw<float>(); }
  double ReadDouble() { return ReadRaw<double>(); }

  template <typename T>
  T ReadRaw() {
    if (left() < sizeof(T)) {
      Fail();
      return {};
    }
    at_ += sizeof(T);
    return Load<T>(at_ - sizeof(T));
  }

  std::string_view ReadFixed(size_t size) {
    if (size > left()) size = Failed();
    at_ += size;
    return {at_ - size, size};
  }

  // Strings too, which it does not check.
  std::string_view ReadBytes() { return ReadFixed(static_cast<size_t>(ReadLong())); }

  // A decimal's bytes are its unscaled value, in big-endian two's complement. It must fit in 128 bits.
  __int128_t ReadDecimal(size_t size) {
    if (size - 1 < 8 && left() >= 8) {
      const auto word = static_cast<int64_t>(__builtin_bswap64(Load<uint64_t>(at_)));
      at_ += size;
      return word >> (64 - 8 * size);
    }
    const std::string_view bytes = ReadFixed(size);
    if (bytes.empty()) return Failed();
    __int128_t value = (bytes.front() & 0x80) == 0 ? 0 : -1;
    for (const char byte : bytes) {
      if (value >> 119 != value >> 127) return Failed();
      value = value << 8 | static_cast<uint8_t>(byte);
    }
    return value;
  }

  // How many items the next block of an array or map has, or zero at the end. ParseSchema sees to it that an item takes
  // a byte or more, so a count above left() is a failure.
  size_t ReadCount() {
    const int64_t count = ReadLong();
    if (count < 0) ReadLong();
    const uint64_t items = count < 0 ? -static_cast<uint64_t>(count) : count;
    return items <= left() ? items : Failed();
  }

 private:
  int Failed() {
    Fail();
    return 0;
  }

  const char* at_;
  const char* end_;
  bool ok_ = true;
};

// Needs room for kMaxLongBytes. Gives the end of what it wrote.
inline char* PutLong(char* out, int64_t value) {
  uint64_t bits = ZigZag(value);
  for (; bits >= 0x80; bits >>= 7) *out++ = static_cast<char>(bits | 0x80);
  *out = static_cast<char>(bits);
  return out + 1;
}

// Also for an int, an index and a count.
inline void AppendLong(Bytes& out, int64_t value) { AppendVarint(out, ZigZag(value)); }
inline void AppendBoolean(Bytes& out, bool value) { out.push_back(value ? 1 : 0); }
inline void AppendFloat(Bytes& out, float value) { AppendRaw(out, value); }
inline void AppendDouble(Bytes& out, double value) { AppendRaw(out, value); }

inline void AppendBytes(Bytes& out, std::string_view bytes) {
  AppendLong(out, static_cast<int64_t>(bytes.size()));
  Append(out, bytes);
}

}  // namespace lechwe::avro
