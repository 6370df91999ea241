// Reading chosen rows' keys, and looking them up.
#pragma once

#include <roaring/roaring.hh>
#include <span>
#include <vector>

#include "base/error.h"
#include "format/hudi/layout.h"
#include "schema/keys.h"
#include "segment/stored_rows.h"

namespace lechwe::hudi {

void AppendAddresses(const roaring::Roaring& rows, uint32_t segment, Vec<RowAddress>& addresses);

// Encoded, with a flag for each row in which one of the columns is NULL. The flags are empty if none is.
struct EncodedRows {
  Keys keys;
  std::vector<bool> nulls;
};
Result<EncodedRows> ReadEncoded(const CommitContext& context, std::span<const Segment> segments,
                                std::span<const int> columns, std::span<const RowAddress> addresses);

// Puts the addresses in the order of their keys, and gives those.
Result<Keys> SortByKey(const CommitContext& context, std::span<const Segment> segments, Vec<RowAddress>& addresses);

// For each of the sorted keys, a live row that has it among the segments, or KeyStates::kAbsent.
Result<Vec<RowAddress>> FindKeys(const CommitContext& context, std::span<const Segment> segments, KeySpan keys);

}  // namespace lechwe::hudi
