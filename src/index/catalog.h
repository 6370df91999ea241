// What one Index knows of its files, and which run it takes for each segment: the newest sound merged run that has the
// segment as a member, or else the segment's own. Other processes add and remove files at any time.
#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "base/error.h"
#include "index/merged_run.h"
#include "index/segment_run.h"

namespace lechwe {

// A merged run that has been opened.
struct KnownRun {
  MergedRunId id;
  MergedRun run;

  // These are under the catalog's lock.
  bool damaged = false;
  bool listed = true;
  bool committed = false;        // It is known not to belong to a write that is under way.
  std::set<uint32_t> abandoned;  // Members that were never committed.
};

struct Membership {
  std::shared_ptr<KnownRun> merged;
  uint32_t member = 0;
};

// What the views that have a segment share. All but `file` is under the catalog's lock.
struct KnownSegment {
  std::shared_ptr<const SegmentFile> file;
  bool expects_own_run = false;  // So there is no need to look for a merged one.
  uint64_t generation = 0;       // The catalog's, when it chose one of the next two.
  Membership membership;
  std::shared_ptr<SegmentRun> own;
};

struct IndexedSegment {
  std::shared_ptr<KnownSegment> known;
  std::shared_ptr<const DeadRows> dead;
  uint32_t number;  // In the view's list.
  uint32_t live_rows;
};

// An IndexedSegment, as a lookup needs it. With no rows, it stands for a member that the view does not have.
struct SegmentSlot {
  const DeadRows* dead = nullptr;
  uint32_t number = 0;
  uint32_t rows = 0;
};

// A run, and the segments that a view takes from it.
struct RunSource {
  HeadRange heads;
  std::shared_ptr<SegmentRun> own;  // Null if the run is merged.
  SegmentSlot slot;
  std::shared_ptr<KnownRun> merged;
  std::vector<SegmentSlot> members;  // As many as its payloads can name.
  int64_t rows = 0;                  // Of the segments taken.
  int64_t live_rows = 0;
  bool lost = false;  // The files of the merged run have gone.
};

// The runs for a list of segments, which must outlive it.
struct RunSet {
  uint64_t generation = 0;
  std::vector<RunSource> sources;
};

// Any number of threads may share one.
class RunCatalog {
 public:
  explicit RunCatalog(RunFolder folder) : folder_(std::make_shared<const RunFolder>(std::move(folder))) {}

  const std::shared_ptr<const RunFolder>& folder() const { return folder_; }
  // Rises when a RunSet might be chosen differently.
  uint64_t generation() const { return generation_.load(std::memory_order_acquire); }

  // Takes no I/O.
  std::vector<IndexedSegment> Register(std::span<const Segment> segments);
  // Lists the merged runs first if a segment is new to it.
  RunSet Choose(std::span<const IndexedSegment> segments);
  // Opens the source's own run, if it has one. False if that has gone and the set should be chosen again.
  bool Prepare(const RunSet& runs, const RunSource& source);

  // Lists the merged runs, and opens those that are new.
  Status Refresh();
  // For what this process has just written.
  void ExpectOwnRun(const std::string& segment_path);
  Status Adopt(const MergedRunId& id);
  // It is not chosen again.
  void SetAside(KnownRun& merged, const Status& damage);

  // For a segment that was never committed. Gives its merged run, once that has no other member.
  std::optional<MergedRunId> Abandon(const std::string& segment_path);
  // Notes that these are runs of a version of the table.
  void NoteCommitted(const RunSet& runs);
  // Those that can be removed, given the runs of the newest version.
  std::vector<MergedRunId> Useless(const RunSet& newest) const;
  // Views that have them open can go on using them.
  Status Remove(std::span<const MergedRunId> ids);

  std::vector<std::shared_ptr<KnownRun>> SoundRuns() const;
  std::map<MergedRunId, Status> Damage() const;
  // Whether a merged run that is listed and not known to be damaged has the segment.
  bool Covers(const SegmentFile& file) const;
  // The segment's own run, as its views have it if they use it. They give up a merged run that is no longer listed.
  std::shared_ptr<SegmentRun> OwnRun(const std::shared_ptr<const SegmentFile>& file);

 private:
  // These require the lock.
  Status RefreshLocked();
  Status Open(const MergedRunId& id);
  void Drop(std::span<const MergedRunId> ids);
  void AddMemberships(const std::shared_ptr<KnownRun>& merged);
  const Membership* MembershipOf(const SegmentFile& file) const;
  void Assign(KnownSegment& known) const;

  std::shared_ptr<const RunFolder> folder_;
  std::atomic<uint64_t> generation_{1};
  mutable std::mutex mutex_;
  std::unordered_map<CacheId, std::weak_ptr<KnownSegment>> segments_;  // A run stays open while any view has it.
  size_t swept_size_ = 0;
  std::unordered_set<std::string> expected_;  // Paths that are in no view yet.
  std::map<MergedRunId, std::shared_ptr<KnownRun>> sound_;
  std::map<MergedRunId, Status> damaged_;
  std::vector<MergedRunId> strays_;
  std::unordered_map<std::string_view, Membership> memberships_;  // By path, in sound_.
};

}  // namespace lechwe
