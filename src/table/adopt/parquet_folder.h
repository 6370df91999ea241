// Sees a folder of Parquet files as a table without a key. It writes nothing.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/error.h"
#include "format/format.h"
#include "storage/storage.h"

namespace lechwe {

struct ParquetFolder {
  std::shared_ptr<const Snapshot> snapshot;  // Its files are in order of their time, and then of their path.
  std::vector<std::string> changes;          // As in AdoptReport.
};

Result<ParquetFolder> ReadParquetFolder(Storage& storage);

}  // namespace lechwe
