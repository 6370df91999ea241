// The input of a write, kept so that it can be applied again if another commit comes first: in memory, in spill files,
// or in the write's own segments where they hold exactly the input.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>

#include "base/error.h"
#include "table/table_state.h"
#include "table/write/draft.h"
#include "table/write/input.h"

namespace lechwe {

ChunkLoader KeepInMemory(std::shared_ptr<const Chunk> chunk);
// The files hold the rows of the input from `ordinal` on. The view gives only the storage, index and definition.
ChunkLoader KeepInSegments(ViewPtr view, Draft::Files files, int64_t ordinal);

// Every row of the input that has one of the keys, which are sorted. None if they take more than `most_bytes`.
Result<std::optional<Chunk>> RowsWithKeys(const TableDefinition& table, std::span<const ChunkLoader> input,
                                          KeySpan keys, int64_t most_bytes);

// Marks the deletes in input that is given to a write again.
inline constexpr const char* kReplayedOpColumn = "(operation)";

}  // namespace lechwe
