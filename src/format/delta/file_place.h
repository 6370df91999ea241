// Where a file's rows belong, as its add action says: partition values, and Lechwe's own tags.
#pragma once

#include "base/error.h"
#include "format/delta/actions.h"
#include "segment/segment.h"

namespace lechwe::delta {

// Lechwe wrote the file. Its keys were resolved against the table, and its bounds hold as written: other engines leave
// NaN out of a maximum, cut a string maximum short, or round decimals through a double.
bool IsOwnFile(const AddFile& add);

// PROTOCOL.md, "Partition Value Serialization".
StringMap WritePartitionValues(const TableDefinition& table, const Place& place);
StringMap WriteTags(const TableDefinition& table, const SegmentFile& file);

Result<Place> ReadPlace(const TableDefinition& table, const AddFile& add);
std::string_view ReadClustering(const AddFile& add);

}  // namespace lechwe::delta
