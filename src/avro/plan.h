// A schema compiled for RowCodec. Private to this folder.
#pragma once

#include <arrow/type_fwd.h>

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "avro/schema.h"

namespace lechwe::avro {

// An encoding together with the stored type that it stands for.
enum class Form : uint8_t {
  kNull,
  kBoolean,
  kInt,
  kLong,
  kMilliseconds,
  kFloat,
  kDouble,
  kBytes,  // Strings too.
  kFixed,
  kEnum,
  kUuid,  // As a fixed.
  kBytesDecimal,
  kFixedDecimal,
  kRecord,
  kItems,  // An array, or a map as an array of records of a key and a value.
};

struct Plan {
  Form form = Form::kNull;
  int branches = 0;  // Of the union around it; zero if there is none.
  int null_branch = -1;
  int32_t size = 0;              // Of a fixed.
  __int128_t decimal_limit = 0;  // The least value with too many digits.
  const Schema* schema = nullptr;
  std::shared_ptr<arrow::DataType> type;
  std::string name;  // Of a record's field. Empty for the parts of an array or map.
  std::vector<Plan> children;
};

}  // namespace lechwe::avro
