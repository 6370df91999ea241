#include "schema/types.h"

#include <arrow/extension_type.h>
#include <arrow/type.h>
#include <arrow/type_traits.h>
#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/limits.h"
#include "schema/names.h"

namespace lechwe {
namespace {

using arrow::Type;
using TypePtr = std::shared_ptr<arrow::DataType>;

Result<TypePtr> StoredTypeAt(const TypePtr& type, int depth);

Status NoStoredType(const arrow::DataType& type, std::string_view remedy) {
  return InvalidInput("a table cannot store the type {}; {}", type.ToString(), remedy);
}

Result<TypePtr> StoredDecimal(const arrow::DecimalType& type) {
  // Delta wants 0 <= scale <= precision, which Arrow does not.
  const int64_t scale = std::max(type.scale(), 0);
  const int64_t precision = std::max(int64_t{type.precision()} - type.scale(), int64_t{0}) + scale;
  if (precision > arrow::Decimal128Type::kMaxPrecision) {
    return NoStoredType(type, "use a decimal of at most 38 digits, or a string");
  }
  return arrow::decimal128(static_cast<int32_t>(precision), static_cast<int32_t>(scale));
}

Result<std::shared_ptr<arrow::Field>> StoredChild(const arrow::Field& field, std::string name, int depth) {
  ARROW_ASSIGN_OR_RAISE(auto type, StoredTypeAt(field.type(), depth + 1));
  return arrow::field(std::move(name), std::move(type), field.nullable());
}

Result<TypePtr> StoredStruct(const arrow::DataType& type, int depth) {
  if (type.num_fields() == 0) return NoStoredType(type, "give the struct at least one field");
  arrow::FieldVector fields;
  for (const auto& field : type.fields()) {
    auto stored = StoredChild(*field, field->name(), depth);
    if (!stored.ok()) return At("field " + Quote(field->name()), stored.status());
    fields.push_back(*std::move(stored));
  }
  return arrow::struct_(fields);
}

Result<TypePtr> StoredTypeAt(const TypePtr& type, int depth) {
  if (depth > kMaxNesting) return InvalidInput("types may be nested at most {} deep", kMaxNesting);
  switch (type->id()) {
    case Type::BOOL:
    case Type::INT8:
    case Type::INT16:
    case Type::INT32:
    case Type::INT64:
    case Type::FLOAT:
    case Type::DOUBLE:
      return type;
    case Type::UINT8:
      return arrow::int16();
    case Type::UINT16:
      return arrow::int32();
    case Type::UINT32:
      return arrow::int64();
    case Type::UINT64:
      return arrow::decimal128(20, 0);
    case Type::HALF_FLOAT:
      return arrow::float32();
    case Type::DECIMAL32:
    case Type::DECIMAL64:
    case Type::DECIMAL128:
    case Type::DECIMAL256:
      return StoredDecimal(static_cast<const arrow::DecimalType&>(*type));
    case Type::STRING:
    case Type::LARGE_STRING:
    case Type::STRING_VIEW:
      return arrow::utf8();
    case Type::BINARY:
    case Type::LARGE_BINARY:
    case Type::BINARY_VIEW:
    case Type::FIXED_SIZE_BINARY:
      return arrow::binary();
    case Type::DATE32:
    case Type::DATE64:
      return arrow::date32();
    case Type::TIMESTAMP:
      return arrow::timestamp(arrow::TimeUnit::MICRO, IsInstant(*type) ? "UTC" : "");
    case Type::STRUCT:
      return StoredStruct(*type, depth);
    case Type::LIST:
    case Type::LARGE_LIST:
    case Type::LIST_VIEW:
    case Type::LARGE_LIST_VIEW:
    case Type::FIXED_SIZE_LIST: {
      ARROW_ASSIGN_OR_RAISE(auto element, StoredChild(*type->field(0), "element", depth));
      return arrow::list(std::move(element));
    }
    case Type::MAP: {
      const auto& map = static_cast<const arrow::MapType&>(*type);
      ARROW_ASSIGN_OR_RAISE(auto key, StoredTypeAt(map.key_type(), depth + 1));
      ARROW_ASSIGN_OR_RAISE(auto value, StoredChild(*map.item_field(), "value", depth));
      return arrow::map(std::move(key), std::move(value));
    }
    case Type::DICTIONARY:
      return StoredTypeAt(static_cast<const arrow::DictionaryType&>(*type).value_type(), depth);
    case Type::RUN_END_ENCODED:
      return StoredTypeAt(static_cast<const arrow::RunEndEncodedType&>(*type).value_type(), depth);
    case Type::EXTENSION: {
      const std::string name = static_cast<const arrow::ExtensionType&>(*type).extension_name();
      if (name == "arrow.uuid" || name == "arrow.json") return arrow::utf8();
      return NoStoredType(*type, "cast it to its storage type");
    }
    case Type::NA:
      return NoStoredType(*type, "give the column a type of its own, such as string");
    case Type::TIME32:
    case Type::TIME64:
      return NoStoredType(*type, "cast it to a string, or to an integer count since midnight");
    case Type::DURATION:
      return NoStoredType(*type, "cast it to an integer count of its unit");
    case Type::SPARSE_UNION:
    case Type::DENSE_UNION:
      return NoStoredType(*type, "use a struct with a field for each member");
    default:
      return NoStoredType(*type, "use a string, or a struct of its parts");
  }
}

}  // namespace

Result<TypePtr> StoredType(const TypePtr& type) { return StoredTypeAt(type, 0); }

bool IsInstant(const arrow::DataType& type) {
  return type.id() == Type::TIMESTAMP && !static_cast<const arrow::TimestampType&>(type).timezone().empty();
}

bool Widens(const arrow::DataType& from, const arrow::DataType& to) {
  const bool integer = arrow::is_signed_integer(from.id());
  switch (to.id()) {
    case Type::INT16:
    case Type::INT32:
    case Type::INT64:
      return integer && from.byte_width() < to.byte_width();
    case Type::DOUBLE:
      return from.id() == Type::FLOAT || (integer && from.id() != Type::INT64);
    case Type::TIMESTAMP:
      return from.id() == Type::DATE32 && !IsInstant(to);
    case Type::DECIMAL128: {
      const auto& wide = static_cast<const arrow::DecimalType&>(to);
      const int whole_digits = wide.precision() - wide.scale();
      if (integer) return whole_digits >= (from.id() == Type::INT64 ? 20 : 10);
      if (from.id() != Type::DECIMAL128 || from.Equals(to)) return false;
      const auto& narrow = static_cast<const arrow::DecimalType&>(from);
      return wide.scale() >= narrow.scale() && whole_digits >= narrow.precision() - narrow.scale();
    }
    default:
      return false;
  }
}

std::string TypeName(const arrow::DataType& type) {
  switch (type.id()) {
    case Type::BOOL:
      return "boolean";
    case Type::INT8:
      return "tinyint";
    case Type::INT16:
      return "smallint";
    case Type::INT32:
      return "int";
    case Type::INT64:
      return "bigint";
    case Type::DECIMAL128: {
      const auto& decimal = static_cast<const arrow::DecimalType&>(type);
      return fmt::format("decimal({},{})", decimal.precision(), decimal.scale());
    }
    case Type::LARGE_STRING:
    case Type::STRING_VIEW:
      return "string";
    case Type::LARGE_BINARY:
    case Type::BINARY_VIEW:
      return "binary";
    case Type::DATE32:
    case Type::DATE64:
      return "date";
    case Type::TIMESTAMP:
      return IsInstant(type) ? "timestamptz" : "timestamp";
    case Type::LIST:
      return TypeName(*type.field(0)->type()) + "[]";
    case Type::MAP: {
      const auto& map = static_cast<const arrow::MapType&>(type);
      return fmt::format("map({}, {})", TypeName(*map.key_type()), TypeName(*map.item_type()));
    }
    case Type::STRUCT: {
      std::string fields;
      for (const auto& field : type.fields()) {
        fields += fmt::format("{}{} {}", fields.empty() ? "" : ", ", field->name(), TypeName(*field->type()));
      }
      return fmt::format("struct({})", fields);
    }
    default:
      return type.ToString();  // Arrow's own names serve for float, double, string and binary.
  }
}

}  // namespace lechwe
