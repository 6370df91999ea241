// Where a file's rows belong, as its add action says: partition values, and Lechwe's own tags.
#pragma once

#include "base/error.h"
#include "format/delta/actions.h"
#include "segment/segment.h"

namespace lechwe::delta {

// Lechwe wrote the file, so its bounds hold as written: other engines leave NaN out of a maximum, cut a string maximum
// short, or round decimals through a double.
bool IsOwnFile(const AddFile& add);
// SegmentFile::foreign.
bool MayShareKeys(const AddFile& add);

// The action again, changing no data, with the tags that it needs as the table gets its key. None if it has them.
// Only that commit may call a file `unique`: a restore could undo a later finding and leave the tag in place.
std::optional<AddFile> TagForNewKey(const AddFile& add, bool unique);

// PROTOCOL.md, "Partition Value Serialization".
StringMap WritePartitionValues(const TableDefinition& table, const Place& place);
StringMap WriteTags(const TableDefinition& table, const SegmentFile& file);

Result<Place> ReadPlace(const TableDefinition& table, const AddFile& add);
std::string_view ReadClustering(const AddFile& add);

}  // namespace lechwe::delta
