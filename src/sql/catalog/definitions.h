// CREATE TABLE and ALTER TABLE, as the options of Table's calls. All of it throws as DuckDB does.
#pragma once

#include <memory>

#include "sql/lake_folder.h"

namespace duckdb {
class ClientContext;
struct AlterInfo;
struct BoundCreateTableInfo;
struct CreateTableInfo;
}  // namespace duckdb

namespace lechwe {

class LakeCatalog;

// Its columns, with the types that the new table will give them.
arrow::FieldVector StoredFieldsOf(duckdb::ClientContext& context, const duckdb::CreateTableInfo& info);

// A table that no one else sees until it is published.
struct NewTable {
  // Null if the table exists and the statement allows that, unless `always`.
  static std::unique_ptr<NewTable> Begin(duckdb::ClientContext& context, LakeCatalog& lake,
                                         duckdb::BoundCreateTableInfo& info, bool always = false);
  void Publish(duckdb::ClientContext& context) const;

  LakeCatalog& lake;
  std::string name;
  std::unique_ptr<StagedTable> staged;
  bool replaces;
  bool may_exist;
};

void AlterBySql(duckdb::ClientContext& context, LakeCatalog& lake, duckdb::AlterInfo& info);

}  // namespace lechwe
