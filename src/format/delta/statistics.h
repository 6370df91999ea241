// The statistics of an add action, which are JSON within a string (PROTOCOL.md, "Per-file Statistics").
#pragma once

#include <arrow/type_fwd.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "format/delta/actions.h"
#include "schema/definition.h"
#include "schema/predicate.h"

namespace lechwe::delta {

enum class Side : uint8_t { kMin, kMax };

// A JSON value that bounds `value` on that side. Empty if there is none that every engine reads alike.
std::string BoundText(const Value& value, const arrow::DataType& type, Side side);

// The columns that get statistics: the first `leading` that files store (all, if negative), the key, and `more`.
std::vector<int> IndexedColumns(const TableDefinition& table, int64_t leading, const std::vector<int>& more);

// Takes the physical schema. A bound that JSON cannot hold safely is left out.
std::string WriteStatistics(const Statistics& statistics, const arrow::Schema& schema, const std::vector<int>& columns);

// The same statistics, for a file with dead rows: they give the count of rows, and say that bounds are not tight.
std::string WidenStatistics(const std::optional<std::string>& stats, int64_t rows);

std::optional<int64_t> ReadRowCount(const AddFile& add);

struct LoggedStatistics {
  Statistics statistics;
  bool tight = true;
};

// These take the physical schema. Whatever cannot be read is unknown, and in the second, whatever cannot be trusted.
LoggedStatistics ReadLoggedStatistics(const AddFile& add, int64_t rows, const arrow::Schema& schema);
Statistics ReadStatistics(const AddFile& add, int64_t rows, const arrow::Schema& schema);

// Short valid UTF-8 that sorts after all text that starts with `prefix`, if there is any.
std::optional<std::string> TextAbovePrefix(std::string_view prefix);

}  // namespace lechwe::delta
