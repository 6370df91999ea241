#include "format/hudi/schema_change.h"

#include <arrow/buffer.h>
#include <arrow/type.h>
#include <arrow/util/key_value_metadata.h>
#include <fmt/ranges.h>
#include <simdjson.h>

#include <algorithm>
#include <array>

#include "base/ids.h"
#include "base/limits.h"
#include "format/hudi/definition.h"
#include "schema/exact.h"
#include "schema/field_names.h"
#include "schema/names.h"
#include "schema/row_rules.h"
#include "schema/types.h"

namespace lechwe::hudi {
namespace {

using arrow::Type;
using Kind = SchemaChange::Kind;

// Calls visit(path, field), which may replace the field, for each one at any depth.
template <typename Visit>
arrow::FieldVector VisitFields(arrow::FieldVector fields, const std::string& parent, const Visit& visit) {
  for (auto& field : fields) {
    const std::string path = parent + field->name();
    visit(path, field);
    if (const arrow::DataType& type = *field->type(); type.num_fields() > 0)
      field = field->WithType(WithFields(type, VisitFields(type.fields(), path + ".", visit)));
  }
  return fields;
}

// Avro's promotions, but for those that round, and for float to double: Hudi takes that one through decimal text, and
// so reads 0.1f as 0.1, where other readers get 0.10000000149.
bool WidensInAvro(Type::type from, Type::type to) {
  return from == Type::INT32 && (to == Type::INT64 || to == Type::DOUBLE);
}

Status Add(const SchemaChange& change, arrow::FieldVector& fields) {
  ARROW_ASSIGN_OR_RAISE(auto type, StoredType(change.type));
  auto field = arrow::field(change.path.back(), std::move(type));
  ARROW_RETURN_NOT_OK(CheckNames({field}, /*mapped=*/true));
  ARROW_ASSIGN_OR_RAISE(field, AsHudiField(field));
  if (FindColumn(arrow::Schema(fields), field->name()).ok()) return InvalidInput("it exists already");
  if (std::ssize(fields) >= kMaxColumns) return InvalidInput("the limit is {} columns", kMaxColumns);
  fields.push_back(field->WithMetadata(arrow::key_value_metadata({kBirthKey}, {Uuid::Random().ToString()})));
  return Status::OK();
}

Status Widen(const SchemaChange& change, std::shared_ptr<arrow::Field>& field) {
  ARROW_ASSIGN_OR_RAISE(const auto wide, StoredType(change.type));
  const arrow::DataType& narrow = *field->type();
  if (!Widens(narrow, *wide)) return InvalidInput("{} does not widen to {}", TypeName(narrow), TypeName(*wide));
  if (!WidensInAvro(narrow.id(), wide->id())) {
    return Error(ErrorKind::kUnsupported, "Hudi's readers would misread {} as {}", TypeName(narrow), TypeName(*wide));
  }
  field = field->WithType(wide);
  return Status::OK();
}

// Adds or widens what `path` leads to among the fields of a type.
Status Edit(const SchemaChange& change, std::span<const std::string> path, Type::type parent,
            arrow::FieldVector& fields) {
  if (change.kind == Kind::kAdd && path.size() == 1)
    return parent == Type::STRUCT ? Add(change, fields) : InvalidInput("only a struct can take a field");
  const bool enters_map = parent == Type::MAP;  // Whose one field has the key and the value.
  const Result<int> found = enters_map ? 0 : FindColumn(arrow::Schema(fields), path[0]);
  if (!found.ok()) return InvalidInput("there is no column or field {}", Quote(path[0]));
  if (!enters_map) path = path.subspan(1);
  std::shared_ptr<arrow::Field>& field = fields[*found];
  if (path.empty()) return Widen(change, field);
  arrow::FieldVector children = field->type()->fields();
  ARROW_RETURN_NOT_OK(Edit(change, path, field->type()->id(), children));
  field = field->WithType(WithFields(*field->type(), std::move(children)));
  return Status::OK();
}

Status Apply(const TableDefinition& table, const SchemaChange& change, arrow::FieldVector& fields,
             PhysicalSchema& physical) {
  if (change.path.empty()) return InvalidInput("no column is named");
  if (change.kind == Kind::kDrop || change.kind == Kind::kRename) {
    return Error(ErrorKind::kUnsupported,
                 "Hudi's readers find a column in the older files by its name, and would misread them");
  }
  if (change.kind != Kind::kAdd) {
    ARROW_ASSIGN_OR_RAISE(const int column, FindColumn(arrow::Schema(fields), change.path[0]));
    if (change.kind == Kind::kSetDefault) {
      if (change.path.size() > 1) return InvalidInput("a nested field cannot have a default");
      if (!IsUtf8(change.text)) return InvalidInput("{} is not valid UTF-8", Quote(change.text));
      physical.defaults[column] = change.text;
      if (change.text.empty()) physical.defaults.erase(column);
      return Status::OK();
    }
    if (std::ranges::count(table.key, column) > 0) return InvalidInput("it is part of the key");
    if (table.order == column) return InvalidInput("it is the order column");
    if (std::ranges::count(table.partition, column) > 0) return InvalidInput("it is a partition column");
  }
  if (!change.type) return InvalidInput("it needs a type");
  return Edit(change, change.path, Type::STRUCT, fields);
}

// Notes the path of each field that has an id. False if an id or a path has had another partner.
bool NoteIds(simdjson::dom::element type, const std::string& parent, std::map<int64_t, std::string>& paths,
             std::map<std::string, int64_t>& ids) {
  bool steady = true;
  for (const char* part : {"element", "value"}) {
    if (simdjson::dom::element inner; type[part].get(inner) == simdjson::SUCCESS)
      steady &= NoteIds(inner, parent + part + ".", paths, ids);
  }
  simdjson::dom::array fields;
  if (type["fields"].get(fields) != simdjson::SUCCESS) return steady;
  for (const simdjson::dom::element field : fields) {
    int64_t id = 0;
    std::string_view name;
    simdjson::dom::element inner;
    if (field["id"].get(id) != simdjson::SUCCESS || field["name"].get(name) != simdjson::SUCCESS ||
        field["type"].get(inner) != simdjson::SUCCESS)
      return false;
    const std::string path = parent + std::string(name);
    steady &= paths.try_emplace(id, path).first->second == path && ids.try_emplace(path, id).first->second == id &&
              NoteIds(inner, path + ".", paths, ids);
  }
  return steady;
}

}  // namespace

Result<DefinitionPtr> ChangeSchema(const TableDefinition& table, std::span<const SchemaChange> changes) {
  constexpr std::array kVerbs{"add", "drop", "rename", "widen", "set the default of"};  // In the order of the enum.
  PhysicalSchema physical = *table.physical;
  arrow::FieldVector fields = physical.schema->fields();
  for (const SchemaChange& change : changes) {
    const std::string path = fmt::to_string(fmt::join(change.path, "."));
    ARROW_RETURN_NOT_OK(At(fmt::format("cannot {} {}", kVerbs.at(static_cast<size_t>(change.kind)), Quote(path)),
                           Apply(table, change, fields, physical)));
  }
  auto changed = std::make_shared<TableDefinition>(table);
  changed->schema =
      arrow::schema(VisitFields(fields, "", [](const std::string&, auto& field) { field = field->RemoveMetadata(); }));
  changed->storage.resize(fields.size());
  changed->rules = MakeRowRules(*changed, RuleTextsOf(table));
  physical.schema = arrow::schema(std::move(fields));
  physical.text = TextOfColumns(physical);
  changed->physical = std::make_shared<PhysicalSchema>(std::move(physical));
  return changed;
}

Properties BirthsIn(const arrow::Schema& physical) {
  Properties births;
  VisitFields(physical.fields(), "", [&](const std::string& path, const auto& field) {
    if (field->metadata() && field->metadata()->Contains(kBirthKey)) births[path] = *field->metadata()->Get(kBirthKey);
  });
  return births;
}

std::shared_ptr<arrow::Schema> WithBirths(const arrow::Schema& schema, const Properties& births) {
  return arrow::schema(VisitFields(schema.fields(), "", [&](const std::string& path, auto& field) {
    if (const auto birth = births.find(path); birth != births.end())
      field = field->WithMetadata(arrow::key_value_metadata({kBirthKey}, {birth->second}));
  }));
}

std::string TextOfColumns(const PhysicalSchema& physical) {
  return fmt::format("{} {} {}", physical.schema->ToString(), BirthsIn(*physical.schema), physical.defaults);
}

Result<bool> HasSchemaOnRead(Storage& storage) {
  const std::string folder = std::string(kMetaFolder) + ".schema/";
  ARROW_ASSIGN_OR_RAISE(std::vector<std::string> names, storage.List(folder, ""));
  std::erase_if(names, [](const std::string& name) { return !name.ends_with(".schemacommit"); });
  if (names.empty()) return false;
  ARROW_ASSIGN_OR_RAISE(const auto bytes, storage.Read(folder + names.back()));
  simdjson::dom::parser parser;
  simdjson::dom::array schemas;
  if (parser.parse(bytes->data(), bytes->size())["schemas"].get(schemas) != simdjson::SUCCESS)
    return Corrupt("{}{} is damaged", folder, names.back());
  std::map<int64_t, std::string> paths;
  std::map<std::string, int64_t> ids;
  for (const simdjson::dom::element schema : schemas) {
    if (NoteIds(schema, "", paths, ids)) continue;
    return Error(
        ErrorKind::kUnsupported,
        "a column was renamed, or dropped and added again, under hoodie.schema.on.read.enable, which is not supported");
  }
  return true;
}

}  // namespace lechwe::hudi
