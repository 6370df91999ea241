#include "segment/flat_page.h"

#include <algorithm>
#include <cstring>
#include <type_traits>
#include <utility>

#include "segment/encodings.h"

namespace lechwe {
namespace {

// Calls `work` with a zero of the unsigned type that has so many bytes.
template <typename Work>
[[gnu::always_inline]] inline auto WithWidth(int width, const Work& work) {
  switch (width) {
    case 1:
      return work(uint8_t{});
    case 2:
      return work(uint16_t{});
    case 4:
      return work(uint32_t{});
    default:
      return work(uint64_t{});
  }
}

int WidthFor(uint64_t most) { return most >> 8 == 0 ? 1 : most >> 16 == 0 ? 2 : most >> 32 == 0 ? 4 : 8; }

template <typename T>
T* Resize(Bytes& bytes, size_t count) {
  bytes.clear();
  return reinterpret_cast<T*>(Extend(bytes, count * sizeof(T)));
}

// The loops below are small, so that each is compiled for the widest vectors.
template <typename Entry, typename Out>
LECHWE_VECTORIZED void AddBase(const Entry* __restrict entries, const RowList& rows, Out base, Out* __restrict out) {
  const size_t count = rows.count;
  const int64_t first = rows.first;
  if (const uint32_t* const offsets = rows.offsets) {
    for (size_t i = 0; i < count; ++i) out[i] = static_cast<Out>(base + entries[first + offsets[i]]);
  } else {
    for (size_t i = 0; i < count; ++i) out[i] = static_cast<Out>(base + entries[first + static_cast<int64_t>(i)]);
  }
}

// Little-endian, so the front of a wider value is the narrower one.
template <typename Entry, typename Out, typename Stride>
void LookUp(const Entry* __restrict entries, const RowList& rows, const char* __restrict values, Stride stride,
            Out* __restrict out) {
  const size_t count = rows.count;
  const int64_t first = rows.first;
  if (const uint32_t* const offsets = rows.offsets) {
#pragma GCC unroll 4
    for (size_t i = 0; i < count; ++i) out[i] = Load<Out>(values + stride * entries[first + offsets[i]]);
  } else {
#pragma GCC unroll 4
    for (size_t i = 0; i < count; ++i) out[i] = Load<Out>(values + stride * entries[first + static_cast<int64_t>(i)]);
  }
}

// Requires one at least.
template <typename T>
LECHWE_VECTORIZED std::pair<T, T> BoundsOf(const T* values, size_t count) {
  T least = values[0];
  T most = values[0];
  for (size_t i = 0; i < count; ++i) {
    least = values[i] < least ? values[i] : least;
    most = values[i] > most ? values[i] : most;
  }
  return {least, most};
}

}  // namespace

RowList RowList::TakeBefore(int64_t end) {
  RowList front = *this;
  if (offsets == nullptr) {
    front.count = std::min<size_t>(count, end - first);
    first += static_cast<int64_t>(front.count);
  } else {
    front.count = std::lower_bound(offsets, offsets + count, end - first) - offsets;
    offsets += front.count;
  }
  count -= front.count;
  return front;
}

Result<FlatPage> FlatPage::Decode(const Page& page, Bytes bytes, const LeafLayout& layout,
                                  const DictionaryCells& dictionary, int64_t first_row) {
  FlatPage flat;
  flat.first_row_ = first_row;
  flat.rows_ = page.header.values;
  ARROW_ASSIGN_OR_RAISE(const PageParts parts, SplitPage(page, layout));
  size_t count = flat.rows_;
  if (!parts.all_present) {
    flat.valid_.resize(flat.rows_);
    if (!ReadHybrid(parts.levels, 1, std::span(flat.valid_)))
      return Corrupt("the definition levels of a page are damaged");
    count -= std::ranges::count(flat.valid_, 0);
    if (count == flat.rows_) flat.valid_ = {};
  }
  flat.text_ = std::move(bytes);
  if (count == 0) {
    // Entries of zero are then numbers, or lead to an empty text.
    flat.width_ = 1;
    flat.text_.assign(4 + kBitPackedSlack, 0);
  } else if (!flat.DecodeValues(page.header.encoding, parts.values, count, layout, dictionary)) {
    return Corrupt("the values of a page are damaged");
  }
  if (layout.physical != parquet::Type::BYTE_ARRAY || flat.has_codes_) flat.text_ = Bytes();
  if (count < flat.rows_) flat.SpreadOverNulls(count);
  return flat;
}

bool FlatPage::DecodeValues(parquet::Encoding::type encoding, std::string_view values, size_t count,
                            const LeafLayout& layout, const DictionaryCells& dictionary) {
  using parquet::Encoding;
  if (encoding == Encoding::PLAIN_DICTIONARY || encoding == Encoding::RLE_DICTIONARY)
    return DecodeCodes(values, count, dictionary.size());
  if (layout.physical == parquet::Type::BYTE_ARRAY) return encoding == Encoding::PLAIN && FindTexts(values, count);
  width_ = layout.value_bytes;
  if (layout.physical == parquet::Type::BOOLEAN) {
    const std::span out(Resize<uint8_t>(entries_, count), count);
    if (encoding == Encoding::RLE) return values.size() >= 4 && ReadHybrid(values.substr(4), 1, out);
    if (encoding != Encoding::PLAIN || 8 * values.size() < count) return false;
    for (size_t i = 0; i < count; ++i) out[i] = static_cast<uint8_t>(BitPackedAt(values.data(), i, 1));
    return true;
  }
  if (encoding == Encoding::DELTA_BINARY_PACKED) {
    return width_ == 4 ? ReadDeltas(values, std::span(Resize<int32_t>(entries_, count), count))
                       : ReadDeltas(values, std::span(Resize<int64_t>(entries_, count), count));
  }
  if (encoding != Encoding::PLAIN || values.size() < count * width_) return false;
  Append(entries_, values.substr(0, count * width_));
  return true;
}

bool FlatPage::DecodeCodes(std::string_view values, size_t count, size_t dictionary_size) {
  const int bits = values.empty() ? 33 : static_cast<uint8_t>(values[0]);
  if (bits > 32) return false;
  has_codes_ = true;
  width_ = WidthFor((uint64_t{1} << bits) - 1);
  return WithWidth(width_, [&]<typename Code>(Code /*zero*/) {
    if constexpr (sizeof(Code) <= 4) {
      Code* const codes = Resize<Code>(entries_, count);
      return ReadHybrid(values.substr(1), bits, std::span(codes, count)) &&
             BoundsOf(codes, count).second < dictionary_size;
    }
    return false;
  });
}

bool FlatPage::FindTexts(std::string_view values, size_t count) {
  width_ = 4;
  auto* const starts = Resize<uint32_t>(entries_, count);
  const char* const text = text_.data();
  size_t at = values.data() - text;
  const size_t end = at + values.size();
  for (size_t i = 0; i < count; ++i) {
    if (at + 4 > end) return false;
    starts[i] = static_cast<uint32_t>(at);
    at += 4 + size_t{Load<uint32_t>(text + at)};
  }
  return at <= end;
}

// A NULL gets the entry of a neighbour, which widens no range.
void FlatPage::SpreadOverNulls(size_t count) {
  if (count == 0) {
    entries_.assign(rows_, 0);
    return;
  }
  Extend(entries_, (rows_ - count) * width_);
  WithWidth(width_, [&]<typename Entry>(Entry /*zero*/) {
    auto* const entries = reinterpret_cast<Entry*>(entries_.data());
    size_t left = count;
    for (size_t row = rows_; row-- > 0;) {
      entries[row] = entries[std::max<size_t>(left, 1) - 1];
      left -= valid_[row] != 0 ? 1 : 0;
    }
  });
}

void FlatPage::Shrink(const DictionaryCells& dictionary, const LeafLayout& layout) {
  if (!has_codes_) return Narrow();
  if (layout.physical != parquet::Type::INT32 && layout.physical != parquet::Type::INT64) return;
  // Numbers that lie close together take no more room than their codes, and are read without a lookup.
  FlatPage numbers;
  numbers.rows_ = rows_;
  numbers.width_ = layout.value_bytes;
  CopyNumbers({first_row_, rows_}, dictionary, numbers.width_, Extend(numbers.entries_, rows_ * numbers.width_));
  numbers.Narrow();
  if (numbers.width_ > std::max(width_, 2)) return;
  has_codes_ = false;
  width_ = numbers.width_;
  base_ = numbers.base_;
  entries_ = std::move(numbers.entries_);
}

void FlatPage::Narrow() {
  if (width_ == 1) return;
  WithWidth(width_, [&]<typename Entry>(Entry /*zero*/) {
    const auto* const entries = reinterpret_cast<const Entry*>(entries_.data());
    const auto bounds = BoundsOf(reinterpret_cast<const std::make_signed_t<Entry>*>(entries), rows_);
    const uint64_t least{static_cast<Entry>(bounds.first)};
    const int width = WidthFor(static_cast<Entry>(static_cast<Entry>(bounds.second) - least));
    if (width >= width_) return;
    Bytes narrow;
    WithWidth(width, [&]<typename Narrow>(Narrow /*zero*/) {
      AddBase(entries, {0, rows_}, static_cast<Narrow>(-least), Resize<Narrow>(narrow, rows_));
    });
    entries_ = std::move(narrow);
    base_ = least;
    width_ = width;
  });
}

void FlatPage::CopyNumbers(const RowList& rows, const DictionaryCells& dictionary, int width, void* out) const {
  const RowList within{rows.first - first_row_, rows.count, rows.offsets};
  WithWidth(width_, [&]<typename Entry>(Entry /*zero*/) {
    const auto* const entries = reinterpret_cast<const Entry*>(entries_.data());
    WithWidth(width, [&]<typename Out>(Out /*zero*/) {
      if (has_codes_ && dictionary[0].size() == sizeof(Out)) {
        LookUp(entries, within, dictionary[0].data(), std::integral_constant<size_t, sizeof(Out)>(),
               static_cast<Out*>(out));
      } else if (has_codes_) {
        LookUp(entries, within, dictionary[0].data(), dictionary[0].size(), static_cast<Out*>(out));
      } else {
        AddBase(entries, within, static_cast<Out>(base_), static_cast<Out*>(out));
      }
    });
  });
}

void FlatPage::CopyEntries(const RowList& rows, uint32_t* out) const {
  const RowList within{rows.first - first_row_, rows.count, rows.offsets};
  WithWidth(width_, [&]<typename Entry>(Entry /*zero*/) {
    AddBase(reinterpret_cast<const Entry*>(entries_.data()), within, static_cast<uint32_t>(base_), out);
  });
}

}  // namespace lechwe
