#include "format/delta/parsed_statistics.h"

#include <arrow/array/array_nested.h>
#include <arrow/array/builder_base.h>
#include <arrow/scalar.h>
#include <arrow/type.h>

#include <functional>
#include <utility>

#include "format/delta/file_place.h"
#include "format/delta/json_writer.h"
#include "format/delta/statistics.h"
#include "schema/conform.h"
#include "schema/physical.h"
#include "schema/types.h"
#include "schema/value.h"
#include "segment/constant.h"

namespace lechwe::delta {
namespace {

using ArrayPtr = std::shared_ptr<arrow::Array>;

// Builds a struct column a field at a time. `value_of` gives a row's value, or NULL.
class StructMaker {
 public:
  explicit StructMaker(size_t rows) : rows_(rows) {}

  Status Add(const arrow::Field& field, const std::function<Value(size_t)>& value_of) {
    ARROW_ASSIGN_OR_RAISE(const auto builder, arrow::MakeBuilder(field.type()));
    for (size_t row = 0; row < rows_; ++row) {
      if (const Value value = value_of(row); std::holds_alternative<std::monostate>(value)) {
        ARROW_RETURN_NOT_OK(builder->AppendNull());
      } else {
        ARROW_ASSIGN_OR_RAISE(const auto scalar, ScalarOf(value, field.type()));
        ARROW_RETURN_NOT_OK(builder->AppendScalar(*scalar));
      }
    }
    names_.push_back(field.name());
    return builder->Finish(&children_.emplace_back());
  }

  // Parquet cannot hold a struct with no fields.
  Status AddUnlessEmpty(std::string name, const StructMaker& inner) {
    if (inner.children_.empty()) return Status::OK();
    names_.push_back(std::move(name));
    return inner.Finish().Value(&children_.emplace_back());
  }

  Result<ArrayPtr> Finish() const { return arrow::StructArray::Make(children_, names_); }

 private:
  size_t rows_;
  std::vector<std::string> names_;
  arrow::ArrayVector children_;
};

Value CountOrNull(std::optional<int64_t> count) { return count ? Value(*count) : Value(); }

}  // namespace

Result<ArrayPtr> MakeParsedStatistics(std::span<const AddFile* const> adds, const TableDefinition& table,
                                      const std::vector<int>& columns) {
  arrow::FieldVector fields;
  for (const int column : columns) fields.push_back(FileSchema(table).field(column));
  const arrow::Schema indexed(fields);
  std::vector<LoggedStatistics> logged;
  logged.reserve(adds.size());
  for (const AddFile* add : adds)
    logged.push_back(ReadLoggedStatistics(*add, ReadRowCount(*add).value_or(-1), indexed));

  StructMaker minima(adds.size());
  StructMaker maxima(adds.size());
  StructMaker nulls(adds.size());
  for (size_t i = 0; i < fields.size(); ++i) {
    const auto of = [&](size_t row) -> const ColumnStatistics& { return logged[row].statistics.columns[i]; };
    const arrow::Field& field = *fields[i];
    ARROW_RETURN_NOT_OK(
        nulls.Add({field.name(), arrow::int64()}, [&](size_t row) { return CountOrNull(of(row).nulls); }));
    if (field.type()->id() == arrow::Type::BOOL || field.type()->id() == arrow::Type::BINARY) continue;  // As in Spark.
    ARROW_RETURN_NOT_OK(minima.Add(field, [&](size_t row) { return of(row).min; }));
    ARROW_RETURN_NOT_OK(maxima.Add(field, [&](size_t row) { return of(row).max; }));
  }
  StructMaker all(adds.size());
  ARROW_RETURN_NOT_OK(
      all.Add({"numRecords", arrow::int64()}, [&](size_t row) { return CountOrNull(ReadRowCount(*adds[row])); }));
  ARROW_RETURN_NOT_OK(all.AddUnlessEmpty("minValues", minima));
  ARROW_RETURN_NOT_OK(all.AddUnlessEmpty("maxValues", maxima));
  ARROW_RETURN_NOT_OK(all.AddUnlessEmpty("nullCount", nulls));
  ARROW_RETURN_NOT_OK(all.Add({"tightBounds", arrow::boolean()}, [&](size_t row) { return Value(logged[row].tight); }));
  return all.Finish();
}

Result<ArrayPtr> MakeParsedPartitions(std::span<const AddFile* const> adds, const TableDefinition& table) {
  std::vector<Place> places;
  for (const AddFile* add : adds) {
    ARROW_ASSIGN_OR_RAISE(places.emplace_back(), ReadPlace(table, *add));
  }
  StructMaker values(adds.size());
  for (size_t i = 0; i < table.partition.size(); ++i) {
    ARROW_RETURN_NOT_OK(
        values.Add(*FileSchema(table).field(table.partition[i]), [&](size_t row) { return places[row].partition[i]; }));
  }
  return values.Finish();
}

ParsedStatistics::ParsedStatistics(const std::shared_ptr<arrow::Array>& column) {
  if (column && column->type_id() == arrow::Type::STRUCT) root_ = Bind("", column);
}

ParsedStatistics::Node ParsedStatistics::Bind(std::string name, const std::shared_ptr<arrow::Array>& values) {
  Node node{std::move(name)};
  if (values->type_id() == arrow::Type::STRUCT) {
    node.values = values;
    const auto& parent = static_cast<const arrow::StructArray&>(*values);
    for (int i = 0; i < parent.num_fields(); ++i) {
      node.children.push_back(Bind(parent.type()->field(i)->name(), parent.field(i)));
    }
    return node;
  }
  // INT96 does not say whether its column has a zone, and the text must.
  if (values->type_id() == arrow::Type::TIMESTAMP && !IsInstant(*values->type())) return node;
  if (const auto type = StoredType(values->type()); type.ok()) {
    node.values = ConformColumn(values, arrow::Field("", *type), {}).ValueOr(nullptr);
  }
  return node;
}

std::string ParsedStatistics::TextOf(const Node& node, int64_t row, bool maximum) {
  if (!node.values || node.values->IsNull(row)) return {};
  if (node.children.empty()) {
    return BoundText(ValueAt(*node.values, row).ValueOr(Value()), *node.values->type(),
                     maximum ? Side::kMax : Side::kMin);
  }
  std::string object = "{";
  for (const Node& child : node.children) {
    const std::string text = TextOf(child, row, node.name.empty() ? child.name == "maxValues" : maximum);
    if (text.empty()) continue;
    AppendKey(child.name, object);
    object += text;
  }
  return object += '}';
}

std::optional<std::string> ParsedStatistics::ToText(int64_t row) const {
  std::string text = TextOf(root_, row, false);
  return text.empty() ? std::nullopt : std::optional(std::move(text));
}

}  // namespace lechwe::delta
