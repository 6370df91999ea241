// Finds the keys that have several live rows, from the data files alone. It writes nothing.
#pragma once

#include <cstdint>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "base/error.h"
#include "schema/definition.h"
#include "segment/segment.h"
#include "storage/storage.h"
#include "table/write/deaths.h"

namespace lechwe {

struct Duplicates {
  int64_t keys = 0;
  int64_t rows = 0;             // In `losers`.
  Bitmaps losers;               // The rows of those keys that a get would not give.
  std::set<uint32_t> segments;  // That hold any of their rows.
  std::vector<std::string> examples;
  std::string
      dead_null;  // A file with NULL as the key or order value of a dead row, if there is one. It cannot be indexed.
};

// Refuses a live row whose key or order value a write would refuse. Keys that do not fit the memory budget are taken a
// share at a time, and the files are read once for each share.
Result<Duplicates> FindDuplicates(Storage& storage, const TableDefinition& table, std::span<const Segment> segments);

}  // namespace lechwe
