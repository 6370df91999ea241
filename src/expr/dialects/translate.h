// Checks and generated columns, between DuckDB's SQL, which users write and which is evaluated, and Spark's, which
// tables store. Only what means the same in both is translated; docs/rules.md lists it.
//
// Where Spark's answer depends on its settings, as for an overflow or a division by zero, the DuckDB text fails. So a
// row that Lechwe takes has the same outcome in any session of Spark.
#pragma once

#include <arrow/type_fwd.h>

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "base/error.h"

namespace lechwe {

enum class Dialect : uint8_t { kDuckDb, kSpark };

struct Translation {
  // In the other dialect. That for DuckDB takes each instant as a timestamp without a zone, in UTC.
  std::string sql;
  std::vector<std::vector<std::string>> paths;  // Of the columns and nested fields that it reads.
};

// `generated` is the column whose value the expression gives, or null for a check.
// ErrorKind::kUnsupported names what may not mean the same.
Result<Translation> Translate(const std::string& sql, Dialect from, const arrow::Schema& schema,
                              const arrow::Field* generated);

}  // namespace lechwe
