// Both kinds of index: one run for each segment. The record index keeps every key in it, and the bloom index a sparse
// run wherever it can.
#include <algorithm>
#include <mutex>
#include <numeric>
#include <unordered_map>
#include <vector>

#include "index/index.h"
#include "index/segment_run.h"

namespace lechwe {
namespace {

struct IndexedSegment {
  // Tells the rows that are live. Runs are checked, but a run's word is not taken for the size of its segment.
  class Liveness {
   public:
    Liveness(const roaring::Roaring* dead, int64_t rows) : dead_(dead), rows_(rows) {}
    bool operator()(uint64_t row) {
      return row < rows_ && (dead_ == nullptr || !dead_->containsBulk(context_, static_cast<uint32_t>(row)));
    }

   private:
    const roaring::Roaring* dead_;
    uint64_t rows_;
    roaring::BulkContext context_;
  };

  Result<Liveness> LiveRows() const {
    if (!segment.dead) return Liveness(nullptr, segment.file->rows);
    ARROW_ASSIGN_OR_RAISE(const roaring::Roaring* dead, segment.dead->bitmap.Get());
    return Liveness(dead, segment.file->rows);
  }

  Segment segment;
  std::shared_ptr<SegmentRun> run;
};

// Merges the runs that overlap a range of keys.
class MergedRuns final : public AddressStream {
 public:
  MergedRuns(std::span<const IndexedSegment> segments, std::optional<OwnedKey> to)
      : segments_(segments), to_(std::move(to)) {}

  Status Start(Key from) {
    for (uint32_t segment = 0; segment < segments_.size(); ++segment) {
      if (!segments_[segment].run->MayOverlap(from, to_ ? to_->view() : Key{~uint64_t{0}})) continue;
      ARROW_ASSIGN_OR_RAISE(auto is_live, segments_[segment].LiveRows());
      auto source = std::make_unique<Source>(segment, std::move(is_live), OwnedKey(from));
      ARROW_RETURN_NOT_OK(Advance(*source));
      if (InRange(*source)) heap_.push_back(std::move(source));
    }
    std::ranges::make_heap(heap_, Later);
    return Status::OK();
  }

  Result<Vec<RowAddress>> Next(size_t most) override {
    Vec<RowAddress> addresses;
    while (addresses.size() < most && !heap_.empty()) {
      std::ranges::pop_heap(heap_, Later);
      Source& source = *heap_.back();
      // Stays with one run for as long as it leads, which is most of the time.
      do {
        const uint64_t row = source.cursor->payload();
        if (source.is_live(row)) addresses.push_back({static_cast<uint32_t>(row), source.segment});
        ARROW_RETURN_NOT_OK(Advance(source));
      } while (addresses.size() < most && InRange(source) && (heap_.size() == 1 || Later(heap_[0], heap_.back())));
      if (InRange(source)) {
        std::ranges::push_heap(heap_, Later);
      } else {
        heap_.pop_back();
      }
    }
    return addresses;
  }

 private:
  struct Source {
    uint32_t segment;
    IndexedSegment::Liveness is_live;
    OwnedKey key;       // At the cursor, or where to start.
    size_t passed = 0;  // How many entries with that key have been reached.
    const Run* run = nullptr;
    std::shared_ptr<const Run> stretch;  // What the cursor is in, if the run is sparse.
    std::optional<RunCursor> cursor;
  };

  static bool Later(const std::unique_ptr<Source>& a, const std::unique_ptr<Source>& b) {
    return a->key.view() > b->key.view();
  }

  bool InRange(const Source& source) const {
    return !source.cursor->done() && (!to_ || source.key.view() < to_->view());
  }

  Status Advance(Source& source) {
    ARROW_RETURN_NOT_OK(segments_[source.segment].run->With([&](const Run& run) {
      if (source.run == &run) {
        ARROW_RETURN_NOT_OK(source.cursor->Next());
        if (!source.cursor->done() || !source.stretch) return Status::OK();
      }
      return Reposition(source, run);
    }));
    if (source.cursor->done()) return Status::OK();
    source.passed = source.cursor->IsAt(source.key.view()) ? source.passed + 1 : 1;
    source.cursor->CopyKey(source.key);
    return Status::OK();
  }

  // At the start, at the end of a stretch, and when the run has been rebuilt under the cursor.
  Status Reposition(Source& source, const Run& run) const {
    const Key key = source.key.view();
    source.run = &run;
    if (run.sparse()) {
      ARROW_ASSIGN_OR_RAISE(const auto stretch, FindStretch(run, key, source.passed > 0));
      if (!stretch || (to_ && run.first() >= to_->view())) {
        source.cursor.emplace(run);  // A new cursor is done.
        return Status::OK();
      }
      // A long scan would only push other things out of the cache.
      const bool keep = source.passed == 0;
      ARROW_ASSIGN_OR_RAISE(source.stretch, segments_[source.segment].run->OpenStretch(run, *stretch, false, keep));
    } else {
      source.stretch = nullptr;
    }
    RunCursor& cursor = source.cursor.emplace(source.stretch ? *source.stretch : run);
    ARROW_RETURN_NOT_OK(cursor.Seek(key));
    for (size_t i = 0; i < source.passed && cursor.IsAt(key); ++i) ARROW_RETURN_NOT_OK(cursor.Next());
    return Status::OK();
  }

  std::span<const IndexedSegment> segments_;
  std::optional<OwnedKey> to_;
  std::vector<std::unique_ptr<Source>> heap_;
};

class RunIndexView final : public IndexView {
 public:
  RunIndexView(std::shared_ptr<const TableDefinition> table, std::vector<IndexedSegment> segments)
      : table_(std::move(table)),
        segments_(std::move(segments)),
        search_order_(segments_.size()),
        may_hold_duplicates_(std::ranges::any_of(
            segments_, [](const IndexedSegment& indexed) { return indexed.segment.file->foreign; })) {
    // A key has one live row, so a search ends at the first; it is likeliest to be where most live rows are.
    std::iota(search_order_.begin(), search_order_.end(), 0);
    std::ranges::stable_sort(search_order_, std::greater(),
                             [&](uint32_t i) { return segments_[i].segment.live_rows(); });
  }

  Status FindAll(KeySpan keys, KeyStates& states) const override {
    const auto overlaps = [&](const IndexedSegment& indexed) {
      return indexed.run->MayOverlap(keys[0], keys[keys.size() - 1]);
    };
    if (keys.size() == 0 || std::ranges::none_of(segments_, overlaps)) return Status::OK();
    states.ExpectDuplicates(may_hold_duplicates_);
    const Status status = ProbeInParallel(keys, states, [&](Probe& probe) -> Status {
      for (const uint32_t segment : search_order_) {
        if (probe.done()) break;
        const IndexedSegment& indexed = segments_[segment];
        if (!indexed.run->MayOverlap(probe.least(), probe.greatest())) continue;
        ARROW_ASSIGN_OR_RAISE(auto is_live, indexed.LiveRows());
        ARROW_RETURN_NOT_OK(indexed.run->With([&](const Run& run) {
          const auto address_of = [&](uint64_t row) {
            return is_live(row) ? std::optional(RowAddress{static_cast<uint32_t>(row), segment}) : std::nullopt;
          };
          if (!run.sparse()) return probe.Search(run, address_of);
          const auto open = [&](const Stretch& stretch, bool with_orders) {
            return indexed.run->OpenStretch(run, stretch, with_orders);
          };
          return probe.SearchSparse(run, open, address_of);
        }));
      }
      return Status::OK();
    });
    states.ExpectDuplicates(false);
    return status;
  }

  Result<std::optional<RowAddress>> Find(Key key) const override {
    if (may_hold_duplicates_) return FindWinner(key);
    const uint64_t hash = HashOf(key);
    std::optional<RowAddress> address;
    for (const uint32_t segment : search_order_) {
      if (address) break;
      const IndexedSegment& indexed = segments_[segment];
      if (!indexed.run->MayOverlap(key, key)) continue;
      ARROW_RETURN_NOT_OK(indexed.run->With([&](const Run& run) -> Status {
        ARROW_RETURN_NOT_OK(run.CheckFilter());
        if (!run.MayHold(hash)) return Status::OK();
        std::shared_ptr<const Run> stretch_run;
        if (run.sparse()) {
          ARROW_ASSIGN_OR_RAISE(const auto stretch, FindStretch(run, key));
          if (!stretch || key < run.first()) return Status::OK();
          ARROW_ASSIGN_OR_RAISE(stretch_run, indexed.run->OpenStretch(run, *stretch, false));
        }
        ARROW_ASSIGN_OR_RAISE(auto is_live, indexed.LiveRows());
        RunCursor cursor(stretch_run ? *stretch_run : run);
        ARROW_RETURN_NOT_OK(cursor.Seek(key));
        while (cursor.IsAt(key) && !is_live(cursor.payload())) ARROW_RETURN_NOT_OK(cursor.Next());
        if (cursor.IsAt(key)) address = {static_cast<uint32_t>(cursor.payload()), segment};
        return Status::OK();
      }));
    }
    return address;
  }

  Result<std::unique_ptr<AddressStream>> Range(OwnedKey from, std::optional<OwnedKey> to) const override {
    auto merged = std::make_unique<MergedRuns>(segments_, std::move(to));
    ARROW_RETURN_NOT_OK(merged->Start(from.view()));
    return merged;
  }

 private:
  Result<std::optional<RowAddress>> FindWinner(Key key) const {
    Keys keys;
    keys.push_back(key);
    KeyStates states(*table_, 1);
    ARROW_RETURN_NOT_OK(FindAll(keys.view(), states));
    return states.address(0).segment == KeyStates::kAbsent ? std::nullopt : std::optional(states.address(0));
  }

  std::shared_ptr<const TableDefinition> table_;
  std::vector<IndexedSegment> segments_;
  std::vector<uint32_t> search_order_;
  bool may_hold_duplicates_;
};

class RunIndex final : public Index {
 public:
  explicit RunIndex(RunFolder folder) : folder_(std::make_shared<const RunFolder>(std::move(folder))) {}

  std::shared_ptr<const IndexView> View(std::span<const Segment> segments) override {
    std::vector<IndexedSegment> indexed;
    indexed.reserve(segments.size());
    const std::scoped_lock lock(mutex_);
    for (const Segment& segment : segments) indexed.push_back({segment, RunOf(segment.file)});
    if (runs_.size() > 2 * segments.size()) std::erase_if(runs_, [](const auto& run) { return run.second.expired(); });
    return std::make_shared<RunIndexView>(folder_->table, std::move(indexed));
  }

  Status Add(const NewEntries& entries) override {
    if (!entries.addresses.empty()) return Status::OK();  // Their runs are built on first need.
    const std::string& path = entries.paths.front();
    return folder_->Save(path, folder_->EncodeSorted(path, entries.keys, entries.orders, folder_->is_bloom()));
  }

  Status Remove(const std::string& segment_path) override {
    return folder_->storage->Remove(folder_->PathOf(segment_path));
  }

  Status Verify(const SegmentFile& file) const override { return folder_->Verify(file); }

  Status Repair(const std::shared_ptr<const SegmentFile>& file) override {
    std::unique_lock lock(mutex_);
    const std::shared_ptr<SegmentRun> run = RunOf(file);
    lock.unlock();
    return run->Repair();
  }

 private:
  // Requires the lock.
  std::shared_ptr<SegmentRun> RunOf(const std::shared_ptr<const SegmentFile>& file) {
    std::weak_ptr<SegmentRun>& known = runs_[file->cache_id];
    std::shared_ptr<SegmentRun> run = known.lock();
    if (!run) known = run = std::make_shared<SegmentRun>(folder_, file);
    return run;
  }

  std::shared_ptr<const RunFolder> folder_;
  std::mutex mutex_;
  std::unordered_map<CacheId, std::weak_ptr<SegmentRun>> runs_;  // A run stays open while any view has it.
};

}  // namespace

std::shared_ptr<Index> MakeIndex(std::shared_ptr<Storage> storage, std::string folder,
                                 std::shared_ptr<const TableDefinition> table) {
  return std::make_shared<RunIndex>(RunFolder{std::move(storage), std::move(folder), std::move(table)});
}

}  // namespace lechwe
