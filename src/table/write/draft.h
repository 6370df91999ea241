// A commit in the making: a base version, and the files and bitmaps that the chunks applied so far have added to it.
// Each chunk sees the ones before it. Destroying a draft removes its files, unless they may have been committed.
#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/error.h"
#include "table/new_segments.h"
#include "table/table_state.h"
#include "table/write/deaths.h"
#include "table/write/resolver.h"

namespace lechwe {

class Draft {
 public:
  // Called from several threads.
  using Resolver = std::function<Result<Resolution>(const Events&, const KeyStates&)>;

  Draft(TableState& state, ViewPtr base, Resolver resolve);
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;
  ~Draft();

  const TableView& base() const { return *base_; }
  const WriteReport& counts() const { return counts_; }

  using Files = std::vector<std::shared_ptr<const SegmentFile>>;
  // If the new segments hold exactly the rows of the chunk, in key order, gives them.
  Result<std::optional<Files>> Apply(const Chunk& chunk);

  // Moves the draft to a later version of the same definition. `again` is every row applied so far whose key is among
  // the ChangedKeys; what those did is undone, and they are applied anew. After a failure the draft is of no use.
  Status Rebase(ViewPtr newest, const Chunk& again);

  // Adds the draft's changes to `changes`. Gives the version that holds them, or nothing if another writer was first.
  Result<std::optional<Version>> TryCommit(ChangeSet changes);

 private:
  // What some of a chunk's keys came to.
  struct Slice {
    WriteReport counts;
    Files files;
    bool verbatim = false;
    std::shared_ptr<const TombstoneRun> tombstones;
  };

  const TableDefinition& table() const { return base_->definition(); }
  std::span<Segment> own_segments() { return std::span(segments_).subspan(base_->snapshot->segments.size()); }

  Result<Resolution> Decide(const Events& events, const IndexView& index, const Tombstones& tombstones) const;
  Result<Slice> ApplySlice(const Chunk& chunk, std::span<const RowRef> refs, const IndexView& index);
  Status WriteRows(const Events& events, const Resolution& resolution, Files& files);
  Status WriteTombstones(const Resolution& resolution, Slice& slice);
  Status AddDeaths(std::span<const RowAddress> deaths);

  // In draft_rebase.cc.
  Result<Vec<RowAddress>> Undo(const Chunk& chunk);
  Status MoveDeaths(const Snapshot& newest, std::span<const RowAddress> revived, std::span<Segment> moved) const;

  TableState& state_;
  ViewPtr base_;
  Resolver resolve_;
  NewSegments new_segments_;
  TombstoneStore tombstone_files_;
  std::vector<Segment> segments_;  // Those of the base, and then the new ones.
  Tombstones new_tombstones_;      // Oldest first.
  WriteReport counts_;
  bool untouched_ = true;

  // These serve the chunk that is being applied. Its slices add to the last two.
  Tombstones tombstones_;
  std::mutex mutex_;
  Bitmaps dead_;  // All the dead rows of each segment that it has touched.
  Tombstones written_tombstones_;
};

}  // namespace lechwe
