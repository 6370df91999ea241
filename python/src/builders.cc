#include "builders.h"

#include <arrow/array.h>
#include <arrow/buffer.h>
#include <arrow/record_batch.h>
#include <arrow/util/bitmap_builders.h>

#include <bit>
#include <cmath>
#include <utility>

#include "base/limits.h"
#include "schema/exact.h"
#include "schema/names.h"

namespace lechwe::python {
namespace {

using ArrayPtr = std::shared_ptr<arrow::Array>;

Result<std::shared_ptr<arrow::Buffer>> ToBits(const std::vector<uint8_t>& flags) {
  return arrow::internal::BytesToBits({flags.data(), flags.size()});
}

}  // namespace

struct ColumnBuilder::Member {
  CellKind kind;
  std::vector<uint8_t> valid;
  std::vector<int64_t> words;  // The values, or for text, bytes and lists the end of each.
  std::string bytes;
  std::unique_ptr<ColumnBuilder> elements;
  std::unique_ptr<DictBuilder> fields;

  void AppendNull() {
    valid.push_back(0);
    words.push_back(words.empty() ? 0 : words.back());
    if (fields) fields->AppendEmpty();
  }

  Status Append(const Cell& cell) {
    valid.push_back(1);
    switch (kind) {
      case CellKind::kText:
      case CellKind::kBytes:
        words.push_back(std::ssize(bytes.append(cell.bytes)));
        return Status::OK();
      case CellKind::kList:
        for (const nb::handle element : cell.object) ARROW_RETURN_NOT_OK(elements->Append(element));
        words.push_back(elements->length());
        return Status::OK();
      case CellKind::kDict:
        return fields->Append(cell.object);
      case CellKind::kDate:
        words.push_back(cell.word * (kMicrosPerDay / 1000));  // As date64, so that every value is one word.
        return Status::OK();
      default:
        words.push_back(cell.word);
        return Status::OK();
    }
  }

  Result<ArrayPtr> Finish() {
    ARROW_ASSIGN_OR_RAISE(const auto validity, ToBits(valid));
    const auto make = [&](std::shared_ptr<arrow::DataType> type, arrow::BufferVector buffers,
                          arrow::ArrayDataVector children = {}) {
      buffers.insert(buffers.begin(), validity);
      return arrow::MakeArray(
          arrow::ArrayData::Make(std::move(type), std::ssize(valid), std::move(buffers), std::move(children)));
    };
    const auto values = [&] { return arrow::Buffer::FromVector(std::move(words)); };
    const auto offsets = [&] {
      words.insert(words.begin(), 0);
      return values();
    };
    switch (kind) {
      case CellKind::kBool: {
        ARROW_ASSIGN_OR_RAISE(auto bits, ToBits({words.begin(), words.end()}));
        return make(arrow::boolean(), {bits});
      }
      case CellKind::kReal:
        return make(arrow::float64(), {values()});
      case CellKind::kDate:
        return make(arrow::date64(), {values()});
      case CellKind::kZoneless:
      case CellKind::kInstant:
        return make(arrow::timestamp(arrow::TimeUnit::MICRO, kind == CellKind::kInstant ? "UTC" : ""), {values()});
      case CellKind::kText:
      case CellKind::kBytes:
        return make(kind == CellKind::kText ? arrow::large_utf8() : arrow::large_binary(),
                    {offsets(), arrow::Buffer::FromString(std::move(bytes))});
      case CellKind::kList: {
        ARROW_ASSIGN_OR_RAISE(const auto child, elements->Finish());
        return make(arrow::large_list(child->type()), {offsets()}, {child->data()});
      }
      case CellKind::kDict: {
        ARROW_ASSIGN_OR_RAISE(const auto batch, fields->Finish());
        return make(arrow::struct_(batch.rows->schema()->fields()), {}, batch.rows->column_data());
      }
      default:
        return make(arrow::int64(), {values()});
    }
  }
};

ColumnBuilder::ColumnBuilder(std::shared_ptr<arrow::DataType> type, BuildContext& context)
    : type_(std::move(type)), context_(context) {}

ColumnBuilder::~ColumnBuilder() = default;

Status ColumnBuilder::AppendInferring(nb::handle object) {
  if (context_.nan_is_null && PyFloat_Check(object.ptr()) && std::isnan(PyFloat_AS_DOUBLE(object.ptr()))) {
    object = Py_None;
  }
  ARROW_ASSIGN_OR_RAISE(const Cell cell, inference_.Read(object));
  context_.bytes += int64_t{sizeof(cell.word)} + std::ssize(cell.bytes);
  if (cell.kind == CellKind::kNull) {
    AppendNull();
    return Status::OK();
  }
  if (context_.depth == kMaxNesting) return InvalidInput("a value is nested more than {} deep", kMaxNesting);
  ++context_.depth;
  Status status = MemberFor(cell.kind).Append(cell);
  --context_.depth;
  return status;
}

Status ColumnBuilder::Append(nb::handle object) {
  if (!type_ && context_.infer) return AppendInferring(object);
  Cell cell;
  if (type_) {
    ARROW_ASSIGN_OR_RAISE(cell, ReadCell(object, *type_));
  }
  context_.bytes += int64_t{sizeof(cell.word)} + std::ssize(cell.bytes);
  if (cell.kind == CellKind::kNull ||
      (context_.nan_is_null && cell.kind == CellKind::kReal && std::isnan(std::bit_cast<double>(cell.word)))) {
    AppendNull();
    return Status::OK();
  }
  return MemberFor(cell.kind).Append(cell);
}

void ColumnBuilder::AppendNull() {
  member_of_.push_back(0);
  if (!members_.empty()) members_[0]->AppendNull();
}

ColumnBuilder::Member& ColumnBuilder::MemberFor(CellKind kind) {
  size_t index = 0;
  while (index < members_.size() && members_[index]->kind != kind) ++index;
  if (index == members_.size()) {
    Member& added = *members_.emplace_back(std::make_unique<Member>(kind));
    if (kind == CellKind::kList) {
      added.elements = std::make_unique<ColumnBuilder>(type_ ? type_->field(0)->type() : nullptr, context_);
    }
    if (kind == CellKind::kDict) {
      static const arrow::FieldVector no_fields;
      added.fields = std::make_unique<DictBuilder>(type_ ? type_->fields() : no_fields, context_);
    }
    for (int64_t cell = 0; index == 0 && cell < length(); ++cell) added.AppendNull();
  }
  member_of_.push_back(static_cast<int8_t>(index));
  return *members_[index];
}

Result<ArrayPtr> ColumnBuilder::Finish() {
  ARROW_ASSIGN_OR_RAISE(ArrayPtr cells, FinishMembers());
  return inference_.Settle(std::move(cells));
}

Result<ArrayPtr> ColumnBuilder::FinishMembers() {
  const int64_t cells = length();
  if (members_.empty()) return std::make_shared<arrow::NullArray>(cells);
  if (members_.size() == 1) return members_[0]->Finish();
  arrow::ArrayVector arrays;
  for (const auto& member : members_) {
    ARROW_ASSIGN_OR_RAISE(arrays.emplace_back(), member->Finish());
  }
  std::vector<int32_t> next(members_.size());
  std::vector<int32_t> offsets;
  offsets.reserve(cells);
  for (const int8_t member : member_of_) offsets.push_back(next[member]++);
  return arrow::DenseUnionArray::Make(arrow::Int8Array(cells, arrow::Buffer::FromVector(std::move(member_of_))),
                                      arrow::Int32Array(cells, arrow::Buffer::FromVector(std::move(offsets))),
                                      std::move(arrays));
}

Status DictBuilder::Append(nb::handle row) {
  if (PyTuple_Check(row.ptr())) {
    for (size_t i = 0; i < fields_.size(); ++i) {
      const bool in_place = i < columns_.size() && columns_[i].name == fields_[i]->name();
      ARROW_RETURN_NOT_OK(
          Set(in_place ? columns_[i] : ColumnNamed(fields_[i]->name()), PyTuple_GET_ITEM(row.ptr(), i)));
    }
  } else {
    size_t place = 0;
    for (const auto [key, value] : nb::borrow<nb::dict>(row)) {
      Column* column = place < columns_.size() && columns_[place].key.is(key) ? &columns_[place] : nullptr;
      if (column == nullptr) {
        ARROW_ASSIGN_OR_RAISE(const Cell name, ReadCell(key, *arrow::utf8()));
        if (name.kind != CellKind::kText) return InvalidInput("the name {} is not a string", nb::repr(key).c_str());
        const bool in_place = place < columns_.size() && columns_[place].name == name.bytes;
        column = in_place ? &columns_[place] : &ColumnNamed(name.bytes);
        column->key = nb::borrow(key);
      }
      ARROW_RETURN_NOT_OK(Set(*column, nb::borrow(value)));
      place = column - columns_.data() + 1;
    }
  }
  ++rows_;
  return Status::OK();
}

void DictBuilder::AppendEmpty() { ++rows_; }

DictBuilder::Column& DictBuilder::ColumnNamed(std::string_view name) {
  const auto [found, added] = by_folded_name_.try_emplace(FoldCase(name), columns_.size());
  if (added) {
    columns_.push_back(
        {.name = std::string(name), .values = std::make_unique<ColumnBuilder>(TypeOfField(fields_, name), context_)});
  }
  return columns_[found->second];
}

Status DictBuilder::Set(Column& column, nb::handle value) const {
  if (column.values->length() > rows_)
    return InvalidInput("{} occurs twice, since case is ignored", Quote(column.name));
  PadToRows(column);
  Status status = column.values->Append(value);
  return status.ok() ? status : At("column " + Quote(column.name), std::move(status));
}

void DictBuilder::PadToRows(Column& column) const {
  if (column.values->length() == rows_) return;
  column.absent.resize(column.values->length(), 0);
  column.absent.resize(rows_, 1);
  context_.bytes += (rows_ - column.values->length()) * int64_t{sizeof(int64_t)};
  while (column.values->length() < rows_) column.values->AppendNull();
}

Result<InputBatch> DictBuilder::Finish() {
  InputBatch batch;
  arrow::FieldVector fields;
  arrow::ArrayVector arrays;
  for (Column& column : columns_) {
    PadToRows(column);
    ARROW_RETURN_NOT_OK(At("column " + Quote(column.name), column.values->Finish().Value(&arrays.emplace_back())));
    fields.push_back(arrow::field(column.name, arrays.back()->type()));
    auto& absent = batch.absent.emplace_back();
    if (column.absent.empty()) continue;
    column.absent.resize(rows_, 0);
    ARROW_ASSIGN_OR_RAISE(auto bits, ToBits(column.absent));
    absent = std::make_shared<arrow::BooleanArray>(rows_, std::move(bits));
  }
  batch.rows = arrow::RecordBatch::Make(arrow::schema(std::move(fields)), rows_, std::move(arrays));
  return batch;
}

std::shared_ptr<arrow::DataType> TypeOfField(const arrow::FieldVector& fields, std::string_view name) {
  for (const auto& field : fields) {
    if (SameName(field->name(), name)) return field->type();
  }
  return nullptr;
}

}  // namespace lechwe::python
