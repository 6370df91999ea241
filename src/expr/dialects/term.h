// The parts of an expression, once they are translated. Private to this folder, whose exceptions end in Translate.
#pragma once

#include <arrow/type.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "expr/dialects/translate.h"
#include "lechwe/value.h"
#include "schema/types.h"

namespace lechwe::dialects {

using TypePtr = std::shared_ptr<arrow::DataType>;

struct Refusal : std::runtime_error {
  using std::runtime_error::runtime_error;
};
[[noreturn]] void Refuse(const std::string& what, std::string_view advice = "");

// From the tightest to the loosest.
enum class Binds : uint8_t { kAtom, kSign, kProduct, kSum, kComparison, kNot, kAnd, kOr };

struct Term {
  arrow::Type::type id() const { return type->id(); }
  // The text, as an operand of an operator.
  std::string Within(Binds outer) const { return binds < outer ? text : '(' + text + ')'; }
  std::optional<int64_t> integer() const;
  const std::string* string() const { return std::get_if<std::string>(&constant); }

  std::string text;
  TypePtr type;  // The one that Spark gives it, except that a computed decimal may have fewer digits there.
  Binds binds = Binds::kAtom;
  Value constant;           // Set for literal integers, strings, dates and timestamps.
  bool whole = false;       // A number that has been rounded.
  bool exact_type = false;  // Of a decimal.
  bool may_fail = false;
};
using Terms = std::vector<Term>;

bool IsInteger(const Term& term);
bool IsNumber(const Term& term);
bool IsTime(const Term& term);
TypePtr Instant();
TypePtr Zoneless();

// With each `quote` within it doubled.
std::string Quoted(std::string_view text, char quote);
// "f(a, b)".
std::string CallText(std::string_view function, std::span<const Term> arguments);
[[noreturn]] void RefuseTypes(std::string_view what, std::span<const Term> arguments);

// Each method takes what an expression in one dialect says, and gives the term in the other. They throw a Refusal.
class Translator {
 public:
  Translator(Dialect from, bool for_generated) : to_spark_(from == Dialect::kDuckDb), for_generated_(for_generated) {}

  // In casts.cc.
  Term String(const std::string& text) const;
  Term Cast(const Term& term, const TypePtr& to) const;
  // Converts the terms to the type that they are compared or chosen in, and gives it.
  TypePtr Unify(std::string_view what, std::span<Term> terms, bool compared = false) const;

  // In operators.cc.
  Term Compare(std::string_view sign, Term left, Term right) const;
  Term Connect(Binds connective, const Terms& terms) const;
  Term In(Terms terms, bool negated) const;
  // Conditions and results take turns, and the last is that of ELSE.
  Term Case(const Terms& terms) const;
  Term Arithmetic(const std::string& sign, Terms terms) const;
  Term Like(const Terms& terms, bool negated) const;

  // In functions.cc, and time_functions.cc.
  Term Call(const std::string& name, Terms arguments) const;

 private:
  std::string TypeText(const arrow::DataType& type) const;
  Term CastText(const std::string& text, const TypePtr& to) const;
  Term TimeConstant(const Term& term, const TypePtr& to) const;
  std::optional<Term> CastNumber(const Term& term, const TypePtr& to) const;
  std::optional<Term> CastTime(const Term& term, const TypePtr& to) const;
  TypePtr CommonNumber(std::span<const Term> terms, bool compared) const;
  // The same, for a conversion that both dialects make unasked.
  Term Coerce(const Term& term, const TypePtr& to) const;
  // For DuckDB: the term, but an error in the rows that meet the condition.
  Term FailingIf(const std::string& condition, const std::string& message, const Term& term) const;
  Term InCommonEra(const Term& time) const;

  Term Divide(const std::string& sign, Terms terms) const;
  Term DecimalArithmetic(const std::string& sign, Terms terms) const;

  std::optional<Term> CallOnNumbers(const std::string& name, const Terms& arguments) const;
  std::optional<Term> CallOnStrings(const std::string& name, Terms arguments) const;
  std::optional<Term> CallOnTimes(const std::string& name, const Terms& arguments) const;
  std::optional<Term> TimeField(std::string field, const Term& time) const;
  std::optional<Term> Truncate(const std::string& name, const std::string& given_unit, const Term& time) const;
  Term FormatTime(const Term& time, const std::string& pattern) const;

  bool to_spark_;
  bool for_generated_;  // Delta lets such a column have fewer functions than a check.
};

// The digits of an integer or a decimal. Spark gives a literal beside a decimal only as many as it needs.
struct Digits {
  int before;
  int after;
};
Digits DigitsOf(const Term& term, bool literal_is_short);
inline constexpr int kMostDigits = 38;

}  // namespace lechwe::dialects
