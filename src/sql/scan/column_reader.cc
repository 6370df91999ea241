#include "sql/scan/column_reader.h"

#include <arrow/array/array_base.h>

#include <bit>
#include <utility>

#include "segment/keep_masked.h"
#include "segment/stored_rows.h"
#include "sql/errors.h"

namespace lechwe {
namespace {

using duckdb::FlatVector;
using duckdb::string_t;

// Keeps the memory that a vector's strings point into.
struct Keeper final : duckdb::VectorBuffer {
  explicit Keeper(std::shared_ptr<const void> memory)
      : VectorBuffer(duckdb::VectorBufferType::OPAQUE_BUFFER), kept(std::move(memory)) {}
  std::shared_ptr<const void> kept;
};

void KeepFor(duckdb::Vector& vector, std::shared_ptr<const void> memory) {
  duckdb::StringVector::AddBuffer(vector, duckdb::make_buffer<Keeper>(std::move(memory)));
}

string_t ToString(Cell cell) { return {cell.data(), static_cast<uint32_t>(cell.size())}; }

void MarkNulls(const FlatPage& page, const RowList& rows, size_t at, duckdb::Vector& out) {
  if (!page.has_nulls()) return;
  duckdb::ValidityMask& mask = FlatVector::Validity(out);
  mask.EnsureWritable();
  duckdb::validity_t* const words = mask.GetData();
  for (size_t i = 0; i < rows.count; ++i, ++at) words[at / 64] &= ~(uint64_t{!page.IsValid(rows[i])} << (at % 64));
}

}  // namespace

duckdb::SelectionVector Window::Selection() const {
  duckdb::SelectionVector copy(rows.count);
  std::copy_n(chosen, rows.count, copy.data());
  return copy;
}

bool ColumnReader::Open(const Slice& slice) {
  constant_.reset();
  flat_.reset();
  array_.reset();
  if (column_ == kAddress) return true;
  const duckdb::LogicalType& type = columns_.types[column_];
  if (const Value* constant = slice.reader->ConstantOf(column_)) {
    constant_ = ToSql(*constant, type);
    return true;
  }
  flat_ = OrThrow(FlatColumn::Open(slice.reader, slice.group, column_));
  const bool is_text = type.InternalType() == duckdb::PhysicalType::VARCHAR;
  if (flat_ && !is_text && std::cmp_greater(duckdb::GetTypeIdSize(type.InternalType()), flat_->layout().value_bytes))
    flat_.reset();
  return flat_.has_value();
}

void ColumnReader::Give(const arrow::Array& values) {
  constant_.reset();
  flat_.reset();
  array_.emplace(context_, values, *columns_.forms[column_]);
}

ArrayReader ColumnReader::Decode(const Slice& slice) const {
  const auto values = slice.listed.empty() ? OrThrow(slice.reader->ReadGroup(slice.group, {&column_, 1}))[0]
                                           : OrThrow(slice.reader->Take(column_, slice.listed));
  return {context_, *values, *columns_.forms[column_]};
}

void ColumnReader::Read(const Slice& slice, const Window& window, duckdb::Vector& out) {
  const RowList& rows = window.rows;
  if (column_ == kAddress) {
    auto* const ids = FlatVector::GetData<int64_t>(out);
    for (size_t i = 0; i < rows.count; ++i)
      ids[i] = std::bit_cast<int64_t>(RowAddress{static_cast<uint32_t>(rows[i]), slice.segment});
  } else if (constant_) {
    out.Reference(*constant_);
  } else if (flat_) {
    ReadFlat(*flat_, slice, window, out);
  } else {
    if (!array_) array_ = Decode(slice);
    array_->Read(window.begin, window.span, out);
    if (window.chosen != nullptr) out.Slice(window.Selection(), rows.count);
  }
}

void ColumnReader::ReadFlat(FlatColumn& flat, const Slice& slice, const Window& window, duckdb::Vector& out) {
  const bool is_text = flat.layout().physical == parquet::Type::BYTE_ARRAY;
  // Where most rows are wanted, it is quicker to copy all and close the gaps.
  const bool whole = !window.mask.empty() && slice.listed.empty() && 2 * window.rows.count > window.span &&
                     (is_text ? flat.directory()->dictionary.size() > 0 : flat.layout().value_bytes >= 4);
  const RowList rows = whole ? RowList{window.rows.first, window.span} : window.rows;
  is_text ? ReadText(flat, slice, rows, out) : ReadNumbers(flat, rows, out);
  if (whole) KeepChosen(window, out);
}

void ColumnReader::KeepChosen(const Window& window, duckdb::Vector& values) const {
  const bool is_own =
      flat_ && values.GetVectorType() == duckdb::VectorType::FLAT_VECTOR && FlatVector::Validity(values).AllValid();
  const size_t width = is_own ? duckdb::GetTypeIdSize(values.GetType().InternalType()) : 0;
  if (flat_ && values.GetVectorType() == duckdb::VectorType::DICTIONARY_VECTOR) {
    KeepMasked(duckdb::DictionaryVector::SelVector(values).data(), window.mask);
  } else if (width == 4) {
    KeepMasked(FlatVector::GetDataUnsafe<uint32_t>(values), window.mask);
  } else if (width == 8) {
    KeepMasked(FlatVector::GetDataUnsafe<uint64_t>(values), window.mask);
  } else {
    values.Slice(window.Selection(), window.rows.count);
  }
}

// Calls visit(page, its rows, their place among all).
template <typename Visit>
void ColumnReader::VisitPages(FlatColumn& flat, RowList rows, const Visit& visit) {
  for (size_t at = 0; rows.count > 0;) {
    OrThrow(flat.Seek(rows[0], allowance_));
    const RowList part = rows.TakeBefore(flat.page()->end_row());
    visit(*flat.page(), part, at);
    at += part.count;
  }
}

void ColumnReader::ReadNumbers(FlatColumn& flat, const RowList& rows, duckdb::Vector& out) {
  const size_t width = duckdb::GetTypeIdSize(out.GetType().InternalType());
  VisitPages(flat, rows, [&](const FlatPage& page, const RowList& part, size_t at) {
    page.CopyNumbers(part, flat.directory()->dictionary, static_cast<int>(width),
                     FlatVector::GetData(out) + at * width);
    MarkNulls(page, part, at, out);
  });
}

void ColumnReader::ShareDictionary(const std::shared_ptr<const PageDirectory>& directory) {
  if (dictionary_source_ == directory) return;
  const DictionaryCells& cells = directory->dictionary;
  dictionary_ = duckdb::DictionaryVector::CreateReusableDictionary(columns_.types[column_], cells.size() + 1);
  auto* const strings = FlatVector::GetData<string_t>(dictionary_->data);
  for (size_t i = 0; i < cells.size(); ++i) strings[i] = ToString(cells[i]);
  strings[cells.size()] = string_t(uint32_t{0});
  FlatVector::SetNull(dictionary_->data, cells.size(), true);
  KeepFor(dictionary_->data, directory);
  dictionary_source_ = directory;
}

void ColumnReader::ReadText(FlatColumn& flat, const Slice& slice, const RowList& rows, duckdb::Vector& out) {
  const DictionaryCells& cells = flat.directory()->dictionary;
  const auto null_code = static_cast<uint32_t>(cells.size());
  auto* const strings = FlatVector::GetData<string_t>(out);
  duckdb::SelectionVector selection((rows.count + 63) / 64 * 64);  // As KeepMasked needs.
  uint32_t* const entries = selection.data();
  const auto look_up = [&](size_t begin, size_t end) {
    if (begin < end) KeepFor(out, flat.directory());
    for (size_t i = begin; i < end; ++i) {
      strings[i] = entries[i] == null_code ? string_t(uint32_t{0}) : ToString(cells[entries[i]]);
      if (entries[i] == null_code) FlatVector::SetNull(out, i, true);
    }
  };
  // The rows before this are strings. A writer may give its dictionary up at any page.
  size_t looked_up = 0;
  VisitPages(flat, rows, [&](const FlatPage& page, const RowList& part, size_t at) {
    page.CopyEntries(part, entries + at);
    if (page.has_codes()) {
      for (size_t i = 0; page.has_nulls() && i < part.count; ++i)
        entries[at + i] = page.IsValid(part[i]) ? entries[at + i] : null_code;
      return;
    }
    look_up(looked_up, at);
    looked_up = at + part.count;
    for (size_t i = at; i < looked_up; ++i) strings[i] = ToString(page.TextAt(entries[i]));
    MarkNulls(page, part, at, out);
    KeepFor(out, flat.page());
  });
  if (looked_up > 0 || cells.size() > slice.count / 2) return look_up(looked_up, rows.count);
  ShareDictionary(flat.directory());
  out.Dictionary(dictionary_, selection);
}

}  // namespace lechwe
