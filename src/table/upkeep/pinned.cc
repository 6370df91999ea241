#include "table/upkeep/pinned.h"

#include <arrow/array/array_base.h>
#include <arrow/record_batch.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <functional>
#include <vector>

#include "base/memory.h"
#include "base/parallel.h"
#include "index/sort.h"
#include "table/read/get.h"
#include "table/upkeep/live_rows.h"

namespace lechwe {
namespace {

// Writes settle duplicates, so a finding lasts this many versions at most.
constexpr uint64_t kVersionsPerFinding = 100;
constexpr size_t kKeysAtOnce = 256 << 10;

CacheKey FindingOf(const TableView& view, const Segment& segment) {
  return {segment.file->cache_id, CacheKey::Kind::kPinned,
          static_cast<uint64_t>(view.snapshot->version) / kVersionsPerFinding};
}

// Looks up the live keys of a segment, some at a time, for as long as `take` gives true. False if that stopped it, or a
// NULL key did.
Result<bool> LookUpKeys(const TableView& view, const Segment& segment,
                        const std::function<bool(const KeyStates&, size_t count)>& take) {
  const TableDefinition& table = view.definition();
  const TableView alone = ViewOfSegments(view, {segment});
  LiveRows live(alone.snapshot->segments);
  while (true) {
    ARROW_ASSIGN_OR_RAISE(const Vec<RowAddress> addresses, live.Next(kKeysAtOnce));
    if (addresses.empty()) return true;
    for (std::span<const RowAddress> rest = addresses; !rest.empty();) {
      ARROW_ASSIGN_OR_RAISE(const auto batch, TakeBatch(alone, table.key, rest));
      if (std::ranges::any_of(batch->columns(), &arrow::Array::null_count)) return false;
      const Keys keys = EncodeKeys(batch->columns());
      const std::array batches{keys.view()};
      ARROW_ASSIGN_OR_RAISE(const Vec<RowRef> sorted, SortKeys(batches));
      KeyStates states(table, sorted.size());
      ARROW_RETURN_NOT_OK(view.keys->FindAll(GatherKeys(batches, sorted).view(), states));
      if (!take(states, sorted.size())) return false;
    }
  }
}

Result<bool> IsPinned(const TableView& view, const Segment& segment) {
  const auto each_has_one_row = [](const KeyStates& states, size_t /*count*/) { return states.duplicates().empty(); };
  ARROW_ASSIGN_OR_RAISE(const bool is_free, LookUpKeys(view, segment, each_has_one_row));
  return !is_free;
}

}  // namespace

bool MayHaveDuplicates(const TableView& view) {
  return view.keys &&
         std::ranges::any_of(view.snapshot->segments, [](const Segment& segment) { return segment.file->foreign; });
}

Result<bool> FindPinned(const TableView& view, const CompactionJob& job) {
  constexpr int64_t kFindingBytes = 64;
  if (!MayHaveDuplicates(view)) return false;
  std::vector<const Segment*> segments;
  for (const Merge& merge : job.merges) {
    for (const FileFacts& file : merge.files) segments.push_back(&view.snapshot->segments[file.segment]);
  }
  std::atomic<bool> any = false;
  ARROW_RETURN_NOT_OK(ParallelFor(segments.size(), [&](size_t i) -> Status {
    ARROW_ASSIGN_OR_RAISE(const bool is_pinned, IsPinned(view, *segments[i]));
    if (!is_pinned) return Status::OK();
    AddToCache(FindingOf(view, *segments[i]), std::make_shared<bool>(true), kFindingBytes);
    any = true;
    return Status::OK();
  }));
  return any.load();
}

Status KeepWinnersNewer(const TableView& view, std::map<size_t, Segment>& copied) {
  if (!MayHaveDuplicates(view)) return Status::OK();
  // Those that it adds come later in the map, so the loop gets to them too.
  for (const auto& entry : copied) {
    const auto add_winners = [&](const KeyStates& states, size_t count) {
      for (size_t i = 0; i < count && !states.duplicates().empty(); ++i) {
        const uint32_t winner = states.address(i).segment;
        if (winner != KeyStates::kAbsent && winner > entry.first)
          copied.try_emplace(winner, view.snapshot->segments[winner]);
      }
      return true;
    };
    // Where a file cannot be indexed, a get has no answer to keep, and the write may be the remedy.
    const Status status = LookUpKeys(view, entry.second, add_winners).status();
    if (!Is(status, ErrorKind::kCorrupt)) ARROW_RETURN_NOT_OK(status);
  }
  return Status::OK();
}

bool WasPinned(const TableView& view, const Segment& segment) {
  return FindInCache(FindingOf(view, segment)) != nullptr;
}

}  // namespace lechwe
