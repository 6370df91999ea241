#include "segment/constant.h"

#include <arrow/array/builder_base.h>
#include <arrow/array/util.h>
#include <arrow/scalar.h>

#include <cmath>

namespace lechwe {

Result<std::shared_ptr<arrow::Scalar>> ScalarOf(const Value& value, const std::shared_ptr<arrow::DataType>& type) {
  if (const auto* number = std::get_if<int64_t>(&value)) return arrow::MakeScalar(type, *number);
  if (const auto* number = std::get_if<double>(&value)) return arrow::MakeScalar(type, *number);
  if (const auto* flag = std::get_if<bool>(&value)) return arrow::MakeScalar(*flag);
  if (const auto* text = std::get_if<std::string>(&value))
    return arrow::MakeScalar(type, arrow::Buffer::FromString(*text));
  return std::make_shared<arrow::Decimal128Scalar>(std::get<arrow::Decimal128>(value), type);
}

Result<std::shared_ptr<arrow::Array>> ConstantArray(const Value& value, const std::shared_ptr<arrow::DataType>& type,
                                                    int64_t rows) {
  if (!std::holds_alternative<std::monostate>(value)) {
    ARROW_ASSIGN_OR_RAISE(const auto scalar, ScalarOf(value, type));
    return arrow::MakeArrayFromScalar(*scalar, rows);
  }
  // Unlike MakeArrayOfNull, a builder leaves the NOT NULL fields of a NULL struct valid.
  ARROW_ASSIGN_OR_RAISE(const auto builder, arrow::MakeBuilder(type));
  ARROW_RETURN_NOT_OK(builder->AppendNulls(rows));
  return builder->Finish();
}

ColumnStatistics ConstantStatistics(const Value& value, int64_t rows) {
  if (std::holds_alternative<std::monostate>(value)) return {.nulls = rows};
  if (const auto* number = std::get_if<double>(&value); number != nullptr && std::isnan(*number)) return {.nulls = 0};
  return {value, value, 0};
}

}  // namespace lechwe
