// One of the conditions that DuckDB has pushed into a scan, as one thread applies it to a column's vectors.
#pragma once

#include <duckdb/planner/table_filter.hpp>
#include <duckdb/planner/table_filter_state.hpp>
#include <string>
#include <vector>

namespace lechwe {

class RowFilter {
 public:
  // The filter, or a part of it. Null if it serves only to skip files.
  static const duckdb::TableFilter* WorthTesting(const duckdb::TableFilter& filter);

  // `slot` is the column's place in the scan.
  RowFilter(duckdb::ClientContext& context, const duckdb::TableFilter& filter, size_t slot);

  size_t slot() const { return slot_; }
  // Gives how many of the rows pass. If not all do, `passed` has which.
  size_t Select(duckdb::Vector& values, size_t count, duckdb::SelectionVector& passed);
  // By what it has seen so far, a lower rank should be tested sooner.
  double Rank() const;

 private:
  size_t Test(duckdb::Vector& values, size_t count, duckdb::SelectionVector& passed);
  size_t TestDictionary(duckdb::Vector& values, size_t count, duckdb::SelectionVector& passed);

  const duckdb::TableFilter* filter_;
  duckdb::unique_ptr<duckdb::TableFilterState> state_;
  size_t slot_;
  double cost_ = 1;
  size_t tested_ = 0;
  size_t passed_ = 0;
  std::string dictionary_;         // The id of the last one.
  std::vector<uint8_t> verdicts_;  // For each of its entries.
};

}  // namespace lechwe
