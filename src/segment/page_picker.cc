#include "segment/page_picker.h"

#include <algorithm>

#include "base/bytes.h"
#include "segment/encodings.h"

namespace lechwe {
namespace {

Cell BooleanCell(bool value) { return {value ? "\1" : "", 1}; }

// Takes a 32-bit length and that many bytes off the front. A NULL cell if they are cut off.
Cell TakeSized(std::string_view& bytes) {
  if (bytes.size() < 4 || Load<uint32_t>(bytes.data()) > bytes.size() - 4) return {};
  const Cell cell(bytes.data() + 4, Load<uint32_t>(bytes.data()));
  bytes.remove_prefix(4 + cell.size());
  return cell;
}

}  // namespace

Result<DictionaryCells> DictionaryCells::Make(const Page& page, const LeafLayout& layout) {
  DictionaryCells cells;
  cells.size_ = page.header.values;
  cells.value_bytes_ = layout.value_bytes;
  bool whole = page.header.type == parquet::PageType::DICTIONARY_PAGE && layout.physical != parquet::Type::BOOLEAN;
  if (layout.physical == parquet::Type::BYTE_ARRAY) {
    std::string_view rest = page.body;
    cells.starts_.push_back(0);
    for (size_t i = 0; whole && i < cells.size_; ++i) {
      whole = TakeSized(rest).data() != nullptr;
      cells.starts_.push_back(static_cast<uint32_t>(page.body.size() - rest.size()));
    }
  } else {
    whole = whole && cells.size_ * cells.value_bytes_ <= page.body.size();
  }
  if (!whole) return Corrupt("a dictionary page is damaged");
  Reserve(cells.plain_, page.body.size() + kBitPackedSlack);
  Append(cells.plain_, page.body);
  return cells;
}

bool CanPick(parquet::Encoding::type encoding) {
  using parquet::Encoding;
  return encoding == Encoding::PLAIN || encoding == Encoding::RLE || encoding == Encoding::BIT_PACKED ||
         encoding == Encoding::PLAIN_DICTIONARY || encoding == Encoding::RLE_DICTIONARY ||
         encoding == Encoding::DELTA_BINARY_PACKED;
}

Result<PageParts> SplitPage(const Page& page, const LeafLayout& layout) {
  std::string_view values = page.body;
  std::string_view levels;
  if (page.header.type == parquet::PageType::DATA_PAGE_V2) {
    levels = values.substr(page.header.repetition_bytes, page.header.definition_bytes);
    values.remove_prefix(page.header.repetition_bytes + levels.size());
  } else if (layout.nullable) {
    if (page.header.definition_encoding != parquet::Encoding::RLE) {
      return Error(ErrorKind::kUnsupported, "definition levels in Parquet's old BIT_PACKED encoding");
    }
    levels = TakeSized(values);
  }
  HybridCursor cursor(levels, 1);
  uint32_t present = 0;
  return PageParts{
      levels, values,
      !layout.nullable || (cursor.Seek(0, present) && present == 1 && cursor.RepeatsUntil(page.header.values))};
}

Result<std::string_view> PagePicker::FindPlaces(const Page& page, const LeafLayout& layout,
                                                std::span<const uint32_t> rows, int64_t first_row) {
  places_.resize(rows.size());
  for (size_t i = 0; i < rows.size(); ++i) places_[i] = static_cast<uint32_t>(rows[i] - first_row);
  ARROW_ASSIGN_OR_RAISE(const PageParts parts, SplitPage(page, layout));
  if (parts.all_present) return parts.values;

  HybridCursor cursor(parts.levels, 1);
  for (uint32_t& place : places_) {
    uint32_t present = 0;
    if (!cursor.Seek(place, present)) return Corrupt("the definition levels of a page are damaged");
    place = present != 0 ? static_cast<uint32_t>(cursor.OnesBefore(place)) : kNull;
  }
  return parts.values;
}

template <typename CellAt>
bool PagePicker::Fill(CellAt cell_at) {
  cells_.resize(places_.size());
  Cell* out = cells_.data();
  for (const uint32_t place : places_) {
    const Cell cell = *out++ = place == kNull ? Cell() : cell_at(size_t{place});
    if (place != kNull && cell.data() == nullptr) return false;
  }
  return true;
}

bool PagePicker::PickPlain(std::string_view values, const LeafLayout& layout) {
  if (layout.physical == parquet::Type::BOOLEAN) {
    return Fill([&](size_t place) {
      return place / 8 < values.size() ? BooleanCell(BitPackedAt(values.data(), place, 1) != 0) : Cell();
    });
  }
  if (layout.physical == parquet::Type::BYTE_ARRAY) {
    return Fill([values, taken = size_t{0}, cell = Cell()](size_t place) mutable {
      for (; taken <= place; ++taken) cell = TakeSized(values);
      return cell;
    });
  }
  const size_t width = layout.value_bytes;
  return Fill([&](size_t place) {
    return (place + 1) * width <= values.size() ? values.substr(place * width, width) : Cell();
  });
}

template <typename T>
bool PagePicker::PickDeltas(std::string_view values) {
  int needed = 0;
  for (const uint32_t place : places_) needed = place == kNull ? needed : static_cast<int>(place) + 1;
  decoded_.clear();
  auto* decoded = reinterpret_cast<T*>(Extend(decoded_, needed * sizeof(T)));
  if (needed > 0 && !ReadDeltas(values, std::span(decoded, needed))) return false;
  return Fill([&](size_t place) { return BytesOf(std::span(decoded + place, 1)); });
}

Result<std::span<const Cell>> PagePicker::Pick(const Page& page, const LeafLayout& layout,
                                               const DictionaryCells& dictionary, std::span<const uint32_t> rows,
                                               int64_t first_row) {
  ARROW_ASSIGN_OR_RAISE(std::string_view values, FindPlaces(page, layout, rows, first_row));
  bool whole = false;
  switch (page.header.encoding) {
    case parquet::Encoding::PLAIN:
      whole = PickPlain(values, layout);
      break;
    case parquet::Encoding::PLAIN_DICTIONARY:
    case parquet::Encoding::RLE_DICTIONARY: {
      // A page of nothing but NULLs may lack even the byte that gives the width.
      HybridCursor cursor(values.substr(values.empty() ? 0 : 1), values.empty() ? 0 : static_cast<uint8_t>(values[0]));
      whole = Fill([cursor, &dictionary](size_t place) mutable {
        uint32_t entry = 0;
        return cursor.Seek(place, entry) && entry < dictionary.size() ? dictionary[entry] : Cell();
      });
      break;
    }
    case parquet::Encoding::RLE: {
      HybridCursor cursor(TakeSized(values), 1);
      uint32_t number = 0;
      whole = layout.physical == parquet::Type::BOOLEAN &&
              Fill([&](size_t place) { return cursor.Seek(place, number) ? BooleanCell(number != 0) : Cell(); });
      break;
    }
    case parquet::Encoding::DELTA_BINARY_PACKED:
      if (layout.physical == parquet::Type::INT32) whole = PickDeltas<int32_t>(values);
      if (layout.physical == parquet::Type::INT64) whole = PickDeltas<int64_t>(values);
      break;
    default:
      break;
  }
  if (!whole) return Corrupt("the values of a page are damaged");
  return std::span<const Cell>(cells_);
}

}  // namespace lechwe
