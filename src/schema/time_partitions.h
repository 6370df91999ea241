// Partition columns that are generated from a date or a timestamp, and what their values say of it.
#pragma once

#include <arrow/type_fwd.h>

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "schema/definition.h"
#include "schema/predicate.h"

namespace lechwe {

// The date in UTC of an instant, in Spark's SQL. A cast would go by the zone of the session.
std::string UtcDateSql(std::string_view instant);

// The column that "day(ts)", "month(ts)" or "year(ts)" stands for.
struct TimeColumn {
  std::shared_ptr<arrow::Field> field;
  std::string sql;  // In Spark's.
};
// Nothing if `partition_by` is no call, or is the name of a column.
Result<std::optional<TimeColumn>> ParseTimeColumn(const arrow::Schema& schema, std::string_view partition_by);

struct TimePartition {
  // The value is one field of the time, or else the start of its period: as a date, a timestamp or text.
  enum class Holds : uint8_t { kYear, kMonth, kDay, kHour, kStart };
  enum class Period : uint8_t { kYear, kMonth, kDay, kHour };

  int column;
  int source;
  Holds holds;
  Period period;
  bool zoned;  // It depends on the time zone of whoever wrote the row.
};

// Knows the forms of ParseTimeColumn, and those that are usual in Spark.
std::vector<TimePartition> FindTimePartitions(const TableDefinition& table,
                                              const std::map<int, std::string>& generated);

// Given a file's statistics, which have its partition values, bounds the source columns that have no bounds yet.
void BoundTimesByPartition(const TableDefinition& table, Statistics& statistics);

}  // namespace lechwe
