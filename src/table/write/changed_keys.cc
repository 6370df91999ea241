#include "table/write/changed_keys.h"

#include <algorithm>
#include <array>
#include <string_view>
#include <unordered_map>

#include "index/sort.h"
#include "table/upkeep/live_rows.h"
#include "table/write/deaths.h"

namespace lechwe {
namespace {

// The rows that are live in `segments` and not in `others`. False once `room` is used up.
Result<bool> ListLiveOnlyIn(std::span<const Segment> segments, std::span<const Segment> others, int64_t& room,
                            Vec<RowAddress>& rows) {
  std::unordered_map<std::string_view, const Segment*> by_path;
  for (const Segment& other : others) by_path.emplace(other.file->path, &other);
  for (uint32_t i = 0; i < segments.size(); ++i) {
    const auto other = by_path.find(segments[i].file->path);
    if (other != by_path.end() && other->second->dead == segments[i].dead) continue;
    ARROW_ASSIGN_OR_RAISE(roaring::Roaring live, LiveBitmap(segments[i]));
    if (other != by_path.end()) {
      ARROW_ASSIGN_OR_RAISE(const roaring::Roaring* dead_there, DeadBitmap(*other->second));
      live &= *dead_there;
    }
    room -= static_cast<int64_t>(live.cardinality());
    if (room < 0) return false;
    for (const uint32_t row : live) rows.push_back({row, i});
  }
  return true;
}

Result<bool> ListRunsOnlyIn(const Tombstones& tombstones, const Tombstones& others, int64_t& room,
                            std::vector<const Run*>& runs) {
  for (const auto& lazy_run : tombstones) {
    if (std::ranges::find(others, lazy_run->id(), &TombstoneRun::id) != others.end()) continue;
    ARROW_ASSIGN_OR_RAISE(runs.emplace_back(), lazy_run->Get());
    room -= std::ssize(*runs.back());
  }
  return room >= 0;
}

}  // namespace

Result<std::optional<Keys>> ChangedKeys(TableState& state, const TableView& before, const TableView& after,
                                        int64_t most) {
  if (after.snapshot->horizon > before.snapshot->version) return std::nullopt;  // Its files may have been removed.
  const std::array views{&before, &after};
  std::array<Tombstones, 2> tombstones;
  for (size_t i = 0; i < 2; ++i) {
    ARROW_ASSIGN_OR_RAISE(tombstones[i], state.TombstonesOf(*views[i]->snapshot));
  }
  std::array<Vec<RowAddress>, 2> rows;
  std::vector<const Run*> runs;
  for (size_t i = 0; i < 2; ++i) {
    ARROW_ASSIGN_OR_RAISE(const bool few_rows, ListLiveOnlyIn(views[i]->snapshot->segments,
                                                              views[1 - i]->snapshot->segments, most, rows[i]));
    ARROW_ASSIGN_OR_RAISE(const bool few_tombstones, ListRunsOnlyIn(tombstones[i], tombstones[1 - i], most, runs));
    if (!few_rows || !few_tombstones) return std::nullopt;
  }

  OwnedEntries changed;
  for (const Run* run : runs) ARROW_RETURN_NOT_OK(ReadEntries(*run, changed));
  for (size_t i = 0; i < 2; ++i) {
    ARROW_ASSIGN_OR_RAISE(const Keys keys, ReadKeys(*views[i], rows[i]));
    changed.keys.Append(keys.view());
  }
  if (changed.keys.size() == 0) return Keys();
  const std::array batches{changed.keys.view()};
  ARROW_ASSIGN_OR_RAISE(const Vec<RowRef> sorted, SortKeys(batches));
  return GatherKeys(batches, sorted);
}

}  // namespace lechwe
