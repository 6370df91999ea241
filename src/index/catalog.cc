#include "index/catalog.h"

#include <algorithm>
#include <tuple>

#include "base/clock.h"

namespace lechwe {
namespace {

// How long a write may take from making its run to committing it.
constexpr int64_t kUncommittedMillis = int64_t{24} * 60 * 60 * 1000;

RunSource SourceOf(const std::shared_ptr<KnownRun>& merged) {
  const MergedRun& run = merged->run;
  return {.heads = {run.parts().front()->first().head, run.parts().back()->last().head},
          .merged = merged,
          .members = std::vector<SegmentSlot>(run.payloads().member_limit()),
          .lost = !merged->listed};
}

}  // namespace

std::vector<IndexedSegment> RunCatalog::Register(std::span<const Segment> segments) {
  std::vector<IndexedSegment> indexed;
  indexed.reserve(segments.size());
  const std::scoped_lock lock(mutex_);
  for (const Segment& segment : segments) {
    std::weak_ptr<KnownSegment>& entry = segments_[segment.file->cache_id];
    std::shared_ptr<KnownSegment> known = entry.lock();
    if (!known) {
      const bool own = segment.file->contents || (!expected_.empty() && expected_.erase(segment.file->path) > 0);
      entry = known = std::make_shared<KnownSegment>(segment.file, own);
    }
    indexed.push_back({std::move(known), segment.dead, static_cast<uint32_t>(indexed.size()),
                       static_cast<uint32_t>(segment.live_rows())});
  }
  if (segments_.size() > 2 * swept_size_) {
    std::erase_if(segments_, [](const auto& entry) { return entry.second.expired(); });
    swept_size_ = segments_.size();
  }
  return indexed;
}

RunSet RunCatalog::Choose(std::span<const IndexedSegment> segments) {
  const std::scoped_lock lock(mutex_);
  const auto is_new = [&](const IndexedSegment& segment) {
    const KnownSegment& known = *segment.known;
    return known.generation == 0 && !known.expects_own_run && MembershipOf(*known.file) == nullptr;
  };
  // Should the listing fail, the segments' own runs give the same answers.
  if (std::ranges::any_of(segments, is_new)) std::ignore = RefreshLocked();

  RunSet runs{.generation = generation_};
  std::unordered_map<const KnownRun*, size_t> places;
  size_t place = 0;
  for (const IndexedSegment& segment : segments) {
    KnownSegment& known = *segment.known;
    if (known.generation != runs.generation) Assign(known);
    const SegmentSlot slot{segment.dead.get(), segment.number, static_cast<uint32_t>(known.file->rows)};
    if (const auto& [merged, member] = known.membership; merged) {
      if (runs.sources.empty() || runs.sources[place].merged != merged) {
        place = places.try_emplace(merged.get(), runs.sources.size()).first->second;
        if (place == runs.sources.size()) runs.sources.push_back(SourceOf(merged));
      }
      runs.sources[place].members[member] = slot;
    } else {
      place = runs.sources.size();
      runs.sources.push_back({.heads = known.own->heads(), .own = known.own, .slot = slot});
    }
    runs.sources[place].rows += slot.rows;
    runs.sources[place].live_rows += segment.live_rows;
  }
  return runs;
}

void RunCatalog::Assign(KnownSegment& known) const {
  known.generation = generation_;
  if (const Membership* membership = MembershipOf(*known.file)) {
    known.membership = *membership;
  } else if (known.membership.merged && known.membership.merged->damaged) {
    // One that has only been removed is kept: it is still right, and the segment may be in no other.
    known.membership = {};
  }
  if (known.membership.merged) {
    known.own = nullptr;
  } else if (!known.own) {
    known.own = std::make_shared<SegmentRun>(folder_, known.file);
  }
}

const Membership* RunCatalog::MembershipOf(const SegmentFile& file) const {
  if (memberships_.empty() || file.contents) return nullptr;
  const auto found = memberships_.find(file.path);
  if (found == memberships_.end()) return nullptr;
  const auto& [merged, member] = found->second;
  return merged->run.members()[member].rows == file.rows ? &found->second : nullptr;
}

bool RunCatalog::Prepare(const RunSet& runs, const RunSource& source) {
  if (!source.own || source.own->OpenIfSaved()) return true;
  // It may have been merged. If not, it is rebuilt.
  std::ignore = Refresh();
  return runs.generation == generation();
}

Status RunCatalog::Refresh() {
  const std::scoped_lock lock(mutex_);
  return RefreshLocked();
}

Status RunCatalog::RefreshLocked() {
  if (folder_->is_bloom()) return Status::OK();
  Status failure;
  // A run that vanishes between the listing and its opening has been merged into one that the listing may lack.
  constexpr int kMostListings = 8;
  bool vanished = true;
  for (int listings = 0; vanished && listings < kMostListings; ++listings) {
    ARROW_ASSIGN_OR_RAISE(MergedRunListing listing, ListMergedRuns(*folder_));
    strays_ = std::move(listing.strays);
    const auto is_gone = [&](const auto& entry) { return !std::ranges::binary_search(listing.runs, entry.first); };
    std::erase_if(damaged_, is_gone);
    std::vector<MergedRunId> gone;
    for (const auto& entry : sound_) {
      if (is_gone(entry)) gone.push_back(entry.first);
    }
    Drop(gone);
    vanished = false;
    for (const MergedRunId& id : listing.runs) {
      if (sound_.contains(id) || damaged_.contains(id)) continue;
      const Status opened = Open(id);
      if (opened.ok()) {
        ++generation_;
      } else if (Is(opened, ErrorKind::kCorrupt) || Is(opened, ErrorKind::kUnsupported)) {
        damaged_.emplace(id, opened);
      } else if (Is(opened, ErrorKind::kNotFound)) {
        vanished = true;
      } else {
        failure = opened;
      }
    }
  }
  return failure;
}

Status RunCatalog::Open(const MergedRunId& id) {
  ARROW_ASSIGN_OR_RAISE(MergedRun run, MergedRun::Open(*folder_, id));
  const auto merged = std::make_shared<KnownRun>(id, std::move(run));
  merged->committed = id.maker() == MergedRunId::Maker::kMerge;
  sound_.emplace(id, merged);
  AddMemberships(merged);
  return Status::OK();
}

void RunCatalog::AddMemberships(const std::shared_ptr<KnownRun>& merged) {
  const std::vector<RunMember>& members = merged->run.members();
  for (uint32_t member = 0; member < members.size(); ++member) {
    Membership& best = memberships_[members[member].path];
    if (!best.merged || best.merged->id < merged->id) best = {merged, member};
  }
}

void RunCatalog::Drop(std::span<const MergedRunId> ids) {
  if (std::ranges::none_of(ids, [&](const MergedRunId& id) { return sound_.contains(id); })) return;
  memberships_.clear();
  for (const MergedRunId& id : ids) {
    if (const auto node = sound_.extract(id)) node.mapped()->listed = false;
  }
  for (const auto& [id, merged] : sound_) AddMemberships(merged);
  ++generation_;
}

void RunCatalog::ExpectOwnRun(const std::string& segment_path) {
  const std::scoped_lock lock(mutex_);
  expected_.insert(segment_path);
}

Status RunCatalog::Adopt(const MergedRunId& id) {
  const std::scoped_lock lock(mutex_);
  if (sound_.contains(id)) return Status::OK();
  // The folder may be deleted at any time.
  if (Status opened = Open(id); !opened.ok()) return Is(opened, ErrorKind::kNotFound) ? Status::OK() : opened;
  // A write's segments are in no view yet.
  if (id.maker() == MergedRunId::Maker::kMerge) ++generation_;
  return Status::OK();
}

void RunCatalog::SetAside(KnownRun& merged, const Status& damage) {
  const std::scoped_lock lock(mutex_);
  if (std::exchange(merged.damaged, true)) return;
  if (merged.listed) damaged_.emplace(merged.id, damage);
  Drop({&merged.id, 1});
  ++generation_;
}

std::optional<MergedRunId> RunCatalog::Abandon(const std::string& segment_path) {
  const std::scoped_lock lock(mutex_);
  expected_.erase(segment_path);
  const auto found = memberships_.find(segment_path);
  if (found == memberships_.end()) return std::nullopt;
  KnownRun& merged = *found->second.merged;
  merged.abandoned.insert(found->second.member);
  return merged.abandoned.size() == merged.run.members().size() ? std::optional(merged.id) : std::nullopt;
}

void RunCatalog::NoteCommitted(const RunSet& runs) {
  const std::scoped_lock lock(mutex_);
  for (const RunSource& source : runs.sources) {
    if (source.merged) source.merged->committed = true;
  }
}

std::vector<MergedRunId> RunCatalog::Useless(const RunSet& newest) const {
  std::unordered_set<const KnownRun*> used;
  for (const RunSource& source : newest.sources) {
    if (source.merged) used.insert(source.merged.get());
  }
  const int64_t horizon = UnixMillis() - kUncommittedMillis;
  const std::scoped_lock lock(mutex_);
  std::vector<MergedRunId> useless = strays_;
  for (const auto& [id, damage] : damaged_) useless.push_back(id);
  for (const auto& [id, merged] : sound_) {
    if (!used.contains(merged.get()) && (merged->committed || id.millis() < horizon)) useless.push_back(id);
  }
  return useless;
}

Status RunCatalog::Remove(std::span<const MergedRunId> ids) {
  for (const MergedRunId& id : ids) ARROW_RETURN_NOT_OK(RemoveMergedRun(*folder_, id));
  const std::scoped_lock lock(mutex_);
  Drop(ids);
  for (const MergedRunId& id : ids) {
    damaged_.erase(id);
    std::erase(strays_, id);
  }
  return Status::OK();
}

std::vector<std::shared_ptr<KnownRun>> RunCatalog::SoundRuns() const {
  const std::scoped_lock lock(mutex_);
  std::vector<std::shared_ptr<KnownRun>> runs;
  runs.reserve(sound_.size());
  for (const auto& [id, merged] : sound_) runs.push_back(merged);
  return runs;
}

std::map<MergedRunId, Status> RunCatalog::Damage() const {
  const std::scoped_lock lock(mutex_);
  return damaged_;
}

bool RunCatalog::Covers(const SegmentFile& file) const {
  const std::scoped_lock lock(mutex_);
  return MembershipOf(file) != nullptr;
}

std::shared_ptr<SegmentRun> RunCatalog::OwnRun(const std::shared_ptr<const SegmentFile>& file) {
  const std::scoped_lock lock(mutex_);
  const auto entry = segments_.find(file->cache_id);
  if (const auto known = entry == segments_.end() ? nullptr : entry->second.lock()) {
    if (known->membership.merged && !known->membership.merged->listed) {
      known->membership = {};
      ++generation_;
    }
    Assign(*known);
    if (known->own) return known->own;
  }
  return std::make_shared<SegmentRun>(folder_, file);
}

}  // namespace lechwe
