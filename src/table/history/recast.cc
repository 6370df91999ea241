#include "table/history/recast.h"

#include <arrow/array/array_base.h>
#include <arrow/type.h>

#include <algorithm>

#include "schema/conform.h"
#include "schema/names.h"
#include "schema/physical.h"
#include "schema/types.h"
#include "segment/field_match.h"

namespace lechwe {
namespace {

using arrow::Type;

std::vector<int> PlacesAmong(const arrow::FieldVector& fields, const arrow::FieldVector& others) {
  return MatchFileFields(fields, others, ColumnMapping::kByName).ValueOrDie();  // Only a match by id can fail.
}

// Of physical types.
bool CanBeReadAs(const arrow::DataType& from, const arrow::DataType& to) {
  if (from.id() == Type::NA) return true;
  if (from.num_fields() == 0 || from.id() != to.id()) return from.Equals(to) || Widens(from, to);
  if (from.id() != Type::STRUCT) return CanBeReadAs(*from.field(0)->type(), *to.field(0)->type());
  const std::vector<int> places = PlacesAmong(to.fields(), from.fields());
  for (int i = 0; i < to.num_fields(); ++i) {
    const arrow::Field& field = *to.field(i);
    if (places[i] < 0 ? !field.nullable() : !CanBeReadAs(*from.field(places[i])->type(), *field.type())) return false;
  }
  return true;
}

ColumnMapping MappingOf(const TableDefinition& table) {
  return table.physical ? table.physical->mapping : ColumnMapping::kNone;
}

}  // namespace

Result<Recast> Recast::Of(const TableDefinition& from, const TableDefinition& to) {
  Recast recast;
  recast.final_schema_ = recast.read_schema_ = from.schema;
  if (from.schema->Equals(*to.schema) && FileSchema(from).Equals(FileSchema(to))) return recast;

  arrow::FieldVector fields = to.schema->fields();
  arrow::FieldVector physical = FileSchema(to).fields();
  const std::vector<int> places = PlacesAmong(physical, FileSchema(from).fields());
  for (size_t i = 0; i < fields.size(); ++i) {
    fields[i] = fields[i]->WithNullable(true);
    if (places[i] < 0) continue;
    const auto& type = FileSchema(from).field(places[i])->type();
    const bool partition = std::ranges::count(from.partition, places[i]) > 0;
    const bool widens = Widens(*type, *physical[i]->type());
    if (Widens(*physical[i]->type(), *type) || (partition && widens)) {
      fields[i] = fields[i]->WithType(type);
      physical[i] = physical[i]->WithType(type);
    } else if (!CanBeReadAs(*type, *physical[i]->type())) {
      return Error(ErrorKind::kUnsupported, "column {} was {}, which cannot be read as {}", Quote(fields[i]->name()),
                   TypeName(*from.schema->field(places[i])->type()), TypeName(*fields[i]->type()));
    }
  }
  for (const int column : from.partition) {
    const auto place = std::ranges::find(places, column);
    recast.partition_columns_.push_back(place == places.end() ? -1 : static_cast<int>(place - places.begin()));
  }
  const bool by_id = MappingOf(from) == ColumnMapping::kById && MappingOf(to) == ColumnMapping::kById;
  recast.physical_ = std::make_shared<PhysicalSchema>(arrow::schema(std::move(physical)),
                                                      by_id ? ColumnMapping::kById : ColumnMapping::kByName);
  recast.read_schema_ = arrow::schema(std::move(fields));
  recast.final_schema_ = to.schema;
  return recast;
}

Recast::FilePtr Recast::File(const FilePtr& file) const {
  if (!physical_) return file;
  auto recast = std::make_shared<SegmentFile>(file->path, file->bytes, file->rows, Statistics{file->rows});
  recast->place = file->place;
  recast->partition_columns = partition_columns_;
  recast->physical = physical_;
  return recast;
}

Status Recast::Narrow(arrow::ArrayVector& columns) const {
  for (int i = 0; physical_ && i < final_schema_->num_fields(); ++i) {
    const arrow::Field& field = *final_schema_->field(i);
    if (columns[i]->type()->Equals(field.type())) continue;
    if (ConformColumn(columns[i], field, {}).Value(&columns[i]).ok()) continue;
    return Error(ErrorKind::kUnsupported, "column {} was {}, and had a value that {} cannot hold", Quote(field.name()),
                 TypeName(*read_schema_->field(i)->type()), TypeName(*field.type()));
  }
  return Status::OK();
}

}  // namespace lechwe
