#include "table/convert/target_definition.h"

#include <arrow/type.h>
#include <arrow/util/key_value_metadata.h>
#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "expr/define_rules.h"
#include "expr/rule_set.h"
#include "format/formats.h"
#include "schema/names.h"
#include "schema/physical.h"
#include "schema/row_rules.h"
#include "schema/settings.h"

namespace lechwe {
namespace {

bool HoldsVariant(const std::shared_ptr<arrow::Field>& field) {
  return (field->metadata() && field->metadata()->Contains(kVariantKey)) ||
         std::ranges::any_of(field->type()->fields(), HoldsVariant);
}

// Invariants and limits of length become checks, which is all that they are.
void AddChecksOf(const TableDefinition& source, Properties& properties) {
  const RuleTexts texts = RuleTextsOf(source);
  for (const auto& [name, sql] : texts.checks) properties[std::string(kCheckPrefix) + name] = sql;
  const std::vector<RuleText> rules = ListRules(source);
  int number = 0;
  for (const RuleText& rule : std::span(rules).subspan(texts.generated.size() + texts.checks.size())) {
    while (!properties.emplace(fmt::format("{}converted_{}", kCheckPrefix, ++number), rule.sql).second) {
    }
  }
}

}  // namespace

CreateOptions TargetOptions(const Snapshot& source, TableFormat source_format, const ConvertOptions& options,
                            std::vector<std::string>& left_behind) {
  const TableDefinition& table = *source.definition;
  const auto name_of = [&](int column) { return table.schema->field(column)->name(); };
  CreateOptions target{.properties = options.properties, .mode = options.mode, .format = options.format};
  std::ranges::transform(table.key, std::back_inserter(target.key), name_of);
  std::ranges::transform(table.partition, std::back_inserter(target.partition_by), name_of);
  if (table.order) target.order_by = name_of(*table.order);
  if (!target.mode && options.format == source_format)
    target.mode = source.copy_on_write ? Mode::kCopyOnWrite : Mode::kMergeOnRead;
  if (table.physical) {
    for (const auto& [column, sql] : table.physical->defaults) target.defaults[name_of(column)] = sql;
  }

  TableDefinition reread = table;
  const std::map<std::string, Status> invalid = ReadSettings(reread);
  for (const auto& [name, value] : table.properties) {
    if (IsCheckProperty(name) || options.properties.contains(name)) continue;
    const PropertyFate fate =
        invalid.contains(name) ? PropertyFate::kLeftBehind : FateOfProperty(name, value, options.format);
    if (fate == PropertyFate::kCarried) target.properties.emplace(name, value);
    if (fate == PropertyFate::kLeftBehind) left_behind.push_back(name);
  }
  return target;
}

Result<std::shared_ptr<const TableDefinition>> DefineTarget(const TableDefinition& source,
                                                            const CreateOptions& options) {
  for (int column = 0; column < source.schema->num_fields(); ++column) {
    if (!HoldsVariant(FileSchema(source).field(column))) continue;
    return Error(ErrorKind::kUnsupported, "column {} holds a variant, which a new table cannot have",
                 Quote(source.schema->field(column)->name()));
  }
  ARROW_ASSIGN_OR_RAISE(const auto plain, DefineWithRules(*source.schema, options));
  auto table = std::make_shared<TableDefinition>(*plain);
  AddChecksOf(source, table->properties);
  table->rules =
      MakeRowRules(*table, {.checks = ChecksIn(table->properties), .generated = RuleTextsOf(source).generated});
  ARROW_RETURN_NOT_OK(CheckRulesApply(*table));
  return table;
}

}  // namespace lechwe
