#include <arrow/type.h>
#include <arrow/type_traits.h>
#include <arrow/util/value_parsing.h>
#include <simdjson.h>

#include <algorithm>
#include <cfloat>
#include <charconv>
#include <cmath>

#include "format/delta/file_place.h"
#include "format/delta/json_writer.h"
#include "format/delta/statistics.h"

namespace lechwe::delta {
namespace {

namespace ondemand = simdjson::ondemand;
using simdjson::SUCCESS;

// A double keeps this many decimal digits.
constexpr int kDigitsOfDouble = 15;

// Calls visit(key, value) for each member until it gives false. False if it did, or the object is malformed.
template <typename Json, typename Visit>
bool AllMembers(Json& json, const Visit& visit) {
  ondemand::object object;
  if (json.get_object().get(object) != SUCCESS) return false;
  for (auto member : object) {
    std::string_view key;
    ondemand::value value;
    if (member.unescaped_key().get(key) != SUCCESS || member.value().get(value) != SUCCESS) return false;
    if (!visit(key, value)) return false;
  }
  return true;
}

// The on-demand parser gives numbers as they were written, which wide decimals need.
template <typename Visit>
bool AllStatistics(const std::optional<std::string>& stats, const Visit& visit) {
  if (!stats) return false;
  thread_local ondemand::parser parser;
  const simdjson::padded_string text(*stats);
  ondemand::document document;
  return parser.iterate(text).get(document) == SUCCESS && AllMembers(document, visit);
}

std::string_view Token(ondemand::value& json) {
  const std::string_view token = json.raw_json_token();
  return token.substr(0, token.find_first_of(" \t\r\n"));
}

template <typename Float>
Value ReadFloat(std::string_view text) {
  Float number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size() || !std::isfinite(number)) return {};
  return double{number};
}

Value ReadDecimal(std::string_view text, const arrow::DecimalType& type) {
  constexpr int kMaxDigits = arrow::Decimal128Type::kMaxPrecision;
  const size_t exponent = text.find_first_of("eE");
  if (exponent != std::string_view::npos && text.size() - exponent > std::string_view("e-38").size()) return {};
  arrow::Decimal128 number;
  int32_t precision = 0;
  int32_t scale = 0;
  if (!arrow::Decimal128::FromString(text, &number, &precision, &scale).ok()) return {};
  if (precision > kMaxDigits || scale > kMaxDigits || precision - scale + type.scale() > kMaxDigits) return {};
  const Result<arrow::Decimal128> rescaled = number.Rescale(scale, type.scale());
  return rescaled.ok() ? Value(*rescaled) : Value();
}

Value ReadTime(std::string_view text, const arrow::DataType& type) {
  if (type.id() == arrow::Type::DATE32) {
    int32_t days = 0;
    if (!arrow::internal::ParseValue<arrow::Date32Type>(text.data(), text.size(), &days)) return {};
    return int64_t{days};
  }
  int64_t micros = 0;
  bool zoned = false;
  if (!arrow::internal::ParseTimestampISO8601(text.data(), text.size(), arrow::TimeUnit::MICRO, &micros, &zoned) ||
      zoned == static_cast<const arrow::TimestampType&>(type).timezone().empty()) {
    return {};
  }
  return micros;
}

Value ReadBound(ondemand::value& json, const arrow::DataType& type) {
  std::string_view text;
  switch (type.id()) {
    case arrow::Type::BOOL:
      if (bool flag = false; json.get_bool().get(flag) == SUCCESS) return flag;
      return {};
    case arrow::Type::INT8:
    case arrow::Type::INT16:
    case arrow::Type::INT32:
    case arrow::Type::INT64:
      if (int64_t number = 0; json.get_int64().get(number) == SUCCESS) return number;
      return {};
    case arrow::Type::FLOAT:
      return ReadFloat<float>(Token(json));
    case arrow::Type::DOUBLE:
      return ReadFloat<double>(Token(json));
    case arrow::Type::DECIMAL128:
      return ReadDecimal(Token(json), static_cast<const arrow::DecimalType&>(type));
    case arrow::Type::STRING:
      return json.get_string().get(text) == SUCCESS ? Value(std::string(text)) : Value();
    case arrow::Type::DATE32:
    case arrow::Type::TIMESTAMP:
      return json.get_string().get(text) == SUCCESS ? ReadTime(text, type) : Value();
    default:
      return {};
  }
}

// Keeps of another engine's bounds only what holds for every engine.
void Distrust(const arrow::DataType& type, ColumnStatistics& column) {
  if (arrow::is_floating(type.id())) {
    column.max = {};  // NaN ranks highest.
    // The column may have been float, whose shortest digits need not give the same number as a double.
    if (auto* min = std::get_if<double>(&column.min); min != nullptr && std::abs(*min) <= FLT_MAX) {
      *min = std::min<double>(*min, static_cast<float>(*min));
    }
  } else if (type.id() == arrow::Type::DECIMAL128) {
    if (static_cast<const arrow::DecimalType&>(type).precision() > kDigitsOfDouble) column.min = column.max = {};
  } else if (const auto* text = std::get_if<std::string>(&column.max)) {
    // Spark has ended a cut maximum with U+FFFD, which is below many characters.
    constexpr std::string_view kTieBreaker = "\xef\xbf\xbd";
    std::string_view prefix = *text;
    if (prefix.ends_with(kTieBreaker)) prefix.remove_suffix(kTieBreaker.size());
    const std::optional<std::string> above = TextAbovePrefix(prefix);
    column.max = above ? Value(*above) : Value();
  }
}

}  // namespace

std::string WidenStatistics(const std::optional<std::string>& stats, int64_t rows) {
  std::string widened = "{";
  AppendMember("numRecords", rows, widened);
  const size_t without_columns = widened.size();
  const bool readable = AllStatistics(stats, [&](std::string_view key, ondemand::value& value) {
    if (key == "numRecords" || key == "tightBounds") return true;
    AppendKey(key, widened);
    std::string_view json;
    if (value.raw_json().get(json) != SUCCESS) return false;
    widened += json;
    return true;
  });
  if (!readable) widened.resize(without_columns);
  AppendMember("tightBounds", false, widened);
  return widened += '}';
}

std::optional<int64_t> ReadRowCount(const AddFile& add) {
  // Most writers put it first, and every opening asks this of every file.
  constexpr std::string_view kStart = R"({"numRecords":)";
  if (add.stats && add.stats->starts_with(kStart)) {
    int64_t count = -1;
    const char* end =
        std::from_chars(add.stats->data() + kStart.size(), add.stats->data() + add.stats->size(), count).ptr;
    if (count >= 0 && (*end == ',' || *end == '}')) return count;
  }
  std::optional<int64_t> rows;
  AllStatistics(add.stats, [&](std::string_view key, ondemand::value& value) {
    if (key != "numRecords") return true;
    if (int64_t count = 0; value.get_int64().get(count) == SUCCESS && count >= 0) rows = count;
    return false;
  });
  return rows;
}

LoggedStatistics ReadLoggedStatistics(const AddFile& add, int64_t rows, const arrow::Schema& schema) {
  Statistics statistics{rows, std::vector<ColumnStatistics>(schema.num_fields())};
  bool tight = true;
  const bool readable = AllStatistics(add.stats, [&](std::string_view section, ondemand::value& members) {
    if (section == "tightBounds") tight = Token(members) == "true";
    if (section != "minValues" && section != "maxValues" && section != "nullCount") return true;
    if (Token(members) == "null") return true;
    return AllMembers(members, [&](std::string_view name, ondemand::value& value) {
      const int index = schema.GetFieldIndex(name);
      if (index < 0) return true;
      ColumnStatistics& column = statistics.columns[index];
      if (section != "nullCount") {
        (section == "minValues" ? column.min : column.max) = ReadBound(value, *schema.field(index)->type());
      } else if (int64_t nulls = 0; value.get_int64().get(nulls) == SUCCESS && 0 <= nulls && nulls <= rows) {
        column.nulls = nulls;
      }
      return true;
    });
  });
  if (!readable) statistics.columns.assign(schema.num_fields(), {});
  return {std::move(statistics), tight};
}

Statistics ReadStatistics(const AddFile& add, int64_t rows, const arrow::Schema& schema) {
  LoggedStatistics logged = ReadLoggedStatistics(add, rows, schema);
  Statistics statistics = std::move(logged.statistics);
  const bool tight = logged.tight && !add.vector;
  const bool sound = IsOwnFile(add);
  for (int i = 0; i < schema.num_fields(); ++i) {
    ColumnStatistics& column = statistics.columns[i];
    const arrow::DataType& type = *schema.field(i)->type();
    if (!sound) Distrust(type, column);
    if (auto* max = std::get_if<int64_t>(&column.max); max != nullptr && type.id() == arrow::Type::TIMESTAMP) {
      *max += 1000;  // The protocol cuts timestamps down to milliseconds.
    }
    if (!tight && column.nulls != 0 && column.nulls != rows) column.nulls.reset();
  }
  return statistics;
}

}  // namespace lechwe::delta
