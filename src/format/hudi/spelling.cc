#include "format/hudi/spelling.h"

#include <arrow/array/array_binary.h>
#include <arrow/array/array_primitive.h>
#include <arrow/buffer.h>
#include <arrow/type.h>
#include <arrow/util/string.h>
#include <arrow/util/uri.h>
#include <fmt/format.h>

#include <algorithm>
#include <limits>

#include "base/buffer.h"
#include "schema/names.h"
#include "schema/partition_text.h"
#include "schema/types.h"
#include "schema/value.h"

namespace lechwe::hudi {
namespace {

using arrow::Type;

constexpr std::string_view kNullKey = "__null__";
constexpr std::string_view kEmptyKey = "__empty__";

// Java's own text of a decimal, which has an exponent if it is very small.
std::string JavaText(const Value& value, const arrow::DataType& type) {
  if (type.id() != Type::DECIMAL128) return PartitionText(value, type);
  return std::get<arrow::Decimal128>(value).ToString(static_cast<const arrow::DecimalType&>(type).scale());
}

Status AppendKeyPart(const arrow::Array& values, int64_t row, TextColumn& out) {
  if (values.IsNull(row)) {
    out.Append(kNullKey);
  } else if (values.type_id() == Type::STRING) {
    const std::string_view text = static_cast<const arrow::StringArray&>(values).GetView(row);
    out.Append(text.empty() ? kEmptyKey : text);
  } else if (values.type_id() == Type::INT64 || values.type_id() == Type::TIMESTAMP) {
    out.Append(values.data()->GetValues<int64_t>(1)[row]);
  } else if (values.type_id() == Type::INT32) {
    out.Append(int64_t{values.data()->GetValues<int32_t>(1)[row]});
  } else {
    ARROW_ASSIGN_OR_RAISE(const Value value, ValueAt(values, row));
    out.Append(JavaText(value, *values.type()));
  }
  return Status::OK();
}

std::string VetoKey(std::string_view text, bool named, const std::string& next_separator) {
  if (!named) return text.empty() ? "cannot be the key of a Hudi table" : "";
  if (text == kNullKey || text == kEmptyKey) return "cannot be part of a Hudi key, where it stands for another value";
  if (next_separator.empty() || text.find(next_separator) == std::string_view::npos) return "";
  return fmt::format("cannot be part of a Hudi key, where {} starts the next column", Quote(next_separator));
}

// Where values are not escaped.
std::string VetoFolder(std::string_view text, bool may_nest, bool hive_style) {
  const std::vector<std::string_view> names = arrow::internal::SplitString(text, '/');
  bool fits = names.size() == 1 || may_nest;
  for (size_t i = hive_style ? 1 : 0; i < names.size(); ++i) fits &= !names[i].empty() && !names[i].starts_with('.');
  if (fits && text.find('\0') == std::string_view::npos && !text.starts_with('/')) return "";
  return "cannot be a partition value, since this table does not escape the names of its folders";
}

}  // namespace

std::shared_ptr<arrow::Field> MetaField(MetaColumn column) {
  return arrow::field(kMetaColumns.at(column), arrow::utf8());
}

Result<std::shared_ptr<arrow::StringArray>> TextColumn::Finish() {
  if (bytes_.size() > std::numeric_limits<int32_t>::max()) return Status::CapacityError("the keys are too long");
  const int64_t rows = std::ssize(ends_) - 1;
  return std::make_shared<arrow::StringArray>(rows, ToBuffer(std::move(ends_)), ToBuffer(std::move(bytes_)));
}

Result<std::shared_ptr<arrow::StringArray>> KeySpelling::Spell(
    std::span<const std::shared_ptr<arrow::Array>> values) const {
  if (!named && values[0]->type_id() == Type::STRING) return std::static_pointer_cast<arrow::StringArray>(values[0]);
  std::vector<std::string> prefixes(names.size());
  for (size_t i = 0; named && i < names.size(); ++i) prefixes[i] = (i == 0 ? "" : ",") + names[i] + ":";
  TextColumn keys;
  for (int64_t row = 0, rows = values[0]->length(); row < rows; ++row) {
    for (size_t i = 0; i < values.size(); ++i) {
      keys.Append(prefixes[i]);
      ARROW_RETURN_NOT_OK(AppendKeyPart(*values[i], row, keys));
    }
    keys.EndRow();
  }
  return keys.Finish();
}

Result<KeySpelling> SpellingOf(const Config& config, const arrow::Schema& schema, bool name_lone_key) {
  KeySpelling spelling{.names = config.key, .named = config.key.size() > 1 || (config.complex_keys && name_lone_key)};
  for (const std::string& name : config.key) {
    const Result<int> column = FindColumn(schema, name);
    if (!column.ok()) return Error(ErrorKind::kUnsupported, "the record key {} is not a column", Quote(name));
    const arrow::DataType& type = *schema.field(*column)->type();
    if (arrow::is_nested(type.id()) || arrow::is_floating(type.id()) || type.id() == Type::BINARY) {
      return Error(ErrorKind::kUnsupported, "column {} is {}, which Hudi cannot spell as a key", Quote(name),
                   TypeName(type));
    }
    spelling.columns.push_back(*column);
  }
  return spelling;
}

std::string PartitionPath(const Config& config, const TableDefinition& table, const Place& place) {
  std::string path;
  for (size_t i = 0; i < table.partition.size(); ++i) {
    if (i > 0) path += '/';
    if (config.hive_style) path += config.partition[i] + "=";
    if (std::holds_alternative<std::monostate>(place.partition[i])) {
      path += kNullPartition;
      continue;
    }
    const std::string text = JavaText(place.partition[i], *table.schema->field(table.partition[i])->type());
    path += config.url_encode ? EscapeForFolder(text) : text;
  }
  return path;
}

std::optional<std::vector<Value>> ParsePartitionPath(const Config& config, const TableDefinition& table,
                                                     std::string_view path) {
  Place place;
  std::string_view rest = path;
  for (size_t i = 0; i < table.partition.size(); ++i) {
    std::string_view text = table.partition.size() == 1 ? rest : rest.substr(0, rest.find('/'));
    rest.remove_prefix(std::min(text.size() + 1, rest.size()));
    if (config.hive_style) text.remove_prefix(std::min(config.partition[i].size() + 1, text.size()));
    const auto& type = table.schema->field(table.partition[i])->type();
    Result<Value> value = Value();
    if (text != kNullPartition)
      value = ParsePartitionText(config.url_encode ? arrow::util::UriUnescape(text) : std::string(text), type);
    if (!value.ok()) return std::nullopt;
    place.partition.push_back(*std::move(value));
  }
  if (PartitionPath(config, table, place) != path) return std::nullopt;
  return std::move(place.partition);
}

void AddVetoes(const Config& config, const TableDefinition& table, PhysicalSchema& physical) {
  for (int column = 0; column < table.schema->num_fields(); ++column) {
    const arrow::Field& field = *table.schema->field(column);
    const auto key = std::ranges::find_if(config.key, [&](const auto& name) { return SameName(name, field.name()); });
    const bool in_key = key != config.key.end();
    const bool in_path = !config.url_encode && std::ranges::count(table.partition, column) > 0;
    if (field.type()->id() != Type::STRING || (!in_key && !in_path)) continue;
    const std::string separator = in_key && key + 1 != config.key.end() ? "," + key[1] + ":" : "";
    physical.vetoes[column] = [=, named = config.key.size() > 1, lone = table.partition.size() == 1,
                               hive_style = config.hive_style](std::string_view text) {
      std::string cause = in_key ? VetoKey(text, named, separator) : "";
      return cause.empty() && in_path ? VetoFolder(text, lone, hive_style) : cause;
    };
  }
}

}  // namespace lechwe::hudi
