// A row whose file is still there has changed only if it has died. One whose file has gone is looked for by its values:
// under its key, or else in the files that are new.
#include "table/transaction/follow_rows.h"

#include <arrow/record_batch.h>

#include <algorithm>
#include <string_view>
#include <unordered_map>
#include <unordered_set>

#include "base/memory.h"
#include "table/history/row_hash.h"
#include "table/read/get.h"
#include "table/read/key_search.h"
#include "table/upkeep/live_rows.h"
#include "table/write/command.h"

namespace lechwe {
namespace {

constexpr int64_t kBytesPerMovedRow = 128;
constexpr size_t kRowsAtOnce = 1 << 20;

Status RowChanged(const TableView& view) { return Conflict(*view.storage, "changed one of the same rows"); }

class Search {
 public:
  Search(const TableView& before, const TableView& now, Bitmaps& found) : before_(before), now_(now), found_(found) {}

  Status Run(std::span<const RowAddress> moved) {
    ARROW_RETURN_NOT_OK(Hash(before_, moved, [&](RowAddress /*address*/, uint64_t hash) { wanted_.insert(hash); }));
    ARROW_RETURN_NOT_OK(now_.keys ? LookUnderKeys(moved) : LookInNewFiles());
    return wanted_.empty() ? Status::OK() : RowChanged(now_);
  }

 private:
  template <typename Take>
  Status Hash(const TableView& view, std::span<const RowAddress> rows, const Take& take) const {
    const std::vector<int> columns = AllColumns(*view.definition().schema);
    while (!rows.empty()) {
      const RowAddress* address = rows.data();
      ARROW_ASSIGN_OR_RAISE(const auto batch, TakeBatch(view, columns, rows));
      for (const uint64_t hash : HashRows(batch->columns(), columns, seed_)) take(*address++, hash);
    }
    return Status::OK();
  }

  Status Consider(std::span<const RowAddress> candidates) {
    return Hash(now_, candidates, [&](RowAddress address, uint64_t hash) {
      const auto match = wanted_.find(hash);
      if (match != wanted_.end() && found_[address.segment].addChecked(address.row)) wanted_.erase(match);
    });
  }

  Status LookUnderKeys(std::span<const RowAddress> moved) {
    ARROW_ASSIGN_OR_RAISE(const KeyRows found, FindKeysOf(before_, moved, now_));
    ARROW_RETURN_NOT_OK(Consider(found.winners));
    return Consider(found.duplicates);
  }

  Status LookInNewFiles() {
    std::unordered_set<std::string_view> old;
    for (const Segment& segment : before_.snapshot->segments) old.insert(segment.file->path);
    const std::span segments(now_.snapshot->segments);
    for (uint32_t i = 0; i < segments.size(); ++i) {
      if (old.contains(segments[i].file->path)) continue;
      for (LiveRows live(segments.subspan(i, 1)); !wanted_.empty();) {
        ARROW_ASSIGN_OR_RAISE(Vec<RowAddress> candidates, live.Next(kRowsAtOnce));
        if (candidates.empty()) break;
        for (RowAddress& address : candidates) address.segment = i;
        ARROW_RETURN_NOT_OK(Consider(candidates));
      }
    }
    return Status::OK();
  }

  const TableView& before_;
  const TableView& now_;
  Bitmaps& found_;
  const uint64_t seed_ = HashBytes(Uuid::Random().ToString(), 0);
  std::unordered_multiset<uint64_t> wanted_;
};

}  // namespace

Result<Bitmaps> FollowRows(const TableView& before, const Bitmaps& rows, const TableView& now) {
  if (before.snapshot == now.snapshot) return rows;
  const std::vector<Segment>& segments = now.snapshot->segments;
  std::unordered_map<std::string_view, uint32_t> places;
  Bitmaps found;
  Vec<RowAddress> moved;
  for (const auto& [number, bitmap] : rows) {
    const std::string& path = before.snapshot->segments[number].file->path;
    uint32_t place = number;
    if (place >= segments.size() || segments[place].file->path != path) {
      for (uint32_t i = places.size(); i < segments.size(); ++i) places.emplace(segments[i].file->path, i);
      const auto known = places.find(path);
      place = known == places.end() ? KeyStates::kAbsent : known->second;
    }
    if (place != KeyStates::kAbsent) {
      ARROW_ASSIGN_OR_RAISE(const roaring::Roaring* dead, DeadBitmap(segments[place]));
      if (bitmap.intersect(*dead)) return RowChanged(now);
      found[place] = bitmap;
    } else if (std::cmp_greater(moved.size() + bitmap.cardinality(), MemoryBudget() / kBytesPerMovedRow)) {
      return Conflict(*now.storage, "rewritten more of the same rows than the memory budget lets it follow");
    } else {
      for (const uint32_t row : bitmap) moved.push_back({row, number});
    }
  }
  if (!moved.empty()) ARROW_RETURN_NOT_OK(Search(before, now, found).Run(moved));
  return found;
}

}  // namespace lechwe
