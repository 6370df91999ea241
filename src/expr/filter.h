// SQL conditions, parsed and evaluated by DuckDB.
#pragma once

#include <arrow/type_fwd.h>

#include <memory>
#include <string>
#include <vector>

#include "base/error.h"
#include "lechwe/parameter.h"
#include "schema/predicate.h"

namespace lechwe {

// Any number of threads may share one Filter.
class Filter {
 public:
  // `condition` is one expression over the columns of `schema`. It cannot reach files or run statements.
  static Result<std::shared_ptr<const Filter>> Parse(const std::string& condition,
                                                     const std::shared_ptr<arrow::Schema>& schema,
                                                     const Parameters& parameters = {});
  virtual ~Filter() = default;

  // The columns that the condition reads, ascending. Perhaps none.
  virtual const std::vector<int>& columns() const = 0;

  // For skipping files and row groups.
  virtual const Predicate& predicate() const = 0;

  // `batch` holds columns(), in that order. True in the rows to keep; never NULL.
  virtual Result<std::shared_ptr<arrow::BooleanArray>> Evaluate(const arrow::RecordBatch& batch) const = 0;
};

}  // namespace lechwe
