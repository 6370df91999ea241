#include "table/read/pruner.h"

#include <algorithm>
#include <utility>

#include "schema/placement.h"

namespace lechwe {
namespace {

void ListColumns(const Predicate& predicate, std::vector<int>& columns) {
  for (const Predicate& child : predicate.children) ListColumns(child, columns);
  const bool is_test = predicate.op != Predicate::Op::kAlways && predicate.children.empty();
  if (is_test && std::ranges::count(columns, predicate.column) == 0) columns.push_back(predicate.column);
}

}  // namespace

Pruner::Pruner(const TableDefinition& table, Predicate predicate) : predicate_(std::move(predicate)) {
  ListColumns(predicate_, columns_);
  if (!columns_.empty()) buckets_ = BucketsThatMayMatch(table, predicate_);
}

// Partitions and ranges need no test of their own: statistics bound their columns.
Result<bool> Pruner::MayHaveRows(const Segment& segment) const {
  if (columns_.empty()) return true;
  const std::optional<uint32_t> bucket = segment.file->place.bucket;
  if (bucket && *bucket < buckets_.size() && !buckets_[*bucket]) return false;
  ARROW_ASSIGN_OR_RAISE(const Statistics* statistics, segment.file->statistics.Get());
  return MayMatch(predicate_, *statistics);
}

bool Pruner::MayHaveRows(const SegmentReader& reader, int group) const {
  return reader.GroupRows(group) > 0 &&
         (columns_.empty() || MayMatch(predicate_, reader.GroupStatistics(group, columns_)));
}

}  // namespace lechwe
