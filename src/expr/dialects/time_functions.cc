// The functions of dates and timestamps. What is written for Spark does not depend on the session's time zone, and what
// Spark has written is read as by a session in UTC.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>
#include <utility>

#include "expr/dialects/term.h"
#include "schema/names.h"

namespace lechwe::dialects {
namespace {

using arrow::Type;

struct Specifier {
  std::string_view duckdb;
  std::string_view spark;
  bool of_date;
};
constexpr auto kSpecifiers = std::to_array<Specifier>({{"%Y", "yyyy", true},
                                                       {"%m", "MM", true},
                                                       {"%d", "dd", true},
                                                       {"%H", "HH", false},
                                                       {"%M", "mm", false},
                                                       {"%S", "ss", false}});

}  // namespace

std::optional<Term> Translator::CallOnTimes(const std::string& name, const Terms& arguments) const {
  const Term& first = arguments[0];
  if (arguments.size() == 1)
    return name == "to_date" && !to_spark_ ? Cast(first, arrow::date32()) : TimeField(name, first);
  if (arguments.size() != 2) return std::nullopt;
  const Term& second = arguments[1];
  if (const std::string* word = first.string()) {
    if (name == "date_trunc") return Truncate(name, *word, second);
    // Spark's seconds have their fraction here.
    if (name == "date_part" && (to_spark_ || !SameName(*word, "second"))) return TimeField(FoldCase(*word), second);
  } else if (const std::string* detail = second.string()) {
    if (name == "trunc" && !to_spark_) return Truncate(name, *detail, first);
    if (name == (to_spark_ ? "strftime" : "date_format")) return FormatTime(first, *detail);
  }
  if (to_spark_ || !IsTime(first)) return std::nullopt;
  const Term date = Cast(first, arrow::date32());
  if (name == "date_add" || name == "date_sub") return Arithmetic(name == "date_add" ? "+" : "-", {date, second});
  if (name != "datediff") return std::nullopt;
  return CastText(date.Within(Binds::kSum) + " - " + Cast(second, arrow::date32()).Within(Binds::kSum), arrow::int32());
}

std::optional<Term> Translator::TimeField(std::string field, const Term& time) const {
  // In seconds: the period within which the field counts, and its unit.
  static const std::map<std::string, std::pair<int, int>> kOfDay{
      {"hour", {86'400, 3600}}, {"minute", {3600, 60}}, {"second", {60, 1}}};
  if (field == "dayofmonth") field = "day";
  const auto of_day = kOfDay.find(field);
  const bool of_date =
      field == "year" || field == "quarter" || field == "month" || field == "day" || field == "dayofyear";
  if (!of_date && (of_day == kOfDay.end() || time.id() != Type::TIMESTAMP)) return std::nullopt;
  if (!to_spark_) return CastText(CallText(field, {&time, 1}), arrow::int32());
  if (of_date) return Term{fmt::format("{}({})", field, Cast(time, arrow::date32()).text), arrow::int32()};
  if (!IsInstant(*time.type)) return Term{CallText(field, {&time, 1}), arrow::int32()};
  return CastText(
      fmt::format("pmod(CAST({} AS BIGINT), {}) DIV {}", time.text, of_day->second.first, of_day->second.second),
      arrow::int32());
}

std::optional<Term> Translator::Truncate(const std::string& name, const std::string& given_unit,
                                         const Term& time) const {
  static const std::map<std::string, std::string> kSparkUnits{
      {"yyyy", "year"}, {"yy", "year"}, {"mm", "month"}, {"mon", "month"}, {"dd", "day"}};
  std::string unit = FoldCase(given_unit);
  if (!to_spark_ && kSparkUnits.contains(unit)) unit = kSparkUnits.at(unit);
  const bool of_days = unit == "year" || unit == "quarter" || unit == "month" || unit == "week";
  if (to_spark_) {
    // Spark's date_trunc goes by the session's zone, and its trunc, which takes a date, does not.
    const Term date = Cast(time, arrow::date32());
    if (of_days) return CastText(fmt::format("trunc({}, '{}')", date.text, unit), Zoneless());
    if (unit == "day") return CastText(date.text, Zoneless());
  } else if (of_days ||
             (name == "date_trunc" && (unit == "day" || unit == "hour" || unit == "minute" || unit == "second"))) {
    return CastText(fmt::format("date_trunc('{}', {})", unit, time.text),
                    name == "trunc" ? arrow::date32() : Instant());
  }
  Refuse(name + " to " + Quote(given_unit));
}

Term Translator::FormatTime(const Term& time, const std::string& pattern) const {
  std::string translated;
  for (std::string_view rest = pattern; !rest.empty();) {
    if (std::string_view("-/:. _").find(rest[0]) != std::string_view::npos) {
      translated += rest[0];
      rest.remove_prefix(1);
      continue;
    }
    // In Spark, how often a letter is repeated decides what it means.
    const std::string_view given = rest.substr(0, to_spark_ ? 2 : rest.find_first_not_of(rest[0]));
    const auto* known = std::ranges::find(kSpecifiers, given, to_spark_ ? &Specifier::duckdb : &Specifier::spark);
    if (known == kSpecifiers.end() || (to_spark_ && (!known->of_date || translated.ends_with(known->spark))))
      Refuse(fmt::format("{} in the pattern {}", Quote(given), Quote(pattern)));
    translated += to_spark_ ? known->spark : known->duckdb;
    rest.remove_prefix(given.size());
  }
  const Terms arguments{to_spark_ ? Cast(time, arrow::date32()) : InCommonEra(time), String(translated)};
  return {CallText(to_spark_ ? "date_format" : "strftime", arguments), arrow::utf8()};
}

}  // namespace lechwe::dialects
