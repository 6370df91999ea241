// The record of a commit, as far as it follows from the ChangeSet.
#pragma once

#include <memory>
#include <vector>

#include "base/error.h"
#include "format/format.h"
#include "format/hudi/snapshot.h"

namespace lechwe::hudi {

// Gives State::names_lone_key, on which Hudi's releases differ, by another engine's newest base file. Refuses a table
// whose keys are spelled in yet another way, which a writer's options can ask for without a trace in the table.
Result<bool> LearnKeySpelling(Storage& storage, const HudiSnapshot& base);

// Sets all but what the commit's own instant decides. Tags become savepoints, and a new horizon a clean.
Result<std::shared_ptr<Record>> StartRecord(const Ledger& ledger, const HudiSnapshot& base, const ChangeSet& changes);

// Adds the files of an instant to those that a record publishes. Contents that are none leave their file out.
void AddInstantFiles(const Config& config, const Instant& instant, const std::optional<std::string>& requested,
                     const std::optional<std::string>& inflight, std::string completed, Record& record);

ListedSlice AsListed(const SliceFiles& slice);

}  // namespace lechwe::hudi
