#include "schema/field_names.h"

#include <arrow/type.h>

#include <algorithm>
#include <map>
#include <string_view>

#include "schema/exact.h"
#include "schema/names.h"

namespace lechwe {

Status CheckNames(const arrow::FieldVector& fields, bool mapped, const std::string& parent) {
  std::map<std::string, std::string_view> seen;
  for (const auto& field : fields) {
    const std::string& name = field->name();
    const std::string path = parent + name;
    if (name.empty()) return InvalidInput("a column has no name{}", parent.empty() ? "" : " in " + Quote(parent));
    if (!IsUtf8(name)) return InvalidInput("the name of column {} is not valid UTF-8", Quote(path));
    const auto refused = [](unsigned char c) {
      return c <= ' ' || std::string_view(",;{}()=").find(static_cast<char>(c)) != std::string_view::npos;
    };
    if (!mapped && std::ranges::any_of(name, refused)) {
      return InvalidInput(
          "column {}: Spark cannot read a name with white space or any of ,;{{}}()= so rename it, or set {}=name",
          Quote(path), kColumnMappingMode);
    }
    // Options and properties could not list it.
    if (name.find_first_of(std::string_view(",\0", 2)) != std::string::npos || TrimSpaces(name) != name) {
      return InvalidInput("column {}: a name cannot hold a comma or NUL, nor start or end with a space", Quote(path));
    }
    if (const auto [other, added] = seen.emplace(FoldCase(name), name); !added) {
      return InvalidInput("columns {} and {} have the same name, since case is ignored",
                          Quote(parent + std::string(other->second)), Quote(path));
    }
    ARROW_RETURN_NOT_OK(CheckNames(field->type()->fields(), mapped, path + "."));
  }
  return Status::OK();
}

}  // namespace lechwe
