#include "segment/field_match.h"

#include <arrow/array/array_base.h>
#include <arrow/array/util.h>
#include <arrow/type.h>
#include <arrow/util/key_value_metadata.h>

#include <string>
#include <unordered_map>

#include "schema/conform.h"
#include "schema/names.h"

namespace lechwe {
namespace {

using arrow::Type;
using DataPtr = std::shared_ptr<arrow::ArrayData>;

// Empty if it has none.
std::string MetadataOf(const arrow::Field& field, const char* key) {
  const int place = field.metadata() ? field.metadata()->FindKey(key) : -1;
  return place < 0 ? std::string() : field.metadata()->value(place);
}

// Changes only types and names, and leaves the values of the leaves to be converted.
class Renamer {
 public:
  explicit Renamer(ColumnMapping mapping) : mapping_(mapping) {}

  Result<DataPtr> Rename(const DataPtr& data, const arrow::DataType& type, const arrow::DataType& physical) const {
    const Type::type found = data->type->id();
    if (type.id() == Type::NA) return arrow::ArrayData::Make(arrow::null(), data->length, {nullptr}, data->length);
    if (type.id() == Type::TIMESTAMP && found == Type::TIMESTAMP) {
      // Whether it has a zone is the schema's to say: INT96 cannot.
      const auto unit = static_cast<const arrow::TimestampType&>(*data->type).unit();
      return WithType(data, arrow::timestamp(unit, static_cast<const arrow::TimestampType&>(type).timezone()));
    }
    if (type.id() == Type::STRUCT && found == Type::STRUCT) {
      if (physical.num_fields() > 0 && !MetadataOf(*physical.field(0), kVariantKey).empty() &&
          HasField(*data->type, "typed_value")) {
        return Error(ErrorKind::kUnsupported, "shredded variants (variantShredding) are not supported");
      }
      ARROW_ASSIGN_OR_RAISE(const auto places, MatchFileFields(physical.fields(), data->type->fields(), mapping_));
      return RenameStruct(data, type, physical, places);
    }
    if ((type.id() != Type::LIST && type.id() != Type::MAP) || data->child_data.size() != 1 || found == Type::STRUCT) {
      return data;
    }
    const DataPtr& given = data->child_data[0];
    const arrow::DataType& element = *type.field(0)->type();
    const arrow::DataType& physical_element = *physical.field(0)->type();
    // The two fields of a map's entries go by position.
    const bool entries = type.id() == Type::MAP && given->type->id() == Type::STRUCT && given->child_data.size() == 2;
    ARROW_ASSIGN_OR_RAISE(DataPtr elements, entries ? RenameStruct(given, element, physical_element, {0, 1})
                                                    : Rename(given, element, physical_element));
    DataPtr lists = WithType(data, ListLike(*data->type, arrow::field("element", elements->type)));
    lists->child_data = {std::move(elements)};
    return lists;
  }

 private:
  static DataPtr WithType(const DataPtr& data, std::shared_ptr<arrow::DataType> type) {
    DataPtr copy = data->Copy();
    copy->type = std::move(type);
    return copy;
  }

  static bool HasField(const arrow::DataType& type, const std::string& name) {
    return static_cast<const arrow::StructType&>(type).GetFieldIndex(name) >= 0;
  }

  // A map is laid out as a list is. The other kinds come from a schema that Arrow left in the file.
  static std::shared_ptr<arrow::DataType> ListLike(const arrow::DataType& found,
                                                   std::shared_ptr<arrow::Field> element) {
    if (found.id() == Type::LARGE_LIST) return arrow::large_list(std::move(element));
    if (found.id() != Type::FIXED_SIZE_LIST) return arrow::list(std::move(element));
    return arrow::fixed_size_list(std::move(element), static_cast<const arrow::FixedSizeListType&>(found).list_size());
  }

  Result<DataPtr> RenameStruct(const DataPtr& data, const arrow::DataType& type, const arrow::DataType& physical,
                               const std::vector<int>& places) const {
    arrow::FieldVector fields;
    std::vector<DataPtr> children;
    for (int i = 0; i < type.num_fields(); ++i) {
      if (places[i] < 0) continue;
      ARROW_ASSIGN_OR_RAISE(children.emplace_back(),
                            Rename(data->child_data[places[i]], *type.field(i)->type(), *physical.field(i)->type()));
      fields.push_back(arrow::field(type.field(i)->name(), children.back()->type));
    }
    DataPtr structs = WithType(data, arrow::struct_(fields));
    structs->child_data = std::move(children);
    return structs;
  }

  ColumnMapping mapping_;
};

}  // namespace

Result<std::vector<int>> MatchFileFields(const arrow::FieldVector& physical, const arrow::FieldVector& found,
                                         ColumnMapping mapping) {
  // The parts of a variant have no ids.
  const bool by_id =
      mapping == ColumnMapping::kById && !physical.empty() && !MetadataOf(*physical[0], kFieldIdKey).empty();
  const auto identity = [&](const arrow::Field& field) {
    return by_id ? MetadataOf(field, kFieldIdKey) : FoldCase(field.name());
  };
  std::unordered_map<std::string, int> known;
  for (int place = 0; place < std::ssize(found); ++place) known.try_emplace(identity(*found[place]), place);
  if (by_id && known.size() == 1 && known.contains("")) {
    return Corrupt("its fields have no ids, and the table maps columns by id");
  }
  std::vector<int> places;
  places.reserve(physical.size());
  for (const auto& field : physical) {
    const auto place = known.find(identity(*field));
    places.push_back(place == known.end() || field->type()->id() == Type::NA ? -1 : place->second);
  }
  return places;
}

std::vector<int> FindSameFields(const arrow::FieldVector& physical, const arrow::FieldVector& others) {
  // Only a match by id can fail.
  std::vector<int> places = MatchFileFields(physical, others, ColumnMapping::kByName).ValueOrDie();
  for (size_t i = 0; i < places.size(); ++i) {
    if (places[i] >= 0 && MetadataOf(*physical[i], kBirthKey) != MetadataOf(*others[places[i]], kBirthKey))
      places[i] = -1;
  }
  return places;
}

Result<std::shared_ptr<arrow::Array>> FromFile(const std::shared_ptr<arrow::Array>& values, const arrow::Field& field,
                                               const arrow::DataType& physical, ColumnMapping mapping) {
  ARROW_ASSIGN_OR_RAISE(const DataPtr renamed, Renamer(mapping).Rename(values->data(), *field.type(), physical));
  return ConformColumn(arrow::MakeArray(renamed), field, {});
}

}  // namespace lechwe
