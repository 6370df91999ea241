#include "table/write/kept_input.h"

#include <arrow/array/array_primitive.h>
#include <arrow/array/builder_binary.h>
#include <arrow/record_batch.h>

#include <utility>

#include "schema/physical.h"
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

class Replay final : public RowSource {
 public:
  Replay(std::span<const ChunkLoader> input, const TableDefinition& before, const TableDefinition& after,
         int new_columns)
      : input_(input) {
    for (int column = 0; column < before.schema->num_fields(); ++column) {
      const int now = FileSchema(after).GetFieldIndex(FileSchema(before).field(column)->name());
      const bool dropped = now < 0 && column < before.schema->num_fields() - new_columns;
      names_.push_back(dropped ? "" : (now < 0 ? before.schema->field(column) : after.schema->field(now))->name());
    }
  }

  Result<std::optional<InputBatch>> Next() override {
    while (!chunk_ || next_ == chunk_->size()) {
      if (input_.empty()) return std::nullopt;
      ARROW_ASSIGN_OR_RAISE(chunk_, input_.front()(nullptr));
      input_ = input_.subspan(1);
      next_ = 0;
    }
    const KeyedBatch& batch = (*chunk_)[next_++];
    InputBatch out{.origin = batch.ordinals ? Origin{"the input, once sorted"} : batch.rows.origin};
    arrow::FieldVector fields;
    arrow::ArrayVector columns;
    const auto add = [&](const std::string& name, const std::shared_ptr<arrow::Array>& values,
                         const std::shared_ptr<arrow::BooleanArray>& absent) {
      fields.push_back(arrow::field(name, values->type()));
      columns.push_back(values);
      out.absent.push_back(absent);
    };
    for (size_t column = 0; column < names_.size(); ++column) {
      if (batch.rows.columns[column] && !names_[column].empty())
        add(names_[column], batch.rows.columns[column], batch.rows.absent[column]);
    }
    if (batch.rows.deletes) {
      arrow::StringBuilder ops;
      for (int64_t row = 0; row < batch.rows.rows; ++row)
        ARROW_RETURN_NOT_OK(ops.Append(batch.rows.deletes->Value(row) ? "d" : "u"));
      ARROW_ASSIGN_OR_RAISE(const auto array, ops.Finish());
      add(kReplayedOpColumn, array, nullptr);
    }
    out.rows = arrow::RecordBatch::Make(arrow::schema(std::move(fields)), batch.rows.rows, std::move(columns));
    return out;
  }

 private:
  std::span<const ChunkLoader> input_;
  std::vector<std::string> names_;  // Empty for a column that has been dropped.
  std::shared_ptr<const Chunk> chunk_;
  size_t next_ = 0;
};

}  // namespace

std::unique_ptr<RowSource> ReplayInput(std::span<const ChunkLoader> input, const TableDefinition& before,
                                       const TableDefinition& after, int new_columns) {
  return std::make_unique<Replay>(input, before, after, new_columns);
}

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
