// The record of a commit, as far as it follows from the ChangeSet.
#pragma once

#include <memory>
#include <vector>

#include "base/error.h"
#include "format/format.h"
#include "format/hudi/snapshot.h"

namespace lechwe::hudi {

// Sets all but what the commit's own instant decides. Tags become savepoints, and a new horizon a clean.
Result<std::shared_ptr<Record>> StartRecord(const Ledger& ledger, const HudiSnapshot& base, const ChangeSet& changes);

// Adds the files of an instant to those that a record publishes. Contents that are none leave their file out.
void AddInstantFiles(const Config& config, const Instant& instant, const std::optional<std::string>& requested,
                     const std::optional<std::string>& inflight, std::string completed, Record& record);

ListedSlice AsListed(const SliceFiles& slice);

}  // namespace lechwe::hudi
