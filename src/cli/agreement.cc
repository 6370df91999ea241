#include "cli/agreement.h"

#include <arrow/type.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "cli/values.h"
#include "expr/dialects/translate.h"
#include "expr/schema_text.h"
#include "format/formats.h"
#include "schema/definition.h"
#include "schema/names.h"
#include "schema/time_partitions.h"
#include "schema/value.h"

namespace lechwe::cli {
namespace {

Status Disagreement(std::string_view option, const TableInfo& info, std::string_view actual) {
  return InvalidInput("{} disagrees with the table at {}, {}", option, info.location, actual);
}

// The table may have more ranges, since they can be added.
Status CheckRangesAgree(std::vector<TabletRange> ranges, const TableInfo& info) {
  if (ranges.empty()) return Status::OK();
  if (info.range_by.empty()) return Disagreement("--range", info, "which has no ranges");
  ARROW_RETURN_NOT_OK(UnescapeBounds(*info.schema, info.range_by, ranges));
  ARROW_ASSIGN_OR_RAISE(const int column, FindColumn(*info.schema, info.range_by));
  for (const TabletRange& range : ranges) {
    ARROW_ASSIGN_OR_RAISE(const Value from, ConformValue(range.from, info.schema->field(column)->type()));
    ARROW_ASSIGN_OR_RAISE(const Value to, ConformValue(range.to, info.schema->field(column)->type()));
    if (std::ranges::none_of(info.ranges, [&](const TabletRange& it) { return it.from == from && it.to == to; })) {
      return Disagreement("--range", info, "whose ranges lechwe info lists; lechwe alter changes them");
    }
  }
  return Status::OK();
}

// Puts the name of its generated column in the place of "day(ts)" and its like, and adds that column to `fields`.
Status NameTimeColumns(const TableInfo& info, CreateOptions& options, arrow::FieldVector& fields) {
  for (std::string& name : options.partition_by) {
    ARROW_ASSIGN_OR_RAISE(const std::optional<TimeColumn> column, ParseTimeColumn(*info.schema, name));
    if (!column || !info.generated.contains(column->field->name())) continue;
    name = column->field->name();
    fields.push_back(column->field);
  }
  return Status::OK();
}

// The table may have more checks, since they can be added.
Status CheckRulesAgree(const CreateOptions& options, const TableInfo& info) {
  const auto agrees = [&](const std::map<std::string, std::string>& stored, const std::string& name,
                          const std::string& sql, const arrow::Field* generated) {
    const Result<Translation> wanted = Translate(sql, Dialect::kDuckDb, *info.schema, generated);
    return wanted.ok() && stored.contains(name) && stored.at(name) == wanted->sql;
  };
  for (const auto& [name, sql] : options.checks) {
    if (!agrees(info.checks, FoldCase(name), sql, nullptr))
      return Disagreement("the check " + Quote(name), info,
                          "whose checks lechwe info lists; lechwe alter changes them");
  }
  for (const auto& [name, sql] : options.generated) {
    ARROW_ASSIGN_OR_RAISE(const int column, FindColumn(*info.schema, name));
    const arrow::Field& field = *info.schema->field(column);
    if (!agrees(info.generated, field.name(), sql, &field))
      return Disagreement("--schema", info, "whose generated columns lechwe info lists");
  }
  return Status::OK();
}

Status CheckLayoutAgrees(const CreateOptions& options, const TableInfo& info) {
  if (!options.partition_by.empty() && !std::ranges::equal(options.partition_by, info.partition_by, SameName)) {
    return Disagreement("--partition-by", info,
                        info.partition_by.empty()
                            ? "which has no partitions"
                            : fmt::format("which is partitioned by {}", fmt::join(info.partition_by, ",")));
  }
  const std::string buckets =
      info.buckets == 0 ? "which has no buckets"
                        : fmt::format("which has {} buckets by {}", info.buckets, fmt::join(info.bucket_by, ","));
  if (options.buckets != 0 && options.buckets != info.buckets) return Disagreement("--buckets", info, buckets);
  if (!options.bucket_by.empty() && !std::ranges::is_permutation(options.bucket_by, info.bucket_by, SameName)) {
    return Disagreement("--bucket-by", info, buckets);
  }
  if (!options.range_by.empty() && !SameName(options.range_by, info.range_by)) {
    return Disagreement("--range-by", info,
                        info.range_by.empty() ? "which has no ranges" : "whose ranges are of " + info.range_by);
  }
  return CheckRangesAgree(options.ranges, info);
}

}  // namespace

Status CheckAgreement(const NewTable& wanted, const Table& table) {
  CreateOptions options = wanted.options;
  // The other options need --key.
  if (options.key.empty() && !options.mode && !wanted.format) return Status::OK();
  ARROW_ASSIGN_OR_RAISE(const TableInfo info, table.Info());
  const auto disagree = [&](std::string_view option, std::string_view actual) {
    return Disagreement(option, info, actual);
  };
  if (wanted.format && TraitsOf(*wanted.format).name != info.format) {
    return disagree("--format", fmt::format("whose format is {}; lechwe convert makes a copy in another", info.format));
  }
  if (options.mode && options.mode != info.mode) {
    return disagree("--mode",
                    fmt::format("whose mode is {}; lechwe alter or lechwe convert changes it", NameOf(info.mode)));
  }
  if (!options.key.empty() && !std::ranges::equal(options.key, info.key, SameName)) {
    return disagree("--key",
                    info.key.empty() ? "which has no key" : fmt::format("whose key is {}", fmt::join(info.key, ",")));
  }
  if (!options.order_by.empty() && !SameName(options.order_by, info.order_by)) {
    return disagree("--order-by",
                    info.order_by.empty() ? "which has no order column" : "which is ordered by " + info.order_by);
  }
  arrow::FieldVector fields;
  if (!wanted.schema.empty()) {
    ARROW_ASSIGN_OR_RAISE(const auto schema, ParseSchema(wanted.schema, &options));
    fields = schema->fields();
  }
  ARROW_RETURN_NOT_OK(NameTimeColumns(info, options, fields));
  ARROW_RETURN_NOT_OK(CheckLayoutAgrees(options, info));
  for (const auto& [name, value] : options.properties) {
    const auto found = info.properties.find(name);
    if (found == info.properties.end()) return disagree("--set", "which does not set " + name);
    if (found->second != value) return disagree("--set", fmt::format("which has {}={}", name, found->second));
  }
  const bool same =
      wanted.schema.empty() || std::ranges::equal(fields, info.schema->fields(), [](const auto& a, const auto& b) {
        return SameName(a->name(), b->name()) && a->type()->Equals(b->type());
      });
  return same ? CheckRulesAgree(options, info) : disagree("--schema", "whose columns lechwe info lists");
}

}  // namespace lechwe::cli
