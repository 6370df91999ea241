#include "expr/change_text.h"

#include <algorithm>
#include <string>
#include <utility>

#include "expr/schema_text.h"
#include "schema/exact.h"
#include "schema/names.h"

namespace lechwe {
namespace {

using Kind = SchemaChange::Kind;
using Path = std::vector<std::string>;

// Where the first of `marks` outside double quotes is, or the size of the text.
size_t FindUnquoted(std::string_view text, std::string_view marks) {
  bool quoted = false;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '"') quoted = !quoted;
    if (!quoted && marks.find(text[i]) != std::string_view::npos) return i;
  }
  return text.size();
}

Result<std::string> ParseName(std::string_view text) {
  const bool quoted = text.size() >= 2 && text.starts_with('"') && text.ends_with('"');
  if (quoted) text = text.substr(1, text.size() - 2);
  std::string name;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '"' && (!quoted || text.substr(++i, 1) != "\"")) {
      return InvalidInput("double quotes must enclose a whole name, and be doubled within it");
    }
    name += text[i];
  }
  if (name.empty()) return InvalidInput("a name is missing");
  return name;
}

Result<Path> ParsePath(std::string_view text) {
  Path path;
  while (true) {
    const size_t dot = FindUnquoted(text, ".");
    ARROW_ASSIGN_OR_RAISE(path.emplace_back(), ParseName(TrimSpaces(text.substr(0, dot))));
    if (dot == text.size()) return path;
    text.remove_prefix(dot + 1);
  }
}

// It may be a whole path, if that leaves the field where it is.
Result<std::string> ParseNewName(const Path& old, std::string_view text) {
  ARROW_ASSIGN_OR_RAISE(const Path path, ParsePath(text));
  if (path.size() > 1 && !std::equal(path.begin(), path.end() - 1, old.begin(), old.end() - 1, SameName)) {
    return InvalidInput("a rename cannot move a field; a new name with a dot needs double quotes");
  }
  return path.back();
}

Status Parse(Kind kind, std::string_view column, std::string_view detail, std::vector<SchemaChange>& changes) {
  SchemaChange change{.kind = kind};
  ARROW_ASSIGN_OR_RAISE(change.path, ParsePath(column));
  ColumnText typed;
  if (kind == Kind::kAdd || kind == Kind::kWiden) {
    if (detail.empty()) return InvalidInput("the name needs a type after it, as in 'qty bigint'");
    ARROW_ASSIGN_OR_RAISE(typed, ParseColumnText(std::string(detail)));
    change.type = typed.type;
  } else if (kind == Kind::kRename) {
    ARROW_ASSIGN_OR_RAISE(change.text, ParseNewName(change.path, detail));
  } else if (kind == Kind::kSetDefault) {
    change.text = detail;
  }
  changes.push_back(change);
  if (!typed.default_sql.empty()) {
    changes.push_back({.kind = Kind::kSetDefault, .path = change.path, .text = typed.default_sql});
  }
  return Status::OK();
}

}  // namespace

Status ParseSchemaChange(Kind kind, std::string_view text, std::vector<SchemaChange>& changes) {
  text = TrimSpaces(text);
  const bool paired = kind == Kind::kRename || kind == Kind::kSetDefault;
  const size_t end = kind == Kind::kDrop ? text.size() : FindUnquoted(text, paired ? "=" : " \t\r\n");
  if (paired && end == text.size()) {
    return InvalidInput("{} is not of the form {}", Quote(text), kind == Kind::kRename ? "OLD=NEW" : "COL=SQL");
  }
  const std::string_view detail = TrimSpaces(text.substr(std::min(end + 1, text.size())));
  return At(Quote(text), Parse(kind, text.substr(0, end), detail, changes));
}

Status ParseSchemaChange(Kind kind, std::string_view column, std::string_view detail,
                         std::vector<SchemaChange>& changes) {
  return At(Quote(column), Parse(kind, column, TrimSpaces(detail), changes));
}

}  // namespace lechwe
