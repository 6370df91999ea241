// A page of a flat column, decoded just far enough that any row's value is a load or two away. Queries fill their
// vectors from this form, and the cache holds it: it is seldom much larger than the page.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "base/bytes.h"
#include "base/error.h"
#include "base/vec.h"
#include "segment/page.h"
#include "segment/page_picker.h"

namespace lechwe {

// Ascending rows of a file: `first` plus each of the offsets, or `count` in a row if there are none.
struct RowList {
  int64_t operator[](size_t i) const { return first + (offsets != nullptr ? offsets[i] : static_cast<int64_t>(i)); }
  // Splits off those before `end`.
  RowList TakeBefore(int64_t end);

  int64_t first = 0;
  size_t count = 0;
  const uint32_t* offsets = nullptr;
};

class FlatPage {
 public:
  // The page's body lies in `bytes`, with kBitPackedSlack bytes after it.
  static Result<FlatPage> Decode(const Page& page, Bytes bytes, const LeafLayout& layout,
                                 const DictionaryCells& dictionary, int64_t first_row);
  // Worth its time for a page that is kept.
  void Shrink(const DictionaryCells& dictionary, const LeafLayout& layout);

  int64_t first_row() const { return first_row_; }
  int64_t end_row() const { return first_row_ + static_cast<int64_t>(rows_); }
  int64_t bytes() const { return static_cast<int64_t>(sizeof(*this) + entries_.size() + text_.size() + valid_.size()); }
  bool has_nulls() const { return !valid_.empty(); }
  bool has_codes() const { return has_codes_; }

  // The rows must be in the page. What these give for a NULL means nothing, but is safe to use as any other.
  bool IsValid(int64_t row) const { return valid_.empty() || valid_[row - first_row_] != 0; }
  // A number's bits, cut to `width` bytes, which are no more than the column stores.
  void CopyNumbers(const RowList& rows, const DictionaryCells& dictionary, int width, void* out) const;
  // Places in the dictionary, if the page has codes. Otherwise, for TextAt.
  void CopyEntries(const RowList& rows, uint32_t* out) const;
  Cell TextAt(uint32_t entry) const { return {text_.data() + entry + 4, Load<uint32_t>(text_.data() + entry)}; }

 private:
  bool DecodeValues(parquet::Encoding::type encoding, std::string_view values, size_t count, const LeafLayout& layout,
                    const DictionaryCells& dictionary);
  bool DecodeCodes(std::string_view values, size_t count, size_t dictionary_size);
  bool FindTexts(std::string_view values, size_t count);
  void Narrow();
  void SpreadOverNulls(size_t count);

  int64_t first_row_ = 0;
  size_t rows_ = 0;
  bool has_codes_ = false;
  int width_ = 0;       // Of an entry: 1, 2, 4 or 8 bytes.
  uint64_t base_ = 0;   // A number is this plus its entry.
  Bytes entries_;       // One for each row.
  Bytes text_;          // Each value has its 32-bit length before it.
  Vec<uint8_t> valid_;  // One for each row, or empty if none is NULL.
};

}  // namespace lechwe
