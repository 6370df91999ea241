#pragma once

#include <vector>

#include "base/error.h"
#include "schema/definition.h"
#include "segment/reader.h"

namespace lechwe {

// Rules out the segments and row groups in which no row can satisfy a predicate. Any number of threads may share one.
class Pruner {
 public:
  Pruner(const TableDefinition& table, Predicate predicate);

  Result<bool> MayHaveRows(const Segment& segment) const;
  bool MayHaveRows(const SegmentReader& reader, int group) const;

 private:
  Predicate predicate_;
  std::vector<int> columns_;  // That it tests.
  std::vector<bool> buckets_;
};

}  // namespace lechwe
