#include "segment/value_encoder.h"

#include <arrow/array/array_binary.h>
#include <arrow/type.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <type_traits>

#include "base/bytes.h"
#include "segment/encodings.h"

namespace lechwe {
namespace {

// A point read loads the whole dictionary. Beyond this, values are stored without one.
constexpr size_t kMaxDictionaryBytes = 1 << 20;
constexpr size_t kMaxRequestedDictionaryBytes = 64 << 20;
// A point read decodes a page of deltas from its start.
constexpr int64_t kMaxDeltaPageRows = 8 << 10;
constexpr int64_t kMaxPageRows = 64 << 10;
// Longer bounds would bloat the footer and the log, and are left out.
constexpr size_t kMaxBoundBytes = 1 << 10;

int64_t RowsPerPage(double bits_each, int64_t most) {
  return std::min(most,
                  static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(8 * kPageBytes / (bits_each + 1e-3) + 8))));
}

int IndexBits(size_t entries) { return std::max(1, static_cast<int>(std::bit_width(entries - 1))); }

double DictionaryBits(size_t entries, size_t values, double entry_bits) {
  return IndexBits(entries) + entry_bits * static_cast<double>(entries) / static_cast<double>(values);
}

// The most bytes that a dictionary may take. Zero if it is not worth trying, beside `rival_bits` for each value.
size_t DictionaryAllowance(Encoding requested, size_t distinct, size_t values, double entry_bits, double rival_bits) {
  if (requested == Encoding::kDictionary) return kMaxRequestedDictionaryBytes;
  const auto most =
      std::min(kMaxDictionaryBytes, static_cast<size_t>(entry_bits / 8 * static_cast<double>(values) / 2));
  const bool fits = entry_bits / 8 * static_cast<double>(distinct) <= static_cast<double>(most);
  return fits && DictionaryBits(distinct, values, entry_bits) <= rival_bits ? most : 0;
}

void UseDictionary(Dictionary made, ValueEncoder& encoder) {
  const int width = IndexBits(made.entries);
  encoder.dictionary = std::make_shared<Dictionary>(std::move(made));
  encoder.encoding = parquet::Encoding::RLE_DICTIONARY;
  encoder.page_rows = RowsPerPage(width, kMaxPageRows);
  encoder.append = [indices = std::span(encoder.dictionary->indices), width](Bytes& out, size_t begin, size_t end) {
    out.push_back(static_cast<char>(width));
    AppendHybrid(out, indices.subspan(begin, end - begin), width);
  };
}

// The least and greatest of some numbers. Floating-point numbers are compared as integers, by sign and size, which
// vectorizes and puts NaNs at the ends.
template <typename T>
LECHWE_VECTORIZED std::pair<T, T> BoundsOf(std::span<const T> values) {
  using Signed = std::conditional_t<sizeof(T) == 4, int32_t, int64_t>;
  const auto flip = [](Signed bits) -> Signed {
    if constexpr (std::is_integral_v<T>) return bits;
    return bits ^ ((bits >> (8 * sizeof(T) - 1)) & std::numeric_limits<Signed>::max());
  };
  Signed least = std::numeric_limits<Signed>::max();
  Signed greatest = std::numeric_limits<Signed>::min();
  for (const T& value : values) {
    const Signed ranked = flip(Load<Signed>(&value));
    least = std::min(least, ranked);
    greatest = std::max(greatest, ranked);
  }
  return {std::bit_cast<T>(flip(least)), std::bit_cast<T>(flip(greatest))};
}

template <typename T>
void SetBounds(T least, T greatest, LeafStatistics& statistics) {
  if constexpr (std::is_floating_point_v<T>) {
    // Engines disagree on where NaN ranks, and Parquet wants a zero bound to cover both zeros.
    if (std::isnan(least) || std::isnan(greatest)) return;
    if (least == 0) least = T{-0.0};
    if (greatest == 0) greatest = T{0.0};
  }
  statistics.min = BytesOf(std::span(&least, 1));
  statistics.max = BytesOf(std::span(&greatest, 1));
}

template <typename T>
ValueEncoder PlanNumbers(std::span<const T> values, Encoding requested) {
  using Unsigned = std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>;
  constexpr double kPlainBits = 8 * sizeof(T);
  ValueEncoder encoder;
  encoder.page_rows = RowsPerPage(kPlainBits, kMaxPageRows);
  encoder.append = [values](Bytes& out, size_t begin, size_t end) {
    Append(out, BytesOf(values.subspan(begin, end - begin)));
  };
  if (values.empty()) return encoder;
  const auto [least, greatest] = BoundsOf(values);
  SetBounds(least, greatest, encoder.statistics);

  double rival_bits = kWorthwhileShare * kPlainBits;
  if constexpr (std::is_integral_v<T>) {
    const double delta_bits = EstimateDeltaBits(values);
    if (requested == Encoding::kDelta || (requested == Encoding::kAuto && delta_bits <= rival_bits)) {
      rival_bits = delta_bits + 2;  // Readers decode dictionaries faster, and filter on them.
      encoder.encoding = parquet::Encoding::DELTA_BINARY_PACKED;
      encoder.page_rows = RowsPerPage(delta_bits, kMaxDeltaPageRows);
      encoder.append = [values](Bytes& out, size_t begin, size_t end) {
        AppendDeltas(out, values.subspan(begin, end - begin));
      };
    }
  }
  if (requested != Encoding::kAuto && requested != Encoding::kDictionary) return encoder;

  const std::span bits(reinterpret_cast<const Unsigned*>(values.data()), values.size());
  const size_t distinct = std::min(values.size(), EstimateDistinct(bits));
  const size_t allowance = DictionaryAllowance(requested, distinct, values.size(), kPlainBits, rival_bits);
  if (allowance == 0) return encoder;
  if constexpr (std::is_integral_v<T>) {
    const Unsigned spread = static_cast<Unsigned>(greatest) - static_cast<Unsigned>(least);
    if (spread < 2 * distinct && spread < allowance / sizeof(T)) {
      UseDictionary(MakeRangeDictionary(bits, static_cast<Unsigned>(least), spread + 1), encoder);
      return encoder;
    }
  }
  if (auto dictionary = MakeDictionary(bits, distinct, allowance)) UseDictionary(std::move(*dictionary), encoder);
  return encoder;
}

class TextBounds {
 public:
  explicit TextBounds(std::string_view first) : least_(first), greatest_(first) {}

  void Add(std::string_view text) {
    // Most values lie strictly between the bounds by their first eight bytes alone.
    if (text.size() >= 8) {
      const uint64_t start = __builtin_bswap64(Load<uint64_t>(text.data()));
      if (start > least_start_ && start < greatest_start_) return;
    }
    if (text < least_) least_ = text;
    if (text > greatest_) greatest_ = text;
    least_start_ = StartOf(least_);
    greatest_start_ = StartOf(greatest_);
  }

  void CopyTo(LeafStatistics& statistics) const {
    if (least_.size() > kMaxBoundBytes || greatest_.size() > kMaxBoundBytes) return;
    statistics.min = least_;
    statistics.max = greatest_;
  }

 private:
  static uint64_t StartOf(std::string_view text) {
    if (text.size() >= 8) return __builtin_bswap64(Load<uint64_t>(text.data()));
    uint64_t start = 0;
    for (size_t i = 0; i < text.size(); ++i) start |= uint64_t{static_cast<uint8_t>(text[i])} << (56 - 8 * i);
    return start;
  }

  std::string_view least_;
  std::string_view greatest_;
  uint64_t least_start_ = ~uint64_t{0};
  uint64_t greatest_start_ = 0;
};

void AppendPlainText(Bytes& out, const TextSpan values, size_t begin, size_t end) {
  constexpr int32_t kShort = 48;  // Text up to this long is copied with a fixed size, which needs no branch.
  char* next = Extend(out, 4 * (end - begin) + (values.offsets[end] - values.offsets[begin]) + kShort);
  for (size_t i = begin; i < end; ++i) {
    const std::string_view text = values[i];
    Store(next, static_cast<uint32_t>(text.size()));
    if (text.size() <= kShort && values.CanRead(i, kShort)) {
      std::memcpy(next + 4, text.data(), kShort);
    } else {
      std::ranges::copy(text, next + 4);
    }
    next += 4 + text.size();
  }
  out.resize(out.size() - kShort);
}

ValueEncoder PlanText(TextSpan values, Encoding requested) {
  ValueEncoder encoder{.page_rows = kMaxPageRows};
  encoder.append = [values](Bytes& out, size_t begin, size_t end) { AppendPlainText(out, values, begin, end); };
  encoder.statistics.text_bytes = values.bytes();
  if (values.size() == 0) return encoder;

  if (requested == Encoding::kAuto || requested == Encoding::kDictionary) {
    const double bits = 8 * (4 + static_cast<double>(values.bytes()) / static_cast<double>(values.size()));
    const size_t distinct = std::min(values.size(), EstimateDistinct(values));
    const size_t allowance = DictionaryAllowance(requested, distinct, values.size(), bits, kWorthwhileShare * bits);
    auto dictionary = allowance == 0 ? std::nullopt : MakeDictionary(values, distinct, allowance);
    if (dictionary) UseDictionary(std::move(*dictionary), encoder);
  }

  TextBounds bounds(values[0]);
  if (encoder.dictionary) {
    for (std::string_view rest = BytesOf(encoder.dictionary->plain); !rest.empty();) {
      const auto size = Load<uint32_t>(rest.data());
      bounds.Add(rest.substr(4, size));
      rest.remove_prefix(4 + size);
    }
  } else {
    for (size_t i = 0; i < values.size(); ++i) bounds.Add(values[i]);
  }
  bounds.CopyTo(encoder.statistics);
  return encoder;
}

// Parquet has no integers narrower than 32 bits, and holds short decimals as integers.
template <typename Physical, typename Stored>
std::span<const Physical> AsPhysical(const arrow::Array& values, Bytes& converted) {
  const auto* stored = values.data()->GetValues<Stored>(1);
  const auto count = static_cast<size_t>(values.length());
  if constexpr (std::is_same_v<Physical, Stored>) {
    return {stored, count};
  } else {
    converted.resize(count * sizeof(Physical));
    auto* out = reinterpret_cast<Physical*>(converted.data());
    for (size_t i = 0; i < count; ++i) {
      if constexpr (std::is_integral_v<Stored>) {
        out[i] = stored[i];  // NOLINT(bugprone-signed-char-misuse): int8 is a number here.
      } else {
        out[i] = static_cast<Physical>(stored[i].low_bits());
      }
    }
    return {out, count};
  }
}

TextSpan AsText(const arrow::Array& values) {
  static constexpr int32_t kNoOffsets = 0;
  const auto& text = static_cast<const arrow::BinaryArray&>(values);
  return {text.length() == 0 ? &kNoOffsets : text.raw_value_offsets(), reinterpret_cast<const char*>(text.raw_data()),
          static_cast<size_t>(text.length())};
}

}  // namespace

ValueEncoder PlanEncoding(const arrow::Array& values, Encoding requested, Bytes& converted) {
  switch (values.type_id()) {
    case arrow::Type::INT8:
      return PlanNumbers(AsPhysical<int32_t, int8_t>(values, converted), requested);
    case arrow::Type::INT16:
      return PlanNumbers(AsPhysical<int32_t, int16_t>(values, converted), requested);
    case arrow::Type::INT32:
    case arrow::Type::DATE32:
      return PlanNumbers(AsPhysical<int32_t, int32_t>(values, converted), requested);
    case arrow::Type::INT64:
    case arrow::Type::TIMESTAMP:
      return PlanNumbers(AsPhysical<int64_t, int64_t>(values, converted), requested);
    case arrow::Type::FLOAT:
      return PlanNumbers(AsPhysical<float, float>(values, converted), requested);
    case arrow::Type::DOUBLE:
      return PlanNumbers(AsPhysical<double, double>(values, converted), requested);
    case arrow::Type::DECIMAL128:
      return static_cast<const arrow::DecimalType&>(*values.type()).precision() <= 9
                 ? PlanNumbers(AsPhysical<int32_t, arrow::Decimal128>(values, converted), requested)
                 : PlanNumbers(AsPhysical<int64_t, arrow::Decimal128>(values, converted), requested);
    default:
      return PlanText(AsText(values), requested);
  }
}

ValueEncoder PlanRepeatedText(std::string_view text, size_t count) {
  const auto dictionary = std::make_shared<Dictionary>(Dictionary{.entries = 1});
  AppendRaw(dictionary->plain, static_cast<uint32_t>(text.size()));
  Append(dictionary->plain, text);
  const auto append = [](Bytes& out, size_t begin, size_t end) {
    out.push_back(1);
    AppendHybridRun(out, 0, end - begin, 1);
  };
  ValueEncoder encoder{parquet::Encoding::RLE_DICTIONARY, kMaxPageRows, append, dictionary};
  encoder.statistics.text_bytes = static_cast<int64_t>(text.size() * count);
  TextBounds(text).CopyTo(encoder.statistics);
  return encoder;
}

bool HasValueEncoder(const arrow::DataType& type) {
  if (type.id() == arrow::Type::DECIMAL128) return static_cast<const arrow::DecimalType&>(type).precision() <= 18;
  return type.id() != arrow::Type::BOOL && type.num_fields() == 0;
}

bool LooksUnique(const arrow::Array& values) {
  // Well past what a dictionary can hold, since the estimate is rough.
  constexpr size_t kUnique = 2 * kMaxDictionaryBytes / 8;
  if (arrow::is_binary_like(values.type_id())) return EstimateDistinct(AsText(values)) >= kUnique;
  if (values.type()->byte_width() != 8) return false;
  return EstimateDistinct(std::span(values.data()->GetValues<uint64_t>(1), values.length())) >= kUnique;
}

}  // namespace lechwe
