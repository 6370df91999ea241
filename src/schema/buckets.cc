#include <arrow/array/array_base.h>
#include <arrow/type.h>
#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <optional>
#include <utility>
#include <vector>

#include "base/bytes.h"
#include "schema/keys.h"
#include "schema/placement.h"
#include "schema/tablets.h"
#include "schema/types.h"

namespace lechwe {
namespace {

// Hashing more keys than this to prune a scan would rarely leave a bucket out.
constexpr size_t kMostKeysToHash = 1 << 16;

// Stored files rely on this exact function. It mixes once more because bloom filters use the key's own hash, and the
// keys of one bucket would otherwise crowd into one part of a filter.
uint32_t BucketOf(uint64_t key_hash, uint32_t buckets) {
  constexpr uint64_t kSalt = 0x6275636b65747321;
  return static_cast<uint32_t>(((Mix(key_hash ^ kSalt) >> 32) * buckets) >> 32);
}

// `values` has one for each column that is hashed.
Result<uint32_t> BucketOfValues(const TableDefinition& table, std::span<const Value> values) {
  ARROW_ASSIGN_OR_RAISE(const OwnedKey key,
                        EncodeKey({.schema = table.schema, .key = table.tablets.bucket_by}, values));
  return BucketOf(HashOf(key.view()), table.tablets.buckets);
}

using Choices = std::vector<const Value*>;

// The values that a column can have in rows that satisfy the predicate. None if it may have any.
std::optional<Choices> ChoicesOf(int column, const Predicate& predicate) {
  using enum Predicate::Op;
  if (predicate.op == kEqual && predicate.column == column) return Choices{&predicate.value};
  if (predicate.op != kAnd && predicate.op != kOr) return std::nullopt;
  std::optional<Choices> total;
  for (const Predicate& child : predicate.children) {
    std::optional<Choices> part = ChoicesOf(column, child);
    if (predicate.op == kOr && !part) return std::nullopt;
    if (predicate.op == kOr && total) {
      total->insert(total->end(), part->begin(), part->end());
    } else if (part && (!total || part->size() < total->size())) {
      total = std::move(part);
    }
  }
  return total;
}

// "/16:5f3a09c1". It changes with all that decides a key's bucket.
std::string BucketScheme(const TableDefinition& table) {
  std::string columns;
  for (const int column : table.tablets.bucket_by) {
    const arrow::Field& field = *table.schema->field(column);
    columns += fmt::format("{} {},", field.name(), TypeName(*field.type()));
  }
  return fmt::format("/{}:{:08x}", table.tablets.buckets, Crc32(columns));
}

}  // namespace

Vec<uint32_t> BucketsOfRows(const TableDefinition& table, std::span<const std::shared_ptr<arrow::Array>> columns) {
  const uint32_t count = table.tablets.buckets;
  Vec<uint32_t> buckets(columns[table.tablets.bucket_by.front()]->length());
  for (size_t first = 0; first < buckets.size(); first += kRowsPerSlice) {
    arrow::ArrayVector hashed;
    for (const int column : table.tablets.bucket_by) {
      hashed.push_back(columns[column]->Slice(static_cast<int64_t>(first), kRowsPerSlice));
    }
    const Keys encoded = EncodeKeys(hashed);
    const KeySpan keys = encoded.view();
    for (size_t row = 0; row < keys.size(); ++row) buckets[first + row] = BucketOf(HashOf(keys[row]), count);
  }
  return buckets;
}

Result<std::optional<uint32_t>> BucketOfKey(const TableDefinition& table, std::span<const Value> key) {
  if (table.tablets.buckets == 0) return std::nullopt;
  LECHWE_CHECK(key.size() == table.key.size());
  std::vector<Value> hashed;
  hashed.reserve(table.tablets.bucket_by.size());
  for (const int column : table.tablets.bucket_by) {
    hashed.push_back(key[std::ranges::find(table.key, column) - table.key.begin()]);
  }
  ARROW_ASSIGN_OR_RAISE(const uint32_t bucket, BucketOfValues(table, hashed));
  return bucket;
}

std::vector<bool> BucketsThatMayMatch(const TableDefinition& table, const Predicate& predicate) {
  std::vector<bool> all(table.tablets.buckets, true);
  if (all.empty()) return all;
  std::vector<Choices> columns;
  size_t keys = 1;
  for (const int column : table.tablets.bucket_by) {
    std::optional<Choices> choices = ChoicesOf(column, predicate);
    if (!choices) return all;
    keys *= choices->size();
    if (keys > kMostKeysToHash) return all;
    columns.push_back(*std::move(choices));
  }
  std::vector<bool> matching(all.size());
  std::vector<Value> values(columns.size());
  for (size_t key = 0; key < keys; ++key) {
    for (size_t i = 0, rest = key; i < columns.size(); rest /= columns[i++].size()) {
      values[i] = *columns[i][rest % columns[i].size()];
    }
    const Result<uint32_t> bucket = BucketOfValues(table, values);
    if (!bucket.ok()) return all;
    matching[*bucket] = true;
  }
  return matching;
}

// "3/16:5f3a09c1@" and the name of the range. The part before the @, or from it on, may be missing.
std::string TabletName(const TableDefinition& table, const Place& place) {
  std::string name;
  if (place.bucket) name = std::to_string(*place.bucket) + BucketScheme(table);
  if (!place.range.empty()) name += "@" + place.range;
  return name;
}

void ReadTabletName(const TableDefinition& table, std::string_view name, Place& place) {
  place.bucket.reset();
  place.range.clear();
  if (const size_t at = name.find('@'); at != std::string_view::npos) {
    const std::string_view range = name.substr(at + 1);
    const auto& ranges = table.tablets.ranges;
    if (std::ranges::find(ranges, range, &Tablets::Range::name) != ranges.end()) place.range = range;
    name = name.substr(0, at);
  }
  uint32_t bucket = table.tablets.buckets;
  const char* const end = name.data() + name.size();
  const std::string_view scheme(std::from_chars(name.data(), end, bucket).ptr, end);
  if (bucket < table.tablets.buckets && scheme == BucketScheme(table)) place.bucket = bucket;
}

}  // namespace lechwe
