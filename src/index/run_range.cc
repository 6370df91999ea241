// Walks the runs that overlap a range of keys side by side.
#include "index/run_range.h"

#include <algorithm>
#include <bit>
#include <vector>

#include "index/live_rows.h"

namespace lechwe {
namespace {

// A place in one run.
class Walk {
 public:
  explicit Walk(Key from) : key_(from) {}
  virtual ~Walk() = default;

  // The first call moves to the first entry that is not below the start.
  virtual Status Advance() = 0;
  // Adds the entry's address, if its row is live.
  virtual Status Give(Vec<RowAddress>& addresses) = 0;

  bool done() const { return !cursor_ || cursor_->done(); }
  Key key() const { return key_.view(); }

 protected:
  OwnedKey key_;  // At the cursor, or where to start.
  std::optional<RunCursor> cursor_;
};

class OwnWalk final : public Walk {
 public:
  OwnWalk(std::shared_ptr<SegmentRun> own, LiveOwnRows rows, Key from, const std::optional<OwnedKey>& to)
      : Walk(from), own_(std::move(own)), rows_(std::move(rows)), to_(to) {}

  Status Advance() override {
    ARROW_RETURN_NOT_OK(own_->With([&](const Run& run) {
      if (run_ == &run) {
        ARROW_RETURN_NOT_OK(cursor_->Next());
        if (!cursor_->done() || !stretch_) return Status::OK();
      }
      return Reposition(run);
    }));
    if (done()) return Status::OK();
    passed_ = cursor_->IsAt(key()) ? passed_ + 1 : 1;
    cursor_->CopyKey(key_);
    return Status::OK();
  }

  Status Give(Vec<RowAddress>& addresses) override {
    if (const auto address = rows_(cursor_->payload())) addresses.push_back(*address);
    return Status::OK();
  }

 private:
  // At the start, at the end of a stretch, and when the run has been rebuilt under the cursor.
  Status Reposition(const Run& run) {
    run_ = &run;
    if (run.sparse()) {
      ARROW_ASSIGN_OR_RAISE(const auto stretch, FindStretch(run, key(), passed_ > 0));
      if (!stretch || (to_ && run.first() >= to_->view())) {
        cursor_.reset();
        return Status::OK();
      }
      // A long scan would only push other things out of the cache.
      const bool keep = passed_ == 0;
      ARROW_ASSIGN_OR_RAISE(stretch_, own_->OpenStretch(run, *stretch, false, keep));
    } else {
      stretch_ = nullptr;
    }
    RunCursor& cursor = cursor_.emplace(stretch_ ? *stretch_ : run);
    ARROW_RETURN_NOT_OK(cursor.Seek(key()));
    for (size_t i = 0; i < passed_ && cursor.IsAt(key()); ++i) ARROW_RETURN_NOT_OK(cursor.Next());
    return Status::OK();
  }

  std::shared_ptr<SegmentRun> own_;
  LiveOwnRows rows_;
  const std::optional<OwnedKey>& to_;
  size_t passed_ = 0;  // How many entries with the key have been reached.
  const Run* run_ = nullptr;
  std::shared_ptr<const Run> stretch_;  // What the cursor is in, if the run is sparse.
};

class MergedWalk final : public Walk {
 public:
  MergedWalk(RunSource source, Key from)
      : Walk(from), source_(std::move(source)), rows_(source_), parts_(source_.merged->run.PartsFrom(from)) {}

  const RunSource& source() const { return source_; }
  // For the entries with its key.
  std::span<const RowAddress> given() const { return given_; }

  Status Advance() override {
    // Passes over other members, but not so far that it could run long after the end of the range.
    for (size_t passed = 0; passed < kBlockEntries; ++passed) {
      if (cursor_) ARROW_RETURN_NOT_OK(cursor_->Next());
      if (done()) {
        if (parts_.empty()) return Status::OK();
        ARROW_RETURN_NOT_OK(cursor_.emplace(*parts_.front()).Seek(key()));
        parts_ = parts_.subspan(1);
      }
      if (rows_.IsInView(cursor_->payload())) break;
    }
    if (!cursor_->IsAt(key())) given_.clear();
    cursor_->CopyKey(key_);
    return Status::OK();
  }

  Status Give(Vec<RowAddress>& addresses) override {
    const auto address = rows_(cursor_->payload());
    if (!address) return rows_.status();
    addresses.push_back(*address);
    given_.push_back(*address);
    return Status::OK();
  }

 private:
  RunSource source_;
  LiveMemberRows rows_;
  std::span<const std::unique_ptr<const Run>> parts_;  // After the cursor's.
  std::vector<RowAddress> given_;
};

class RangeStream final : public AddressStream {
 public:
  RangeStream(RunCatalog& catalog, std::span<const IndexedSegment> segments, std::optional<OwnedKey> to)
      : catalog_(catalog), segments_(segments), to_(std::move(to)) {}

  // For some of the stream's segments.
  Status StartWalks(std::span<const IndexedSegment> segments, Key from) {
    const auto overlaps = [&](const HeadRange& heads) {
      return heads.Overlaps(from, to_ ? to_->view() : Key{~uint64_t{0}});
    };
    RunSet runs;
    const auto is_ready = [&](const RunSource& source) {
      return !overlaps(source.heads) || catalog_.Prepare(runs, source);
    };
    do {
      runs = catalog_.Choose(segments);
    } while (!std::ranges::all_of(runs.sources, is_ready));

    for (RunSource& source : runs.sources) {
      if (!overlaps(source.heads)) continue;
      if (source.own) {
        ARROW_RETURN_NOT_OK(StartOwn(source.own, source.slot, from));
      } else if (IsCheaperFromFiles(source, from)) {
        for (const SegmentSlot& slot : source.members) {
          if (slot.rows == 0) continue;
          auto own = std::make_shared<SegmentRun>(catalog_.folder(), segments_[slot.number].known->file, false);
          if (overlaps(own->heads())) ARROW_RETURN_NOT_OK(StartOwn(std::move(own), slot, from));
        }
      } else {
        ARROW_RETURN_NOT_OK(Start(std::make_unique<MergedWalk>(std::move(source), from)));
      }
    }
    return Status::OK();
  }

  Result<Vec<RowAddress>> Next(size_t most) override {
    Vec<RowAddress> addresses;
    while (addresses.size() < most && !heap_.empty()) {
      std::ranges::pop_heap(heap_, Later);
      std::unique_ptr<Walk> walk = std::move(heap_.back());
      heap_.pop_back();
      // Stays with one run for as long as it leads, which is most of the time.
      Status advanced;
      do {
        const size_t before = addresses.size();
        ARROW_RETURN_NOT_OK(walk->Give(addresses));
        if (addresses.size() > before && WasGiven(addresses.back())) addresses.pop_back();
        advanced = walk->Advance();
      } while (advanced.ok() && addresses.size() < most && InRange(*walk) && (heap_.empty() || Later(heap_[0], walk)));
      ARROW_RETURN_NOT_OK(PutBack(std::move(walk), advanced));
    }
    return addresses;
  }

 private:
  static bool Later(const std::unique_ptr<Walk>& a, const std::unique_ptr<Walk>& b) { return a->key() > b->key(); }
  bool InRange(const Walk& walk) const { return !walk.done() && (!to_ || walk.key() < to_->view()); }
  bool WasGiven(RowAddress address) const {
    return !given_.empty() && std::ranges::count(given_, std::bit_cast<uint64_t>(address)) > 0;
  }

  // Whether the view has so little of a merged run that its data files are quicker to read, as in a compaction of one
  // partition. Costs are in entries passed over.
  bool IsCheaperFromFiles(const RunSource& source, Key from) const {
    constexpr int64_t kRowCost = 8;
    constexpr int64_t kFileCost = 16 << 10;
    const int64_t files = std::ranges::count_if(source.members, [](const SegmentSlot& slot) { return slot.rows > 0; });
    int64_t entries = 0;
    for (const auto& part : source.merged->run.PartsFrom(from)) {
      const KeySpan fences = part->fences();
      const size_t end = to_ ? fences.LowerBound(to_->view()) : fences.size();
      entries += static_cast<int64_t>((end - std::min(end, fences.LowerBound(from))) * kBlockEntries);
    }
    return kRowCost * source.rows + kFileCost * files < entries;
  }

  Status StartOwn(std::shared_ptr<SegmentRun> own, const SegmentSlot& slot, Key from) {
    ARROW_ASSIGN_OR_RAISE(LiveOwnRows rows, LiveOwnRows::Of(slot));
    return Start(std::make_unique<OwnWalk>(std::move(own), std::move(rows), from, to_));
  }

  Status Start(std::unique_ptr<Walk> walk) {
    const Status advanced = walk->Advance();
    return PutBack(std::move(walk), advanced);
  }

  // Takes a walk that has just advanced, or failed to. Other runs go on from where a damaged merged one stopped.
  Status PutBack(std::unique_ptr<Walk> walk, const Status& advanced) {
    if (advanced.ok()) {
      if (!InRange(*walk)) return Status::OK();
      heap_.push_back(std::move(walk));
      std::ranges::push_heap(heap_, Later);
      return Status::OK();
    }
    const auto* merged = dynamic_cast<const MergedWalk*>(walk.get());
    if (merged == nullptr || !Is(advanced, ErrorKind::kCorrupt)) return advanced;
    catalog_.SetAside(*merged->source().merged, advanced);
    for (const RowAddress address : merged->given()) given_.push_back(std::bit_cast<uint64_t>(address));
    std::vector<IndexedSegment> members;
    for (const SegmentSlot& slot : merged->source().members) {
      if (slot.rows > 0) members.push_back(segments_[slot.number]);
    }
    return StartWalks(members, merged->key());
  }

  RunCatalog& catalog_;
  std::span<const IndexedSegment> segments_;
  std::optional<OwnedKey> to_;
  std::vector<std::unique_ptr<Walk>> heap_;
  std::vector<uint64_t> given_;  // Addresses that a damaged run gave, and that its successors will come to again.
};

}  // namespace

Result<std::unique_ptr<AddressStream>> StreamRange(RunCatalog& catalog, std::span<const IndexedSegment> segments,
                                                   Key from, std::optional<OwnedKey> to) {
  auto stream = std::make_unique<RangeStream>(catalog, segments, std::move(to));
  ARROW_RETURN_NOT_OK(stream->StartWalks(segments, from));
  return stream;
}

}  // namespace lechwe
