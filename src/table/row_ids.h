// Row tracking: a row that is updated or copied takes its id along, in a hidden column of its new file.
#pragma once

#include <cstdint>
#include <span>

#include "base/error.h"
#include "segment/stored_rows.h"
#include "segment/writer.h"
#include "table/table_state.h"

namespace lechwe {

enum class Succession : uint8_t {
  kUpdate,  // The row keeps its id.
  kCopy,    // And the version that last changed it.
};

// Gives `rows` their hidden columns, if the table tracks its rows or carries any. `sources` has the row that each
// succeeds, among `segments`, or KeyStates::kAbsent for one that is new.
Status KeepRowIds(const TableView& table, std::span<const Segment> segments, std::span<const RowAddress> sources,
                  Succession succession, SegmentRows& rows);

// For copies of rows of the view itself.
inline Status KeepRowIds(const TableView& view, std::span<const RowAddress> sources, SegmentRows& rows) {
  return KeepRowIds(view, view.snapshot->segments, sources, Succession::kCopy, rows);
}

}  // namespace lechwe
