// Writes the base file or the log that a commit gives a group.
#pragma once

#include <memory>
#include <string>

#include "base/error.h"
#include "format/hudi/instant_content.h"
#include "format/hudi/layout.h"
#include "storage/storage.h"

namespace lechwe::hudi {

// One file of one instant.
struct FileTask {
  const CommitContext& context;
  const GroupWrite& write;
  const std::string& instant;
  const std::string& schema;  // Avro, of the meta columns and the table's.
  size_t number;              // Among the instant's files.
  std::string path;
};

// The fields of base files and log records.
arrow::FieldVector FileFields(const Config& config, const TableDefinition& table);

std::string PathOfWrite(const GroupWrite& write, Layout layout, const std::string& token, const std::string& instant);

// What is known before the file is written.
WriteStat PlannedStat(const GroupWrite& write);

// The caller finishes the file. For a log, this also saves what it does to its slice.
Result<WriteStat> WriteDataFile(const FileTask& task, NewFile& file);

}  // namespace lechwe::hudi
