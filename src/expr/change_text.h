// Schema changes as users write them. A column is a path of names with dots between, such as address.city. A name in
// double quotes may hold anything, with each quote of its own doubled.
#pragma once

#include <string_view>
#include <vector>

#include "base/error.h"
#include "lechwe/options.h"

namespace lechwe {

// Appends what the text asks for. By kind, it is "c int [default 5]", "c", "old=new", "c bigint" or "c=SQL".
Status ParseSchemaChange(SchemaChange::Kind kind, std::string_view text, std::vector<SchemaChange>& changes);

// The same, with the column apart from the type, the new name or the default.
Status ParseSchemaChange(SchemaChange::Kind kind, std::string_view column, std::string_view detail,
                         std::vector<SchemaChange>& changes);

}  // namespace lechwe
