// One version of a Hudi table.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "base/error.h"
#include "format/format.h"
#include "format/hudi/ledger.h"
#include "format/hudi/slice.h"

namespace lechwe::hudi {

struct HudiSnapshot : Snapshot {
  struct Origin {
    uint32_t slice;
    uint32_t segment;  // In that slice.
  };

  ConfigPtr config;
  RecordPtr record;
  std::vector<SlicePtr> slices;  // By group.
  std::vector<Origin> origins;   // For each segment.

  // By which Refresh tells that nothing has happened.
  RecordPtr stored;
  std::string next_record;
  mutable std::atomic<uint64_t> timeline_digest{0};
  mutable std::atomic<uint64_t> timeline_stamp{0};
};
using HudiSnapshotPtr = std::shared_ptr<HudiSnapshot>;

inline const HudiSnapshot& AsHudi(const Snapshot& snapshot) { return static_cast<const HudiSnapshot&>(snapshot); }

// Of the data files of a version, for Record::digest.
uint64_t DigestOf(const std::vector<SliceFiles>& slices);

// The files of the slices after one of Lechwe's commits.
std::vector<SliceFiles> FilesOf(const HudiSnapshot& snapshot);
void ApplyCommit(const Record& record, std::vector<SliceFiles>& slices);

// The version that a record of the ledger stands for. It shares with `known` what has not changed.
// An `adopting` table is writable in spite of what adoption puts right.
Result<HudiSnapshotPtr> LoadSnapshot(const std::shared_ptr<Storage>& storage, const Ledger& ledger,
                                     const RecordPtr& record, const HudiSnapshot* known, bool adopting);

// Why no version of the table may be written to, whatever its files are.
Status CheckConfigWritable(const Config& config, bool adopting);

}  // namespace lechwe::hudi
