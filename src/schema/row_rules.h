// What a table asks of each row, beyond the types of its columns. All of it is in Spark's SQL, as the format stores it;
// expr/rule_set.h applies it.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "schema/definition.h"
#include "schema/time_partitions.h"

namespace lechwe {

// A check is the property with this before its name.
inline constexpr std::string_view kCheckPrefix = "delta.constraints.";
bool IsCheckProperty(std::string_view property);
// By name.
std::map<std::string, std::string> ChecksIn(const Properties& properties);

struct RuleTexts {
  bool operator==(const RuleTexts&) const = default;

  std::map<std::string, std::string> checks;      // By name.
  std::map<int, std::string> generated;           // By column.
  std::map<std::string, std::string> invariants;  // The checks of early Delta tables, by the field that carries each.
  std::map<int, int> lengths;  // By column: the most characters, where Spark has made it char(n) or varchar(n).
};

class RuleSet;

struct RowRules : RuleTexts {
  std::vector<TimePartition> time_partitions;

  // Made by the first write that needs it, so that reading starts no evaluator.
  mutable std::mutex mutex;
  mutable std::shared_ptr<const RuleSet> compiled;
};

// For TableDefinition::rules, given the table's schema and partition columns. Null if there are no texts.
std::shared_ptr<const RowRules> MakeRowRules(const TableDefinition& table, RuleTexts texts);
RuleTexts RuleTextsOf(const TableDefinition& table);

// Whether a row that meets the rules of one table meets those of the other, which has the same columns.
inline bool SameRules(const TableDefinition& a, const TableDefinition& b) {
  return a.rules == b.rules || RuleTextsOf(a) == RuleTextsOf(b);
}

// A column's or field's name in Spark's SQL: in backticks, if it needs them.
std::string SparkName(std::string_view name);

}  // namespace lechwe
