// Comparisons, logic, CASE, arithmetic and LIKE.
#include <arrow/type_traits.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <utility>

#include "expr/dialects/term.h"
#include "schema/names.h"

namespace lechwe::dialects {
namespace {

using arrow::Type;

Term Infix(const Term& left, std::string_view sign, const Term& right, Binds binds, TypePtr type) {
  const bool chains = left.binds == binds && binds != Binds::kComparison;
  return {fmt::format("{} {} {}", chains ? left.text : left.Within(binds), sign, right.Within(binds)), std::move(type),
          binds};
}

Binds BindsOf(const std::string& sign) { return sign == "+" || sign == "-" ? Binds::kSum : Binds::kProduct; }

void RequireCondition(std::string_view what, const Term& term) {
  if (term.id() != Type::BOOL && term.id() != Type::NA) RefuseTypes(what, {&term, 1});
}

}  // namespace

Term Translator::Compare(std::string_view sign, Term left, Term right) const {
  std::array terms{std::move(left), std::move(right)};
  Unify(fmt::format("'{}'", sign), terms, /*compared=*/true);
  return Infix(terms[0], sign, terms[1], Binds::kComparison, arrow::boolean());
}

Term Translator::Connect(Binds connective, const Terms& terms) const {
  for (const Term& term : terms) RequireCondition("AND, OR or NOT", term);
  if (connective == Binds::kNot) return {"NOT " + terms[0].Within(Binds::kSign), arrow::boolean(), connective};
  const bool is_and = connective == Binds::kAnd;
  Term all = terms[0];
  for (const Term& term : std::span(terms).subspan(1))
    all = Infix(all, is_and ? "AND" : "OR", term, connective, arrow::boolean());
  if (to_spark_ || std::ranges::none_of(std::span(terms).subspan(1), &Term::may_fail)) return all;

  // Spark goes no further than the first term that settles it, as in "n = 0 OR total / n > 1".
  std::string text = "CASE";
  for (const Term& term : std::span(terms).first(terms.size() - 1)) {
    text += fmt::format(" WHEN {}{} THEN {}", is_and ? "NOT " : "", term.Within(Binds::kNot), !is_and);
  }
  return {text + " ELSE " + all.text + " END", arrow::boolean()};
}

Term Translator::In(Terms terms, bool negated) const {
  // In a long list, Spark tells 0.0 from -0.0.
  if (const TypePtr type = Unify("IN", terms); arrow::is_floating(type->id()) || type->id() == Type::BOOL)
    RefuseTypes("IN", std::span(terms).first(1));
  return {terms[0].Within(Binds::kComparison) + CallText(negated ? " NOT IN " : " IN ", std::span(terms).subspan(1)),
          arrow::boolean(), Binds::kComparison};
}

Term Translator::Case(const Terms& terms) const {
  Terms results;
  for (size_t i = 1; i < terms.size(); i += 2) results.push_back(terms[i]);
  results.push_back(terms.back());
  const TypePtr type = Unify("CASE", results);
  std::string text = "CASE";
  for (size_t i = 0; i + 1 < results.size(); ++i) {
    RequireCondition("WHEN", terms[2 * i]);
    text += fmt::format(" WHEN {} THEN {}", terms[2 * i].text, results[i].text);
  }
  if (terms.back().id() != Type::NA) text += " ELSE " + results.back().text;
  return {text + " END", type};
}

Term Translator::Arithmetic(const std::string& sign, Terms terms) const {
  const std::string what = "'" + sign + "'";
  if (terms.size() == 1 && IsNumber(terms[0]) && sign == "+") return terms[0];
  if (terms.size() == 1 && IsNumber(terms[0]) && sign == "-")
    return {"-" + terms[0].Within(Binds::kSign), terms[0].type, Binds::kSign};
  if (terms.size() != 2) RefuseTypes(what, terms);
  if (terms[0].id() == Type::DATE32 && BindsOf(sign) == Binds::kSum) {
    if (terms[1].id() == Type::DATE32 && sign == "-" && to_spark_) return {CallText("datediff", terms), arrow::int32()};
    if (!IsInteger(terms[1]) || (terms[1].id() == Type::INT64)) RefuseTypes(what, terms);
    if (to_spark_) return {CallText(sign == "+" ? "date_add" : "date_sub", terms), arrow::date32()};
    return Infix(terms[0], sign, Cast(terms[1], arrow::int32()), Binds::kSum, arrow::date32());
  }
  if (!std::ranges::all_of(terms, IsNumber)) RefuseTypes(what, terms);
  if (sign == "/" || sign == "//" || sign == "%") return Divide(sign, std::move(terms));
  const auto is_real = [](const Term& term) { return arrow::is_floating(term.id()); };
  if (std::ranges::none_of(terms, is_real) && !std::ranges::all_of(terms, IsInteger))
    return DecimalArithmetic(sign, std::move(terms));
  const TypePtr type = Unify(what, terms);
  return Infix(terms[0], sign, terms[1], BindsOf(sign), type);
}

Term Translator::Divide(const std::string& sign, Terms terms) const {
  const std::string what = sign == "//" && !to_spark_ ? "DIV" : "'" + sign + "'";
  const auto any = [&](Type::type id) { return std::ranges::count(terms, id, &Term::id) > 0; };
  const bool never_zero = terms[1].integer().value_or(0) != 0;
  TypePtr type = arrow::float64();
  if (sign != "/") {
    if (!std::ranges::all_of(terms, IsInteger)) RefuseTypes(what, terms);
    type = sign == "//" ? arrow::int64() : Unify(what, terms);
  } else if (!any(Type::DOUBLE) && (any(Type::FLOAT) || any(Type::DECIMAL128))) {
    // DuckDB divides floats as floats and decimals as doubles, and Spark floats as doubles and decimals as decimals.
    if (any(Type::FLOAT) || !to_spark_) RefuseTypes(what, terms);
    terms[0] = Cast(terms[0], type);
  }
  if (to_spark_) return Infix(terms[0], sign == "//" ? "DIV" : sign, terms[1], Binds::kProduct, type);
  for (Term& term : terms) term = Cast(term, type);
  if (!never_zero) {
    terms[1] = FailingIf(fmt::format("{} = 0 AND {} IS NOT NULL", terms[1].Within(Binds::kComparison),
                                     terms[0].Within(Binds::kComparison)),
                         "division by zero", terms[1]);
  }
  return Infix(terms[0], sign, terms[1], Binds::kProduct, type);
}

Term Translator::DecimalArithmetic(const std::string& sign, Terms terms) const {
  const Digits a = DigitsOf(terms[0], true);
  const Digits b = DigitsOf(terms[1], true);
  const Digits result = sign == "*" ? Digits{a.before + b.before + 1, a.after + b.after}
                                    : Digits{std::max(a.before, b.before) + 1, std::max(a.after, b.after)};
  constexpr int kScaleThatSparkKeeps = 6;  // Beyond it, it rounds to make room.
  if (result.before + result.after > kMostDigits && result.after > kScaleThatSparkKeeps)
    RefuseTypes("'" + sign + "'", terms);
  const int precision = std::min(kMostDigits, result.before + result.after);
  const TypePtr type = arrow::decimal128(precision, result.after);
  if (to_spark_) return Infix(terms[0], sign, terms[1], BindsOf(sign), type);
  // DuckDB would keep to 64 bits if the operands do.
  for (Term& term : terms) term = CastText(term.text, arrow::decimal128(precision, DigitsOf(term, true).after));
  return CastText(Infix(terms[0], sign, terms[1], BindsOf(sign), type).text, type);
}

// Spark's patterns have a backslash for their escape unless they name another, and DuckDB's have none.
Term Translator::Like(const Terms& terms, bool negated) const {
  if (terms.size() < 2 || terms.size() > 3 || terms[0].id() != Type::STRING) RefuseTypes("LIKE", terms);
  const bool names_escape = terms.size() == 3;
  if (terms[1].string() == nullptr || terms.back().string() == nullptr ||
      (names_escape && terms[2].string()->size() != 1))
    Refuse("LIKE with a pattern or an escape that is not a plain string");
  const std::string& given = *terms[1].string();
  const bool has_escape = names_escape || !to_spark_;
  const char escape = names_escape ? terms[2].string()->front() : '\\';
  if (escape == '%' || escape == '_') Refuse("LIKE with a wildcard for its escape");
  std::string pattern;  // With a backslash for its escape.
  for (size_t i = 0; i < given.size(); ++i) {
    const bool escaped = has_escape && given[i] == escape;
    if (escaped) ++i;
    if (escaped && (i == given.size() || (given[i] != '%' && given[i] != '_' && given[i] != escape)))
      Refuse("the pattern " + Quote(given), "an escape must be followed by %, _ or itself");
    if (given[i] == '\\' || (escaped && given[i] != escape)) pattern += '\\';
    pattern += given[i];
  }
  Term like = Infix(terms[0], negated ? "NOT LIKE" : "LIKE", String(pattern), Binds::kComparison, arrow::boolean());
  if (!to_spark_ && pattern.find('\\') != std::string::npos) like.text += " ESCAPE '\\'";
  return like;
}

}  // namespace lechwe::dialects
