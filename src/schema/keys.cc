#include "schema/keys.h"

#include <arrow/array/array_binary.h>
#include <arrow/array/array_primitive.h>
#include <arrow/type.h>
#include <arrow/type_traits.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <ranges>
#include <vector>

#include "schema/value.h"
#include "schema/widen_keys.h"

namespace lechwe {
namespace {

constexpr uint64_t kSignBit = uint64_t{1} << 63;
constexpr int kWordDigits = 18;

// Zero for text and binary.
int EncodedWidth(const arrow::DataType& type) {
  switch (type.id()) {
    case arrow::Type::STRING:
    case arrow::Type::BINARY:
      return 0;
    case arrow::Type::BOOL:
      return 1;
    case arrow::Type::FLOAT:
      return 8;
    case arrow::Type::DECIMAL128:
      return static_cast<const arrow::DecimalType&>(type).precision() <= kWordDigits ? 8 : 16;
    default:
      return type.byte_width();
  }
}

// A fixed-width value is encoded as a word, with its bytes at the top.
uint64_t IntegerWord(int64_t value, int width) { return (static_cast<uint64_t>(value) << (64 - 8 * width)) ^ kSignBit; }
uint64_t BooleanWord(bool value) { return static_cast<uint64_t>(value) << 56; }
uint64_t DoubleWord(double value) {
  const auto bits = std::bit_cast<uint64_t>(value + 0.0);  // Adding zero makes -0 equal to 0.
  return (bits & kSignBit) != 0 ? ~bits : bits | kSignBit;
}

// These write up to eight bytes past the end that they give.
char* PutWord(char* out, uint64_t word, int width) {
  Store(out, __builtin_bswap64(word));
  return out + width;
}

char* PutWideDecimal(char* out, const arrow::Decimal128& value) {
  return PutWord(PutWord(out, IntegerWord(value.high_bits(), 8), 8), value.low_bits(), 8);
}

char* PutText(char* out, std::string_view text, bool may_need_escapes, bool last) {
  if (may_need_escapes) {
    for (const char byte : text) {
      const bool escaped = static_cast<uint8_t>(byte) < 2;
      if (escaped) *out++ = 1;
      *out++ = static_cast<char>(byte + (escaped ? 1 : 0));
    }
  } else {
    out = std::ranges::copy(text, out).out;
  }
  if (!last) *out++ = 0;
  return out;
}

LECHWE_VECTORIZED bool NeedsEscapes(std::string_view text) {
  uint8_t least = 0xff;
  for (const char byte : text) least = std::min(least, static_cast<uint8_t>(byte));
  return least < 2;
}

Key SplitKey(char* begin, char* end) {
  Store(end, uint64_t{0});
  const auto size = static_cast<size_t>(end - begin);
  return {__builtin_bswap64(Load<uint64_t>(begin)), size > 8 ? std::string_view(begin + 8, size - 8) : ""};
}

template <typename T, typename ToWord>
Vec<uint64_t> MapToWords(const arrow::Array& column, ToWord to_word) {
  const T* values = column.data()->GetValues<T>(1);
  Vec<uint64_t> words(column.length());
  std::transform(values, values + words.size(), words.begin(), to_word);
  return words;
}

// For types of up to eight bytes.
Vec<uint64_t> WordsOf(const arrow::Array& column) {
  const auto integer = [](auto value) { return IntegerWord(value, sizeof value); };
  const auto real = [](double value) { return DoubleWord(value); };
  switch (column.type_id()) {
    case arrow::Type::BOOL: {
      const auto& booleans = static_cast<const arrow::BooleanArray&>(column);
      Vec<uint64_t> words(column.length());
      for (int64_t row = 0; row < column.length(); ++row) words[row] = BooleanWord(booleans.Value(row));
      return words;
    }
    case arrow::Type::INT8:
      return MapToWords<int8_t>(column, integer);
    case arrow::Type::INT16:
      return MapToWords<int16_t>(column, integer);
    case arrow::Type::INT32:
    case arrow::Type::DATE32:
      return MapToWords<int32_t>(column, integer);
    case arrow::Type::FLOAT:
      return MapToWords<float>(column, real);
    case arrow::Type::DOUBLE:
      return MapToWords<double>(column, real);
    case arrow::Type::DECIMAL128:
      return MapToWords<arrow::Decimal128>(column, [](const arrow::Decimal128& value) {
        return IntegerWord(static_cast<int64_t>(value.low_bits()), 8);
      });
    default:
      return MapToWords<int64_t>(column, integer);
  }
}

// One column of a key that does not fit a head.
class KeyPart {
 public:
  KeyPart(const arrow::Array& column, bool last) : width_(EncodedWidth(*column.type())), last_(last) {
    if (width_ == 0) {
      text_ = static_cast<const arrow::BinaryArray*>(&column);
      escapes_ = NeedsEscapes({reinterpret_cast<const char*>(text_->raw_data()) + text_->value_offset(0),
                               static_cast<size_t>(text_->total_values_length())});
    } else if (width_ <= 8) {
      words_ = WordsOf(column);
    } else {
      decimals_ = column.data()->GetValues<arrow::Decimal128>(1);
    }
  }

  size_t MostBytes(size_t rows) const {
    return width_ > 0 ? rows * width_ : rows + text_->total_values_length() * (escapes_ ? 2 : 1);
  }

  char* Put(char* out, int64_t row) const {
    if (width_ == 0) return PutText(out, text_->GetView(row), escapes_, last_);
    return width_ <= 8 ? PutWord(out, words_[row], width_) : PutWideDecimal(out, decimals_[row]);
  }

 private:
  int width_;
  bool last_;
  bool escapes_ = false;
  const arrow::BinaryArray* text_ = nullptr;
  const arrow::Decimal128* decimals_ = nullptr;
  Vec<uint64_t> words_;
};

// With what the functions above write past the end.
size_t MostBytes(const Value& value) {
  const auto* text = std::get_if<std::string>(&value);
  return 32 + (text == nullptr ? 0 : 2 * text->size());
}

char* PutValue(char* out, const Value& value, int width, bool last) {
  if (const auto* integer = std::get_if<int64_t>(&value)) return PutWord(out, IntegerWord(*integer, width), width);
  if (const auto* text = std::get_if<std::string>(&value)) return PutText(out, *text, true, last);
  if (const auto* boolean = std::get_if<bool>(&value)) return PutWord(out, BooleanWord(*boolean), width);
  if (const auto* real = std::get_if<double>(&value)) return PutWord(out, DoubleWord(*real), width);
  const auto& decimal = std::get<arrow::Decimal128>(value);
  if (width > 8) return PutWideDecimal(out, decimal);
  return PutWord(out, IntegerWord(static_cast<int64_t>(decimal.low_bits()), 8), 8);
}

}  // namespace

size_t KeySpan::LowerBound(Key key) const {
  const auto places = std::views::iota(size_t{0}, size());
  return std::ranges::partition_point(places, [&](size_t i) { return (*this)[i] < key; }) - places.begin();
}

size_t KeySpan::UpperBound(Key key) const {
  const auto places = std::views::iota(size_t{0}, size());
  return std::ranges::partition_point(places, [&](size_t i) { return (*this)[i] <= key; }) - places.begin();
}

void Keys::Append(KeySpan keys) {
  if (offsets.empty() && keys.tail_bytes() == 0) return AppendAll(heads, keys.heads);
  for (size_t i = 0; i < keys.size(); ++i) push_back(keys[i]);
}

bool KeySpan::StrictlyAscending() const {
  for (size_t i = 1; i < size(); ++i) {
    if (heads[i - 1] >= heads[i] && (*this)[i - 1] >= (*this)[i]) return false;
  }
  return true;
}

bool HasTail(const arrow::DataType& type) {
  const int width = EncodedWidth(type);
  return width == 0 || width > 8;
}

Keys EncodeKeys(std::span<const std::shared_ptr<arrow::Array>> columns) {
  const auto rows = static_cast<size_t>(columns.front()->length());
  Keys keys;
  if (rows == 0) return keys;
  if (columns.size() == 1 && !HasTail(*columns.front()->type())) {
    keys.heads = WordsOf(*columns.front());
    return keys;
  }

  std::vector<KeyPart> parts;
  size_t most_bytes = 0;
  for (const auto& column : columns) {
    parts.emplace_back(*column, parts.size() + 1 == columns.size());
    most_bytes += parts.back().MostBytes(rows);
  }
  // Each key is written eight bytes before the place of its tail, over the end of the tail before it.
  constexpr size_t kHead = 8;
  Bytes scratch(kHead + most_bytes + 16);
  keys.heads.resize(rows);
  keys.offsets.resize(rows + 1);
  keys.offsets[0] = 0;
  size_t used = 0;
  for (size_t row = 0; row < rows; ++row) {
    char* const begin = scratch.data() + used;
    const auto covered = Load<uint64_t>(begin);
    char* end = begin;
    for (const KeyPart& part : parts) end = part.Put(end, static_cast<int64_t>(row));
    const Key key = SplitKey(begin, end);
    Store(begin, covered);
    keys.heads[row] = key.head;
    used += key.tail.size();
    keys.offsets[row + 1] = static_cast<uint32_t>(used);
  }
  if (used == 0) {
    keys.offsets = {};
  } else {
    keys.tails.resize(used);
    std::memcpy(keys.tails.data(), scratch.data() + kHead, used);
  }
  return keys;
}

Keys EncodeKeyColumns(const TableDefinition& table, std::span<const std::shared_ptr<arrow::Array>> columns) {
  arrow::ArrayVector key_columns;
  for (const int column : table.key) key_columns.push_back(columns[column]);
  return EncodeKeys(key_columns);
}

OwnedKey EncodeValue(const Value& value, const arrow::DataType& type) {
  thread_local std::string scratch;
  scratch.resize(std::max(scratch.size(), MostBytes(value)));
  return OwnedKey(SplitKey(scratch.data(), PutValue(scratch.data(), value, EncodedWidth(type), true)));
}

Result<OwnedKey> EncodeKey(const TableDefinition& table, std::span<const Value> values) {
  LECHWE_CHECK(values.size() <= table.key.size());
  thread_local std::string scratch;
  size_t used = 0;
  for (size_t i = 0; i < values.size(); ++i) {
    const auto& field = table.schema->field(table.key[i]);
    const Result<Value> value = ConformValue(values[i], field->type());
    if (!value.ok()) return At("key column '" + field->name() + "'", value.status());
    if (std::holds_alternative<std::monostate>(*value)) {
      return InvalidInput("key column '{}' cannot be NULL", field->name());
    }
    scratch.resize(std::max(scratch.size(), used + MostBytes(*value)));
    const bool last = i + 1 == table.key.size();
    used = PutValue(scratch.data() + used, *value, EncodedWidth(*field->type()), last) - scratch.data();
  }
  return values.empty() ? OwnedKey() : OwnedKey(SplitKey(scratch.data(), scratch.data() + used));
}

Result<Keys> WidenKeys(KeySpan keys, const arrow::DataTypeVector& from, const arrow::DataTypeVector& to) {
  constexpr size_t kWord = sizeof(uint64_t);
  Keys widened;
  std::string narrow;
  std::string wide;
  for (size_t i = 0; i < keys.size(); ++i) {
    narrow.resize(kWord);
    PutWord(narrow.data(), keys[i].head, kWord);
    narrow += keys[i].tail;
    wide.resize(narrow.size() + kWord * (from.size() + 1));
    char* out = wide.data();
    std::string_view rest = narrow;
    for (size_t part = 0; part < from.size(); ++part) {
      const int width = EncodedWidth(*from[part]);
      const bool last = part + 1 == from.size();
      const size_t size = width > 0 ? width : std::min(rest.find('\0'), rest.size()) + (last ? 0 : 1);
      if (size > rest.size()) return Corrupt("a stored key is too short for its columns");
      if (from[part]->Equals(to[part])) {
        out = std::ranges::copy(rest.substr(0, size), out).out;
      } else {
        LECHWE_CHECK(arrow::is_integer(from[part]->id()) && arrow::is_integer(to[part]->id()));
        uint64_t word = 0;
        std::memcpy(&word, rest.data(), size);
        const int64_t value = static_cast<int64_t>(__builtin_bswap64(word) ^ kSignBit) >> (64 - 8 * width);
        out = PutWord(out, IntegerWord(value, to[part]->byte_width()), to[part]->byte_width());
      }
      rest.remove_prefix(size);
    }
    widened.push_back(SplitKey(wide.data(), out));
  }
  return widened;
}

}  // namespace lechwe
