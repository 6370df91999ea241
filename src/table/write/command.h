// What makes a write the outcome of SQL statements. Its rows are commands, not events: they ignore order values and
// tombstones. They were worked out from rows that were read earlier, so the write holds only if those are unchanged.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string_view>

#include "base/error.h"
#include "table/table_state.h"
#include "table/write/deaths.h"

namespace lechwe {

// ErrorKind::kConflict, with what another writer has done to the table.
Status Conflict(const Storage& storage, std::string_view what);

// Whether rows that were made for one fit the other as they are.
bool HasSameColumns(const TableDefinition& a, const TableDefinition& b);

struct Command {
  Status CheckColumns(const TableView& now) const;
  // The statements' inserts and updates travel as one upsert, so an insert that met a live row shows as one update
  // too many.
  Status CheckCounts(const WriteReport& counts) const;

  std::shared_ptr<const TableDefinition> table;  // What the rows were made for.
  Operation operation = Operation::kUpsert;
  std::optional<int64_t> replaced = 0;  // How many of the rows update one. None if any may.
  // Set if it changes stored rows. Is called while other writers wait, and gives those rows' places in the newest
  // version, or in the table with its unflushed writes if that is null. ErrorKind::kConflict if one has changed.
  std::function<Result<Bitmaps>(const TableView* newest)> follow_rows;
  bool deletes_by_address = false;  // The input says nothing of those rows, and all of them die.
  bool has_turn = false;            // The caller holds the CommitTurn.
};

}  // namespace lechwe
