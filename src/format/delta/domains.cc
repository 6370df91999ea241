#include "format/delta/domains.h"

#include <arrow/type.h>
#include <fmt/format.h>
#include <simdjson.h>

#include "schema/physical.h"

namespace lechwe::delta {
namespace {

using simdjson::SUCCESS;

constexpr const char* kRowTracking = "delta.rowTracking";
constexpr const char* kHighWaterMark = "rowIdHighWaterMark";
constexpr const char* kClustering = "delta.clustering";

}  // namespace

Result<int64_t> ReadLastRowId(const TableActions& table) {
  const auto domain = table.domains.find(kRowTracking);
  if (domain == table.domains.end()) return -1;
  constexpr int64_t kMostRowIds = int64_t{1} << 62;  // So that adding to it cannot overflow.
  simdjson::dom::parser parser;
  int64_t row_id = 0;
  if (parser.parse(domain->second.configuration)[kHighWaterMark].get(row_id) != SUCCESS || row_id > kMostRowIds) {
    return Corrupt("the domain '{}' has no valid '{}'", kRowTracking, kHighWaterMark);
  }
  return row_id;
}

Domain WriteLastRowId(int64_t row_id) { return {kRowTracking, fmt::format(R"({{"{}":{}}})", kHighWaterMark, row_id)}; }

Result<std::vector<int>> ReadClusteringColumns(const TableActions& table, const TableDefinition& definition) {
  std::vector<int> columns;
  const auto domain = table.domains.find(kClustering);
  if (domain == table.domains.end()) return columns;
  simdjson::dom::parser parser;
  simdjson::dom::array paths;
  if (parser.parse(domain->second.configuration)["clusteringColumns"].get(paths) != SUCCESS) {
    return Corrupt("the domain '{}' has no valid 'clusteringColumns'", kClustering);
  }
  for (const simdjson::dom::element path : paths) {
    // The protocol gives a name, and Spark a list of them.
    std::string_view name;
    const bool named = path.get(name) == SUCCESS || path.at(0).get(name) == SUCCESS;
    const int column = named ? FindColumn(FileSchema(definition), name).ValueOr(-1) : -1;
    if (column < 0 || definition.schema->field(column)->type()->num_fields() > 0) {
      return Error(ErrorKind::kUnsupported,
                   "the Delta feature 'clustering' needs statistics of {}, which is nested or is not in the schema",
                   simdjson::minify(path));
    }
    columns.push_back(column);
  }
  return columns;
}

}  // namespace lechwe::delta
