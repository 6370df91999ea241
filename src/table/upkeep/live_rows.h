// Reads the rows that a compaction copies.
#pragma once

#include <arrow/type_fwd.h>

#include <cstdint>
#include <span>
#include <vector>

#include "base/error.h"
#include "table/table_state.h"

namespace lechwe {

// For reading some segments of a table by address, at a cost that does not grow with the rest. It has no index.
TableView ViewOfSegments(const TableView& table, std::vector<Segment> segments);

roaring::Roaring EveryRow(const SegmentFile& file);

// The addresses of live rows, in the order in which they are stored. Gives fewer than are asked for only at the end.
class LiveRows final : public AddressStream {
 public:
  explicit LiveRows(std::span<const Segment> segments) : segments_(segments) {}
  Result<Vec<RowAddress>> Next(size_t most) override;

 private:
  std::span<const Segment> segments_;
  uint32_t opened_ = 0;
  roaring::Roaring rest_;  // Of the last segment that was opened.
};

// What the index holds of some rows.
struct RowKeys {
  // `columns` are the KeyAndOrderColumns of more rows.
  void Append(const TableDefinition& table, std::span<const std::shared_ptr<arrow::Array>> columns);

  Keys keys;
  Keys orders;  // Empty without an order column.
};

std::vector<int> KeyAndOrderColumns(const TableDefinition& table);

// Drops the rows that have NULL as a key or order value, as another engine's may.
Status DropRowsWithNulls(const TableView& view, Vec<RowAddress>& addresses);

Result<Keys> ReadKeys(const TableView& view, std::span<const RowAddress> addresses);
Result<RowKeys> ReadKeysAndOrders(const TableView& view, std::span<const RowAddress> addresses);

}  // namespace lechwe
