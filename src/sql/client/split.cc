// Cuts text into statements, by DuckDB's own tokens.
#include <duckdb/parser/parser.hpp>
#include <string>
#include <utility>
#include <vector>

#include "lechwe/connection.h"

namespace lechwe {
namespace {

// Tokens end at an open quote or comment, so this holds only if the text has nothing but blanks and whole comments.
bool IsBlank(const std::string& text) {
  const auto tokens = duckdb::Parser::Tokenize(text + "\n;");
  return !tokens.empty() && tokens[0].start == text.size() + 1;
}

}  // namespace

std::vector<std::string> TakeStatements(std::string& text) {
  std::vector<std::string> statements;
  size_t start = 0;
  bool empty = true;
  for (const duckdb::SimplifiedToken& token : duckdb::Parser::Tokenize(text)) {
    if (token.type != duckdb::SimplifiedTokenType::SIMPLIFIED_TOKEN_OPERATOR || text[token.start] != ';') {
      if (std::exchange(empty, false)) start = token.start;
      continue;
    }
    if (!std::exchange(empty, true)) statements.push_back(text.substr(start, token.start + 1 - start));
    start = token.start + 1;
  }
  text.erase(0, start);
  if (empty && IsBlank(text)) text.clear();
  return statements;
}

}  // namespace lechwe
