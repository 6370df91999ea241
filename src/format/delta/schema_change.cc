#include "format/delta/schema_change.h"

#include <arrow/type.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>
#include <utility>

#include "base/ids.h"
#include "base/limits.h"
#include "format/delta/properties.h"
#include "format/delta/row_tracking.h"
#include "schema/exact.h"
#include "schema/field_names.h"
#include "schema/names.h"
#include "schema/settings.h"
#include "schema/types.h"

namespace lechwe::delta {
namespace {

using Json = nlohmann::ordered_json;
using Kind = SchemaChange::Kind;

const std::string& NameOf(const Json& field) { return field.at("name").get_ref<const std::string&>(); }

// Null unless the type is a struct.
Json* FieldsOf(Json& type) { return type.contains("fields") ? &type.at("fields") : nullptr; }

Json::iterator FindField(Json& fields, std::string_view name) {
  // NOLINTNEXTLINE(modernize-use-ranges): the library's iterators are not those of a range.
  return std::find_if(fields.begin(), fields.end(), [&](const Json& field) { return SameName(NameOf(field), name); });
}

// Where a path leads.
struct Target {
  Json* type;
  Json* field = nullptr;     // The last struct field on the way.
  Json* siblings = nullptr;  // Those that it is among.
  StringList within;         // The steps into lists and maps that come after it.
};

// It may throw, as its JSON library does.
class SchemaEditor {
 public:
  SchemaEditor(Metadata& metadata, ColumnMapping mapping)
      : metadata_(metadata), root_(Json::parse(metadata.schema.value_or(""))), mapping_(mapping) {}

  ColumnMapping mapping() const { return mapping_; }

  void Finish() {
    if (last_id_ > 0) properties_[kMaxColumnId] = std::to_string(last_id_);
    metadata_.schema = root_.dump();
    SetProperties(properties_, metadata_);
  }

  void MapAll(bool keep_names) {
    GiveIds(root_, keep_names);
    properties_ = RenameColumnsIn(properties_, [&](const std::string& name) {
      Json& columns = root_.at("fields");
      const auto column = FindField(columns, name);
      return column == columns.end() ? name : PhysicalName(*column);
    });
  }

  Status Apply(const SchemaChange& change) {
    if (change.path.empty()) return InvalidInput("no column is named");
    if (!IsUtf8(change.text)) return InvalidInput("{} is not valid UTF-8", Quote(change.text));
    if (!change.type && (change.kind == Kind::kAdd || change.kind == Kind::kWiden))
      return InvalidInput("it needs a type");
    if (change.kind == Kind::kAdd) return Add(change);
    // First, since it moves the JSON about.
    if (change.kind == Kind::kDrop || change.kind == Kind::kRename) {
      constexpr const char* kNamedColumns = "delta.dataSkippingStatsColumns";
      if (properties_.contains(kNamedColumns)) {
        return Error(ErrorKind::kUnsupported, "the property {} may name it; unset that first", kNamedColumns);
      }
      NeedMapping();
    }
    ARROW_ASSIGN_OR_RAISE(const Target target, Follow(change.path));
    if (change.kind == Kind::kWiden) return Widen(target, change);
    if (!target.within.empty()) return InvalidInput("it is part of a list or a map, and not a field");
    if (change.kind == Kind::kDrop) return Drop(target);
    return change.kind == Kind::kRename ? Rename(target, change.text) : SetDefault(target, change.text);
  }

 private:
  Result<Target> Follow(std::span<const std::string> path) {
    Target target{&root_};
    for (const std::string& step : path) {
      if (Json* fields = FieldsOf(*target.type)) {
        const auto field = FindField(*fields, step);
        if (field == fields->end()) return InvalidInput("there is no column or field {}", Quote(step));
        target = {&field->at("type"), &*field, fields};
      } else if (const std::string member = FoldCase(step) + "Type"; target.type->contains(member)) {
        target.type = &target.type->at(member);
        target.within.push_back(FoldCase(step));
      } else {
        return InvalidInput("there is no field {}; a list has 'element', and a map 'key' and 'value'", Quote(step));
      }
    }
    return target;
  }

  bool IsColumn(const Target& target) const { return target.siblings == &root_.at("fields"); }

  // Its own name, if it has no other.
  static std::string PhysicalName(const Json& field) {
    const auto metadata = field.find("metadata");
    return metadata == field.end() || !metadata->is_object() ? NameOf(field)
                                                             : metadata->value(kPhysicalNameKey, NameOf(field));
  }

  // The index, the tombstones and the places of files all depend on these.
  Status CheckHasNoRole(const Target& target) const {
    if (!IsColumn(target)) return Status::OK();
    const auto among = [](const StringList& names, const std::string& name) {
      return std::ranges::any_of(names, [&](const std::string& other) { return SameName(other, name); });
    };
    const std::string physical = PhysicalName(*target.field);
    if (among(NamesIn(properties_, kKeyProperty), physical)) return InvalidInput("it is part of the key");
    if (among(NamesIn(properties_, kOrderProperty), physical)) return InvalidInput("it is the order column");
    if (among(metadata_.partition_columns, NameOf(*target.field))) return InvalidInput("it is a partition column");
    return Status::OK();
  }

  void GiveId(Json& field, bool keep_name) {
    field["metadata"][kColumnIdKey] = ++last_id_;
    field["metadata"][kPhysicalNameKey] = keep_name ? NameOf(field) : "col-" + Uuid::Random().ToString();
    GiveIds(field.at("type"), keep_name);
  }

  void GiveIds(Json& type, bool keep_names) {
    if (Json* fields = FieldsOf(type)) {
      for (Json& field : *fields) GiveId(field, keep_names);
    }
    for (const char* member : {"elementType", "keyType", "valueType", "sqlType"}) {
      if (type.contains(member)) GiveIds(type.at(member), keep_names);
    }
  }

  void NeedMapping() {
    if (mapping_ != ColumnMapping::kNone) return;
    mapping_ = ColumnMapping::kByName;
    properties_[kColumnMappingMode] = "name";
    MapAll(/*keep_names=*/true);
  }

  static Result<Json> FieldJson(const std::shared_ptr<arrow::Field>& field) {
    ARROW_ASSIGN_OR_RAISE(const std::string text, WriteSchema(arrow::Schema({field})));
    return Json::parse(text).at("fields").at(0);
  }

  Status Add(const SchemaChange& change) {
    ARROW_ASSIGN_OR_RAISE(auto type, StoredType(change.type));
    const auto field = arrow::field(change.path.back(), std::move(type));
    ARROW_RETURN_NOT_OK(CheckNames({field}, /*mapped=*/true));
    if (!CheckNames({field}, /*mapped=*/false).ok()) NeedMapping();
    ARROW_ASSIGN_OR_RAISE(const Target parent, Follow(std::span(change.path).first(change.path.size() - 1)));
    Json* fields = FieldsOf(*parent.type);
    if (fields == nullptr) return InvalidInput("only a struct can take a field");
    if (FindField(*fields, field->name()) != fields->end()) return InvalidInput("it exists already");
    if (std::ssize(*fields) >= kMaxColumns) return InvalidInput("the limit is {} columns", kMaxColumns);
    ARROW_ASSIGN_OR_RAISE(Json json, FieldJson(field));
    if (mapping_ == ColumnMapping::kNone) {
      if (parent.field == nullptr && IsRowTrackingColumn(properties_, field->name()))
        return InvalidInput("row tracking keeps a hidden column of that name");
      json["metadata"][kBirthKey] = Uuid::Random().ToString();
    } else {
      GiveId(json, /*keep_name=*/false);
    }
    fields->push_back(std::move(json));
    return Status::OK();
  }

  Status Drop(const Target& target) {
    ARROW_RETURN_NOT_OK(CheckHasNoRole(target));
    if (target.siblings->size() <= 1 + (IsColumn(target) ? metadata_.partition_columns.size() : 0)) {
      return InvalidInput("it is the last that the data files hold");
    }
    if (IsColumn(target)) {
      const std::string dropped = PhysicalName(*target.field);
      properties_ =
          RenameColumnsIn(properties_, [&](const std::string& name) { return SameName(name, dropped) ? "" : name; });
    }
    target.siblings->erase(FindField(*target.siblings, NameOf(*target.field)));
    return Status::OK();
  }

  Status Rename(const Target& target, const std::string& name) {
    ARROW_RETURN_NOT_OK(CheckNames({arrow::field(name, arrow::null())}, /*mapped=*/true));
    const auto other = FindField(*target.siblings, name);
    if (other != target.siblings->end() && &*other != target.field)
      return InvalidInput("{} exists already", Quote(name));
    for (std::string& column : metadata_.partition_columns) {
      if (IsColumn(target) && SameName(column, NameOf(*target.field))) column = name;
    }
    target.field->at("name") = name;
    return Status::OK();
  }

  Status Widen(const Target& target, const SchemaChange& change) {
    ARROW_RETURN_NOT_OK(CheckHasNoRole(target));
    ARROW_ASSIGN_OR_RAISE(const auto wide, StoredType(change.type));
    ARROW_ASSIGN_OR_RAISE(Json json, FieldJson(arrow::field("", wide)));
    const Json to = std::exchange(json.at("type"), *target.type);
    ARROW_ASSIGN_OR_RAISE(const ParsedSchema old,
                          ParseSchema(Json{{"fields", Json::array({json})}}.dump(), ColumnMapping::kNone));
    if (const auto& narrow = *old.schema->field(0)->type(); !Widens(narrow, *wide)) {
      return InvalidInput("{} does not widen to {}", TypeName(narrow), TypeName(*wide));
    }
    Json record{{"fromType", std::exchange(*target.type, to)}, {"toType", to}};
    if (!target.within.empty()) record["fieldPath"] = fmt::to_string(fmt::join(target.within, "."));
    (*target.field)["metadata"][kTypeChangesKey].push_back(std::move(record));
    properties_[kEnableTypeWidening] = "true";
    return Status::OK();
  }

  Status SetDefault(const Target& target, const std::string& sql) {
    if (!IsColumn(target)) return InvalidInput("a nested field cannot have a default");
    Json& metadata = (*target.field)["metadata"];
    metadata[kDefaultKey] = sql;
    if (sql.empty()) metadata.erase(kDefaultKey);
    return Status::OK();
  }

  Metadata& metadata_;
  Json root_;
  ColumnMapping mapping_;
  Properties properties_ = PropertiesOf(metadata_);
  int64_t last_id_ = MaxColumnId(properties_);
};

const char* Verb(Kind kind) {
  constexpr std::array kVerbs{"add", "drop", "rename", "widen", "set the default of"};  // In the order of the enum.
  return kVerbs.at(static_cast<size_t>(kind));
}

}  // namespace

Status MapColumns(bool is_new, Metadata& metadata) {
  return Catching([&] {
    SchemaEditor editor(metadata, ColumnMapping::kNone);
    editor.MapAll(/*keep_names=*/!is_new);
    editor.Finish();
    return Status::OK();
  });
}

Result<DefinitionPtr> ChangeSchema(const TableDefinition& table, std::span<const SchemaChange> changes) {
  return Catching([&]() -> Result<DefinitionPtr> {
    ARROW_ASSIGN_OR_RAISE(Metadata metadata, WriteDefinition(table));
    SchemaEditor editor(metadata, table.physical ? table.physical->mapping : ColumnMapping::kNone);
    for (const SchemaChange& change : changes) {
      const std::string path = fmt::to_string(fmt::join(change.path, "."));
      ARROW_RETURN_NOT_OK(At(fmt::format("cannot {} {}", Verb(change.kind), Quote(path)), editor.Apply(change)));
    }
    editor.Finish();
    ARROW_ASSIGN_OR_RAISE(ParsedSchema parsed, ParseSchema(metadata.schema.value_or(""), editor.mapping()));
    return ReadDefinition(metadata, std::move(parsed), nullptr);
  });
}

}  // namespace lechwe::delta
