#pragma once

#include <arrow/type_fwd.h>

#include <string>
#include <string_view>

namespace lechwe::dialects {

// Spells an expression of Spark's so that DuckDB's parser reads the same names, constants and types. Its functions and
// operators are still Spark's. Throws a Refusal.
std::string RespellForParser(std::string_view spark_sql, const arrow::Schema& schema);

}  // namespace lechwe::dialects
