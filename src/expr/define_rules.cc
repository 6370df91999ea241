#include "expr/define_rules.h"

#include <arrow/type.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "expr/dialects/translate.h"
#include "expr/rule_set.h"
#include "schema/defaults.h"
#include "schema/names.h"
#include "schema/physical.h"
#include "schema/row_rules.h"

namespace lechwe {
namespace {

using DefinitionPtr = std::shared_ptr<const TableDefinition>;

Properties::iterator FindCheck(Properties& properties, const std::string& name) {
  return std::ranges::find_if(
      properties, [&](const auto& property) { return SameName(property.first, std::string(kCheckPrefix) + name); });
}

DefinitionPtr WithChecksOfProperties(TableDefinition table) {
  RuleTexts texts = RuleTextsOf(table);
  texts.checks = ChecksIn(table.properties);
  table.rules = MakeRowRules(table, std::move(texts));
  return std::make_shared<const TableDefinition>(std::move(table));
}

Status AddCheck(const std::string& name, const std::string& sql, TableDefinition& table) {
  constexpr size_t kMaxNameBytes = 255;
  const std::string folded = FoldCase(name);
  if (name.empty() || name.size() > kMaxNameBytes ||
      folded.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") != std::string::npos) {
    return InvalidInput("its name must be 1 to {} letters, digits and underscores", kMaxNameBytes);
  }
  if (FindCheck(table.properties, name) != table.properties.end())
    return InvalidInput("the table has a check of that name already");
  ARROW_ASSIGN_OR_RAISE(Translation translation, Translate(sql, Dialect::kDuckDb, *table.schema, nullptr));
  table.properties[std::string(kCheckPrefix) + folded] = std::move(translation.sql);
  return Status::OK();
}

Status AddGenerated(const std::string& name, const std::string& sql, const TableDefinition& table, RuleTexts& texts) {
  ARROW_ASSIGN_OR_RAISE(const int column, FindColumn(*table.schema, name));
  ARROW_ASSIGN_OR_RAISE(Translation translation,
                        Translate(sql, Dialect::kDuckDb, *table.schema, table.schema->field(column).get()));
  if (texts.generated.emplace(column, std::move(translation.sql)).second) return Status::OK();
  return InvalidInput("it has an expression already");
}

Status AddDefaults(const std::map<std::string, std::string>& defaults, TableDefinition& table) {
  if (defaults.empty()) return Status::OK();
  const auto physical = std::make_shared<PhysicalSchema>(table.schema);
  for (const auto& [name, sql] : defaults) {
    ARROW_ASSIGN_OR_RAISE(const int column, FindColumn(*table.schema, name));
    if (sql.empty()) continue;
    ARROW_RETURN_NOT_OK(CheckRulesAllow(table, {.kind = SchemaChange::Kind::kSetDefault, .path = {name}, .text = sql}));
    ARROW_RETURN_NOT_OK(EvaluateDefault(table, column, sql));
    if (!physical->defaults.emplace(column, sql).second)
      return InvalidInput("column {} is given two defaults", Quote(name));
  }
  table.physical = physical;
  return Status::OK();
}

// Whether one is the other, or lies within it.
bool Overlap(const std::vector<std::string>& a, const std::vector<std::string>& b) {
  const auto [in_a, in_b] = std::ranges::mismatch(a, b, SameName);
  return in_a == a.end() || in_b == b.end();
}

}  // namespace

Result<DefinitionPtr> DefineWithRules(const arrow::Schema& schema, const CreateOptions& options) {
  ARROW_ASSIGN_OR_RAISE(DefinitionPtr defined, DefineNewTable(schema, options));
  TableDefinition table = *defined;
  RuleTexts texts = RuleTextsOf(table);
  for (const auto& [name, sql] : options.generated) {
    ARROW_RETURN_NOT_OK(At("the generated column " + Quote(name), AddGenerated(name, sql, table, texts)));
  }
  table.rules = MakeRowRules(table, std::move(texts));
  ARROW_RETURN_NOT_OK(AddDefaults(options.defaults, table));
  ARROW_ASSIGN_OR_RAISE(defined, AddChecks(std::make_shared<const TableDefinition>(std::move(table)), options.checks));
  ARROW_RETURN_NOT_OK(CheckRulesApply(*defined));
  return defined;
}

Result<DefinitionPtr> AddChecks(const DefinitionPtr& table, const std::map<std::string, std::string>& checks) {
  if (checks.empty()) return table;
  TableDefinition changed = *table;
  for (const auto& [name, sql] : checks)
    ARROW_RETURN_NOT_OK(At("the check " + Quote(name), AddCheck(name, sql, changed)));
  return WithChecksOfProperties(std::move(changed));
}

Result<DefinitionPtr> DropChecks(const DefinitionPtr& table, const std::vector<std::string>& names) {
  if (names.empty()) return table;
  TableDefinition changed = *table;
  for (const std::string& name : names) {
    const auto check = FindCheck(changed.properties, name);
    if (check == changed.properties.end()) return InvalidInput("the table has no check {}", Quote(name));
    changed.properties.erase(check);
  }
  return WithChecksOfProperties(std::move(changed));
}

Status CheckRulesAllow(const TableDefinition& table, const SchemaChange& change) {
  using Kind = SchemaChange::Kind;
  if (change.kind == Kind::kAdd || change.path.empty()) return Status::OK();
  const std::string place = "cannot change " + Quote(fmt::to_string(fmt::join(change.path, ".")));
  for (const RuleText& rule : ListRules(table)) {
    const arrow::Field* const field = rule.generated < 0 ? nullptr : table.schema->field(rule.generated).get();
    if (field != nullptr && SameName(field->name(), change.path[0])) {
      if (change.kind == Kind::kDrop || change.kind == Kind::kRename) continue;
      return InvalidInput("{}: a generated column takes no other type, and no default", place);
    }
    if (change.kind == Kind::kSetDefault || rule.follows_column) continue;
    const Result<Translation> translation = Translate(rule.sql, Dialect::kSpark, *table.schema, field);
    if (!translation.ok()) {
      return Error(ErrorKind::kUnsupported, "{}: {} may read it: {}", place, rule.name, translation.status().message());
    }
    if (std::ranges::any_of(translation->paths, [&](const auto& path) { return Overlap(path, change.path); })) {
      return InvalidInput("{}: {} reads it", place, rule.name);
    }
  }
  return Status::OK();
}

}  // namespace lechwe
