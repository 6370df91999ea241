// A table's checks and generated columns, ready to be applied to rows.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "base/error.h"
#include "expr/formula.h"
#include "schema/conform.h"
#include "schema/definition.h"

namespace lechwe {

// A rule, as its table has it.
struct RuleText {
  std::string name;  // For messages: "the check 'positive' (qty > 0)".
  std::string sql;
  int generated = -1;           // The column, or negative for a check.
  bool follows_column = false;  // Through a rename or a drop.
};
// The generated columns come first, since a check may read them.
std::vector<RuleText> ListRules(const TableDefinition& table);

// Any number of threads may share one RuleSet.
class RuleSet {
 public:
  // Requires table.rules, which keeps the result. ErrorKind::kUnsupported names what Lechwe cannot apply.
  static Result<const RuleSet*> Of(const TableDefinition& table);

  // Those that the rules read or generate, and the key, by which messages name a row. Ascending.
  const std::vector<int>& columns() const { return columns_; }

  // Applies each rule to the rows that have all that it reads, apart from deletes. Such a row gains the generated
  // value, or must already have that very value.
  using DescribeRow = std::function<std::string(int64_t row)>;
  Status Apply(const TableDefinition& table, ConformedBatch& rows, const DescribeRow& describe) const;

  struct Rule : RuleText {
    Formula formula;
  };

 private:
  Status Compile(const TableDefinition& table);

  std::vector<Rule> rules_;
  std::vector<int> columns_;
};

// Fails as RuleSet::Of does. Costs nothing for a table without rules.
Status CheckRulesApply(const TableDefinition& table);

// Rows that lack every column, so far.
ConformedBatch NoColumns(const TableDefinition& table, int64_t rows);

}  // namespace lechwe
