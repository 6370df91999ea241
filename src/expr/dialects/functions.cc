// The functions of any type, of numbers and of strings. A name is that of the dialect that is being read.
#include <arrow/type_traits.h>
#include <fmt/format.h>

#include <algorithm>
#include <initializer_list>
#include <utility>

#include "expr/dialects/term.h"

namespace lechwe::dialects {
namespace {

using arrow::Type;

// Spark's upper and lower go by a letter's neighbours and may give several letters, where DuckDB's give one for one.
// These are the letters for which that matters, and those whose case depends on the release of Unicode.
constexpr std::string_view kRecentLetters =
    R"(\x{19b}\x{264}\x{1c89}\x{1c8a}\x{2c2f}\x{2c5f}\x{a7c0}-\x{a7dc}\x{10570}-\x{105bc}\x{10d50}-\x{10d85}\x{16ea0}-\x{16edf})";
constexpr std::string_view kSpecialLower = R"(\x{130}\x{3a3})";
constexpr std::string_view kSpecialUpper =
    R"(\x{df}\x{149}\x{1f0}\x{390}\x{3b0}\x{587}\x{1e96}-\x{1e9a}\x{1f50}-\x{1ffc}\x{fb00}-\x{fb17})";

bool IsAny(const std::string& name, std::initializer_list<std::string_view> names) {
  return std::ranges::count(names, name) > 0;
}

bool IsString(const Term& term) { return term.id() == Type::STRING; }

bool IsCount(const Term& term, int64_t least) {
  constexpr int64_t kMost = 1 << 30;
  return term.id() == Type::INT32 && term.integer() >= least && term.integer() <= kMost;
}

// NULL if any of them is.
Term Concatenation(const Terms& strings) {
  std::string text;
  for (const Term& term : strings) text += (text.empty() ? "" : " || ") + term.Within(Binds::kSum);
  return {text, arrow::utf8(), Binds::kSum};
}

}  // namespace

Term Translator::Call(const std::string& name, Terms arguments) const {
  if (IsAny(name, {"+", "-", "*", "/", "//", "%"})) return Arithmetic(name, std::move(arguments));
  if (name == "mod") return Arithmetic("%", std::move(arguments));
  if (IsAny(name, {"~~", "!~~", "like_escape", "not_like_escape"}))
    return Like(arguments, name[0] == '!' || name[0] == 'n');
  const size_t count = arguments.size();
  // Among conditions it would bind more tightly here than in Spark.
  if (name == "<=>" && !to_spark_ && count == 2 && arguments[0].id() != Type::BOOL)
    return Compare("IS NOT DISTINCT FROM", arguments[0], arguments[1]);
  if (count >= 2 && (IsAny(name, {"coalesce", "greatest", "least"}) || (name == "nvl" && !to_spark_))) {
    const TypePtr type = Unify(name, arguments);
    return {CallText(name == "nvl" ? "coalesce" : name, arguments), type};
  }
  if (name == "nullif" && count == 2)
    return Case({Compare("=", arguments[0], arguments[1]), {"NULL", arrow::null()}, arguments[0]});

  std::optional<Term> call;
  if (count > 0) {
    call = std::ranges::any_of(arguments, IsTime) ? CallOnTimes(name, arguments)
           : IsNumber(arguments[0])               ? CallOnNumbers(name, arguments)
                                                  : CallOnStrings(name, arguments);
  }
  if (call) return *call;
  if (name.find("~~*") != std::string::npos) Refuse("ILIKE");
  RefuseTypes(name[0] >= 'a' && name[0] <= 'z' ? "the function " + name : "'" + name + "'", arguments);
}

std::optional<Term> Translator::CallOnNumbers(const std::string& name, const Terms& arguments) const {
  const Term& number = arguments[0];
  const size_t count = arguments.size();
  const bool is_decimal = number.id() == Type::DECIMAL128;
  if (name == "abs" && count == 1) return Term{CallText(name, arguments), number.type};
  if (name == "isnan" && count == 1 && arrow::is_floating(number.id())) {
    if (to_spark_) return Compare("=", number, Cast(String("NaN"), number.type));  // Spark's is false for NULL.
    return Term{"coalesce(" + CallText(name, arguments) + ", false)", arrow::boolean()};
  }
  if (name == "pmod" && !to_spark_ && count == 2 && IsInteger(number) && arguments[1].integer() > 0) {
    const Term rest = Arithmetic("%", arguments);
    return Case({Compare("<", rest, {"0", arrow::int32()}), Arithmetic("+", {rest, arguments[1]}), rest});
  }

  std::optional<Term> rounded;
  const bool to_whole = IsAny(name, {"floor", "ceil", "ceiling"}) && count == 1;
  if (to_whole && arrow::is_floating(number.id())) {
    // It is a BIGINT in Spark, and keeps its type in DuckDB.
    rounded = CastText(CallText(name, arguments), to_spark_ ? number.type : arrow::int64());
    rounded->whole = true;
  } else if (is_decimal &&
             (to_whole || (name == "round" && (count == 1 || (count == 2 && IsCount(arguments[1], 0)))))) {
    const Digits digits = DigitsOf(number, false);
    const auto scale = static_cast<int>(std::min<int64_t>(digits.after, count == 2 ? *arguments[1].integer() : 0));
    const TypePtr type = arrow::decimal128(std::min(kMostDigits, digits.before + 1 + scale), scale);
    rounded = to_spark_ ? Term{CallText(name, arguments), type} : CastText(CallText(name, arguments), type);
  }
  return rounded;
}

std::optional<Term> Translator::CallOnStrings(const std::string& name, Terms arguments) const {
  if (!IsString(arguments[0])) return std::nullopt;
  const size_t count = arguments.size();
  const auto text = [&](std::string_view function) { return Term{CallText(function, arguments), arrow::utf8()}; };
  const auto number = [&](std::string_view function) {
    return to_spark_ ? Term{CallText(function, arguments), arrow::int32()}
                     : CastText(CallText(function, arguments), arrow::int32());
  };
  if (IsAny(name, {"substring", "substr"}) && (count == 2 || (count == 3 && IsCount(arguments[2], 0)))) {
    if (!to_spark_ && arguments[1].integer() == 0) arguments[1] = {"1", arrow::int32(), Binds::kAtom, int64_t{1}};
    if (IsCount(arguments[1], 1)) return text("substring");
  }
  if (IsAny(name, {"left", "right"}) && count == 2 && IsCount(arguments[1], 0)) return text(name);
  if (IsAny(name, {"substring", "substr", "left", "right"}))
    Refuse(name + " with a position or a length that is computed or negative");

  // Both write an integer in the same way.
  for (Term& term : arguments) {
    if (IsInteger(term) && IsAny(name, {"||", "concat", "concat_ws"})) term = Cast(term, arrow::utf8());
  }
  if (!std::ranges::all_of(arguments, IsString)) return std::nullopt;
  if (name == "||" || (name == "concat" && !to_spark_)) return Concatenation(arguments);
  if (name == "concat") {  // DuckDB's skips a NULL.
    arguments.insert(arguments.begin(), String(""));
    return text("concat_ws");
  }
  if ((name == "concat_ws" && count >= 2) || (name == "replace" && count == 3)) return text(name);
  if (count == 2) {
    if (IsAny(name, {"instr", "strpos", "position"})) return number("instr");
    const bool starts = IsAny(name, {"starts_with", "startswith"});
    if (!starts && !IsAny(name, {"ends_with", "endswith", "contains"})) return std::nullopt;
    if (to_spark_ && for_generated_) Refuse(name + " in a generated column", "use LIKE");
    const std::string function =
        name == "contains" ? name : fmt::format("{}{}with", starts ? "starts" : "ends", to_spark_ ? "" : "_");
    return Term{CallText(function, arguments), arrow::boolean()};
  }
  if (count != 1) return std::nullopt;
  if (IsAny(name, {"length", "len", "char_length", "character_length"})) return number("length");
  if (name == (to_spark_ ? "strlen" : "octet_length")) return number(to_spark_ ? "octet_length" : "strlen");
  if (name == "md5") return text(name);
  if (IsAny(name, {"trim", "ltrim", "rtrim"})) {
    if (!to_spark_) arguments.push_back(String(" "));  // Or it would take other kinds of space too.
    return text(name);
  }
  const bool lower = IsAny(name, {"lower", "lcase"});
  if (!lower && !IsAny(name, {"upper", "ucase"})) return std::nullopt;
  Term changed = text(lower ? "lower" : "upper");
  if (to_spark_) return changed;
  return FailingIf(fmt::format("regexp_matches({}, '[{}{}]')", arguments[0].text, lower ? kSpecialLower : kSpecialUpper,
                               kRecentLetters),
                   "it has a letter whose case engines change differently", changed);
}

}  // namespace lechwe::dialects
