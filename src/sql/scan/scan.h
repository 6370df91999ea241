// The table function through which DuckDB reads a table, and what its optimizer is told.
#pragma once

#include <duckdb/function/table_function.hpp>
#include <duckdb/planner/column_binding.hpp>
#include <memory>

#include "table/table_state.h"

namespace lechwe {

class JoinKeys;
class TableEntry;

struct ScanBinding final : duckdb::TableFunctionData {
  ScanBinding(std::shared_ptr<TableEntry> entry, ViewPtr state) : table(std::move(entry)), view(std::move(state)) {}

  duckdb::unique_ptr<FunctionData> Copy() const override { return duckdb::make_uniq<ScanBinding>(*this); }
  bool Equals(const FunctionData& other) const override { return view == other.Cast<ScanBinding>().view; }
  // A plan rests on the statistics of one state of the table.
  bool SupportStatementCache() const override { return false; }

  std::shared_ptr<TableEntry> table;
  ViewPtr view;
  std::shared_ptr<JoinKeys> join_keys;  // If set, only the rows that have those keys are wanted.
};

inline int64_t CountLiveRows(const TableView& view) {
  int64_t rows = 0;
  for (const Segment& segment : view.snapshot->segments) rows += segment.live_rows();
  return rows;
}

duckdb::TableFunction ScanFunction();
// Makes the scan read a column of the table, if it does not yet.
duckdb::ColumnBinding BindColumn(duckdb::LogicalGet& scan, int column);
// Null unless that is the function that the operator calls.
ScanBinding* AsScan(duckdb::LogicalOperator& plan);

}  // namespace lechwe
