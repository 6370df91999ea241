#include "table/history/views.h"

#include <algorithm>
#include <iterator>
#include <utility>
#include <vector>

#include "table/history/difference.h"
#include "table/history/past.h"

namespace lechwe {
namespace {

ViewPtr WithSegments(const TableView& view, std::vector<Segment> segments) {
  const auto snapshot = std::make_shared<Snapshot>(*view.snapshot);
  snapshot->segments = std::move(segments);
  return std::make_shared<const TableView>(view.storage, snapshot, view.index,
                                           view.index ? view.index->View(snapshot->segments) : nullptr);
}

}  // namespace

ViewPtr ReadOptimizedView(const TableState& state, const ViewPtr& committed) {
  std::optional<std::vector<Segment>> segments = state.format().ReadOptimized(*committed->snapshot);
  return segments ? WithSegments(*committed, *std::move(segments)) : committed;
}

Result<ViewPtr> IncrementalView(TableState& state, const ViewPtr& now, int64_t since) {
  if (since == -1) return now;
  // The view's own snapshot may have unflushed rows laid over it, and is then no longer the format's.
  const Format::SnapshotPtr committed = state.Known()->snapshot;
  if (since < 0 || Version{since} > now->snapshot->version) {
    return Error(ErrorKind::kNotFound, "{} has no version {}; {} {}", state.storage().location(), since,
                 state.pinned() ? "it is open at" : "the newest is", static_cast<int64_t>(now->snapshot->version));
  }
  ARROW_ASSIGN_OR_RAISE(const Format::SnapshotPtr then, LoadRetained(state, committed, Version{since}));

  const TableDefinition& table = now->definition();
  std::vector<int> uneven;
  if (then->definition != now->snapshot->definition) {
    uneven = ColumnsOnlyIn(table, *then->definition, table);
    std::ranges::copy(ColumnsOnlyIn(*then->definition, table, table), std::back_inserter(uneven));
  }
  ARROW_ASSIGN_OR_RAISE(const auto difference, Difference::Between(state.storage(), {*then->definition, then->segments},
                                                                   {table, now->snapshot->segments}, table, uneven));
  Difference::RowsByPath written = difference->WrittenRows();
  std::vector<Segment> segments;
  for (const Segment& segment : now->snapshot->segments) {
    const auto rows = written.find(segment.file->path);
    if (rows == written.end()) continue;
    roaring::Roaring others = std::move(rows->second);
    others.flip(0, segment.file->rows);
    others.runOptimize();
    segments.push_back({segment.file, others.isEmpty() ? nullptr : std::make_shared<DeadRows>(std::move(others))});
  }
  return WithSegments(*now, std::move(segments));
}

}  // namespace lechwe
