// The segments that a compaction has written.
#pragma once

#include <mutex>
#include <string>
#include <vector>

#include "base/error.h"
#include "table/new_segments.h"
#include "table/upkeep/live_rows.h"

namespace lechwe {

// The failure of a compaction that finds a key twice, or the index at odds with the files.
Status Inconsistent(const Storage& storage);

class Copies {
 public:
  Copies(NewSegments& files, const Storage& storage) : files_(files), storage_(storage) {}

  // Threads may call both at once. `keys` are those of the rows, in the same order, and are held until Index is called.
  Status Write(const SegmentRows& rows, RowKeys keys);
  // Indexes, all together, the segments written since the last call.
  Status Index();

  std::vector<Segment>& segments() { return segments_; }

 private:
  NewSegments& files_;
  const Storage& storage_;
  std::mutex mutex_;
  std::vector<Segment> segments_;
  std::vector<std::string> unindexed_paths_;
  std::vector<RowKeys> unindexed_;
};

}  // namespace lechwe
