// The files from which other engines read a commit's changes. Destroying this removes them, unless they are kept.
#pragma once

#include <arrow/type_fwd.h>

#include <string>
#include <vector>

#include "base/error.h"
#include "table/table_state.h"

namespace lechwe {

// False if the files that the commit adds and removes tell any reader its changes.
bool NeedsChangeFiles(const Snapshot& base, const ChangeSet& changes);

class ChangeFiles {
 public:
  explicit ChangeFiles(TableState& state) : state_(state) {}
  ChangeFiles(const ChangeFiles&) = delete;
  ChangeFiles& operator=(const ChangeFiles&) = delete;
  ~ChangeFiles();

  // Writes them durably, and names them in `changes`, whose added files must be whole.
  Status Write(const Snapshot& base, ChangeSet& changes);
  void Keep(bool keep) { keep_ = keep; }

 private:
  Status WriteSome(const TableDefinition& table, const std::vector<arrow::ArrayVector>& batches, int64_t bytes,
                   ChangeSet& changes);

  TableState& state_;
  std::vector<std::string> paths_;
  bool keep_ = false;
};

}  // namespace lechwe
