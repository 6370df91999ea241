#include "table/upkeep/live_rows.h"

#include <arrow/array/array_base.h>
#include <arrow/record_batch.h>

#include <algorithm>
#include <utility>

#include "table/read/get.h"
#include "table/write/deaths.h"

namespace lechwe {
namespace {

Result<RowKeys> Read(const TableView& view, std::span<const int> columns, std::span<const RowAddress> addresses) {
  RowKeys rows;
  while (!addresses.empty()) {
    ARROW_ASSIGN_OR_RAISE(const auto batch, TakeBatch(view, columns, addresses));
    rows.Append(view.definition(), batch->columns());
  }
  return rows;
}

void AppendKeys(Keys more, Keys& keys) {
  if (keys.size() > 0) return keys.Append(more.view());
  keys = std::move(more);
}

}  // namespace

TableView ViewOfSegments(const TableView& table, std::vector<Segment> segments) {
  auto snapshot = std::make_shared<Snapshot>();
  snapshot->definition = table.snapshot->definition;
  snapshot->row_tracking = table.snapshot->row_tracking;
  snapshot->carried_columns = table.snapshot->carried_columns;
  snapshot->segments = std::move(segments);
  return {.storage = table.storage, .snapshot = std::move(snapshot)};
}

roaring::Roaring EveryRow(const SegmentFile& file) {
  roaring::Roaring rows;
  rows.addRange(0, file.rows);
  return rows;
}

Result<Vec<RowAddress>> LiveRows::Next(size_t most) {
  Vec<RowAddress> addresses;
  while (addresses.size() < most) {
    if (rest_.isEmpty()) {
      if (opened_ == segments_.size()) break;
      ARROW_ASSIGN_OR_RAISE(rest_, LiveBitmap(segments_[opened_++]));
      continue;
    }
    Vec<uint32_t> rows(std::min<size_t>(rest_.cardinality(), most - addresses.size()));
    rest_.rangeUint32Array(rows.data(), 0, rows.size());
    rest_.removeRangeClosed(0, rows.back());
    addresses.resize(addresses.size() + rows.size());
    std::ranges::transform(rows, addresses.end() - std::ssize(rows),
                           [segment = opened_ - 1](uint32_t row) { return RowAddress{row, segment}; });
  }
  return addresses;
}

void RowKeys::Append(const TableDefinition& table, std::span<const std::shared_ptr<arrow::Array>> columns) {
  AppendKeys(EncodeKeys(columns.first(table.key.size())), keys);
  if (columns.size() > table.key.size()) AppendKeys(EncodeKeys(columns.last(1)), orders);
}

std::vector<int> KeyAndOrderColumns(const TableDefinition& table) {
  std::vector<int> columns = table.key;
  if (table.order) columns.push_back(*table.order);
  return columns;
}

Status DropRowsWithNulls(const TableView& view, Vec<RowAddress>& addresses) {
  Vec<RowAddress> kept;
  for (std::span<const RowAddress> rest = addresses; !rest.empty();) {
    const std::span<const RowAddress> taken = rest;
    ARROW_ASSIGN_OR_RAISE(const auto batch, TakeBatch(view, KeyAndOrderColumns(view.definition()), rest));
    for (int64_t row = 0; row < batch->num_rows(); ++row) {
      if (std::ranges::none_of(batch->columns(), [&](const auto& column) { return column->IsNull(row); }))
        kept.push_back(taken[row]);
    }
  }
  addresses = std::move(kept);
  return Status::OK();
}

Result<Keys> ReadKeys(const TableView& view, std::span<const RowAddress> addresses) {
  ARROW_ASSIGN_OR_RAISE(RowKeys rows, Read(view, view.definition().key, addresses));
  return std::move(rows.keys);
}

Result<RowKeys> ReadKeysAndOrders(const TableView& view, std::span<const RowAddress> addresses) {
  return Read(view, KeyAndOrderColumns(view.definition()), addresses);
}

}  // namespace lechwe
