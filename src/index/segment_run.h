// The run that indexes one segment: opened on first need, and rebuilt from the segment if it is missing or damaged.
// That of a segment in memory is never stored.
#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/ids.h"
#include "index/run.h"
#include "index/sparse_run.h"
#include "schema/definition.h"
#include "segment/segment.h"
#include "storage/storage.h"

namespace lechwe {

// No key of some set has a head outside this.
struct HeadRange {
  bool Overlaps(Key first, Key last) const { return first.head <= most && last.head >= least; }

  uint64_t least = 0;
  uint64_t most = ~uint64_t{0};
};

// Where a table's index runs are.
struct RunFolder {
  std::string PathOf(const std::string& segment_path) const;
  // Where a format may keep the rows of a derived segment. They are cleaned away with its run.
  std::string RowsPathOf(const std::string& segment_path) const;
  std::string OwnerOf(const std::string& segment_path) const;
  // For a segment whose row i has keys[i]. The keys ascend.
  Bytes EncodeSorted(const std::string& segment_path, KeySpan keys, KeySpan orders, bool sparse) const;
  // Gives the keys and order values of one row group after another.
  Status ReadKeys(const SegmentFile& file, const std::function<void(KeySpan keys, KeySpan orders)>& take) const;
  Result<Bytes> EncodeFromFile(const SegmentFile& file, bool sparse) const;
  // Another engine's pages may be too large to read one stretch from, even where its rows are sorted.
  bool WantsSparse(const SegmentFile& file) const { return is_bloom() && !file.foreign && !file.contents; }
  bool is_bloom() const { return table->index == IndexKind::kBloom; }

  // As Index::Verify. `may_lack` is asked if the segment has no run.
  Status Verify(const SegmentFile& file, const std::function<Result<bool>()>& may_lack) const;
  // Not synced: a run that a power cut damages is rebuilt.
  Status Save(const std::string& segment_path, const Bytes& run) const;

  std::shared_ptr<Storage> storage;
  std::string folder;
  std::shared_ptr<const TableDefinition> table;
};

// Any number of threads may share one.
class SegmentRun {
 public:
  // Unless it is `stored`, the run is built in memory.
  SegmentRun(std::shared_ptr<const RunFolder> folder, std::shared_ptr<const SegmentFile> file, bool stored = true);

  const SegmentFile& file() const { return *file_; }
  // By the segment's statistics, without opening the run.
  HeadRange heads() const { return heads_; }

  bool is_open() const { return current_.load(std::memory_order_acquire) != nullptr; }
  // False if its file is missing or unusable. With() would then rebuild it.
  bool OpenIfSaved();

  // Gives use(run). If that finds the run damaged, rebuilds it and calls use again. Runs last as long as this does.
  template <typename Use>
  Status With(Use use) {
    const Run* run = current_.load(std::memory_order_acquire);
    if (run == nullptr) {
      ARROW_ASSIGN_OR_RAISE(run, Replace(nullptr));
    }
    if (Status status = use(*run); !Is(status, ErrorKind::kCorrupt)) return status;
    ARROW_ASSIGN_OR_RAISE(run, Replace(run));
    return use(*run);
  }

  // The run of one stretch of this segment's sparse run. It is cached if `keep`.
  Result<std::shared_ptr<const Run>> OpenStretch(const Run& sparse, const Stretch& stretch, bool with_orders,
                                                 bool keep = true) const;

  // Rebuilds the run, and fails unless it is saved.
  Status Repair();

 private:
  Result<const Run*> Replace(const Run* damaged);
  const Run* Install(std::unique_ptr<const Run> run);
  Result<std::unique_ptr<const Run>> OpenSaved() const;
  Result<std::unique_ptr<const Run>> Rebuild() const;

  std::shared_ptr<const RunFolder> folder_;
  std::shared_ptr<const SegmentFile> file_;
  CacheId stretches_id_ = NewCacheId();
  bool stored_;
  HeadRange heads_;
  std::atomic<const Run*> current_{nullptr};
  std::mutex mutex_;
  std::vector<std::unique_ptr<const Run>> runs_;  // Another thread may still be reading a damaged one.
};

}  // namespace lechwe
