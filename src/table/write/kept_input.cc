#include "table/write/kept_input.h"

#include <arrow/record_batch.h>

#include <utility>

#include "segment/reader.h"
#include "table/read/get.h"
#include "table/upkeep/live_rows.h"

namespace lechwe {
namespace {

KeyedBatch WholeRows(const TableDefinition& table, arrow::ArrayVector columns, int64_t count) {
  ConformedBatch rows{.rows = count, .columns = std::move(columns)};
  rows.absent.resize(rows.columns.size());
  return KeyedBatch::Make(table, std::move(rows));
}

Status ReadAll(const TableView& view, const SegmentFile& file, int64_t ordinal, Chunk& chunk) {
  const TableDefinition& table = view.definition();
  ARROW_ASSIGN_OR_RAISE(const auto reader, SegmentReader::Open(*view.storage, file, table.schema));
  for (int group = 0; group < reader->groups(); ++group) {
    ARROW_ASSIGN_OR_RAISE(arrow::ArrayVector columns, reader->ReadGroup(group, AllColumns(*table.schema)));
    chunk.push_back(WholeRows(table, std::move(columns), reader->GroupRows(group)));
    chunk.back().SetOrdinals(ordinal + reader->GroupStart(group));
  }
  return Status::OK();
}

Status ReadKeyed(const TableView& view, const std::shared_ptr<const SegmentFile>& file, int64_t ordinal, KeySpan keys,
                 Chunk& chunk) {
  const TableView alone = ViewOfSegments(view, {{file}});
  KeyStates states(view.definition(), keys.size());
  ARROW_RETURN_NOT_OK(view.index->View(alone.snapshot->segments)->FindAll(keys, states));
  Vec<RowAddress> addresses;
  for (size_t i = 0; i < keys.size(); ++i) {
    if (states.address(i).segment == 0 && (i == 0 || keys[i] != keys[i - 1])) addresses.push_back(states.address(i));
  }
  for (std::span<const RowAddress> rest = addresses; !rest.empty();) {
    const RowAddress* const first = rest.data();
    ARROW_ASSIGN_OR_RAISE(const auto batch, TakeBatch(alone, AllColumns(*view.definition().schema), rest));
    std::vector<int64_t> ordinals;
    for (const RowAddress address : std::span(first, rest.data())) ordinals.push_back(ordinal + address.row);
    chunk.emplace_back(WholeRows(view.definition(), batch->columns(), batch->num_rows()))
        .SetOrdinals(std::move(ordinals));
  }
  return Status::OK();
}

}  // namespace

ChunkLoader KeepInMemory(std::shared_ptr<const Chunk> chunk) {
  return [chunk = std::move(chunk)](const KeySpan* /*only*/) { return chunk; };
}

ChunkLoader KeepInSegments(ViewPtr view, Draft::Files files, int64_t ordinal) {
  return [view = std::move(view), files = std::move(files),
          ordinal](const KeySpan* only) -> Result<std::shared_ptr<const Chunk>> {
    Chunk chunk;
    int64_t first = ordinal;
    for (const auto& file : files) {
      ARROW_RETURN_NOT_OK(only == nullptr ? ReadAll(*view, *file, first, chunk)
                                          : ReadKeyed(*view, file, first, *only, chunk));
      first += file->rows;
      SegmentReader::Forget(*file);
    }
    return std::make_shared<const Chunk>(std::move(chunk));
  };
}

Result<std::optional<Chunk>> RowsWithKeys(const TableDefinition& table, std::span<const ChunkLoader> input,
                                          KeySpan keys, int64_t most_bytes) {
  Chunk rows;
  if (keys.size() == 0) return rows;
  for (const ChunkLoader& load : input) {
    ARROW_ASSIGN_OR_RAISE(const auto chunk, load(&keys));
    const Status copied = CopyRowsWithKeys(table, *chunk, keys, rows);
    if (copied.IsCapacityError() || RowBytes(rows) * CountRows(rows) > most_bytes) return std::nullopt;
    ARROW_RETURN_NOT_OK(copied);
  }
  return rows;
}

}  // namespace lechwe
