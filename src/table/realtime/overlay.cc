#include "table/realtime/overlay.h"

#include <string>
#include <utility>

#include "segment/in_memory.h"
#include "table/realtime/logged_rows.h"
#include "table/write/deaths.h"
#include "table/write/new_rows.h"

namespace lechwe {
namespace {

// One segment holds the rows of every place, and so stores its partition columns.
Result<std::shared_ptr<const SegmentFile>> WriteUnflushed(TableDefinition table, const SegmentRows& rows) {
  table.partition.clear();
  return WriteInMemory("(unflushed rows " + Uuid::Random().ToString() + ")", table, rows);
}

Result<ViewPtr> Lay(const TableView& below, const LoggedRows& logged) {
  const TableDefinition& table = below.definition();
  ARROW_ASSIGN_OR_RAISE(const Vec<RowRef> refs, SortChunk(logged.chunk()));
  const Events events = Events::Of(table, logged.chunk(), refs);
  KeyStates states(table, refs.size(), events.orders.view());
  ARROW_RETURN_NOT_OK(below.keys->FindAll(events.keys.view(), states));
  Resolution resolution = logged.Resolve(events, states);
  AppendAll<RowAddress>(resolution.deaths, states.duplicates());

  const auto snapshot = std::make_shared<Snapshot>(*below.snapshot);
  ARROW_ASSIGN_OR_RAISE(Bitmaps dead, DeadAfter(snapshot->segments, resolution.deaths));
  SetDead(std::move(dead), snapshot->segments);
  std::erase_if(snapshot->segments, [](const Segment& segment) { return segment.live_rows() == 0; });
  if (resolution.rows.size() > 0) {
    const StoredRows none(*below.storage, table.schema, {});
    ARROW_ASSIGN_OR_RAISE(const SegmentRows rows, AssembleRows(table, logged.chunk(), resolution.rows, none));
    ARROW_ASSIGN_OR_RAISE(snapshot->segments.emplace_back().file, WriteUnflushed(table, rows));
  }
  return std::make_shared<const TableView>(below.storage, snapshot, below.index, below.index->View(snapshot->segments));
}

}  // namespace

Result<ViewPtr> Overlay::Newest(LivePtr* source) {
  const std::scoped_lock lock(mutex_);
  ARROW_ASSIGN_OR_RAISE(const LivePtr live, table_.Newest());
  if (source != nullptr) *source = live;
  const size_t entries = CountEntries(live->files);
  if (committed_ != live->committed) layers_.clear();
  committed_ = entries == 0 ? nullptr : live->committed;
  if (entries == 0) return live->committed;
  if (!layers_.empty() && layers_.back().entries == entries) return layers_.back().view;

  const auto below = [&](size_t layer) { return layer == 0 ? Layer{0, committed_} : layers_[layer - 1]; };
  while (!layers_.empty() &&
         layers_.back().entries - below(layers_.size() - 1).entries <= 2 * (entries - layers_.back().entries)) {
    layers_.pop_back();
  }
  const Layer base = below(layers_.size());
  ARROW_ASSIGN_OR_RAISE(const LoggedRows logged,
                        LoggedRows::Of(live->definition(), live->files, base.entries, entries));
  ARROW_ASSIGN_OR_RAISE(ViewPtr view, Lay(*base.view, logged));
  layers_.push_back({entries, view});
  return view;
}

void Overlay::Forget() {
  const std::scoped_lock lock(mutex_);
  layers_.clear();
  committed_ = nullptr;
}

}  // namespace lechwe
