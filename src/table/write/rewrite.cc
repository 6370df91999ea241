#include "table/write/rewrite.h"

#include <algorithm>
#include <atomic>
#include <map>
#include <utility>

#include "base/memory.h"
#include "segment/reader.h"
#include "table/read/get.h"
#include "table/realtime/flush.h"
#include "table/row_ids.h"
#include "table/upkeep/copies.h"
#include "table/upkeep/pinned.h"

namespace lechwe {
namespace {

// The addresses, keys and run of a file take about this share of the budget at most.
constexpr int64_t kLaneBytes = 256 << 20;

// Rows keep their order, so a file that was sorted or clustered still is.
Result<std::vector<Segment>> CopyLiveRows(const TableView& base, const Segment& segment, NewSegments& files) {
  const TableDefinition& table = base.definition();
  ARROW_RETURN_NOT_OK(CheckStopInTurn(table));
  const TableView alone = ViewOfSegments(base, {segment});
  const StoredRows stored(*base.storage, table.schema, alone.snapshot->segments);
  const int64_t count = (segment.live_rows() + NewSegments::kMaxRows - 1) / NewSegments::kMaxRows;
  LiveRows live(alone.snapshot->segments);
  Copies copies(files, *base.storage);
  for (int64_t file = 0; file < count; ++file) {
    ARROW_ASSIGN_OR_RAISE(const Vec<RowAddress> addresses, live.Next((segment.live_rows() + count - 1) / count));
    SegmentRows rows{
        .count = std::ssize(addresses), .place = segment.file->place, .clustering = segment.file->clustering};
    ARROW_ASSIGN_OR_RAISE(rows.row_bytes, stored.RowBytes(AllColumns(*table.schema), addresses));
    rows.fetch = [&](int column, int64_t begin, int64_t end) {
      return stored.Take({&column, 1}, std::span(addresses).subspan(begin, end - begin));
    };
    ARROW_RETURN_NOT_OK(KeepRowIds(alone, addresses, rows));
    if (table.key.empty() || segment.file->foreign) {
      ARROW_ASSIGN_OR_RAISE(copies.segments().emplace_back().file,
                            files.Write(files.Name(rows.place), rows, segment.file->foreign));
      continue;
    }
    ARROW_ASSIGN_OR_RAISE(RowKeys keys, ReadKeysAndOrders(alone, addresses));
    ARROW_RETURN_NOT_OK(copies.Write(rows, std::move(keys)));
    ARROW_RETURN_NOT_OK(copies.Index());
  }
  SegmentReader::Forget(*segment.file);
  return std::move(copies.segments());
}

}  // namespace

Status RewritePartlyDeadFiles(const TableView& base, NewSegments& files, ChangeSet& changes) {
  if (changes.added.empty()) changes.keeps_row_ids = true;  // Only the copies could lose theirs.
  std::vector<Segment> inputs;
  const auto take = [&](const std::shared_ptr<const SegmentFile>& file, std::shared_ptr<const DeadRows>& dead) {
    if (!dead || dead->count == 0 || dead->count == file->rows) return;
    inputs.push_back({file, std::exchange(dead, std::make_shared<const DeadRows>(EveryRow(*file)))});
  };
  std::map<size_t, Segment> copied;
  for (const auto& [position, dead] : changes.deaths) copied[position] = {base.snapshot->segments[position].file, dead};
  ARROW_RETURN_NOT_OK(KeepWinnersNewer(base, copied));
  changes.deaths.clear();
  for (const auto& [position, segment] : copied) {
    if (segment.live_rows() > 0) inputs.push_back(segment);
    changes.deaths.push_back({position, std::make_shared<const DeadRows>(EveryRow(*segment.file))});
  }
  for (Segment& added : changes.added) take(added.file, added.dead);

  std::vector<std::vector<Segment>> outputs(inputs.size());
  std::atomic<size_t> next{0};
  const auto lanes = std::clamp<size_t>(MemoryBudget() / kLaneBytes, 1, Cores());
  ARROW_RETURN_NOT_OK(ParallelFor(std::min(lanes, inputs.size()), [&](size_t) {
    for (size_t i = next++; i < inputs.size(); i = next++)
      ARROW_RETURN_NOT_OK(CopyLiveRows(base, inputs[i], files).Value(&outputs[i]));
    return Status::OK();
  }));
  // The copies hold older rows than the new files.
  std::vector<Segment> added;
  for (const std::vector<Segment>& copies : outputs) std::ranges::copy(copies, std::back_inserter(added));
  changes.added.insert(changes.added.begin(), added.begin(), added.end());
  return Status::OK();
}

}  // namespace lechwe
