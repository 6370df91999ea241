// Lechwe flushes before it changes a table's columns, but another engine cannot. So each log file names its columns,
// and its rows are brought up to date as they are read.
#pragma once

#include <arrow/type_fwd.h>

#include <memory>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "base/vec.h"
#include "schema/definition.h"

namespace lechwe {

// The table's columns, under names that a renaming does not change. Its metadata names the key and the order column.
std::shared_ptr<arrow::Schema> LogSchema(const TableDefinition& table);

class Transcoder {
 public:
  // `logged` is a LogSchema.
  Transcoder(const arrow::Schema& logged, const TableDefinition& table);

  bool needed() const { return needed_; }
  // Dropped columns go, added ones are NULL, and the others are converted without loss. Fails if that is not enough.
  Status Convert(std::string_view payload, Bytes& out) const;

 private:
  Status ConvertRow(std::string_view row, Bytes& out) const;

  arrow::FieldVector from_;
  arrow::FieldVector to_;
  std::vector<int> sources_;  // For each of to_, its place in from_, or -1.
  bool needed_;
  Status possible_;
};

}  // namespace lechwe
