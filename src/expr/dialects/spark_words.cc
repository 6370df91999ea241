#include "expr/dialects/spark_words.h"

#include <arrow/type.h>

#include <algorithm>
#include <array>
#include <map>
#include <vector>

#include "expr/dialects/term.h"
#include "schema/definition.h"
#include "schema/names.h"

namespace lechwe::dialects {
namespace {

constexpr std::string_view kDigits = "0123456789";
constexpr std::string_view kWordLetters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_";

struct Token {
  enum class Kind : uint8_t { kEnd, kWord, kName, kString, kOther };

  Kind kind = Kind::kEnd;
  std::string text;  // Of a name or a string, without its quotes.
};
using Kind = Token::Kind;

class Lexer {
 public:
  explicit Lexer(std::string_view sql) : rest_(sql) {}

  Token Next() {
    TakeAll(" \t\r\n");
    if (rest_.empty()) return {};
    const char first = rest_[0];
    if (first == '`') return {Kind::kName, Name()};
    if (first == '\'' || first == '"') return {Kind::kString, String(/*raw=*/false)};
    if (IsOneOf(0, "rR") && IsOneOf(1, "'\"")) {
      Take(1);
      return {Kind::kString, String(/*raw=*/true)};
    }
    if (IsOneOf(0, kDigits) || (first == '.' && IsOneOf(1, kDigits))) return {Kind::kOther, Number()};
    if (IsOneOf(0, kWordLetters)) return {Kind::kWord, std::string(TakeAll(kWordLetters))};
    if (rest_.starts_with("--") || rest_.starts_with("/*")) Refuse("a comment");
    for (const std::string_view sign : {"<=>", "<=", ">=", "<>", "!=", "==", "||", "::", "<<", ">>"}) {
      if (rest_.starts_with(sign)) return {Kind::kOther, std::string(Take(sign.size()))};
    }
    if (!IsOneOf(0, "()[],.+-*/%<>=!&|^~")) Refuse("the text " + Quote(rest_));
    Take(1);
    return {Kind::kOther, first == '!' ? "NOT" : std::string(1, first)};
  }

 private:
  bool IsOneOf(size_t at, std::string_view letters) const {
    return at < rest_.size() && letters.find(rest_[at]) != std::string_view::npos;
  }
  std::string_view Take(size_t size) {
    if (size > rest_.size()) Refuse("a quote that is not closed");
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return taken;
  }
  std::string_view TakeAll(std::string_view letters) {
    return Take(std::min(rest_.find_first_not_of(letters), rest_.size()));
  }

  std::string Name() {
    Take(1);
    for (std::string name;;) {
      const char c = Take(1)[0];
      if (c == '`' && !rest_.starts_with('`')) return name;
      name += c == '`' ? Take(1)[0] : c;
    }
  }

  std::string String(bool raw) {
    const char quote = Take(1)[0];
    std::string text;
    for (char c = Take(1)[0]; c != quote; c = Take(1)[0]) {
      if (c != '\\' || raw) {
        text += c;
        continue;
      }
      if (IsOneOf(0, kDigits) || IsOneOf(0, "uUZ")) Refuse("the escape \\" + std::string(Take(1)));
      constexpr std::string_view kLetters = "btnr";
      c = Take(1)[0];
      if (c == '%' || c == '_') text += '\\';  // Left for LIKE.
      text += kLetters.find(c) == std::string_view::npos ? c : "\b\t\n\r"[kLetters.find(c)];
    }
    return text;
  }

  std::string Number() {
    std::string number(TakeAll(kDigits));
    const bool has_point = IsOneOf(0, ".");
    if (has_point) {
      number += Take(1);
      number += TakeAll(kDigits);
    }
    const bool has_exponent = IsOneOf(0, "eE") && IsOneOf(IsOneOf(1, "+-") ? 2 : 1, kDigits);
    if (has_exponent) {
      number += Take(2);
      number += TakeAll(kDigits);
    }
    const std::string suffix = FoldCase(TakeAll(kWordLetters));
    if (suffix.empty()) return number;
    if (suffix == "bd" && !has_exponent) return has_point ? number : number + '.';
    if (suffix == "d" || suffix == "f") return "CAST('" + number + (suffix == "d" ? "' AS DOUBLE)" : "' AS FLOAT)");
    const char* const type = suffix == "l"   ? "BIGINT"
                             : suffix == "s" ? "SMALLINT"
                             : suffix == "y" ? "TINYINT"
                                             : nullptr;
    if (type == nullptr || has_point || has_exponent) Refuse("the number " + number + suffix);
    return "CAST(" + number + " AS " + type + ")";
  }

  std::string_view rest_;
};

std::string TypeWord(const std::string& word, bool has_parameters) {
  static const std::map<std::string, std::string> kOtherNames{{"timestamp", "TIMESTAMPTZ"},
                                                              {"timestamp_ltz", "TIMESTAMPTZ"},
                                                              {"timestamp_ntz", "TIMESTAMP"},
                                                              {"byte", "TINYINT"}};
  if (!has_parameters && (word == "decimal" || word == "dec" || word == "numeric")) return "DECIMAL(10, 0)";
  const auto other = kOtherNames.find(word);
  return other == kOtherNames.end() ? word : other->second;
}

std::string RespellWord(const Token& before, const Token& token, const Token& after, const arrow::Schema& schema) {
  constexpr auto kSyntax = std::to_array<std::string_view>(
      {"and",  "as", "between", "case", "distinct", "else", "end", "escape", "false", "for",
       "from", "in", "is",      "like", "not",      "null", "or",  "then",   "true",  "when"});
  const auto is = [](const Token& other, std::string_view text) {
    return other.kind != Kind::kName && other.kind != Kind::kString && SameName(other.text, text);
  };
  std::string word = FoldCase(token.text);
  if (is(before, ".")) return Quoted(token.text, '"');
  if (word == "rlike" || word == "regexp") Refuse("RLIKE");
  if (word == "div") return "//";
  if (std::ranges::count(kSyntax, word) > 0) return word;
  if (is(before, "as") || is(before, "::") || after.kind == Kind::kString) return TypeWord(word, is(after, "("));
  // Spark takes for a name many a word that DuckDB reserves.
  return !is(after, "(") && FindColumn(schema, word).ok() ? Quoted(token.text, '"') : token.text;
}

}  // namespace

std::string RespellForParser(std::string_view spark_sql, const arrow::Schema& schema) {
  Lexer lexer(spark_sql);
  std::vector<Token> tokens{{}};
  do {
    tokens.push_back(lexer.Next());
  } while (tokens.back().kind != Kind::kEnd);

  std::string sql;
  for (size_t i = 1; i + 1 < tokens.size(); ++i) {
    const Token& token = tokens[i];
    // Some releases of Spark read 'it''s' as one string with a quote in it, and others as two strings to be joined.
    if (token.kind == Kind::kString && tokens[i + 1].kind == Kind::kString) Refuse("one string right after another");
    sql += token.kind == Kind::kWord    ? RespellWord(tokens[i - 1], token, tokens[i + 1], schema)
           : token.kind == Kind::kOther ? token.text
                                        : Quoted(token.text, token.kind == Kind::kName ? '"' : '\'');
    sql += ' ';
  }
  return sql;
}

}  // namespace lechwe::dialects
