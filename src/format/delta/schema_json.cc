#include "format/delta/schema_json.h"

#include <arrow/type.h>
#include <arrow/type_traits.h>
#include <arrow/util/key_value_metadata.h>
#include <fmt/format.h>
#include <simdjson.h>

#include <charconv>
#include <cstdio>
#include <utility>

#include "base/limits.h"
#include "format/delta/json_writer.h"
#include "schema/types.h"

namespace lechwe::delta {
namespace {

using TypePtr = std::shared_ptr<arrow::DataType>;
using Json = simdjson::simdjson_result<simdjson::dom::element>;

const std::vector<std::pair<std::string_view, TypePtr>>& Primitives() {
  static const std::vector<std::pair<std::string_view, TypePtr>> primitives = {
      {"boolean", arrow::boolean()},
      {"byte", arrow::int8()},
      {"short", arrow::int16()},
      {"integer", arrow::int32()},
      {"long", arrow::int64()},
      {"float", arrow::float32()},
      {"double", arrow::float64()},
      {"string", arrow::utf8()},
      {"binary", arrow::binary()},
      {"date", arrow::date32()},
      {"timestamp", arrow::timestamp(arrow::TimeUnit::MICRO, "UTC")},
      {"timestamp_ntz", arrow::timestamp(arrow::TimeUnit::MICRO)},
  };
  return primitives;
}

// Early writers made integers into decimals with only as many digits as their values could need.
bool WasWidened(const arrow::DataType& from, const arrow::DataType& to) {
  return Widens(from, to) || (arrow::is_integer(from.id()) && to.id() == arrow::Type::DECIMAL128);
}

class SchemaParser {
 public:
  // Gives the names that users see, or else those of the files.
  SchemaParser(bool physical, ColumnMapping mapping) : physical_(physical), mapping_(mapping) {}

  Result<std::shared_ptr<arrow::Schema>> Parse(const Json& json) {
    ARROW_ASSIGN_OR_RAISE(arrow::FieldVector fields, Fields(json, "", 0));
    return arrow::schema(std::move(fields));
  }

  std::vector<ColumnNote> TakeNotes() { return std::move(notes_); }
  RuleTexts TakeRules() { return std::move(rules_); }

 private:
  template <typename T>
  static Result<T> Member(const Json& json, const char* key, const std::string& column) {
    T value{};
    if (json[key].get(value) == simdjson::SUCCESS) return value;
    return Corrupt("the schema has no valid '{}'{}", key, column.empty() ? "" : " for column '" + column + "'");
  }

  static Status UnknownType(std::string_view name, const std::string& column) {
    return Error(ErrorKind::kUnsupported, "column '{}' has the type '{}', which is not supported", column, name);
  }

  static Result<TypePtr> Primitive(std::string_view name, const std::string& column) {
    for (const auto& [known, type] : Primitives()) {
      if (known == name) return type;
    }
    int precision = 0;
    int scale = 0;
    int length = 0;
    // NOLINTNEXTLINE(bugprone-unchecked-string-to-number-conversion): two digits cannot overflow.
    std::sscanf(std::string(name).c_str(), "decimal( %2d , %2d )%n", &precision, &scale, &length);
    const bool in_range = 1 <= precision && precision <= arrow::Decimal128Type::kMaxPrecision;
    if (length != std::ssize(name) || !in_range || scale < 0 || scale > precision) return UnknownType(name, column);
    return arrow::decimal128(precision, scale);
  }

  Result<arrow::FieldVector> Fields(const Json& json, const std::string& parent, int depth) {
    ARROW_ASSIGN_OR_RAISE(const auto list, Member<simdjson::dom::array>(json, "fields", parent));
    arrow::FieldVector fields;
    for (simdjson::dom::element element : list) {
      const Json field(std::move(element));  // NOLINT(performance-move-const-arg): it takes only an rvalue.
      ARROW_ASSIGN_OR_RAISE(const auto name, Member<std::string_view>(field, "name", parent));
      const std::string column = parent.empty() ? std::string(name) : fmt::format("{}.{}", parent, name);
      ARROW_ASSIGN_OR_RAISE(TypePtr type, Type(field["type"], column, depth));
      ARROW_ASSIGN_OR_RAISE(const bool nullable, Member<bool>(field, "nullable", column));
      if (simdjson::dom::object metadata; field["metadata"].get(metadata) == simdjson::SUCCESS) {
        for (const auto entry : metadata) {
          const std::optional<int> place = depth == 0 ? std::optional(static_cast<int>(fields.size())) : std::nullopt;
          if (!TakeRule(entry, column, place)) notes_.push_back({column, std::string(entry.key)});
        }
      }
      ARROW_RETURN_NOT_OK(CheckTypeChanges(field["metadata"][kTypeChangesKey], column));
      fields.push_back(arrow::field(std::string(name), std::move(type), nullable));
      if (physical_) ARROW_RETURN_NOT_OK(AsStored(*fields.back(), field["metadata"], column).Value(&fields.back()));
    }
    return fields;
  }

  Result<std::shared_ptr<arrow::Field>> AsStored(const arrow::Field& field, const Json& json,
                                                 const std::string& column) const {
    std::string_view name = field.name();
    const auto metadata = std::make_shared<arrow::KeyValueMetadata>();
    if (mapping_ != ColumnMapping::kNone) {
      ARROW_ASSIGN_OR_RAISE(name, Member<std::string_view>(json, kPhysicalNameKey, column));
      ARROW_ASSIGN_OR_RAISE(const auto id, Member<int64_t>(json, kColumnIdKey, column));
      metadata->Append(kFieldIdKey, std::to_string(id));
    }
    if (std::string_view birth; json[kBirthKey].get(birth) == simdjson::SUCCESS)
      metadata->Append(kBirthKey, std::string(birth));
    return arrow::field(std::string(name), field.type(), field.nullable(), metadata->size() > 0 ? metadata : nullptr);
  }

  // `place` is that of a column, as against a nested field.
  bool TakeRule(const simdjson::dom::key_value_pair& entry, const std::string& column, std::optional<int> place) {
    std::string_view text;
    if (entry.value.get(text) != simdjson::SUCCESS) return false;
    if (entry.key == kGenerationKey && place) return rules_.generated.emplace(*place, text).second;
    if (entry.key == "__CHAR_VARCHAR_TYPE_STRING" && place) return TakeLength(text, *place);
    if (entry.key != kInvariantKey) return false;
    simdjson::dom::parser parser;
    std::string_view sql;
    return parser.parse(text.data(), text.size())["expression"]["expression"].get(sql) == simdjson::SUCCESS &&
           rules_.invariants.emplace(column, sql).second;
  }

  bool TakeLength(std::string_view type, int column) {
    if (type.starts_with("var")) type.remove_prefix(3);
    constexpr std::string_view kStart = "char(";
    int length = 0;
    return type.starts_with(kStart) &&
           std::from_chars(type.data() + kStart.size(), type.data() + type.size(), length).ec == std::errc() &&
           rules_.lengths.emplace(column, length).second;
  }

  static Status CheckTypeChanges(const Json& json, const std::string& column) {
    simdjson::dom::array changes;
    if (json.get(changes) != simdjson::SUCCESS) return Status::OK();
    for (simdjson::dom::element element : changes) {
      const Json change(std::move(element));  // NOLINT(performance-move-const-arg): it takes only an rvalue.
      ARROW_ASSIGN_OR_RAISE(const auto from, Member<std::string_view>(change, "fromType", column));
      ARROW_ASSIGN_OR_RAISE(const auto to, Member<std::string_view>(change, "toType", column));
      const Result<TypePtr> narrow = Primitive(from, column);
      const Result<TypePtr> wide = Primitive(to, column);
      if (from == to || from == kVoid || (narrow.ok() && wide.ok() && WasWidened(**narrow, **wide))) continue;
      return Error(ErrorKind::kUnsupported,
                   "column '{}' was changed from {} to {}, which typeWidening does not support", column, from, to);
    }
    return Status::OK();
  }

  Result<TypePtr> NamedType(std::string_view name, const std::string& column) {
    if (name != kVoid && name != kVariant) return Primitive(name, column);
    notes_.push_back({column, std::string(name)});
    if (name == kVoid) return arrow::null();
    const auto mark = physical_ ? arrow::key_value_metadata({kVariantKey}, {"true"}) : nullptr;
    return arrow::struct_(
        {arrow::field("value", arrow::binary(), false, mark), arrow::field("metadata", arrow::binary(), false)});
  }

  Result<TypePtr> Type(const Json& json, const std::string& column, int depth) {
    if (std::string_view name; json.get(name) == simdjson::SUCCESS) return NamedType(name, column);
    if (depth > kMaxNesting) {
      return Error(ErrorKind::kUnsupported, "column '{}' is nested more than {} deep", column, kMaxNesting);
    }
    ARROW_ASSIGN_OR_RAISE(const auto kind, Member<std::string_view>(json, "type", column));
    if (kind == "udt") return Type(json["sqlType"], column, depth + 1);  // Spark's user-defined types.
    if (kind == "struct") {
      ARROW_ASSIGN_OR_RAISE(const arrow::FieldVector fields, Fields(json, column, depth + 1));
      return arrow::struct_(fields);
    }
    if (kind == "array") {
      ARROW_ASSIGN_OR_RAISE(TypePtr element, Type(json["elementType"], column, depth + 1));
      ARROW_ASSIGN_OR_RAISE(const bool nullable, Member<bool>(json, "containsNull", column));
      return arrow::list(arrow::field("element", std::move(element), nullable));
    }
    if (kind == "map") {
      ARROW_ASSIGN_OR_RAISE(TypePtr key, Type(json["keyType"], column, depth + 1));
      ARROW_ASSIGN_OR_RAISE(TypePtr value, Type(json["valueType"], column, depth + 1));
      ARROW_ASSIGN_OR_RAISE(const bool nullable, Member<bool>(json, "valueContainsNull", column));
      return arrow::map(std::move(key), arrow::field("value", std::move(value), nullable));
    }
    return UnknownType(kind, column);
  }

  bool physical_;
  ColumnMapping mapping_;
  std::vector<ColumnNote> notes_;
  RuleTexts rules_;
};

Status AppendType(const arrow::DataType& type, std::string& out);

Status AppendStruct(const arrow::FieldVector& fields, std::string& out,
                    const std::map<int, Properties>& metadata = {}) {
  out += R"({"type":"struct","fields":[)";
  for (int column = 0; const auto& field : fields) {
    out += out.back() == '[' ? "{" : ",{";
    AppendMember("name", field->name(), out);
    AppendKey("type", out);
    ARROW_RETURN_NOT_OK(AppendType(*field->type(), out));
    AppendMember("nullable", field->nullable(), out);
    out += R"(,"metadata":{)";
    if (const auto own = metadata.find(column++); own != metadata.end()) {
      for (const auto& [key, value] : own->second) AppendMember(key, value, out);
    }
    out += "}}";
  }
  out += "]}";
  return Status::OK();
}

Status AppendType(const arrow::DataType& type, std::string& out) {
  switch (type.id()) {
    case arrow::Type::STRUCT:
      return AppendStruct(type.fields(), out);
    case arrow::Type::LIST:
      out += R"({"type":"array","elementType":)";
      ARROW_RETURN_NOT_OK(AppendType(*type.field(0)->type(), out));
      AppendMember("containsNull", type.field(0)->nullable(), out);
      out += '}';
      return Status::OK();
    case arrow::Type::MAP: {
      const auto& map = static_cast<const arrow::MapType&>(type);
      out += R"({"type":"map","keyType":)";
      ARROW_RETURN_NOT_OK(AppendType(*map.key_type(), out));
      AppendKey("valueType", out);
      ARROW_RETURN_NOT_OK(AppendType(*map.item_type(), out));
      AppendMember("valueContainsNull", map.item_field()->nullable(), out);
      out += '}';
      return Status::OK();
    }
    case arrow::Type::DECIMAL128: {
      const auto& decimal = static_cast<const arrow::DecimalType&>(type);
      AppendJson(fmt::format("decimal({},{})", decimal.precision(), decimal.scale()), out);
      return Status::OK();
    }
    default:
      for (const auto& [name, known] : Primitives()) {
        if (!known->Equals(type)) continue;
        AppendJson(name, out);
        return Status::OK();
      }
      return InvalidInput("Delta has no type for {}", type.ToString());
  }
}

}  // namespace

Result<ParsedSchema> ParseSchema(std::string_view json, ColumnMapping mapping) {
  simdjson::dom::parser parser;
  const Json root = parser.parse(json.data(), json.size());
  ParsedSchema parsed{.physical = {.mapping = mapping, .text = std::string(json)}};
  SchemaParser logical(false, mapping);
  ARROW_ASSIGN_OR_RAISE(parsed.schema, logical.Parse(root));
  ARROW_ASSIGN_OR_RAISE(parsed.physical.schema, SchemaParser(true, mapping).Parse(root));
  parsed.notes = logical.TakeNotes();
  parsed.rules = logical.TakeRules();
  int column = 0;
  const simdjson::dom::array fields = root["fields"].get_array().value_unsafe();
  for (const simdjson::dom::element field : fields) {
    if (std::string_view sql; field["metadata"][kDefaultKey].get(sql) == simdjson::SUCCESS) {
      parsed.physical.defaults.emplace(column, sql);
    }
    ++column;
  }
  return parsed;
}

Result<std::string> WriteSchema(const arrow::Schema& schema, const std::map<int, Properties>& metadata) {
  std::string json;
  ARROW_RETURN_NOT_OK(AppendStruct(schema.fields(), json, metadata));
  return json;
}

}  // namespace lechwe::delta
