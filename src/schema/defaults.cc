#include "schema/defaults.h"

#include <arrow/type.h>
#include <arrow/type_traits.h>

#include <algorithm>
#include <chrono>
#include <optional>
#include <string>

#include "schema/exact.h"
#include "schema/names.h"
#include "schema/placement.h"
#include "schema/value.h"

namespace lechwe {
namespace {

using arrow::Type;

std::optional<Value> ReadConstant(std::string_view sql, const arrow::DataType& type) {
  const std::string word = FoldCase(sql.substr(0, sql.ends_with("()") ? sql.size() - 2 : sql.size()));
  if (word == "null") return Value();
  if (word == "true" || word == "false") return Value(word == "true");
  const auto now = std::chrono::system_clock::now().time_since_epoch();
  if (word == "current_date" && type.id() == Type::DATE32)
    return Value(int64_t{std::chrono::floor<std::chrono::days>(now).count()});
  if ((word == "current_timestamp" || word == "now") && type.id() == Type::TIMESTAMP) {
    return Value(int64_t{std::chrono::floor<std::chrono::microseconds>(now).count()});
  }

  const size_t quote = sql.find('\'');
  if (quote == std::string_view::npos) {
    const bool numeric = arrow::is_numeric(type.id()) || type.id() == Type::DECIMAL128;
    return numeric && ToScaled(sql) ? std::optional(Value(std::string(sql))) : std::nullopt;
  }
  const std::string prefix = FoldCase(TrimSpaces(sql.substr(0, quote)));
  const bool fits = prefix.empty() || (prefix == "date" && type.id() == Type::DATE32) ||
                    ((prefix == "timestamp" || prefix == "timestamp_ntz") && type.id() == Type::TIMESTAMP);
  const std::string_view text = sql.substr(quote + 1);
  if (!fits || !text.ends_with('\'') || text.find_first_of("'\\") != text.size() - 1) return std::nullopt;
  return Value(std::string(text.substr(0, text.size() - 1)));
}

}  // namespace

Result<Value> EvaluateDefault(const TableDefinition& table, int column, std::string_view sql) {
  const arrow::Field& field = *table.schema->field(column);
  const std::string place = "the default " + Quote(sql) + " of column " + Quote(field.name());
  if (column == table.order || std::ranges::count(table.key, column) > 0) {
    return Error(ErrorKind::kUnsupported, "{}: a key or an order value must come with its row", place);
  }
  const std::optional<Value> constant = ReadConstant(TrimSpaces(sql), *field.type());
  if (!constant) {
    return Error(ErrorKind::kUnsupported, "{} is not a plain constant, CURRENT_DATE or CURRENT_TIMESTAMP of its type",
                 place);
  }
  Result<Value> value = ConformValue(*constant, field.type());
  ARROW_RETURN_NOT_OK(At(place, value.ok() ? CheckPlaceable(table, column, *value) : value.status()));
  if (!field.nullable() && std::holds_alternative<std::monostate>(*value))
    return InvalidInput("{}: the column is NOT NULL", place);
  return value;
}

}  // namespace lechwe
