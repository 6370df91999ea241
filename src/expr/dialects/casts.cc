// Constants, casts, and the conversions that operators make unasked.
#include <arrow/type_traits.h>
#include <fmt/format.h>

#include <algorithm>
#include <duckdb/common/types/timestamp.hpp>

#include "expr/dialects/term.h"
#include "schema/exact.h"
#include "schema/names.h"
#include "schema/time_partitions.h"
#include "schema/types.h"

namespace lechwe::dialects {
namespace {

using arrow::Type;

// Text that both read as the same floating-point number.
bool IsPlainReal(const std::string& text) {
  if (text == "NaN" || text == "Infinity" || text == "-Infinity") return true;
  return !text.empty() && text.find_first_not_of("0123456789.eE+-") == std::string::npos;
}

// Only then do the two agree on how it is written.
bool IsIsoDate(std::string_view text) { return text.size() >= 10 && text[4] == '-' && !text.starts_with("0000"); }

TypePtr CommonTime(std::span<const Term> terms) {
  TypePtr common;
  for (const Term& term : terms) {
    if (!IsTime(term) && term.string() == nullptr && term.id() != Type::NA) return nullptr;
    if (IsTime(term) && (!common || common->id() == Type::DATE32 || IsInstant(*term.type))) common = term.type;
  }
  return common;
}

}  // namespace

std::string Translator::TypeText(const arrow::DataType& type) const {
  if (type.id() == Type::TIMESTAMP) return to_spark_ && !IsInstant(type) ? "TIMESTAMP_NTZ" : "TIMESTAMP";
  if (arrow::is_nested(type.id()) || type.id() == Type::NA) Refuse("a value of the type " + TypeName(type));
  std::string name = TypeName(type);
  std::ranges::transform(name, name.begin(), [](char c) { return c >= 'a' && c <= 'z' ? c - 'a' + 'A' : c; });
  return name;
}

Term Translator::CastText(const std::string& text, const TypePtr& to) const {
  return {.text = fmt::format("CAST({} AS {})", text, TypeText(*to)), .type = to, .exact_type = true};
}

Term Translator::String(const std::string& text) const {
  if (text.find("${") != std::string::npos) Refuse("a string with ${ in it");  // Spark puts in a variable.
  if (!to_spark_) return {.text = Quoted(text, '\''), .type = arrow::utf8(), .constant = text};
  std::string quoted = "'";
  for (const char c : text) quoted += c == '\'' || c == '\\' ? std::string{'\\', c} : std::string{c};
  return {.text = quoted + '\'', .type = arrow::utf8(), .constant = text};
}

Term Translator::FailingIf(const std::string& condition, const std::string& message, const Term& term) const {
  return {fmt::format("CASE WHEN {} THEN error({}) ELSE {} END", condition, Quoted(message, '\''), term.text),
          term.type};
}

Term Translator::InCommonEra(const Term& time) const {
  return FailingIf(fmt::format("year({}) NOT BETWEEN 1 AND 9999", time.text),
                   "engines spell a date outside the years 1 to 9999 differently", time);
}

// Of a string or of another such constant. One without a zone is in UTC, which Spark is told.
Term Translator::TimeConstant(const Term& term, const TypePtr& to) const {
  int64_t micros = 0;
  if (const std::string* text = term.string()) {
    const std::optional<ParsedTime> time = IsIsoDate(*text) ? ParseTime(*text) : std::nullopt;
    if (!time || (time->has_offset && !IsInstant(*to)) || (to->id() == Type::DATE32 && text->size() > 10))
      Refuse(fmt::format("{} as a {}", Quote(*text), TypeName(*to)),
             "write it as in '2025-03-01' or '2025-03-01 12:00:00'");
    micros = time->micros;
  } else {
    micros = std::get<int64_t>(term.constant);
  }
  std::string text = duckdb::Timestamp::ToString(duckdb::timestamp_t(micros));
  if (text.find("BC") != std::string::npos) Refuse("a time before the year 1");
  if (to->id() == Type::DATE32) {
    text.resize(text.find(' '));
    micros -= (micros % kMicrosPerDay + kMicrosPerDay) % kMicrosPerDay;
  }
  return {.text = fmt::format("{} '{}{}'", TypeText(*to), text, to_spark_ && IsInstant(*to) ? "+00:00" : ""),
          .type = to,
          .constant = micros};
}

std::optional<Term> Translator::CastNumber(const Term& term, const TypePtr& to) const {
  const bool exact = !arrow::is_floating(term.id());
  if (arrow::is_signed_integer(to->id())) {
    if (term.whole || (exact && DigitsOf(term, false).after == 0)) {
      Term cast = CastText(term.text, to);
      cast.constant = term.constant;
      return cast;
    }
    if (to_spark_) Refuse("a cast from a fraction to an integer", "use floor or ceil first");  // DuckDB rounds.
    return CastText("trunc(" + term.text + ")", to);
  }
  if (arrow::is_floating(to->id())) {
    // DuckDB divides by a power of ten, which gives the nearest number only while both are exact.
    const bool by_text =
        !to_spark_ && term.id() == Type::DECIMAL128 &&
        (to->id() == Type::FLOAT || static_cast<const arrow::DecimalType&>(*term.type).precision() > 15);
    return CastText(by_text ? CastText(term.text, arrow::utf8()).text : term.text, to);
  }
  const bool same =
      to->id() == Type::DECIMAL128 ? exact : IsInteger(term) && (to->id() == Type::STRING || to->id() == Type::BOOL);
  return same ? std::optional(CastText(term.text, to)) : std::nullopt;
}

std::optional<Term> Translator::CastTime(const Term& term, const TypePtr& to) const {
  const bool from_instant = IsInstant(*term.type);
  if (to->id() == Type::DATE32 && from_instant && to_spark_) return Term{UtcDateSql(term.text), to};
  if (to->id() == Type::DATE32 || to->id() == Type::TIMESTAMP) {
    if (to_spark_ && from_instant != IsInstant(*to)) {
      Refuse(fmt::format("a {} as a {}", TypeName(*term.type), TypeName(*to)), "it depends on the session's time zone");
    }
    return CastText(term.text, to);
  }
  if (to->id() == Type::STRING && term.id() == Type::DATE32)
    return CastText((to_spark_ ? term : InCommonEra(term)).text, to);
  if (to->id() != Type::INT64 || !from_instant || to_spark_) return std::nullopt;
  return Term{fmt::format("(epoch_us({0}) // 1000000 - CAST(epoch_us({0}) % 1000000 < 0 AS BIGINT))", term.text), to};
}

Term Translator::Cast(const Term& term, const TypePtr& to) const {
  if (term.type->Equals(*to) && (term.id() != Type::DECIMAL128 || term.exact_type)) return term;
  const bool to_time = to->id() == Type::DATE32 || to->id() == Type::TIMESTAMP;
  const std::string* const text = term.string();
  if (to_time && (text != nullptr || (IsTime(term) && term.constant.index() != 0))) return TimeConstant(term, to);
  if (text != nullptr && to->id() == Type::BOOL && (*text == "t" || *text == "f")) {
    return {*text == "t" ? "true" : "false", to};  // As DuckDB's parser has these.
  }
  if (term.id() == Type::NA || (text != nullptr && arrow::is_floating(to->id()) && IsPlainReal(*text)) ||
      (term.id() == Type::BOOL && (arrow::is_signed_integer(to->id()) || to->id() == Type::STRING))) {
    return CastText(term.text, to);
  }
  const std::optional<Term> cast = IsNumber(term) ? CastNumber(term, to)
                                   : IsTime(term) ? CastTime(term, to)
                                                  : std::nullopt;
  if (!cast) Refuse(fmt::format("a cast from {} to {}", TypeName(*term.type), TypeName(*to)));
  return *cast;
}

Term Translator::Coerce(const Term& term, const TypePtr& to) const {
  if (term.type->Equals(*to)) return term;
  if (!to_spark_ || (!IsNumber(term) && term.id() != Type::NA) || to->id() == Type::FLOAT) return Cast(term, to);
  return {term.text, to, term.binds};
}

// Null if it depends on Spark's settings, or Spark would round.
TypePtr Translator::CommonNumber(std::span<const Term> terms, bool compared) const {
  const auto any = [&](Type::type id) { return std::ranges::count(terms, id, &Term::id) > 0; };
  if (any(Type::DOUBLE)) return arrow::float64();
  if (any(Type::FLOAT)) {
    if (to_spark_ ||
        std::ranges::all_of(terms, [](const Term& it) { return it.id() == Type::FLOAT || it.id() == Type::NA; }))
      return arrow::float32();
    // With an integer it is a float or a double, which compare alike only if a float can hold the integer.
    const auto fits = [](const Term& term) { return !IsInteger(term) || DigitsOf(term, true).before <= 7; };
    return std::ranges::none_of(terms, IsInteger) || (compared && std::ranges::all_of(terms, fits)) ? arrow::float64()
                                                                                                    : nullptr;
  }
  TypePtr widest = arrow::int8();
  Digits digits{};
  for (const Term& term : terms) {
    if (term.id() == Type::NA) continue;
    const Digits own = DigitsOf(term, compared);
    digits = {std::max(digits.before, own.before), std::max(digits.after, own.after)};
    if (term.type->byte_width() > widest->byte_width()) widest = term.type;
  }
  if (!any(Type::DECIMAL128)) return widest;
  return digits.before + digits.after > kMostDigits ? nullptr
                                                    : arrow::decimal128(digits.before + digits.after, digits.after);
}

TypePtr Translator::Unify(std::string_view what, std::span<Term> terms, bool compared) const {
  const auto typed = std::ranges::find_if(terms, [](const Term& term) { return term.id() != Type::NA; });
  if (typed == terms.end()) return arrow::null();
  const auto all = [&](const auto& test) {
    return std::ranges::all_of(terms, [&](const Term& term) { return term.id() == Type::NA || test(term); });
  };
  TypePtr common = all([&](const Term& term) { return term.type->Equals(*typed->type); }) ? typed->type
                   : all(IsNumber) ? CommonNumber(terms, compared)
                                   : CommonTime(terms);
  if (!common || arrow::is_nested(common->id())) RefuseTypes(what, terms);
  for (Term& term : terms) term = Coerce(term, common);
  return common;
}

}  // namespace lechwe::dialects
