#include "avro/stored_types.h"

#include <arrow/type.h>
#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/limits.h"
#include "schema/names.h"
#include "schema/types.h"

namespace lechwe::avro {
namespace {

using arrow::Type;
using FieldPtr = std::shared_ptr<arrow::Field>;
using TypePtr = std::shared_ptr<arrow::DataType>;

Status Refuse(std::string_view path, std::string_view problem) {
  return Error(ErrorKind::kUnsupported, "column {}: {}", Quote(path), problem);
}

Status TooDeep(std::string_view path) {
  return Refuse(path, fmt::format("types may be nested at most {} deep", kMaxNesting));
}

std::string Dotted(std::string_view path, std::string_view name) {
  return path.empty() ? std::string(name) : fmt::format("{}.{}", path, name);
}

Result<FieldPtr> FieldOf(const Schema& schema, std::string name, std::string_view path, int depth);

Result<arrow::FieldVector> FieldsOf(const Schema& record, std::string_view path, int depth) {
  arrow::FieldVector fields;
  for (size_t i = 0; i < record.children.size(); ++i) {
    const std::string& name = record.names[i];
    ARROW_ASSIGN_OR_RAISE(fields.emplace_back(), FieldOf(*record.children[i], name, Dotted(path, name), depth));
  }
  return fields;
}

Result<TypePtr> TypeOfBytes(const Schema& schema, std::string_view path) {
  if (schema.logical_type == "uuid" && schema.size == 16) return arrow::utf8();
  if (schema.logical_type != "decimal") return arrow::binary();
  if (schema.precision > arrow::Decimal128Type::kMaxPrecision) {
    return Refuse(path, fmt::format("a decimal may have at most 38 digits, and this one has {}", schema.precision));
  }
  return arrow::decimal128(schema.precision, schema.scale);
}

// A logical type with no stored type, such as a time of day, is read as the type beneath it.
Result<TypePtr> TypeOf(const Schema& schema, std::string_view path, int depth) {
  switch (schema.kind) {
    case Kind::kBoolean:
      return arrow::boolean();
    case Kind::kInt:
      return schema.logical_type == "date" ? arrow::date32() : arrow::int32();
    case Kind::kLong:
      if (MicrosecondsPerUnit(schema) == 0) return arrow::int64();
      return arrow::timestamp(arrow::TimeUnit::MICRO, schema.logical_type.starts_with("local-") ? "" : "UTC");
    case Kind::kFloat:
      return arrow::float32();
    case Kind::kDouble:
      return arrow::float64();
    case Kind::kBytes:
    case Kind::kFixed:
      return TypeOfBytes(schema, path);
    case Kind::kString:
    case Kind::kEnum:
      return arrow::utf8();
    case Kind::kRecord: {
      if (schema.children.empty()) return Refuse(path, "a table cannot store a record with no fields");
      ARROW_ASSIGN_OR_RAISE(const auto fields, FieldsOf(schema, path, depth + 1));
      return arrow::struct_(fields);
    }
    case Kind::kArray: {
      ARROW_ASSIGN_OR_RAISE(auto element, FieldOf(*schema.children[0], "element", path, depth + 1));
      return arrow::list(std::move(element));
    }
    case Kind::kMap: {
      ARROW_ASSIGN_OR_RAISE(auto value, FieldOf(*schema.children[0], "value", path, depth + 1));
      return arrow::map(arrow::utf8(), std::move(value));
    }
    default:
      return arrow::null();
  }
}

Result<FieldPtr> FieldOf(const Schema& schema, std::string name, std::string_view path, int depth) {
  if (depth > kMaxNesting) return TooDeep(path);
  const Optional optional = Unwrap(schema);
  if (!optional.value) return Refuse(path, "a table cannot store a union of several types other than null");
  ARROW_ASSIGN_OR_RAISE(auto type, TypeOf(*optional.value, path, depth));
  return arrow::field(std::move(name), std::move(type),
                      optional.null_branch >= 0 || optional.value->kind == Kind::kNull);
}

// Such a name needs no escapes in JSON.
bool IsName(std::string_view name) {
  const auto letter = [](char c) { return c == '_' || (FoldCase(c) >= 'a' && FoldCase(c) <= 'z'); };
  return !name.empty() && letter(name[0]) &&
         std::ranges::all_of(name, [&](char c) { return letter(c) || (c >= '0' && c <= '9'); });
}

bool IsDottedName(std::string_view name) {
  const size_t dot = name.find('.');
  return IsName(name.substr(0, dot)) && (dot == std::string_view::npos || IsDottedName(name.substr(dot + 1)));
}

constexpr std::string_view kNameRule =
    "a name in Avro may have only the letters A to Z, digits and '_', and may not start with a digit";

// Names records and decimals as Spark does, by their paths beneath the row's record. That makes them unique.
class SchemaWriter {
 public:
  explicit SchemaWriter(std::string root) : root_(std::move(root)) {}

  Result<std::string> Record(const arrow::FieldVector& fields, std::string_view path, int depth) const {
    std::string members;
    for (const FieldPtr& field : fields) {
      const std::string field_path = Dotted(path, field->name());
      if (!IsName(field->name())) return InvalidInput("column {}: {}", Quote(field_path), kNameRule);
      ARROW_ASSIGN_OR_RAISE(const std::string type, Field(*field, field_path, depth));
      members += fmt::format(R"({}{{"name":"{}","type":{}{}}})", members.empty() ? "" : ",", field->name(), type,
                             field->nullable() ? R"(,"default":null)" : "");
    }
    return fmt::format(R"({{"type":"record",{},"fields":[{}]}})", Name(path), members);
  }

 private:
  std::string Name(std::string_view path) const {
    const std::string full = path.empty() ? root_ : Dotted(root_, path);
    const size_t dot = full.rfind('.');
    if (dot == std::string::npos) return fmt::format(R"("name":"{}")", full);
    return fmt::format(R"("name":"{}","namespace":"{}")", full.substr(dot + 1), full.substr(0, dot));
  }

  Result<std::string> Field(const arrow::Field& field, std::string_view path, int depth) const {
    if (depth > kMaxNesting) return TooDeep(path);
    ARROW_ASSIGN_OR_RAISE(std::string type, Value(*field.type(), path, depth));
    return field.nullable() ? fmt::format(R"(["null",{}])", type) : std::move(type);
  }

  Result<std::string> Value(const arrow::DataType& type, std::string_view path, int depth) const {
    switch (type.id()) {
      case Type::BOOL:
        return R"("boolean")";
      case Type::INT8:
      case Type::INT16:
      case Type::INT32:
        return R"("int")";
      case Type::INT64:
        return R"("long")";
      case Type::FLOAT:
        return R"("float")";
      case Type::DOUBLE:
        return R"("double")";
      case Type::STRING:
        return R"("string")";
      case Type::BINARY:
        return R"("bytes")";
      case Type::DATE32:
        return R"({"type":"int","logicalType":"date"})";
      case Type::TIMESTAMP:
        if (static_cast<const arrow::TimestampType&>(type).unit() != arrow::TimeUnit::MICRO) break;
        return fmt::format(R"({{"type":"long","logicalType":"{}timestamp-micros"}})", IsInstant(type) ? "" : "local-");
      case Type::DECIMAL128: {
        const auto& decimal = static_cast<const arrow::DecimalType&>(type);
        return fmt::format(R"({{"type":"fixed",{},"size":{},"logicalType":"decimal","precision":{},"scale":{}}})",
                           Name(Dotted(path, "fixed")), arrow::DecimalType::DecimalSize(decimal.precision()),
                           decimal.precision(), decimal.scale());
      }
      case Type::STRUCT:
        return Record(type.fields(), path, depth + 1);
      case Type::LIST: {
        ARROW_ASSIGN_OR_RAISE(const std::string items, Field(*type.field(0), path, depth + 1));
        return fmt::format(R"({{"type":"array","items":{}}})", items);
      }
      case Type::MAP: {
        const auto& map = static_cast<const arrow::MapType&>(type);
        if (map.key_type()->id() != Type::STRING) {
          return Refuse(path, fmt::format("the keys of a map in Avro are strings, not {}", TypeName(*map.key_type())));
        }
        ARROW_ASSIGN_OR_RAISE(const std::string values, Field(*map.item_field(), path, depth + 1));
        return fmt::format(R"({{"type":"map","values":{}}})", values);
      }
      default:
        break;
    }
    return Refuse(path, fmt::format("the type {} cannot be written as Avro", type.ToString()));
  }

  std::string root_;
};

}  // namespace

Optional Unwrap(const Schema& schema) {
  if (schema.kind != Kind::kUnion) return {.value = &schema};
  const auto& branches = schema.children;
  if (branches.size() == 1) return {.value = branches[0].get(), .branches = 1};
  for (int null = 0; null < 2 && branches.size() == 2; ++null) {
    if (branches[null]->kind == Kind::kNull) return {branches[1 - null].get(), 2, null};
  }
  return {};
}

int64_t MicrosecondsPerUnit(const Schema& schema) {
  std::string_view type = schema.logical_type;
  if (type.starts_with("local-")) type.remove_prefix(6);
  return type == "timestamp-micros" ? 1 : type == "timestamp-millis" ? 1000 : 0;
}

Result<std::shared_ptr<arrow::Schema>> ToArrow(const Schema& record) {
  if (record.kind != Kind::kRecord) return InvalidInput("the Avro schema of a row must be a record");
  ARROW_ASSIGN_OR_RAISE(auto fields, FieldsOf(record, "", 0));
  return arrow::schema(std::move(fields));
}

Result<std::string> WriteSchema(const arrow::FieldVector& fields, const std::string& name, const std::string& space) {
  std::string root = Dotted(space, name);
  if (!IsName(name) || !IsDottedName(root)) return InvalidInput("the record {}: {}", Quote(root), kNameRule);
  return SchemaWriter(std::move(root)).Record(fields, "", 0);
}

}  // namespace lechwe::avro
