// Works out what a commit writes, and the version that results. Nothing here writes to storage.
#pragma once

#include <memory>
#include <string>

#include "format/delta/deletion_vector.h"
#include "format/delta/snapshot.h"

namespace lechwe::delta {

struct CommitPlan {
  VectorFileWriter vectors;
  std::string entry;
  std::shared_ptr<DeltaSnapshot> result;
};

Result<CommitPlan> PlanCommit(const std::shared_ptr<Storage>& storage, const DeltaSnapshot& base,
                              const ChangeSet& changes);

// The entry of version 0.
Result<std::string> PlanCreation(const TableDefinition& definition, std::span<const Segment> existing);

}  // namespace lechwe::delta
