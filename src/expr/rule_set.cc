#include "expr/rule_set.h"

#include <arrow/array/array_primitive.h>
#include <arrow/array/builder_primitive.h>
#include <arrow/array/concatenate.h>
#include <arrow/array/util.h>
#include <arrow/compute/api_vector.h>
#include <arrow/record_batch.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>
#include <utility>

#include "expr/dialects/translate.h"
#include "schema/names.h"
#include "schema/row_rules.h"
#include "schema/value.h"

namespace lechwe {
namespace {

using ArrayPtr = std::shared_ptr<arrow::Array>;
using Flags = std::shared_ptr<arrow::BooleanArray>;

// As a translation for DuckDB takes them. It also spares each row a lookup of its zone.
arrow::FieldVector WithoutZones(arrow::FieldVector fields) {
  for (auto& field : fields) {
    if (field->type()->id() == arrow::Type::TIMESTAMP)
      field = field->WithType(arrow::timestamp(arrow::TimeUnit::MICRO));
    if (field->type()->id() == arrow::Type::STRUCT)
      field = field->WithType(arrow::struct_(WithoutZones(field->type()->fields())));
  }
  return fields;
}

bool IsSet(const Flags& flags, int64_t row) { return flags && flags->Value(row); }

// One rule at work on one batch.
class Application {
 public:
  Application(const TableDefinition& table, const RuleSet::Rule& rule, ConformedBatch& rows,
              const RuleSet::DescribeRow& describe)
      : table_(table), rule_(rule), rows_(rows), describe_(describe) {}

  Status Run() {
    const std::vector<int>& read = rule_.formula.columns();
    if (std::ranges::any_of(read, [&](int column) { return !rows_.columns[column]; })) return Status::OK();
    ARROW_RETURN_NOT_OK(ChooseRows());
    const int64_t count = chosen_ ? chosen_->length() : rows_.rows;
    if (count == 0) return Status::OK();
    arrow::FieldVector fields;
    arrow::ArrayVector columns;
    for (const int column : read) {
      fields.push_back(table_.schema->field(column));
      ARROW_ASSIGN_OR_RAISE(columns.emplace_back(), Chosen(rows_.columns[column]));
    }
    const auto batch = arrow::RecordBatch::Make(arrow::schema(std::move(fields)), count, std::move(columns));
    const Result<ArrayPtr> values = Compute(*batch);
    if (!values.ok()) return Blame(*batch, values.status());
    if (rule_.generated < 0) return CheckAllTrue(static_cast<const arrow::BooleanArray&>(**values));
    ARROW_RETURN_NOT_OK(CheckGiven(**values));
    return Store(*values);
  }

 private:
  int64_t RowOf(int64_t place) const { return chosen_ ? chosen_->Value(place) : place; }
  Result<ArrayPtr> Chosen(const ArrayPtr& all) const { return chosen_ ? arrow::compute::Take(*all, *chosen_) : all; }
  bool Has(int column, int64_t row) const { return rows_.columns[column] && !IsSet(rows_.absent[column], row); }

  Status ChooseRows() {
    std::vector<Flags> left_out{rows_.deletes};
    for (const int column : rule_.formula.columns()) left_out.push_back(rows_.absent[column]);
    std::erase(left_out, nullptr);
    if (left_out.empty()) return Status::OK();
    arrow::Int64Builder chosen;
    ARROW_RETURN_NOT_OK(chosen.Reserve(rows_.rows));
    for (int64_t row = 0; row < rows_.rows; ++row) {
      if (std::ranges::none_of(left_out, [&](const Flags& flags) { return flags->Value(row); }))
        chosen.UnsafeAppend(row);
    }
    return chosen.Finish(&chosen_);
  }

  Result<ArrayPtr> Compute(const arrow::RecordBatch& batch) const {
    ARROW_ASSIGN_OR_RAISE(ArrayPtr values, rule_.formula.Evaluate(batch));
    if (rule_.generated >= 0) ARROW_RETURN_NOT_OK(CheckComputed(table_, rule_.generated, values));
    return values;
  }

  // DuckDB does not say which row it failed on, so the batch is halved until one is left.
  Status Blame(const arrow::RecordBatch& batch, const Status& failure) const {
    if (!Is(failure, ErrorKind::kInvalidInput)) return failure;
    int64_t first = 0;
    for (int64_t count = batch.num_rows(); count > 1;) {
      const int64_t half = count / 2;
      const bool in_first = !Compute(*batch.Slice(first, half)).ok();
      first += in_first ? 0 : half;
      count = in_first ? half : count - half;
    }
    const Status own = Compute(*batch.Slice(first, 1)).status();
    return own.ok() ? At(rule_.name, failure) : Refuse(RowOf(first), "cannot be computed", ": " + own.message());
  }

  Status CheckAllTrue(const arrow::BooleanArray& outcomes) const {
    if (outcomes.true_count() == outcomes.length()) return Status::OK();
    int64_t place = 0;
    while (outcomes.IsValid(place) && outcomes.Value(place)) ++place;
    return Refuse(RowOf(place), "fails",
                  outcomes.IsNull(place) ? "; in Delta Lake, a check that gives NULL fails" : "");
  }

  Status CheckGiven(const arrow::Array& computed) const {
    if (!rows_.columns[rule_.generated]) return Status::OK();
    const auto options = arrow::EqualOptions::Defaults().nans_equal(true);
    ARROW_ASSIGN_OR_RAISE(const ArrayPtr given, Chosen(rows_.columns[rule_.generated]));
    if (given->Equals(computed, options)) return Status::OK();
    for (int64_t place = 0; place < computed.length(); ++place) {
      if (!Has(rule_.generated, RowOf(place)) || given->RangeEquals(place, place + 1, place, computed, options))
        continue;
      return Refuse(RowOf(place), "is " + Show(computed, place), ", but the row has " + Show(*given, place));
    }
    return Status::OK();
  }

  // The rows that were not chosen keep what they have, which may be nothing.
  Status Store(const ArrayPtr& computed) {
    ArrayPtr& column = rows_.columns[rule_.generated];
    if (!chosen_) {
      column = computed;
      rows_.absent[rule_.generated] = nullptr;
      return Status::OK();
    }
    arrow::Int64Builder places;
    arrow::BooleanBuilder absent;
    ARROW_RETURN_NOT_OK(places.Reserve(rows_.rows) & absent.Reserve(rows_.rows));
    for (int64_t row = 0, next = 0; row < rows_.rows; ++row) {
      const bool is_computed = next < chosen_->length() && chosen_->Value(next) == row;
      const bool is_given = Has(rule_.generated, row);
      is_computed || is_given ? places.UnsafeAppend(is_computed ? next++ : computed->length() + row)
                              : places.UnsafeAppendNull();
      absent.UnsafeAppend(!is_computed && !is_given && !IsSet(rows_.deletes, row));
    }
    ARROW_ASSIGN_OR_RAISE(const ArrayPtr both, column ? arrow::Concatenate({computed, column}) : computed);
    ARROW_ASSIGN_OR_RAISE(const ArrayPtr indices, places.Finish());
    ARROW_ASSIGN_OR_RAISE(column, arrow::compute::Take(*both, *indices));
    Flags& flags = rows_.absent[rule_.generated];
    ARROW_RETURN_NOT_OK(absent.Finish(&flags));
    if (flags->true_count() == 0) flags = nullptr;
    return Status::OK();
  }

  static std::string Show(const arrow::Array& values, int64_t row) {
    return DescribeValue(ValueAt(values, row).ValueOr(Value()), values.type());
  }

  Status Refuse(int64_t row, const std::string& verdict, const std::string& detail) const {
    std::vector<int> columns = table_.key;
    std::ranges::copy_if(rule_.formula.columns(), std::back_inserter(columns),
                         [&](int column) { return std::ranges::count(table_.key, column) == 0; });
    std::vector<std::string> values;
    values.reserve(columns.size());
    for (const int column : columns)
      values.push_back(table_.schema->field(column)->name() + " = " + Show(*rows_.columns[column], row));
    return InvalidInput("{}: {} {}{}{}{}", describe_(row), rule_.name, verdict, values.empty() ? "" : " for ",
                        fmt::to_string(fmt::join(values, ", ")), detail);
  }

  const TableDefinition& table_;
  const RuleSet::Rule& rule_;
  ConformedBatch& rows_;
  const RuleSet::DescribeRow& describe_;
  std::shared_ptr<arrow::Int64Array> chosen_;  // The rows that the rule applies to. Null for all.
};

Result<Formula> CompileRule(const TableDefinition& table, const RuleText& rule, const arrow::Schema& zoneless) {
  const arrow::Field* const field = rule.generated < 0 ? nullptr : table.schema->field(rule.generated).get();
  if (field != nullptr && (rule.generated == table.order || std::ranges::count(table.key, rule.generated) > 0)) {
    return InvalidInput("a key or an order value must come with its row");
  }
  ARROW_ASSIGN_OR_RAISE(const Translation translation, Translate(rule.sql, Dialect::kSpark, *table.schema, field));
  ARROW_ASSIGN_OR_RAISE(Formula formula,
                        Formula::Parse(translation.sql, zoneless, field != nullptr ? field->type() : arrow::boolean()));
  for (const int column : formula.columns()) {
    if (field != nullptr && IsGenerated(table, column))
      return InvalidInput("it reads {}, which is generated itself", Quote(table.schema->field(column)->name()));
  }
  return formula;
}

}  // namespace

std::vector<RuleText> ListRules(const TableDefinition& table) {
  std::vector<RuleText> rules;
  const auto add = [&](std::string_view kind, const std::string& name, const std::string& sql, int generated) {
    constexpr size_t kShownBytes = 200;
    const bool shown = sql.size() <= kShownBytes;
    rules.push_back({fmt::format("the {} {}{}", kind, Quote(name), shown ? " (" + sql + ")" : ""), sql, generated});
  };
  const RuleTexts texts = RuleTextsOf(table);
  for (const auto& [column, sql] : texts.generated)
    add("generated column", table.schema->field(column)->name(), sql, column);
  for (const auto& [name, sql] : texts.checks) add("check", name, sql, -1);
  for (const auto& [field, sql] : texts.invariants) add("invariant of", field, sql, -1);
  for (const auto& [column, most] : texts.lengths) {
    const std::string& name = table.schema->field(column)->name();
    add("length limit of", name, fmt::format("{0} IS NULL OR length({0}) <= {1}", SparkName(name), most), -1);
    rules.back().follows_column = true;
  }
  return rules;
}

Result<const RuleSet*> RuleSet::Of(const TableDefinition& table) {
  const RowRules& rules = *table.rules;
  const std::scoped_lock lock(rules.mutex);
  if (!rules.compiled) {
    auto compiled = std::make_shared<RuleSet>();
    ARROW_RETURN_NOT_OK(compiled->Compile(table));
    rules.compiled = std::move(compiled);
  }
  return rules.compiled.get();
}

Status RuleSet::Compile(const TableDefinition& table) {
  const arrow::Schema zoneless(WithoutZones(table.schema->fields()));
  std::set<int> used(table.key.begin(), table.key.end());
  for (RuleText& text : ListRules(table)) {
    Result<Formula> formula = CompileRule(table, text, zoneless);
    if (Is(formula.status(), ErrorKind::kInternal)) return formula.status();
    if (!formula.ok())
      return Error(ErrorKind::kUnsupported, "cannot apply {}: {}", text.name, formula.status().message());
    used.insert(formula->columns().begin(), formula->columns().end());
    if (text.generated >= 0) used.insert(text.generated);
    rules_.push_back({std::move(text), *std::move(formula)});
  }
  columns_.assign(used.begin(), used.end());
  return Status::OK();
}

Status RuleSet::Apply(const TableDefinition& table, ConformedBatch& rows, const DescribeRow& describe) const {
  for (const Rule& rule : rules_) ARROW_RETURN_NOT_OK(Application(table, rule, rows, describe).Run());
  return Status::OK();
}

Status CheckRulesApply(const TableDefinition& table) {
  return table.rules ? RuleSet::Of(table).status() : Status::OK();
}

ConformedBatch NoColumns(const TableDefinition& table, int64_t rows) {
  const auto columns = static_cast<size_t>(table.schema->num_fields());
  return {.rows = rows, .columns = arrow::ArrayVector(columns), .absent = std::vector<Flags>(columns)};
}

}  // namespace lechwe
