// Keys and order values, encoded once so that bytes compare as the values do. Columns follow one another:
//
//   integer, date, timestamp, decimal   big-endian with the sign bit flipped; a decimal of up to 18 digits takes 8
//   bytes boolean                             0 or 1 float, double                       as a double, big-endian: the
//   sign bit flipped, or every bit if negative string, binary                      0 becomes 1 1 and 1 becomes 1 2;
//   then a 0, unless it is the key's last column
//
// Zeros after a key change nothing, so its first eight bytes can be held as a number. Most comparisons end there.
#pragma once

#include <arrow/type_fwd.h>

#include <compare>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/bytes.h"
#include "base/error.h"
#include "base/vec.h"
#include "lechwe/value.h"
#include "schema/definition.h"

namespace lechwe {

struct Key {
  uint64_t head;          // The first eight bytes, big-endian.
  std::string_view tail;  // The rest.

  bool operator==(const Key&) const = default;
  std::strong_ordering operator<=>(const Key&) const = default;
};

inline uint64_t HashOf(Key key) { return key.tail.empty() ? Mix(key.head) : HashBytes(key.tail, key.head); }

struct OwnedKey {
  OwnedKey() = default;
  explicit OwnedKey(Key key) : head(key.head), tail(key.tail) {}
  Key view() const { return {head, tail}; }

  uint64_t head = 0;
  std::string tail;
};

// A column of keys that something else owns.
struct KeySpan {
  size_t size() const { return heads.size(); }
  Key operator[](size_t i) const {
    if (offsets == nullptr) return {heads[i], {}};
    return {heads[i], {tails + offsets[i], offsets[i + 1] - offsets[i]}};
  }
  KeySpan Slice(size_t begin, size_t end) const {
    return {heads.subspan(begin, end - begin), offsets == nullptr ? nullptr : offsets + begin, tails};
  }
  size_t tail_bytes() const { return offsets == nullptr ? 0 : offsets[size()] - offsets[0]; }

  // In sorted keys, the first that is not below `key`, and the first that is above it.
  size_t LowerBound(Key key) const;
  size_t UpperBound(Key key) const;
  bool StrictlyAscending() const;

  std::span<const uint64_t> heads;
  const uint32_t* offsets = nullptr;  // Where each tail starts, and the last ends. Null if no key has one.
  const char* tails = nullptr;
};

// The tails total less than 4 GiB, since batches are cut far smaller.
struct Keys {
  size_t size() const { return heads.size(); }
  KeySpan view() const { return {heads, offsets.empty() ? nullptr : offsets.data(), tails.data()}; }
  Key operator[](size_t i) const { return view()[i]; }
  int64_t bytes() const { return static_cast<int64_t>(8 * heads.size() + 4 * offsets.size() + tails.size()); }

  void push_back(Key key) {
    if (offsets.empty() && !key.tail.empty()) offsets.assign(heads.size() + 1, 0);
    heads.push_back(key.head);
    if (offsets.empty()) return;
    lechwe::Append(tails, key.tail);
    offsets.push_back(static_cast<uint32_t>(tails.size()));
  }

  void Append(KeySpan keys);

  Vec<uint64_t> heads;
  Vec<uint32_t> offsets;
  Bytes tails;
};

inline std::vector<KeySpan> ViewsOf(std::span<const Keys> batches) {
  std::vector<KeySpan> views;
  views.reserve(batches.size());
  for (const Keys& keys : batches) views.push_back(keys.view());
  return views;
}

// One key for each row of the columns, which have key types and the same length. NULL gives some arbitrary key.
Keys EncodeKeys(std::span<const std::shared_ptr<arrow::Array>> columns);

// The same, given all the columns of a table.
Keys EncodeKeyColumns(const TableDefinition& table, std::span<const std::shared_ptr<arrow::Array>> columns);

// The key that starts with `values`, or the least one if there are fewer values than key columns.
// The values are conformed first, and NULL is refused.
Result<OwnedKey> EncodeKey(const TableDefinition& table, std::span<const Value> values);

// One value in its type's own form, not NULL, as EncodeKeys gives it for a single column.
OwnedKey EncodeValue(const Value& value, const arrow::DataType& type);

// Whether encoded values of the type can be longer than a head.
bool HasTail(const arrow::DataType& type);

}  // namespace lechwe
