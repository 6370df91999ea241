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

// Some fields, as SegmentReader::Open and the files name them.
struct Fields {
  arrow::FieldVector named;
  arrow::FieldVector physical;
};

// No field of a file matches one of the null type.
void Hide(Fields& fields, size_t i) { fields.physical[i] = fields.physical[i]->WithType(arrow::null()); }

// Gives a field the types in which to read one that was of the physical type `from`. False if there are none.
bool Adapt(const std::shared_ptr<arrow::DataType>& from, bool partition, Fields& fields, size_t i) {
  const auto to = fields.physical[i]->type();
  if (from->id() == Type::NA) return true;
  if (from->num_fields() == 0 || from->id() != to->id()) {
    const bool widened = Widens(*from, *to);
    if (!Widens(*to, *from) && !(partition && widened)) return widened || from->Equals(*to);
    fields.named[i] = fields.named[i]->WithType(from);
    fields.physical[i] = fields.physical[i]->WithType(from);
    return true;
  }
  Fields children{fields.named[i]->type()->fields(), to->fields()};
  const std::vector<int> places = FindSameFields(children.physical, from->fields());
  for (size_t child = 0; child < places.size(); ++child) {
    if (places[child] < 0) Hide(children, child);
    if (places[child] < 0 ? !children.named[child]->nullable()
                          : !Adapt(from->field(places[child])->type(), /*partition=*/false, children, child))
      return false;
  }
  fields.named[i] = fields.named[i]->WithType(WithFields(*to, std::move(children.named)));
  fields.physical[i] = fields.physical[i]->WithType(WithFields(*to, std::move(children.physical)));
  return true;
}

// As ColumnsOnlyIn, for physical fields.
std::vector<int> FieldsOnlyIn(const arrow::FieldVector& some, const arrow::FieldVector& other,
                              const arrow::FieldVector& fields) {
  std::vector<int> found;
  if (fields.empty()) return found;
  const std::vector<int> in_some = FindSameFields(fields, some);
  const std::vector<int> in_other = FindSameFields(fields, other);
  for (int i = 0; i < std::ssize(fields); ++i) {
    if (in_some[i] < 0) continue;
    if (in_other[i] < 0 || !FieldsOnlyIn(some[in_some[i]]->type()->fields(), other[in_other[i]]->type()->fields(),
                                         fields[i]->type()->fields())
                                .empty())
      found.push_back(i);
  }
  return found;
}

ColumnMapping MappingOf(const TableDefinition& table) {
  return table.physical ? table.physical->mapping : ColumnMapping::kNone;
}

}  // namespace

std::vector<int> ColumnsOnlyIn(const TableDefinition& some, const TableDefinition& other,
                               const TableDefinition& table) {
  return FieldsOnlyIn(FileSchema(some).fields(), FileSchema(other).fields(), FileSchema(table).fields());
}

Result<Recast> Recast::Of(const TableDefinition& from, const TableDefinition& to) {
  Recast recast;
  recast.final_schema_ = recast.read_schema_ = from.schema;
  if (from.schema->Equals(*to.schema) && FileSchema(from).Equals(FileSchema(to), /*check_metadata=*/true))
    return recast;

  Fields fields{to.schema->fields(), FileSchema(to).fields()};
  const std::vector<int> places = FindSameFields(fields.physical, FileSchema(from).fields());
  for (size_t i = 0; i < places.size(); ++i) {
    fields.named[i] = fields.named[i]->WithNullable(true);
    if (places[i] < 0) {
      Hide(fields, i);
    } else if (!Adapt(FileSchema(from).field(places[i])->type(), std::ranges::count(from.partition, places[i]) > 0,
                      fields, i)) {
      return Error(ErrorKind::kUnsupported, "column {} was {}, which cannot be read as {}",
                   Quote(fields.named[i]->name()), TypeName(*from.schema->field(places[i])->type()),
                   TypeName(*fields.named[i]->type()));
    }
  }
  for (const int column : from.partition) {
    const auto place = std::ranges::find(places, column);
    recast.partition_columns_.push_back(place == places.end() ? -1 : static_cast<int>(place - places.begin()));
  }
  const bool by_id = MappingOf(from) == ColumnMapping::kById && MappingOf(to) == ColumnMapping::kById;
  recast.physical_ = std::make_shared<PhysicalSchema>(arrow::schema(std::move(fields.physical)),
                                                      by_id ? ColumnMapping::kById : ColumnMapping::kByName);
  recast.read_schema_ = arrow::schema(std::move(fields.named));
  recast.final_schema_ = to.schema;
  return recast;
}

Recast::FilePtr Recast::File(const FilePtr& file) const {
  if (!physical_) return file;
  auto recast = file->CopyWith(Statistics{file->rows});
  if (!file->partition_columns.empty()) recast->partition_columns = partition_columns_;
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
