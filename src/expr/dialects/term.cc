#include "expr/dialects/term.h"

#include <arrow/type_traits.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "schema/types.h"

namespace lechwe::dialects {

void Refuse(const std::string& what, std::string_view advice) {
  throw Refusal(fmt::format("{} is not supported, as it may not mean the same in Spark and in DuckDB{}{}", what,
                            advice.empty() ? "" : "; ", advice));
}

void RefuseTypes(std::string_view what, std::span<const Term> arguments) {
  std::vector<std::string> types;
  for (const Term& term : arguments) types.push_back(term.id() == arrow::Type::NA ? "NULL" : TypeName(*term.type));
  Refuse(types.empty() ? std::string(what) : fmt::format("{} on ({})", what, fmt::join(types, ", ")));
}

std::optional<int64_t> Term::integer() const {
  const auto* number = std::get_if<int64_t>(&constant);
  return number != nullptr && IsInteger(*this) ? std::optional(*number) : std::nullopt;
}

bool IsInteger(const Term& term) { return arrow::is_signed_integer(term.id()); }

bool IsNumber(const Term& term) {
  return IsInteger(term) || arrow::is_floating(term.id()) || term.id() == arrow::Type::DECIMAL128;
}

bool IsTime(const Term& term) { return term.id() == arrow::Type::DATE32 || term.id() == arrow::Type::TIMESTAMP; }

TypePtr Instant() { return arrow::timestamp(arrow::TimeUnit::MICRO, "UTC"); }
TypePtr Zoneless() { return arrow::timestamp(arrow::TimeUnit::MICRO); }

std::string Quoted(std::string_view text, char quote) {
  std::string quoted(1, quote);
  for (const char c : text) quoted.append(c == quote ? 2 : 1, c);
  return quoted + quote;
}

std::string CallText(std::string_view function, std::span<const Term> arguments) {
  std::vector<std::string_view> texts;
  for (const Term& term : arguments) texts.push_back(term.text);
  return fmt::format("{}({})", function, fmt::join(texts, ", "));
}

Digits DigitsOf(const Term& term, bool literal_is_short) {
  if (term.id() == arrow::Type::DECIMAL128) {
    const auto& decimal = static_cast<const arrow::DecimalType&>(*term.type);
    return {decimal.precision() - decimal.scale(), decimal.scale()};
  }
  if (const std::optional<int64_t> number = term.integer(); number && literal_is_short) {
    return {static_cast<int>(fmt::formatted_size("{}", *number)) - (*number < 0 ? 1 : 0), 0};
  }
  const int bytes = term.type->byte_width();
  return {bytes == 1 ? 3 : bytes == 2 ? 5 : bytes == 4 ? 10 : 20, 0};
}

}  // namespace lechwe::dialects
