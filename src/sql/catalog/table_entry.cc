#include "sql/catalog/table_entry.h"

#include <arrow/type.h>

#include <algorithm>
#include <duckdb/catalog/catalog_entry/schema_catalog_entry.hpp>
#include <duckdb/parser/constraints/not_null_constraint.hpp>
#include <duckdb/parser/constraints/unique_constraint.hpp>
#include <duckdb/parser/expression/constant_expression.hpp>
#include <duckdb/parser/expression/function_expression.hpp>
#include <duckdb/parser/parsed_data/create_table_info.hpp>
#include <duckdb/parser/parser.hpp>
#include <duckdb/planner/expression/bound_columnref_expression.hpp>
#include <duckdb/planner/operator/logical_get.hpp>
#include <duckdb/planner/operator/logical_projection.hpp>
#include <duckdb/planner/operator/logical_update.hpp>
#include <duckdb/storage/statistics/numeric_stats.hpp>
#include <duckdb/storage/table_storage_info.hpp>
#include <utility>

#include "schema/defaults.h"
#include "schema/names.h"
#include "schema/physical.h"
#include "sql/catalog/generated.h"
#include "sql/catalog/lake_transaction.h"
#include "sql/errors.h"
#include "sql/scan/scan.h"

namespace lechwe {
namespace {

using duckdb::BaseStatistics;
using duckdb::make_uniq;
using ParsedExpression = duckdb::unique_ptr<duckdb::ParsedExpression>;

ParsedExpression DefaultOf(const TableDefinition& table, int column, const std::string& sql,
                           const duckdb::LogicalType& type) {
  const Result<Value> value = EvaluateDefault(table, column, sql);
  if (!value.ok()) {
    // Only a row that needs it fails.
    duckdb::vector<ParsedExpression> message;
    message.push_back(make_uniq<duckdb::ConstantExpression>(value.status().message()));
    return make_uniq<duckdb::FunctionExpression>("error", std::move(message));
  }
  const std::string folded = FoldCase(sql);
  if (!folded.starts_with("current_") && !folded.starts_with("now"))
    return make_uniq<duckdb::ConstantExpression>(ToSql(*value, type));
  const bool is_instant = type.id() == duckdb::LogicalTypeId::TIMESTAMP_TZ;
  return std::move(duckdb::Parser::ParseExpressionList(is_instant ? "now()" : "timezone('UTC', now())")[0]);
}

// DuckDB sizes tables and narrows types by these bounds, so those that another engine wrote are not passed on.
std::optional<std::pair<Value, Value>> BoundsOf(const TableView& view, size_t column) {
  Statistics total{.columns = {{}}};
  for (const Segment& segment : view.snapshot->segments) {
    const Result<const Statistics*> known = segment.file->statistics.Get();
    if (segment.file->foreign || !known.ok()) return std::nullopt;
    const Statistics part{(*known)->rows, {(*known)->columns[column]}};
    if (total.rows == 0) {
      total = part;
    } else {
      MergeStatistics(part, total);
    }
  }
  const ColumnStatistics& bounds = total.columns[0];
  if (bounds.min.index() == 0 || bounds.max.index() == 0) return std::nullopt;
  return std::pair(bounds.min, bounds.max);
}

duckdb::unique_ptr<BaseStatistics> Measure(const TableView& view, size_t column, const duckdb::LogicalType& type) {
  if (type.IsNested() || type.id() == duckdb::LogicalTypeId::SQLNULL) return nullptr;
  const TableDefinition& table = view.definition();
  BaseStatistics statistics = BaseStatistics::CreateUnknown(type);
  const bool is_exact = type.IsIntegral() || type.IsTemporal() || type.id() == duckdb::LogicalTypeId::DECIMAL;
  const auto bounds = is_exact ? BoundsOf(view, column) : std::nullopt;
  if (!bounds) return statistics.ToUnique();
  if (!table.schema->field(static_cast<int>(column))->nullable())
    statistics.Set(duckdb::StatsInfo::CANNOT_HAVE_NULL_VALUES);
  duckdb::NumericStats::SetMin(statistics, ToSql(bounds->first, type));
  duckdb::NumericStats::SetMax(statistics, ToSql(bounds->second, type));
  if (const auto* least = std::get_if<int64_t>(&bounds->first)) {
    // The order of joins follows from this guess.
    const uint64_t gap = static_cast<uint64_t>(std::get<int64_t>(bounds->second)) - static_cast<uint64_t>(*least);
    statistics.SetDistinctCount(1 + std::min<uint64_t>(gap, CountLiveRows(view)));
  }
  return statistics.ToUnique();
}

}  // namespace

std::shared_ptr<TableEntry> TableEntry::Make(duckdb::ClientContext& context, duckdb::SchemaCatalogEntry& schema,
                                             const std::string& name, std::shared_ptr<Table> table,
                                             std::shared_ptr<const TableDefinition> definition) {
  SqlColumns columns(context, *definition->schema);
  duckdb::CreateTableInfo info(schema, name);
  for (int i = 0; i < definition->schema->num_fields(); ++i) {
    duckdb::ColumnDefinition column(columns.names[i], columns.types[i]);
    if (ParsedExpression generated = GeneratedExpression(*definition, i)) {
      column.SetGeneratedExpression(std::move(generated));
      info.columns.AddColumn(std::move(column));
      continue;
    }
    if (definition->physical && definition->physical->defaults.contains(i))
      column.SetDefaultValue(DefaultOf(*definition, i, definition->physical->defaults.at(i), columns.types[i]));
    info.columns.AddColumn(std::move(column));
    if (!definition->schema->field(i)->nullable())
      info.constraints.push_back(make_uniq<duckdb::NotNullConstraint>(duckdb::LogicalIndex(i)));
  }
  duckdb::vector<std::string> key;
  for (const int column : definition->key) key.push_back(columns.names[column]);
  if (!key.empty()) info.constraints.push_back(make_uniq<duckdb::UniqueConstraint>(std::move(key), true));
  return std::make_shared<TableEntry>(schema, info, std::move(table), std::move(definition), std::move(columns));
}

TableEntry::TableEntry(duckdb::SchemaCatalogEntry& schema, duckdb::CreateTableInfo& info, std::shared_ptr<Table> table,
                       std::shared_ptr<const TableDefinition> definition, SqlColumns sql_columns)
    : TableCatalogEntry(schema.ParentCatalog(), schema, info),
      table_(std::move(table)),
      definition_(std::move(definition)),
      sql_columns_(std::move(sql_columns)) {}

TableEntry::~TableEntry() = default;

std::vector<int> TableEntry::GivenColumns() const {
  std::vector<int> given;
  for (const duckdb::ColumnDefinition& column : columns.Physical()) given.push_back(static_cast<int>(column.Oid()));
  return given;
}

duckdb::unique_ptr<BaseStatistics> TableEntry::StatisticsOf(const ViewPtr& view, duckdb::column_t column) {
  const std::scoped_lock lock(mutex_);
  if (measured_.lock() != view) statistics_.clear();
  measured_ = view;
  const auto [known, added] = statistics_.try_emplace(column);
  if (added) known->second = Measure(*view, column, sql_columns_.types[column]);
  return known->second ? known->second->ToUnique() : nullptr;
}

duckdb::TableFunction TableEntry::GetScanFunction(duckdb::ClientContext& context,
                                                  duckdb::unique_ptr<duckdb::FunctionData>& binding) {
  binding = make_uniq<ScanBinding>(shared_from_this(), LakeTransaction::Of(context, catalog).On(*this).view());
  return ScanFunction();
}

duckdb::unique_ptr<BaseStatistics> TableEntry::GetStatistics(duckdb::ClientContext& context, duckdb::column_t column) {
  return StatisticsOf(LakeTransaction::Of(context, catalog).On(*this).view(), column);
}

duckdb::TableStorageInfo TableEntry::GetStorageInfo(duckdb::ClientContext& context) {
  LakeTransaction& transaction = LakeTransaction::Of(context, catalog);
  transaction.NoteOnConflict();
  duckdb::TableStorageInfo info;
  info.cardinality = CountLiveRows(*transaction.On(*this).view());
  if (definition_->key.empty()) return info;
  duckdb::IndexInfo& key = info.index_info.emplace_back();
  key.is_unique = key.is_primary = true;
  key.is_foreign = false;
  for (const int column : definition_->key)
    key.column_set.insert(columns.LogicalToPhysical(duckdb::LogicalIndex(column)).index);
  return info;
}

duckdb::DataTable& TableEntry::GetStorage() {
  Throw(
      Error(ErrorKind::kUnsupported,
            "that statement is only for DuckDB's own tables, and {} is Lechwe's; to remove its old files, CALL vacuum",
            Quote(name)));
}

duckdb::virtual_column_map_t TableEntry::GetVirtualColumns() const {
  duckdb::virtual_column_map_t virtual_columns = TableCatalogEntry::GetVirtualColumns();
  virtual_columns.emplace(duckdb::COLUMN_IDENTIFIER_EMPTY, duckdb::TableColumn("", duckdb::LogicalType::ROW_TYPE));
  return virtual_columns;
}

void TableEntry::BindUpdateConstraints(duckdb::Binder& /*binder*/, duckdb::LogicalGet& get,
                                       duckdb::LogicalProjection& projection, duckdb::LogicalUpdate& update,
                                       duckdb::ClientContext& /*context*/) {
  const auto add_stored_value = [&](int column) {
    const duckdb::LogicalType& type = sql_columns_.types[column];
    update.expressions.push_back(make_uniq<duckdb::BoundColumnRefExpression>(
        type, duckdb::ColumnBinding(projection.table_index, projection.expressions.size())));
    projection.expressions.push_back(make_uniq<duckdb::BoundColumnRefExpression>(type, BindColumn(get, column)));
  };
  const std::vector<int>& key = definition_->key;
  const auto is_key = [&](duckdb::PhysicalIndex column) { return std::ranges::count(key, ColumnOf(column)) > 0; };
  const bool whole = key.empty() || update.return_chunk || std::ranges::any_of(update.columns, is_key);
  for (const duckdb::ColumnDefinition& column : columns.Physical()) {
    if (std::ranges::count(update.columns, column.Physical()) > 0 || !(whole || is_key(column.Physical()))) continue;
    update.columns.push_back(column.Physical());
    add_stored_value(ColumnOf(column.Physical()));
  }
  for (const int column : key) add_stored_value(column);
  update.update_is_del_and_insert = false;
}

}  // namespace lechwe
