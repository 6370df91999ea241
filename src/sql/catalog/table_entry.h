#pragma once

#include <duckdb/catalog/catalog_entry/table_catalog_entry.hpp>
#include <map>
#include <memory>
#include <mutex>

#include "lechwe/table.h"
#include "sql/vectors.h"
#include "table/table_state.h"

namespace lechwe {

// A table with one definition, as DuckDB's binder sees it. Its logical columns are numbered as the table's are; its
// physical ones leave out those that are generated.
class TableEntry final : public duckdb::TableCatalogEntry, public std::enable_shared_from_this<TableEntry> {
 public:
  static std::shared_ptr<TableEntry> Make(duckdb::ClientContext& context, duckdb::SchemaCatalogEntry& schema,
                                          const std::string& name, std::shared_ptr<Table> table,
                                          std::shared_ptr<const TableDefinition> definition);
  TableEntry(duckdb::SchemaCatalogEntry& schema, duckdb::CreateTableInfo& info, std::shared_ptr<Table> table,
             std::shared_ptr<const TableDefinition> definition, SqlColumns sql_columns);
  ~TableEntry() override;

  const std::shared_ptr<Table>& table() const { return table_; }
  const TableDefinition& definition() const { return *definition_; }
  const SqlColumns& sql_columns() const { return sql_columns_; }
  int ColumnOf(duckdb::PhysicalIndex index) const { return static_cast<int>(columns.GetColumn(index).Oid()); }
  // Those that are not generated.
  std::vector<int> GivenColumns() const;
  // Null if nothing is known.
  duckdb::unique_ptr<duckdb::BaseStatistics> StatisticsOf(const ViewPtr& view, duckdb::column_t column);

  duckdb::TableFunction GetScanFunction(duckdb::ClientContext& context,
                                        duckdb::unique_ptr<duckdb::FunctionData>& binding) override;
  duckdb::unique_ptr<duckdb::BaseStatistics> GetStatistics(duckdb::ClientContext& context,
                                                           duckdb::column_t column) override;
  duckdb::TableStorageInfo GetStorageInfo(duckdb::ClientContext& context) override;
  duckdb::DataTable& GetStorage() override;
  duckdb::virtual_column_map_t GetVirtualColumns() const override;
  // Gives an update the columns that it sets and the key, or all if it may move a row. The old key follows them.
  void BindUpdateConstraints(duckdb::Binder& binder, duckdb::LogicalGet& get, duckdb::LogicalProjection& projection,
                             duckdb::LogicalUpdate& update, duckdb::ClientContext& context) override;

 private:
  std::shared_ptr<Table> table_;
  std::shared_ptr<const TableDefinition> definition_;
  SqlColumns sql_columns_;

  std::mutex mutex_;
  std::weak_ptr<const TableView> measured_;  // What the statistics are of.
  std::map<duckdb::column_t, duckdb::unique_ptr<duckdb::BaseStatistics>> statistics_;
};

}  // namespace lechwe
