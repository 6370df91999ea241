// Picks chosen values out of a page of a flat column, without decoding the others.
#pragma once

#include <parquet/types.h>

#include <cstdint>
#include <span>
#include <vector>

#include "base/error.h"
#include "base/vec.h"
#include "segment/cell.h"
#include "segment/page.h"

namespace lechwe {

struct LeafLayout {
  parquet::Type::type physical;
  int value_bytes;  // Unless they are text or booleans.
  bool nullable;
};

// A dictionary page, ready for lookups.
class DictionaryCells {
 public:
  static Result<DictionaryCells> Make(const Page& page, const LeafLayout& layout);

  size_t size() const { return size_; }
  int64_t bytes() const { return std::ssize(plain_) + 4 * std::ssize(starts_); }
  Cell operator[](size_t i) const {
    if (starts_.empty()) return {plain_.data() + i * value_bytes_, value_bytes_};
    return {plain_.data() + starts_[i] + 4, starts_[i + 1] - starts_[i] - 4};
  }

 private:
  Bytes plain_;
  Vec<uint32_t> starts_;  // For text: where each length is, and the end.
  size_t value_bytes_ = 0;
  size_t size_ = 0;
};

bool CanPick(parquet::Encoding::type encoding);

// Of a data page of a flat column.
struct PageParts {
  std::string_view levels;
  std::string_view values;
  bool all_present;  // If false, the levels may still say so.
};
Result<PageParts> SplitPage(const Page& page, const LeafLayout& layout);

class PagePicker {
 public:
  // `rows` ascend, and count from `first_row`, the page's first. kBitPackedSlack bytes must be readable after the
  // page. The cells last until the next call, or the page or dictionary goes.
  Result<std::span<const Cell>> Pick(const Page& page, const LeafLayout& layout, const DictionaryCells& dictionary,
                                     std::span<const uint32_t> rows, int64_t first_row);

 private:
  static constexpr uint32_t kNull = ~0U;

  // Sets places_ to where each row's value is among the values that are not NULL, and gives the encoded values.
  Result<std::string_view> FindPlaces(const Page& page, const LeafLayout& layout, std::span<const uint32_t> rows,
                                      int64_t first_row);
  // `cell_at` is called with ascending places, and gives a NULL cell if the page is damaged.
  template <typename CellAt>
  bool Fill(CellAt cell_at);
  bool PickPlain(std::string_view values, const LeafLayout& layout);
  template <typename T>
  bool PickDeltas(std::string_view values);

  std::vector<uint32_t> places_;
  std::vector<Cell> cells_;
  Bytes decoded_;
};

}  // namespace lechwe
