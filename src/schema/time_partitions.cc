#include "schema/time_partitions.h"

#include <arrow/type.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <utility>

#include "schema/exact.h"
#include "schema/names.h"
#include "schema/row_rules.h"
#include "schema/types.h"

namespace lechwe {
namespace {

using Holds = TimePartition::Holds;
using Period = TimePartition::Period;
using Micros = std::chrono::sys_time<std::chrono::microseconds>;

bool IsTime(const arrow::DataType& type) {
  return type.id() == arrow::Type::DATE32 || type.id() == arrow::Type::TIMESTAMP;
}

struct Form {
  std::string_view sql;  // Of the time, or of its date.
  Holds holds;
  Period period;
  bool zoned = false;  // Even for a source without a zone, since Spark makes an instant of it first.
};
constexpr auto kForms = std::to_array<Form>({
    {"{}", Holds::kStart, Period::kDay},
    {"trunc({}, 'month')", Holds::kStart, Period::kMonth},
    {"trunc({}, 'mm')", Holds::kStart, Period::kMonth},
    {"trunc({}, 'year')", Holds::kStart, Period::kYear},
    {"year({})", Holds::kYear, Period::kYear},
    {"month({})", Holds::kMonth, Period::kMonth},
    {"day({})", Holds::kDay, Period::kDay},
    {"dayofmonth({})", Holds::kDay, Period::kDay},
    {"hour({})", Holds::kHour, Period::kHour},
    {"date_trunc('year', {})", Holds::kStart, Period::kYear, true},
    {"date_trunc('month', {})", Holds::kStart, Period::kMonth, true},
    {"date_trunc('day', {})", Holds::kStart, Period::kDay, true},
    {"date_trunc('hour', {})", Holds::kStart, Period::kHour, true},
    {"date_format({}, 'yyyy-MM')", Holds::kStart, Period::kMonth, true},
    {"date_format({}, 'yyyy-MM-dd')", Holds::kStart, Period::kDay, true},
    {"date_format({}, 'yyyy-MM-dd-HH')", Holds::kStart, Period::kHour, true},
});

// The same for spellings that differ only in spaces, backticks and case. The case of a pattern matters.
std::string Squeeze(std::string_view sql) {
  std::string squeezed;
  char quote = 0;
  for (const char c : sql) {
    if (c == quote || (quote == 0 && (c == '`' || c == '\''))) quote = c == quote ? '\0' : c;
    if (c == '`' || (c == ' ' && quote == 0)) continue;
    squeezed += quote == '\'' && squeezed.starts_with("date_format(") ? c : FoldCase(c);
  }
  return squeezed;
}

std::optional<TimePartition> Match(const std::string& squeezed, int column, int source, const arrow::Field& field) {
  const std::string name = SparkName(field.name());
  if (squeezed.find(Squeeze(name)) == std::string::npos) return std::nullopt;
  const std::string utc = UtcDateSql(name);
  for (const std::string& time :
       {name, "CAST(" + name + " AS DATE)", "to_date(" + name + ")", "date(" + name + ")", utc}) {
    for (const Form& form : kForms) {
      // Of a date, an hour says nothing about the time.
      if ((form.period == Period::kHour && time != name) ||
          squeezed != Squeeze(fmt::format(fmt::runtime(form.sql), time)))
        continue;
      return TimePartition{column, source, form.holds, form.period,
                           form.zoned || (IsInstant(*field.type()) && time != utc)};
    }
  }
  return std::nullopt;
}

std::optional<Micros> StartIn(const Value& value, const arrow::DataType& type) {
  if (const auto* count = std::get_if<int64_t>(&value)) {
    constexpr int64_t kMostDays = 4'000'000;
    const int64_t unit = type.id() == arrow::Type::DATE32 ? kMicrosPerDay : 1;
    const int64_t most = kMostDays * (kMicrosPerDay / unit);
    if (!IsTime(type) || *count < -most || *count > most) return std::nullopt;
    return Micros(std::chrono::microseconds(*count * unit));
  }
  const auto* spelled = std::get_if<std::string>(&value);
  if (spelled == nullptr || spelled->starts_with("0")) return std::nullopt;  // It may be a year before Christ.
  std::string text = *spelled;
  if (text.size() == std::size("yyyy-MM") - 1) text += "-01";
  if (text.size() == std::size("yyyy-MM-dd-HH") - 1) text = text.substr(0, 10) + ' ' + text.substr(11) + ":00:00";
  const std::optional<ParsedTime> time = ParseTime(text);
  return time ? std::optional(Micros(std::chrono::microseconds(time->micros))) : std::nullopt;
}

struct Span {
  Micros start;
  Period period;
  bool zoned;
};

// The year, narrowed by as many of the month, the day and the hour as there are, in turn.
std::optional<Span> SpanOfFields(const std::vector<TimePartition>& parts, int source, const Statistics& statistics) {
  std::array<int, 4> fields{0, 1, 1, 0};
  constexpr std::array<int, 4> kMost{9999, 12, 31, 23};
  std::optional<Span> span;
  for (size_t i = 0; i < fields.size(); ++i) {
    const auto part = std::ranges::find_if(
        parts, [&](const TimePartition& it) { return it.source == source && it.holds == static_cast<Holds>(i); });
    const auto* number = part == parts.end() ? nullptr : std::get_if<int64_t>(&statistics.columns[part->column].min);
    if (number == nullptr || *number < 0 || *number > kMost[i] || (span && span->zoned != part->zoned)) break;
    fields[i] = static_cast<int>(*number);
    const std::chrono::year_month_day day = std::chrono::year(fields[0]) / fields[1] / fields[2];
    if (!day.ok()) break;
    span = Span{std::chrono::sys_days(day) + std::chrono::hours(fields[3]), part->period, part->zoned};
  }
  return span;
}

Micros EndOf(const Span& span) {
  using namespace std::chrono;
  if (span.period == Period::kHour) return span.start + hours(1);
  if (span.period == Period::kDay) return span.start + days(1);
  const bool is_year = span.period == Period::kYear;
  if (span.zoned) return span.start + days(is_year ? 366 : 31);  // It need not start on the first, in UTC.
  return sys_days(year_month_day(floor<days>(span.start)) + months(is_year ? 12 : 1));
}

void Bound(const Span& span, const arrow::DataType& type, ColumnStatistics& column) {
  if (column.min.index() != 0 || column.max.index() != 0) return;
  const std::chrono::days slack(span.zoned ? 1 : 0);  // No zone is further from UTC.
  const auto count = [&](Micros time) -> int64_t {
    if (type.id() == arrow::Type::TIMESTAMP) return time.time_since_epoch().count();
    return std::chrono::floor<std::chrono::days>(time).time_since_epoch().count();
  };
  column.min = count(span.start - slack);
  column.max = count(EndOf(span) + slack - std::chrono::microseconds(1));
}

}  // namespace

std::string UtcDateSql(std::string_view instant) {
  return fmt::format("date_add(DATE '1970-01-01', CAST(floor(CAST({} AS BIGINT) / 86400) AS INT))", instant);
}

Result<std::optional<TimeColumn>> ParseTimeColumn(const arrow::Schema& schema, std::string_view partition_by) {
  const size_t open = partition_by.find('(');
  if (open == std::string_view::npos || !partition_by.ends_with(')') || FindColumn(schema, partition_by).ok())
    return std::nullopt;
  const std::string unit = FoldCase(TrimSpaces(partition_by.substr(0, open)));
  if (unit != "day" && unit != "month" && unit != "year") {
    return Error(ErrorKind::kUnsupported,
                 "partitioning by {} is not supported; use day(), month() or year(), or name a generated column",
                 Quote(partition_by));
  }
  std::string_view name = TrimSpaces(partition_by.substr(open + 1, partition_by.size() - open - 2));
  if (name.size() > 2 && name.starts_with('"') && name.ends_with('"')) name = name.substr(1, name.size() - 2);
  ARROW_ASSIGN_OR_RAISE(const int source, FindColumn(schema, name));
  const arrow::Field& field = *schema.field(source);
  if (!IsTime(*field.type())) {
    return InvalidInput("{} needs a date or a timestamp, and column {} is {}", Quote(partition_by), Quote(field.name()),
                        TypeName(*field.type()));
  }
  const std::string time = SparkName(field.name());
  const std::string date = IsInstant(*field.type()) ? UtcDateSql(time) : "CAST(" + time + " AS DATE)";
  return TimeColumn{arrow::field(field.name() + '_' + unit, unit == "year" ? arrow::int32() : arrow::date32()),
                    unit == "day"     ? date
                    : unit == "month" ? "trunc(" + date + ", 'month')"
                                      : "year(" + date + ")"};
}

std::vector<TimePartition> FindTimePartitions(const TableDefinition& table,
                                              const std::map<int, std::string>& generated) {
  std::vector<TimePartition> parts;
  for (const int column : table.partition) {
    if (!generated.contains(column)) continue;
    const std::string squeezed = Squeeze(generated.at(column));
    for (int source = 0; source < table.schema->num_fields(); ++source) {
      const arrow::Field& field = *table.schema->field(source);
      if (!IsTime(*field.type())) continue;
      if (const auto part = Match(squeezed, column, source, field)) parts.push_back(*part);
    }
  }
  std::ranges::sort(parts, std::greater(), &TimePartition::period);  // The narrowest first.
  return parts;
}

void BoundTimesByPartition(const TableDefinition& table, Statistics& statistics) {
  if (!table.rules) return;
  const std::vector<TimePartition>& parts = table.rules->time_partitions;
  for (const TimePartition& part : parts) {
    std::optional<Span> span;
    if (part.holds != Holds::kStart) {
      span = SpanOfFields(parts, part.source, statistics);
    } else if (const auto start =
                   StartIn(statistics.columns[part.column].min, *table.schema->field(part.column)->type())) {
      span = Span{*start, part.period, part.zoned};
    }
    if (span) Bound(*span, *table.schema->field(part.source)->type(), statistics.columns[part.source]);
  }
}

}  // namespace lechwe
