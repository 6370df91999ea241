#include "table/history/row_hash.h"

#include <arrow/array/array_binary.h>
#include <arrow/array/array_nested.h>
#include <arrow/array/array_primitive.h>

#include "base/bytes.h"

namespace lechwe {
namespace {

void Fold(const arrow::Array& array, uint64_t seed, std::span<uint64_t> hashes);

// `with(row, hash)` gives a row's hash once its value has been added.
template <typename With>
void FoldEach(const arrow::Array& array, std::span<uint64_t> hashes, const With& with) {
  const bool has_nulls = array.null_count() > 0;
  for (int64_t row = 0; row < array.length(); ++row) {
    hashes[row] = Mix(has_nulls && array.IsNull(row) ? Mix(~hashes[row]) : with(row, hashes[row]));
  }
}

template <typename Word>
void FoldWords(const arrow::Array& array, std::span<uint64_t> hashes) {
  const Word* const words = array.data()->GetValues<Word>(1);
  FoldEach(array, hashes, [&](int64_t row, uint64_t hash) { return hash ^ words[row]; });
}

template <typename Array>
void FoldBytes(const arrow::Array& array, std::span<uint64_t> hashes) {
  const auto& values = static_cast<const Array&>(array);
  FoldEach(array, hashes, [&](int64_t row, uint64_t hash) { return HashBytes(values.GetView(row), hash); });
}

void FoldStructs(const arrow::StructArray& structs, uint64_t seed, std::span<uint64_t> hashes) {
  Vec<uint64_t> fields(hashes.size(), seed);
  for (const auto& field : structs.fields()) Fold(*field, seed, fields);
  FoldEach(structs, hashes, [&](int64_t row, uint64_t hash) { return Mix(hash) + fields[row]; });
}

void FoldLists(const arrow::ListArray& lists, uint64_t seed, std::span<uint64_t> hashes) {
  const int64_t first = lists.value_offset(0);
  Vec<uint64_t> elements(lists.value_offset(lists.length()) - first, seed);
  Fold(*lists.values()->Slice(first, std::ssize(elements)), seed, elements);
  FoldEach(lists, hashes, [&](int64_t row, uint64_t hash) {
    return HashBytes(BytesOf(std::span(elements).subspan(lists.value_offset(row) - first, lists.value_length(row))),
                     hash);
  });
}

void Fold(const arrow::Array& array, uint64_t seed, std::span<uint64_t> hashes) {
  using arrow::Type;
  const Type::type id = array.type_id();
  if (hashes.empty() || id == Type::NA) return;
  if (id == Type::STRUCT) return FoldStructs(static_cast<const arrow::StructArray&>(array), seed, hashes);
  if (id == Type::LIST || id == Type::MAP) return FoldLists(static_cast<const arrow::ListArray&>(array), seed, hashes);
  if (id == Type::STRING || id == Type::BINARY) return FoldBytes<arrow::BinaryArray>(array, hashes);
  if (id == Type::DECIMAL128) return FoldBytes<arrow::FixedSizeBinaryArray>(array, hashes);
  if (id == Type::BOOL) {
    const auto& values = static_cast<const arrow::BooleanArray&>(array);
    return FoldEach(array, hashes, [&](int64_t row, uint64_t hash) { return values.Value(row) ? hash ^ 1 : hash; });
  }
  switch (array.type()->byte_width()) {
    case 1:
      return FoldWords<uint8_t>(array, hashes);
    case 2:
      return FoldWords<uint16_t>(array, hashes);
    case 4:
      return FoldWords<uint32_t>(array, hashes);
    default:
      return FoldWords<uint64_t>(array, hashes);
  }
}

}  // namespace

Vec<uint64_t> HashRows(std::span<const std::shared_ptr<arrow::Array>> columns, std::span<const int> chosen,
                       uint64_t seed) {
  Vec<uint64_t> hashes(columns.front()->length(), seed);
  for (const int column : chosen) Fold(*columns[column], seed, hashes);
  return hashes;
}

}  // namespace lechwe
