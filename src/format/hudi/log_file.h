// Hudi's log files: blocks of rows, of deletes and of commands.
#pragma once

#include <arrow/type_fwd.h>

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "base/vec.h"
#include "lechwe/value.h"

namespace lechwe::hudi {

// Its views point into the file's bytes.
struct LogBlock {
  enum class Kind : uint8_t { kCommand, kDelete, kCorrupt, kAvro, kHFile, kParquet, kChangeData };

  Kind kind = Kind::kCorrupt;
  std::string_view instant;
  std::string_view target;  // Of a command: the instant whose earlier blocks it rolls back.
  std::string_view schema;
  bool partial = false;    // Its rows have only some of the table's columns.
  bool compacted = false;  // It only repeats what earlier blocks say.
  bool own = false;        // Lechwe wrote it, with a checksum.
  std::string_view content;
  std::string_view bytes;  // The whole block.
  uint32_t checksum = 0;   // Of the content, if it is an own block.
};

// Bytes that are not a whole block.
struct LogDamage {
  int64_t begin = 0;
  int64_t end = 0;
  std::string_view instant;  // If the header of a block can be read there.
};

struct LogBlocks {
  std::vector<LogBlock> blocks;
  std::vector<LogDamage> damage;
};

// Touches only the headers and footers, and goes on after damage as Hudi's reader does. An own block
// whose header fails its checksum is damage with no instant.
LogBlocks FindBlocks(std::string_view file);

// These two verify an own block's checksum. Damage is ErrorKind::kCorrupt, and the caller names the file.
// The rows of a block, in order, in the stored types of its own schema. The table may have several chunks.
Result<std::shared_ptr<arrow::Table>> ReadRows(const LogBlock& block);

struct DeletedKey {
  std::string key;
  // NULL if the delete is unconditional. Otherwise as Value has it: a date is days, a time or timestamp microseconds.
  // The value of several order columns is a struct with a field for each.
  Value order;
  int32_t scale = 0;  // Of a decimal.
};
Result<std::vector<DeletedKey>> ReadDeletes(const LogBlock& block);

// `schema` is what avro::WriteSchema gave for the fields of `rows`. Very many rows or keys make several blocks.
Status AppendRowsBlock(std::string_view instant, std::string_view schema, const arrow::RecordBatch& rows, Bytes& file);
// The deletes are unconditional.
void AppendDeleteBlock(std::string_view instant, std::string_view schema, const arrow::StringArray& keys,
                       std::string_view partition, Bytes& file);
void AppendRollbackBlock(std::string_view instant, std::string_view target, Bytes& file);

}  // namespace lechwe::hudi
