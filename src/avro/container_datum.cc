// Encodes JSON values as Avro datums.
#include <algorithm>
#include <nlohmann/json.hpp>
#include <optional>
#include <utility>

#include "avro/binary.h"
#include "avro/container.h"

namespace lechwe::avro {
namespace {

using nlohmann::json;

const std::string& TextOf(const json& value) { return value.get_ref<const std::string&>(); }

// None if the text has a code point above 255.
std::optional<std::string> BinaryOf(std::string_view text) {
  std::string bytes;
  for (size_t at = 0; at < text.size(); ++at) {
    auto byte = static_cast<uint8_t>(text[at]);
    if (byte >= 0x80) {
      if ((byte & 0xfe) != 0xc2 || ++at == text.size()) return std::nullopt;
      byte = static_cast<uint8_t>(byte << 6 | (text[at] & 0x3f));
    }
    bytes += static_cast<char>(byte);
  }
  return bytes;
}

template <typename T>
bool IsInteger(const json& value) {
  if (value.is_number_unsigned()) return std::in_range<T>(value.get<uint64_t>());
  return value.is_number_integer() && std::in_range<T>(value.get<int64_t>());
}

// Does not look inside arrays and objects.
bool Fits(const Schema& schema, const json& value) {
  switch (schema.kind) {
    case Kind::kNull:
      return value.is_null();
    case Kind::kBoolean:
      return value.is_boolean();
    case Kind::kInt:
      return IsInteger<int32_t>(value);
    case Kind::kLong:
      return IsInteger<int64_t>(value);
    case Kind::kFloat:
    case Kind::kDouble:
      return value.is_number();
    case Kind::kString:
      return value.is_string();
    case Kind::kBytes:
    case Kind::kFixed: {
      const auto bytes = value.is_string() ? BinaryOf(TextOf(value)) : std::nullopt;
      return bytes && (schema.kind == Kind::kBytes || std::cmp_equal(bytes->size(), schema.size));
    }
    case Kind::kEnum:
      return value.is_string() && std::ranges::count(schema.names, TextOf(value)) > 0;
    case Kind::kRecord:
    case Kind::kMap:
      return value.is_object();
    case Kind::kArray:
      return value.is_array();
    case Kind::kUnion:
      return std::ranges::any_of(schema.children, [&](const SchemaPtr& branch) { return Fits(*branch, value); });
  }
  return false;
}

Status AppendRecord(const Schema& record, const json& value, Bytes& out) {
  const json absent;
  for (size_t field = 0; field < record.children.size(); ++field) {
    const auto member = value.find(record.names[field]);
    const json& given = member == value.end() ? absent : *member;
    ARROW_RETURN_NOT_OK(At(record.names[field], AppendDatum(*record.children[field], given, out)));
  }
  return Status::OK();
}

Status AppendItems(const Schema& schema, const json& items, Bytes& out) {
  if (!items.empty()) AppendLong(out, static_cast<int64_t>(items.size()));
  for (auto item = items.begin(); item != items.end(); ++item) {
    if (schema.kind == Kind::kMap) AppendBytes(out, item.key());
    ARROW_RETURN_NOT_OK(AppendDatum(*schema.children.front(), *item, out));
  }
  AppendLong(out, 0);
  return Status::OK();
}

}  // namespace

Status AppendDatum(const Schema& schema, const json& value, Bytes& out) {
  if (!Fits(schema, value)) return InvalidInput("the Avro schema does not take this {}", value.type_name());
  switch (schema.kind) {
    case Kind::kNull:
      break;
    case Kind::kBoolean:
      AppendBoolean(out, value.get<bool>());
      break;
    case Kind::kInt:
    case Kind::kLong:
      AppendLong(out, value.get<int64_t>());
      break;
    case Kind::kFloat:
      AppendFloat(out, value.get<float>());
      break;
    case Kind::kDouble:
      AppendDouble(out, value.get<double>());
      break;
    case Kind::kString:
      AppendBytes(out, TextOf(value));
      break;
    case Kind::kBytes:
      AppendBytes(out, *BinaryOf(TextOf(value)));
      break;
    case Kind::kFixed:
      Append(out, *BinaryOf(TextOf(value)));
      break;
    case Kind::kEnum:
      AppendLong(out, std::ranges::find(schema.names, TextOf(value)) - schema.names.begin());
      break;
    case Kind::kRecord:
      return AppendRecord(schema, value, out);
    case Kind::kArray:
    case Kind::kMap:
      return AppendItems(schema, value, out);
    case Kind::kUnion: {
      const auto branch = std::ranges::find_if(schema.children, [&](const SchemaPtr& to) { return Fits(*to, value); });
      AppendLong(out, branch - schema.children.begin());
      return AppendDatum(**branch, value, out);
    }
  }
  return Status::OK();
}

}  // namespace lechwe::avro
