#include "schema/row_rules.h"

#include <utility>

#include "schema/names.h"

namespace lechwe {

bool IsCheckProperty(std::string_view property) {
  return SameName(property.substr(0, kCheckPrefix.size()), kCheckPrefix);
}

std::map<std::string, std::string> ChecksIn(const Properties& properties) {
  std::map<std::string, std::string> checks;
  for (const auto& [name, sql] : properties) {
    if (IsCheckProperty(name)) checks[name.substr(kCheckPrefix.size())] = sql;
  }
  return checks;
}

std::shared_ptr<const RowRules> MakeRowRules(const TableDefinition& table, RuleTexts texts) {
  if (texts == RuleTexts()) return nullptr;
  auto rules = std::make_shared<RowRules>();
  rules->time_partitions = FindTimePartitions(table, texts.generated);
  static_cast<RuleTexts&>(*rules) = std::move(texts);
  return rules;
}

RuleTexts RuleTextsOf(const TableDefinition& table) { return table.rules ? RuleTexts(*table.rules) : RuleTexts(); }

std::string SparkName(std::string_view name) {
  // Those that Spark reserves in its strictest mode, and the other words of its expressions.
  constexpr std::string_view kReserved =
      " all and any as authorization between both call case cast check collate collation column constraint create "
      "cross current_date current_time current_timestamp current_user distinct div else end escape except execute "
      "exists false fetch filter for foreign from full grant group having ilike in inner intersect interval into is "
      "join lateral leading left like natural not null offset on only or order outer overlaps primary recursive "
      "references regexp right rlike select session_user some sql table then time to trailing true union unique "
      "unknown user using when where with ";
  const std::string word = FoldCase(name);
  const bool plain = !word.empty() && (word[0] < '0' || word[0] > '9') &&
                     word.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") == std::string::npos;
  if (plain && kReserved.find(' ' + word + ' ') == std::string_view::npos) return std::string(name);
  std::string quoted = "`";
  for (const char c : name) quoted.append(c == '`' ? 2 : 1, c);
  return quoted + '`';
}

}  // namespace lechwe
