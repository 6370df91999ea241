// A write that may add columns reads its whole input first, to know them all. It is then an ordinary write to the table
// as it will be, and the columns come with the rows in one commit.
#pragma once

#include <memory>
#include <vector>

#include "base/error.h"
#include "lechwe/row_source.h"
#include "table/table_state.h"

namespace lechwe {

struct SurveyedInput {
  std::unique_ptr<RowSource> rows;  // The same again, from memory or from a temporary file.
  std::vector<SchemaChange> additions;
};

Result<SurveyedInput> FindNewColumns(TableState& state, const TableDefinition& table, RowSource& source,
                                     const WriteOptions& options);

// The view as it would be with the additions. It has the same index, and commits as the original with a new definition.
ViewPtr WithColumns(const ViewPtr& view, const std::shared_ptr<const TableDefinition>& wider);

}  // namespace lechwe
