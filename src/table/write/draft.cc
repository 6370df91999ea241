#include "table/write/draft.h"

#include <algorithm>
#include <atomic>
#include <numeric>
#include <tuple>

#include "base/memory.h"
#include "base/parallel.h"
#include "table/write/new_rows.h"

namespace lechwe {
namespace {

// A chunk is split only for speed if each file then has this many rows.
constexpr int64_t kLeastSliceRows = 256 << 10;
// The memory that a slice works in, for each row beside its key, and the share of the budget that one slice needs.
constexpr int64_t kWorkBytesPerRow = 64;
constexpr int64_t kLaneBytes = 512 << 20;
constexpr size_t kLeastParallelRows = 256;

// How many slices may be at work at once. Each shares its own work out among the cores that are left.
int64_t Lanes() {
  return std::min<int64_t>(static_cast<int64_t>(Cores()), std::max<int64_t>(2, MemoryBudget() / kLaneBytes));
}

// Where each slice starts, and the end. The rows of a key stay together.
std::vector<size_t> CutSlices(const Chunk& chunk, std::span<const RowRef> refs) {
  const int64_t rows = std::ssize(refs);
  int64_t data_bytes = 0;
  int64_t work_bytes = kWorkBytesPerRow * rows;
  for (const KeyedBatch& batch : chunk) {
    data_bytes += batch.data_bytes;
    work_bytes += 2 * (batch.keys.bytes() + batch.orders.bytes());
  }
  const auto parts = [](int64_t amount, int64_t most) { return (amount + most - 1) / most; };
  int64_t count =
      std::max({parts(rows, NewSegments::kMaxRows), parts(data_bytes, NewSegments::kMaxBytes),
                parts(work_bytes, MemoryBudget() / 4 / Lanes()), std::min(Lanes(), rows / kLeastSliceRows)});
  if (count > Lanes()) count = parts(count, Lanes()) * Lanes();

  const auto key_at = [&](size_t i) { return chunk[refs[i].batch].keys[refs[i].row]; };
  std::vector<size_t> starts{0};
  for (int64_t slice = 1; slice < count; ++slice) {
    size_t start = std::max<size_t>(rows * slice / count, starts.back() + 1);
    while (start < refs.size() && key_at(start) == key_at(start - 1)) ++start;
    if (start < refs.size()) starts.push_back(start);
  }
  starts.push_back(refs.size());
  return starts;
}

std::map<uint32_t, roaring::Roaring> ToBitmaps(std::span<const RowAddress> deaths, size_t segments) {
  std::vector<size_t> ends(segments + 1);
  for (const RowAddress& address : deaths) ++ends[address.segment + 1];
  std::partial_sum(ends.begin(), ends.end(), ends.begin());
  Vec<uint32_t> rows(deaths.size());
  for (const RowAddress& address : deaths) rows[ends[address.segment]++] = address.row;

  std::map<uint32_t, roaring::Roaring> bitmaps;
  size_t begin = 0;
  for (uint32_t segment = 0; segment < segments; begin = ends[segment++]) {
    if (ends[segment] > begin) bitmaps[segment].addMany(ends[segment] - begin, &rows[begin]);
  }
  return bitmaps;
}

Operation OperationOf(WriteKind kind) {
  switch (kind) {
    case WriteKind::kInsert:
      return Operation::kInsert;
    case WriteKind::kUpdate:
      return Operation::kUpdate;
    case WriteKind::kDelete:
      return Operation::kDelete;
    case WriteKind::kUpsert:
      break;
  }
  return Operation::kUpsert;
}

}  // namespace

Draft::Draft(TableState& state, ViewPtr base, const WriteRules& rules)
    : state_(state),
      base_(std::move(base)),
      rules_(rules),
      new_segments_(state, base_),
      tombstone_files_(state.TombstoneFiles(*base_->snapshot)),
      segments_(base_->snapshot->segments) {}

// A file that cannot be removed is harmless, as no commit names it.
Draft::~Draft() {
  if (new_segments_.may_be_committed()) return;
  for (const auto& run : new_tombstones_) std::ignore = tombstone_files_.Remove(*run);
  if (new_manifest_) std::ignore = tombstone_files_.Remove(*new_manifest_);
}

Result<std::optional<Draft::Files>> Draft::Apply(const Chunk& chunk) {
  if (chunk.empty()) return Files();
  if (!tombstones_) {
    ARROW_ASSIGN_OR_RAISE(tombstones_, state_.TombstonesOf(*base_->snapshot));
  }
  ARROW_ASSIGN_OR_RAISE(const Vec<RowRef> refs, SortChunk(chunk));
  const std::vector<size_t> starts = CutSlices(chunk, refs);
  ARROW_RETURN_NOT_OK(new_segments_.AwaitSyncs());  // This chunk may read the files of the one before.
  const auto index = std::exchange(first_chunk_, false) ? base_->keys : base_->index->View(segments_);

  std::vector<Slice> slices(starts.size() - 1);
  std::atomic<size_t> next{0};
  ARROW_RETURN_NOT_OK(ParallelFor(std::min<size_t>(slices.size(), Lanes()), [&](size_t) {
    for (size_t i = next++; i < slices.size(); i = next++) {
      const auto part = std::span(refs).subspan(starts[i], starts[i + 1] - starts[i]);
      if (Status status = ApplySlice(chunk, part, *index).Value(&slices[i]); !status.ok()) {
        next = slices.size();
        return status;
      }
    }
    return Status::OK();
  }));

  for (auto& [segment, rows] : std::exchange(dead_, {}))
    segments_[segment].dead = std::make_shared<DeadRows>(std::move(rows));
  Files files;
  for (const Slice& slice : slices) {
    AddCounts(slice.counts, counts_);
    if (slice.file) segments_.push_back({slice.file});
    if (slice.tombstones) tombstones_->push_back(slice.tombstones);
    if (slice.verbatim) files.push_back(slice.file);
  }
  return files.size() == slices.size() ? std::optional(std::move(files)) : std::nullopt;
}

Result<Draft::Slice> Draft::ApplySlice(const Chunk& chunk, std::span<const RowRef> refs, const IndexView& index) {
  const Events events = Events::Of(rules_.table, chunk, refs);
  Resolution resolution;
  {
    KeyStates states(rules_.table, refs.size(), events.orders.view());
    ARROW_RETURN_NOT_OK(index.FindAll(events.keys.view(), states));
    ARROW_RETURN_NOT_OK(FindTombstones(*tombstones_, events.keys.view(), states));
    ARROW_ASSIGN_OR_RAISE(resolution, Resolve(rules_, events, states));
    // Any write to a key leaves it one row at most.
    AppendAll<RowAddress>(resolution.deaths, states.duplicates());
  }
  Slice slice{.counts = resolution.counts, .verbatim = resolution.one_to_one && resolution.rows.bases.empty()};
  ARROW_RETURN_NOT_OK(WriteFiles(events, resolution, slice));
  return slice;
}

Status Draft::WriteFiles(const Events& events, const Resolution& resolution, Slice& slice) {
  std::vector<std::function<Status()>> tasks;
  const StoredRows stored(state_.storage(), rules_.table.schema, segments_);
  SegmentRows rows;
  std::string path;
  if (resolution.rows.size() > 0) {
    ARROW_ASSIGN_OR_RAISE(rows, AssembleRows(rules_.table, events.chunk, resolution.rows, stored));
    const Keys& keys = resolution.one_to_one ? events.keys : resolution.keys;
    const Keys& orders = resolution.one_to_one ? events.orders : resolution.orders;
    path = new_segments_.Name(rows.place);
    tasks.emplace_back([&] { return new_segments_.Write(path, rows).Value(&slice.file); });
    tasks.emplace_back([&] { return new_segments_.Index({{&path, 1}, keys.view(), orders.view()}); });
  }
  tasks.emplace_back([&] { return AddDeaths(resolution.deaths); });
  if (resolution.tombstone_keys.size() > 0) {
    tasks.emplace_back([&]() -> Status {
      const RunEntries entries{resolution.tombstone_keys.view(), resolution.tombstone_wins_ties,
                               resolution.tombstone_orders.view()};
      ARROW_ASSIGN_OR_RAISE(slice.tombstones, tombstone_files_.WriteRun(entries));
      const std::scoped_lock lock(mutex_);
      new_tombstones_.push_back(slice.tombstones);
      return Status::OK();
    });
  }
  return ParallelFor(tasks.size(), [&](size_t i) { return tasks[i](); }, events.refs.size() >= kLeastParallelRows);
}

Status Draft::AddDeaths(std::span<const RowAddress> deaths) {
  for (auto& [segment, rows] : ToBitmaps(deaths, segments_.size())) {
    if (const auto& dead = segments_[segment].dead) {
      ARROW_ASSIGN_OR_RAISE(const roaring::Roaring* earlier, dead->bitmap.Get());
      rows |= *earlier;
    }
    rows.runOptimize();
    const std::scoped_lock lock(mutex_);
    if (const auto [place, added] = dead_.try_emplace(segment, std::move(rows)); !added) {
      place->second |= rows;  // NOLINT(bugprone-use-after-move): try_emplace moves only if it adds.
    }
  }
  return Status::OK();
}

Result<std::optional<Version>> Draft::TryCommit(const std::optional<WriterMark>& mark) {
  const Snapshot& snapshot = *base_->snapshot;
  ChangeSet changes{.operation = OperationOf(rules_.kind), .counts = counts_};
  if (mark) changes.marks.push_back(*mark);
  for (size_t i = 0; i < segments_.size(); ++i) {
    if (i >= snapshot.segments.size()) {
      changes.added.push_back(segments_[i]);
    } else if (segments_[i].dead != snapshot.segments[i].dead) {
      changes.deaths.push_back({i, segments_[i].dead});
    }
  }
  if (!new_tombstones_.empty()) {
    // Only committed runs are merged, since the others would be left over.
    Tombstones listed(tombstones_->begin(), tombstones_->end() - std::ssize(new_tombstones_));
    const size_t committed = listed.size();
    ARROW_ASSIGN_OR_RAISE(const auto merged, tombstone_files_.MergeNewest(listed));
    if (merged) new_tombstones_.push_back(merged);
    listed.insert(listed.end(), tombstones_->begin() + static_cast<ptrdiff_t>(committed), tombstones_->end());
    ARROW_ASSIGN_OR_RAISE(new_manifest_, tombstone_files_.WriteManifest(listed, snapshot.tombstones));
    changes.tombstones = new_manifest_;
  }
  if (changes.added.empty() && changes.deaths.empty() && !changes.tombstones && !mark) return snapshot.version;

  ARROW_ASSIGN_OR_RAISE(const ViewPtr committed, new_segments_.TryCommit(*base_, std::move(changes)));
  return committed ? std::optional(committed->snapshot->version) : std::nullopt;
}

}  // namespace lechwe
