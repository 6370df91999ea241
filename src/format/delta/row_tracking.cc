#include "format/delta/row_tracking.h"

#include <string>

#include "format/delta/properties.h"
#include "schema/names.h"

namespace lechwe::delta {
namespace {

// Empty where the table names none.
RowTracking HiddenColumns(const Properties& properties) {
  const auto value = [&](const char* name) {
    const auto found = properties.find(name);
    return found == properties.end() ? std::string() : found->second;
  };
  return {value("delta.rowTracking.materializedRowIdColumnName"),
          value("delta.rowTracking.materializedRowCommitVersionColumnName")};
}

}  // namespace

std::optional<RowTracking> ReadRowTracking(const Properties& properties) {
  if (!HasValue(properties, kEnableRowTracking, "true")) return std::nullopt;
  RowTracking columns = HiddenColumns(properties);
  if (columns.id_column.empty() || columns.version_column.empty()) return std::nullopt;
  return columns;
}

bool IsRowTrackingColumn(const Properties& properties, std::string_view name) {
  const RowTracking columns = HiddenColumns(properties);
  return SameName(name, columns.id_column) || SameName(name, columns.version_column);
}

std::optional<FreshRowIds> ReadFreshRowIds(const AddFile& add) {
  if (!add.base_row_id || !add.default_row_commit_version) return std::nullopt;
  return FreshRowIds{*add.base_row_id, *add.default_row_commit_version};
}

}  // namespace lechwe::delta
