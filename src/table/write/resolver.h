// What a write means. Given the input rows in key order and what the table holds for each key, decides which rows are
// born, which die and which tombstones are left, exactly as if the rows were applied one at a time. Reads no file.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <span>

#include "base/error.h"
#include "base/vec.h"
#include "index/probe.h"
#include "segment/gather.h"
#include "table/write/input.h"
#include "table/write/rules.h"

namespace lechwe {

// Rows of a chunk, sorted by key and then by their order in the input. No other Events of the chunk has these keys.
struct Events {
  static Events Of(const TableDefinition& table, const Chunk& chunk, std::span<const RowRef> refs);

  const Chunk& chunk;
  std::span<const RowRef> refs;
  Keys keys;
  Keys orders;  // The head is zero for a row without one. Empty in a table without an order column.
};

// A new row takes each column from the last of its events that has it, or else from the stored row that it builds on.
struct NewRows {
  size_t size() const { return last_events.size(); }

  Vec<RowRef> last_events;
  // Empty if every event has every column.
  Vec<RowRef> events;
  Vec<uint32_t> event_ends;
  Vec<RowAddress> bases;                                    // KeyStates::kAbsent where there is none.
  std::span<const std::shared_ptr<arrow::Array>> defaults;  // For those, as in WriteRules.
  Vec<RowAddress> replaced;  // The stored row of each one's key, or KeyStates::kAbsent. Only if the table tracks rows.
  const WriteRules* write = nullptr;  // Null if the events did not come through an InputReader.

  // Set by EnforceRules: the generated columns in pieces, and where in those each row is.
  std::shared_ptr<const std::map<int, arrow::ArrayVector>> generated;
  Vec<RowRef> generated_rows;
};

struct Resolution {
  WriteReport counts;
  NewRows rows;  // In key order.
  // Each event became a row, with its own order value. `keys` and `orders` are then left empty.
  bool one_to_one = false;
  Keys keys;
  Keys orders;
  Vec<RowAddress> deaths;

  Keys tombstone_keys;
  Keys tombstone_orders;
  Vec<uint64_t> tombstone_wins_ties;
};

Result<Resolution> Resolve(const WriteRules& rules, const Events& events, const KeyStates& states);

void AddCounts(const WriteReport& part, WriteReport& total, int64_t times = 1);

}  // namespace lechwe
