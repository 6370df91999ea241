// What each command does, once main.cc has parsed its arguments.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/error.h"
#include "cli/row_writer.h"
#include "input/input.h"
#include "lechwe/options.h"

namespace lechwe::cli {

// What create takes, and upsert and insert too.
struct NewTable {
  std::string schema;
  std::string like;
  CreateOptions options;
};

struct Arguments {
  std::string table;
  bool json = false;

  NewTable new_table;
  std::vector<std::string> files;
  std::optional<FileFormat> input_format;
  WriteOptions write{.commit = true};  // The process ends next, so the log would save nothing.

  std::vector<std::string> key;
  std::vector<std::string> from_key;
  std::vector<std::string> to_key;
  ScanOptions scan;
  Destination output;

  Alteration alteration;
  CompactOptions compact;
  CheckOptions check;
  std::string target;
};

Status Create(const Arguments& arguments);
Status Write(WriteKind kind, const Arguments& arguments);
Status Get(const Arguments& arguments);
Status Scan(const Arguments& arguments);
Status Info(const Arguments& arguments);
Status Alter(const Arguments& arguments);
Status Flush(const Arguments& arguments);
Status Compact(const Arguments& arguments);
// Fails with ErrorKind::kCorrupt if a problem remains.
Status Check(const Arguments& arguments);
Status Backup(const Arguments& arguments);
// With no folder, it uses a temporary one.
Status Demo(const std::string& folder, int64_t rows);

}  // namespace lechwe::cli
