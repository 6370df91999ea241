#include "input/json_column.h"

#include <arrow/array/array_nested.h>
#include <arrow/array/array_primitive.h>
#include <arrow/array/util.h>
#include <arrow/record_batch.h>

#include <unordered_set>
#include <utility>

#include "base/limits.h"
#include "input/binary_text.h"
#include "schema/definition.h"
#include "schema/names.h"
#include "schema/types.h"

namespace lechwe {
namespace {

namespace json = simdjson::ondemand;

std::string_view TrimEnd(std::string_view text) {
  while (!text.empty() && static_cast<unsigned char>(text.back()) <= ' ') text.remove_suffix(1);
  return text;
}

// simdjson checks a token only when asked for its value.
std::string_view NumberText(json::value& value) {
  const std::string_view text = TrimEnd(value.raw_json_token());
  std::ignore = value.get_double().value();
  return text;
}

void CheckNull(json::value& value) {
  if (!value.is_null()) throw simdjson::simdjson_error(simdjson::N_ATOM_ERROR);
}

}  // namespace

Status ObserveJsonObject(json::object object, Shape& shape, int depth) {
  if (shape.is_map()) {
    for (json::field entry : object) ARROW_RETURN_NOT_OK(ObserveJson(entry.value(), shape.BeginList(), depth + 1));
    return Status::OK();
  }
  shape.BeginObject();
  for (json::field field : object) {
    ARROW_ASSIGN_OR_RAISE(Shape* const child, shape.Field(field.unescaped_key()));
    ARROW_RETURN_NOT_OK(ObserveJson(field.value(), *child, depth + 1));
  }
  return Status::OK();
}

Status ObserveJson(json::value value, Shape& shape, int depth) {
  if (shape.is_settled()) return Status::OK();
  if (depth > kMaxNesting) return InvalidInput("a value is nested more than {} deep", kMaxNesting);
  switch (value.type()) {
    case json::json_type::object:
      return ObserveJsonObject(value.get_object(), shape, depth);
    case json::json_type::array: {
      Shape& element = shape.BeginList();
      for (json::value item : value.get_array()) ARROW_RETURN_NOT_OK(ObserveJson(item, element, depth + 1));
      break;
    }
    case json::json_type::string:
      shape.SeeString(value.get_string());
      break;
    case json::json_type::number:
      shape.SeeNumber(NumberText(value));
      break;
    case json::json_type::boolean:
      std::ignore = value.get_bool().value();
      shape.SeeBoolean();
      break;
    default:
      CheckNull(value);
  }
  return Status::OK();
}

JsonColumn::JsonColumn(std::string name, std::shared_ptr<arrow::DataType> type)
    : name_(std::move(name)), type_(std::move(type)), id_(type_->id()), nested_(arrow::is_nested(id_)) {
  const arrow::DataType& parent = id_ == arrow::Type::MAP ? *type_->field(0)->type() : *type_;
  for (const auto& field : parent.fields()) children_.emplace_back(field->name(), field->type());
}

Status JsonColumn::Append(json::value value) {
  const json::json_type found = value.type();
  switch (found) {
    case json::json_type::string:
      if (nested_) break;
      return AppendText(value.get_string());
    case json::json_type::number:
      if (nested_) break;
      return text_->Append(NumberText(value));
    case json::json_type::boolean:
      if (nested_) break;
      return text_->Append(std::string_view(value.get_bool() ? "true" : "false"));
    case json::json_type::object:
      if (id_ == arrow::Type::STRUCT) return AppendObject(value.get_object());
      if (id_ == arrow::Type::MAP) return AppendMap(value.get_object());
      if (id_ == arrow::Type::STRING) return AppendAsJsonText(value);
      break;
    case json::json_type::array:
      if (id_ == arrow::Type::LIST) return AppendList(value.get_array());
      if (id_ == arrow::Type::STRING) return AppendAsJsonText(value);
      break;
    default:
      CheckNull(value);
      return AppendNulls(1);
  }
  std::string_view what = "a single value";
  if (found == json::json_type::object) what = "an object";
  if (found == json::json_type::array) what = "an array";
  return InvalidInput("{} does not fit the type {}", what, TypeName(*type_));
}

Status JsonColumn::AppendText(std::string_view text) {
  if (!nested_ && id_ != arrow::Type::BINARY) return text_->Append(text);
  scratch_.clear();
  if (!nested_) {
    ARROW_RETURN_NOT_OK(UnescapeBinary(text, scratch_));
    return text_->Append(scratch_);
  }
  if (!text_parser_) text_parser_ = std::make_unique<json::parser>();
  scratch_.assign(text).append(simdjson::SIMDJSON_PADDING, ' ');
  json::document document = text_parser_->iterate(scratch_.data(), text.size(), scratch_.size());
  if (document.is_scalar()) return InvalidInput("a value of type {} must be written as JSON", TypeName(*type_));
  ARROW_RETURN_NOT_OK(Append(document.get_value()));
  if (!document.at_end()) throw simdjson::simdjson_error(simdjson::TRAILING_CONTENT);
  return Status::OK();
}

Status JsonColumn::AppendAsJsonText(json::value value) {
  Shape checked;
  if (value.type() == json::json_type::object) {
    json::object object = value.get_object();
    ARROW_RETURN_NOT_OK(text_->Append(TrimEnd(object.raw_json())));
    std::ignore = object.reset().value();
    return ObserveJsonObject(object, checked, 1);
  }
  json::array list = value.get_array();
  ARROW_RETURN_NOT_OK(text_->Append(TrimEnd(list.raw_json())));
  std::ignore = list.reset().value();
  for (json::value item : list) ARROW_RETURN_NOT_OK(ObserveJson(item, checked, 2));
  return Status::OK();
}

Result<size_t> JsonColumn::FindField(std::string_view name) {
  scratch_ = name;
  if (const auto known = spellings_.find(scratch_); known != spellings_.end()) return known->second;
  const Result<int> position = FindColumn(arrow::Schema(type_->fields()), name);
  if (position.ok()) return spellings_[scratch_] = *position;
  return name_.empty() ? position.status() : InvalidInput("{} has no field {}", TypeName(*type_), Quote(name));
}

Status JsonColumn::AppendObject(json::object object) {
  const int64_t row = length();
  size_t position = 0;
  for (json::field field : object) {
    // Objects mostly list their fields in the table's order, and without escapes.
    const std::string_view raw = field.escaped_key();
    if (position >= children_.size() || children_[position].name_ != raw || raw.find('\\') != std::string_view::npos) {
      ARROW_ASSIGN_OR_RAISE(position, FindField(field.unescaped_key()));
    }
    JsonColumn& child = children_[position++];
    if (child.length() > row) return InvalidInput("{} is there twice", Quote(child.name_));
    if (child.length() < row) ARROW_RETURN_NOT_OK(child.LeaveOutUntil(row));
    if (const Status status = child.Append(field.value()); !status.ok()) {
      return At((name_.empty() ? "column " : "") + Quote(child.name_), status);
    }
  }
  return valid_.Append(true);
}

Status JsonColumn::AppendList(json::array list) {
  for (json::value item : list) ARROW_RETURN_NOT_OK(children_[0].Append(item));
  return EndNested(1, true);
}

Status JsonColumn::AppendMap(json::object map) {
  std::unordered_set<std::string_view> keys;
  for (json::field entry : map) {
    const std::string_view key = entry.unescaped_key();
    if (!keys.insert(key).second) return InvalidInput("{} is there twice", Quote(key));
    ARROW_RETURN_NOT_OK(children_[0].AppendText(key));
    ARROW_RETURN_NOT_OK(children_[1].Append(entry.value()));
  }
  return EndNested(1, true);
}

Status JsonColumn::EndNested(int64_t count, bool valid) {
  if (id_ != arrow::Type::STRUCT) offsets_.insert(offsets_.end(), count, static_cast<int32_t>(children_[0].length()));
  return valid_.Append(count, valid);
}

Status JsonColumn::AppendNulls(int64_t count) { return nested_ ? EndNested(count, false) : text_->AppendNulls(count); }

Status JsonColumn::LeaveOutUntil(int64_t rows) {
  const int64_t missing = rows - length();
  ARROW_RETURN_NOT_OK(left_out_.Append(length() - left_out_.length(), false));
  ARROW_RETURN_NOT_OK(left_out_.Append(missing, true));
  return AppendNulls(missing);
}

Result<std::shared_ptr<arrow::Array>> JsonColumn::Finish() {
  if (!nested_) {
    ARROW_ASSIGN_OR_RAISE(auto bytes, text_->Finish());
    return id_ == arrow::Type::BINARY ? bytes : bytes->View(arrow::utf8());
  }
  const int64_t rows = length();
  arrow::ArrayVector arrays;
  arrow::FieldVector fields;
  for (JsonColumn& child : children_) {
    if (id_ == arrow::Type::STRUCT) ARROW_RETURN_NOT_OK(child.AppendNulls(rows - child.length()));
    ARROW_ASSIGN_OR_RAISE(arrays.emplace_back(), child.Finish());
    fields.push_back(arrow::field(child.name_, arrays.back()->type()));
  }
  ARROW_ASSIGN_OR_RAISE(const auto valid, valid_.Finish());
  if (id_ == arrow::Type::STRUCT)
    return std::make_shared<arrow::StructArray>(arrow::struct_(fields), rows, arrays, valid);

  const auto offsets = arrow::Buffer::FromVector(std::move(offsets_));
  if (id_ == arrow::Type::LIST) {
    return std::make_shared<arrow::ListArray>(arrow::list(fields[0]), rows, offsets, arrays[0], valid);
  }
  return std::make_shared<arrow::MapArray>(arrow::map(arrays[0]->type(), arrays[1]->type()), rows, offsets, arrays[0],
                                           arrays[1], valid);
}

Result<InputBatch> JsonColumn::FinishAsRows() {
  const int64_t rows = length();
  InputBatch batch;
  arrow::ArrayVector arrays;
  arrow::FieldVector fields;
  for (JsonColumn& child : children_) {
    if (child.length() == 0) continue;
    batch.absent.emplace_back();
    if (child.length() < rows || child.left_out_.length() > 0) {
      ARROW_RETURN_NOT_OK(child.LeaveOutUntil(rows));
      ARROW_ASSIGN_OR_RAISE(const auto bits, child.left_out_.Finish());
      batch.absent.back() = std::make_shared<arrow::BooleanArray>(rows, bits);
    }
    ARROW_ASSIGN_OR_RAISE(arrays.emplace_back(), child.Finish());
    fields.push_back(arrow::field(child.name_, arrays.back()->type()));
  }
  batch.rows = arrow::RecordBatch::Make(arrow::schema(std::move(fields)), rows, std::move(arrays));
  return batch;
}

}  // namespace lechwe
