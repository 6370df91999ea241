#include "table/history/change_files.h"

#include <arrow/array/array_base.h>
#include <arrow/type.h>

#include <algorithm>
#include <map>
#include <tuple>
#include <utility>

#include "base/memory.h"
#include "base/parallel.h"
#include "schema/physical.h"
#include "schema/sizes.h"
#include "segment/gather.h"
#include "segment/writer.h"
#include "table/history/difference.h"

namespace lechwe {
namespace {

struct PartitionRows {
  Place place;
  Vec<RowRef> refs;
};

Result<std::vector<PartitionRows>> SplitByPartition(TableDefinition table,
                                                    const std::vector<arrow::ArrayVector>& batches) {
  table.tablets = {};  // The rows of a dropped range have none.
  std::vector<PartitionRows> partitions;
  std::map<std::string, size_t> numbers;
  for (uint32_t batch = 0; batch < batches.size(); ++batch) {
    const auto rows = static_cast<uint32_t>(batches[batch].front()->length());
    PlacedRows placed{{Place()}, Vec<uint32_t>(rows, 0)};
    if (!table.partition.empty()) ARROW_RETURN_NOT_OK(PlaceRows(table, batches[batch]).Value(&placed));
    std::vector<size_t> renumbered;
    for (Place& place : placed.places) {
      const auto [known, added] = numbers.try_emplace(place.Identity(), partitions.size());
      if (added) partitions.push_back({std::move(place)});
      renumbered.push_back(known->second);
    }
    for (uint32_t row = 0; row < rows; ++row) {
      partitions[renumbered[placed.place_of_row[row]]].refs.push_back({row, batch});
    }
  }
  return partitions;
}

std::vector<Segment> SegmentsAfter(const Snapshot& base, const ChangeSet& changes) {
  if (changes.restored) return changes.restored->segments;  // Unlike the base's, they have the columns that return.
  std::vector<Segment> segments = base.segments;
  for (const ChangeSet::Deaths& deaths : changes.deaths) segments[deaths.segment].dead = deaths.dead;
  std::ranges::copy(changes.added, std::back_inserter(segments));
  std::erase_if(segments, [](const Segment& segment) { return segment.live_rows() == 0; });
  return segments;
}

}  // namespace

// Not every reader takes dead rows into account, so any file that has some calls for change files too.
bool NeedsChangeFiles(const Snapshot& base, const ChangeSet& changes) {
  if (!base.change_feed || changes.operation == Operation::kCompact || changes.operation == Operation::kErase)
    return false;
  if (changes.restored) return true;
  const auto has_dead = [](const Segment& added) { return added.dead_rows() > 0 && added.live_rows() > 0; };
  const auto is_plain_removal = [&](const ChangeSet::Deaths& deaths) {
    const Segment& segment = base.segments[deaths.segment];
    return changes.added.empty() && !segment.dead && deaths.dead->count == segment.file->rows;
  };
  return std::ranges::any_of(changes.added, has_dead) || !std::ranges::all_of(changes.deaths, is_plain_removal);
}

ChangeFiles::~ChangeFiles() {
  if (keep_) return;
  for (const std::string& path : paths_) std::ignore = state_.storage().Remove(path);  // No commit names it.
}

Status ChangeFiles::Write(const Snapshot& base, ChangeSet& changes) {
  const TableDefinition& table = changes.definition ? *changes.definition : *base.definition;
  const std::vector<Segment> after = SegmentsAfter(base, changes);
  const auto returning = changes.restored ? ColumnsOnlyIn(table, *base.definition, table) : std::vector<int>();
  ARROW_ASSIGN_OR_RAISE(const auto difference, Difference::Between(state_.storage(), {*base.definition, base.segments},
                                                                   {table, after}, table, returning));
  const TableDefinition with_type = WithChangeType(table);
  std::vector<arrow::ArrayVector> batches;
  int64_t bytes = 0;
  for (bool ended = false; !ended;) {
    ARROW_ASSIGN_OR_RAISE(arrow::ArrayVector columns, difference->Next());
    ended = columns.empty();
    for (const auto& column : columns) bytes += DecodedBytes(*column);
    if (!ended) batches.push_back(std::move(columns));
    if (batches.empty() || (!ended && bytes < MemoryBudget() / 8)) continue;
    ARROW_RETURN_NOT_OK(WriteSome(with_type, std::exchange(batches, {}), std::exchange(bytes, 0), changes));
  }
  changes.changes_rows = !changes.change_files.empty();
  return Status::OK();
}

Status ChangeFiles::WriteSome(const TableDefinition& table, const std::vector<arrow::ArrayVector>& batches,
                              int64_t bytes, ChangeSet& changes) {
  ARROW_ASSIGN_OR_RAISE(const std::vector<PartitionRows> partitions, SplitByPartition(table, batches));
  std::vector<arrow::ArrayVector> chunks(table.schema->num_fields());
  int64_t count = 0;
  for (const arrow::ArrayVector& batch : batches) {
    for (size_t column = 0; column < chunks.size(); ++column) chunks[column].push_back(batch[column]);
    count += batch.front()->length();
  }
  const size_t first = paths_.size();
  for (const PartitionRows& partition : partitions)
    paths_.push_back(state_.format().NewChangePath(table, partition.place));
  changes.change_files.resize(paths_.size());
  return ParallelFor(partitions.size(), [&](size_t i) -> Status {
    const Selection selection(partitions[i].refs);
    const auto fetch = [&](int column, int64_t begin, int64_t end) {
      return GatherPieces(table.schema->field(column)->type(), chunks[column], selection.Slice(begin, end));
    };
    const SegmentRows rows{std::ssize(partitions[i].refs), 1 + bytes / count, fetch, partitions[i].place};
    const std::string& path = paths_[first + i];
    ARROW_ASSIGN_OR_RAISE(const auto out, state_.storage().Create(path));
    ARROW_ASSIGN_OR_RAISE(changes.change_files[first + i], WriteSegment(*out, path, table, rows));
    return out->Finish();
  });
}

}  // namespace lechwe
