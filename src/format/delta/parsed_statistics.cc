#include "format/delta/parsed_statistics.h"

#include <arrow/array/array_nested.h>
#include <arrow/type.h>

#include <utility>

#include "format/delta/json_writer.h"
#include "format/delta/statistics.h"
#include "schema/conform.h"
#include "schema/types.h"
#include "schema/value.h"

namespace lechwe::delta {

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
