// Chooses, from the values of a flat column, how to encode them.
#pragma once

#include <arrow/type_fwd.h>
#include <parquet/types.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <string_view>

#include "base/vec.h"
#include "schema/definition.h"
#include "segment/dictionary.h"
#include "segment/encoded_column.h"

namespace lechwe {

// An encoding or a codec is worth the time to undo it if it leaves at most this share of the bytes.
inline constexpr double kWorthwhileShare = 0.75;

struct ValueEncoder {
  parquet::Encoding::type encoding = parquet::Encoding::PLAIN;
  int64_t page_rows = 0;  // The most that a page should hold.
  std::function<void(Bytes& out, size_t begin, size_t end)> append;
  std::shared_ptr<const Dictionary> dictionary;
  LeafStatistics statistics;
};

// All but booleans, decimals of over 18 digits and nested types.
bool HasValueEncoder(const arrow::DataType& type);

// The values hold no NULL. They, and `converted`, must outlive the encoder.
ValueEncoder PlanEncoding(const arrow::Array& values, Encoding requested, Bytes& converted);

// For `count` times the same text.
ValueEncoder PlanRepeatedText(std::string_view text, size_t count);

// Whether a sample says that a dictionary would be of no use to these values, or to more like them. May be false
// though it would not.
bool LooksUnique(const arrow::Array& values);

}  // namespace lechwe
