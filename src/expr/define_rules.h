// Gives a table the checks, generated columns and defaults that a user asks for, in DuckDB's SQL.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "base/error.h"
#include "lechwe/options.h"
#include "schema/definition.h"

namespace lechwe {

// DefineNewTable, and then those options. Lechwe can apply every rule of the result.
Result<std::shared_ptr<const TableDefinition>> DefineWithRules(const arrow::Schema& schema,
                                                               const CreateOptions& options);

// A check's name is kept in lower case, as by Spark. The stored rows are the caller's to verify.
Result<std::shared_ptr<const TableDefinition>> AddChecks(const std::shared_ptr<const TableDefinition>& table,
                                                         const std::map<std::string, std::string>& checks);
Result<std::shared_ptr<const TableDefinition>> DropChecks(const std::shared_ptr<const TableDefinition>& table,
                                                          const std::vector<std::string>& names);

// As Spark does, refuses to drop, rename or widen what a rule reads, and to give a generated column a type or a
// default.
Status CheckRulesAllow(const TableDefinition& table, const SchemaChange& change);

}  // namespace lechwe
