// Reads the files of one version in the columns of another. Columns and nested fields match as FindSameFields says.
// One that the first version lacks is NULL, whatever its files still hold.
#pragma once

#include <arrow/type_fwd.h>

#include <memory>
#include <vector>

#include "base/error.h"
#include "schema/definition.h"
#include "segment/segment.h"

namespace lechwe {

// The columns of `table` that `some` has and `other` lacks, or that hold such a nested field.
std::vector<int> ColumnsOnlyIn(const TableDefinition& some, const TableDefinition& other, const TableDefinition& table);

class Recast {
 public:
  using FilePtr = std::shared_ptr<const SegmentFile>;

  // ErrorKind::kUnsupported if a column has changed its type, other than by a widening or the undoing of one.
  static Result<Recast> Of(const TableDefinition& from, const TableDefinition& to);

  // What SegmentReader::Open takes.
  FilePtr File(const FilePtr& file) const;
  const std::shared_ptr<arrow::Schema>& schema() const { return read_schema_; }

  // Gives all the columns that were read their final types. Fails on a value that a narrower type cannot hold.
  Status Narrow(arrow::ArrayVector& columns) const;

 private:
  std::shared_ptr<arrow::Schema> read_schema_;
  std::shared_ptr<arrow::Schema> final_schema_;
  std::shared_ptr<const PhysicalSchema> physical_;  // Null if the files will do as they are.
  std::vector<int> partition_columns_;              // For each of `from`, its place in `to`, or -1.
};

}  // namespace lechwe
