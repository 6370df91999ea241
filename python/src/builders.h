// Collects Python objects into Arrow arrays, each value in its own type, so that nothing is coerced. A column of mixed
// types becomes a union. Conform then converts these arrays as it does any other input.
#pragma once

#include <arrow/type_fwd.h>

#include <cstdint>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "cell.h"
#include "inference.h"
#include "lechwe/row_source.h"

namespace lechwe::python {

// Shared by the builders of one batch.
struct BuildContext {
  bool infer = false;        // Whether to read the values of columns and fields that have no type.
  bool nan_is_null = false;  // As in pandas.
  int64_t bytes = 0;         // Roughly, so far.
  int depth = 0;             // Of the value being read, within one that has no type.
};

class DictBuilder;

class ColumnBuilder {
 public:
  // With no type, the table has no such column.
  ColumnBuilder(std::shared_ptr<arrow::DataType> type, BuildContext& context);
  ColumnBuilder(const ColumnBuilder&) = delete;
  ColumnBuilder& operator=(const ColumnBuilder&) = delete;
  ~ColumnBuilder();

  Status Append(nb::handle object);
  void AppendNull();
  int64_t length() const { return static_cast<int64_t>(member_of_.size()); }
  Result<std::shared_ptr<arrow::Array>> Finish();

 private:
  struct Member;  // The cells of one kind.

  Status AppendInferring(nb::handle object);
  Member& MemberFor(CellKind kind);
  Result<std::shared_ptr<arrow::Array>> FinishMembers();

  std::shared_ptr<arrow::DataType> type_;
  BuildContext& context_;
  Inference inference_;
  std::vector<std::unique_ptr<Member>> members_;  // The NULLs go in the first.
  std::vector<int8_t> member_of_;                 // For each cell.
};

// Makes a column for each key that any of the dicts has.
class DictBuilder {
 public:
  DictBuilder(const arrow::FieldVector& fields, BuildContext& context) : fields_(fields), context_(context) {}

  // Takes a dict, or a tuple with a value for each field.
  Status Append(nb::handle row);
  void AppendEmpty();
  int64_t length() const { return rows_; }
  Result<InputBatch> Finish();

 private:
  struct Column {
    std::string name;
    nb::object key;  // Dicts from one source mostly share their key objects, and the order of them.
    std::unique_ptr<ColumnBuilder> values;
    std::vector<uint8_t> absent;  // Ends at the last row that lacks the column.
  };

  Column& ColumnNamed(std::string_view name);
  Status Set(Column& column, nb::handle value) const;
  void PadToRows(Column& column) const;

  const arrow::FieldVector& fields_;
  BuildContext& context_;
  std::vector<Column> columns_;
  std::unordered_map<std::string, size_t> by_folded_name_;
  int64_t rows_ = 0;
};

// Null if there is no such field.
std::shared_ptr<arrow::DataType> TypeOfField(const arrow::FieldVector& fields, std::string_view name);

}  // namespace lechwe::python
