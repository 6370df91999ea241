// Merges a slice's logs with its base file by the table's own rule, as Hudi's readers do on every read.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/error.h"
#include "format/hudi/config.h"
#include "format/hudi/log_file.h"
#include "format/hudi/resolved.h"
#include "segment/segment.h"

namespace lechwe::hudi {

// The blocks of one log that a version holds.
struct CountedLog {
  std::string path;
  std::shared_ptr<arrow::Buffer> bytes;
  std::vector<LogBlock> blocks;
};

struct MergeInput {
  Storage& storage;
  const Config& config;
  const TableDefinition& table;
  bool names_lone_key;
  const SegmentFile* base;  // Null if the slice has only logs.
  std::span<const CountedLog> logs;
};

// Sets all but the chain. The rows have the table's columns, their commit time and their record key.
Result<ResolvedLog> MergeLogs(const MergeInput& input);

// The same file, as if it had only these meta columns.
std::shared_ptr<SegmentFile> WithOnlyMetaColumns(const SegmentFile& file);

Status InLog(const Storage& storage, const std::string& path, const Status& status);
Status NotWhole(const Storage& storage, const std::string& path, const LogDamage& damage);

}  // namespace lechwe::hudi
