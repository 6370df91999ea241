#include "table/write/new_rows.h"

#include <arrow/type.h>

#include <algorithm>
#include <vector>

namespace lechwe {
namespace {

Result<arrow::ArrayVector> Assemble(const TableDefinition& table, const Chunk& chunk, const NewRows& rows,
                                    const Selection& last_events, const StoredRows& stored, int column, size_t begin,
                                    size_t end) {
  const auto& type = table.schema->field(column)->type();
  if (rows.generated && rows.generated->contains(column)) {
    return GatherPieces(type, rows.generated->at(column), std::span(rows.generated_rows).subspan(begin, end - begin));
  }
  arrow::ArrayVector sources;
  sources.reserve(chunk.size() + 2);
  for (const KeyedBatch& batch : chunk) sources.push_back(batch.rows.columns[column]);
  if (AllHave(chunk, column)) return GatherPieces(type, sources, last_events.Slice(begin, end));

  const auto from_table = static_cast<uint32_t>(chunk.size());
  const uint32_t from_nowhere = from_table + 1;
  Vec<RowRef> refs;
  refs.reserve(end - begin);
  Vec<RowAddress> addresses;
  for (size_t row = begin; row < end; ++row) {
    const RowRef* const first = rows.events.data() + (row == 0 ? 0 : rows.event_ends[row - 1]);
    const RowRef* event = rows.events.data() + rows.event_ends[row];
    while (event > first && !chunk[event[-1].batch].Has(column, event[-1].row)) --event;
    if (event > first) {
      refs.push_back(event[-1]);
    } else if (rows.bases[row].segment != KeyStates::kAbsent) {
      refs.push_back({static_cast<uint32_t>(addresses.size()), from_table});
      addresses.push_back(rows.bases[row]);
    } else {
      refs.push_back({0, from_nowhere});
    }
  }
  ARROW_ASSIGN_OR_RAISE(sources.emplace_back(), stored.Take(column, addresses));
  sources.push_back(rows.defaults.empty() ? nullptr : rows.defaults[column]);
  return GatherPieces(type, sources, refs);
}

}  // namespace

Result<SegmentRows> AssembleRows(const TableDefinition& table, const Chunk& chunk, const NewRows& rows,
                                 const StoredRows& stored) {
  int64_t row_bytes = RowBytes(chunk);
  if (!rows.bases.empty()) {
    std::vector<int> kept;
    for (int column = 0; column < table.schema->num_fields(); ++column) {
      if (!AllHave(chunk, column)) kept.push_back(column);
    }
    Vec<RowAddress> bases;
    std::ranges::copy_if(rows.bases, std::back_inserter(bases),
                         [](RowAddress base) { return base.segment != KeyStates::kAbsent; });
    ARROW_ASSIGN_OR_RAISE(const int64_t kept_bytes, stored.RowBytes(kept, bases));
    row_bytes += std::max(kept_bytes, 8 * std::ssize(kept));
  }
  return SegmentRows{std::ssize(rows), row_bytes,
                     [&, last_events = Selection(rows.last_events)](int column, int64_t begin, int64_t end) {
                       return Assemble(table, chunk, rows, last_events, stored, column, begin, end);
                     }};
}

}  // namespace lechwe
