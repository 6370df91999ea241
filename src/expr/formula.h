// A SQL expression whose values are wanted, as against a Filter.
#pragma once

#include <arrow/type_fwd.h>

#include <memory>
#include <string>
#include <vector>

#include "base/error.h"

namespace lechwe {

class RowExpression;

// Any number of threads may share one Formula.
class Formula {
 public:
  // The expression must have `type`, or else be a timestamp without a zone where that is an instant.
  static Result<Formula> Parse(const std::string& sql, const arrow::Schema& schema,
                               std::shared_ptr<arrow::DataType> type);

  // The columns that it reads, ascending. Perhaps none.
  const std::vector<int>& columns() const;

  // `batch` holds columns(), in that order.
  Result<std::shared_ptr<arrow::Array>> Evaluate(const arrow::RecordBatch& batch) const;

 private:
  std::shared_ptr<const RowExpression> expression_;
  std::shared_ptr<arrow::DataType> type_;
};

}  // namespace lechwe
