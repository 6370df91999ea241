// The table formats that there are. Nothing else outside their folders names one.
#pragma once

#include <memory>
#include <optional>

#include "base/error.h"
#include "format/format.h"
#include "lechwe/options.h"
#include "storage/storage.h"

namespace lechwe {

std::unique_ptr<Format> MakeFormat(TableFormat format, std::shared_ptr<Storage> storage);

// The format of the table in a folder. None if it has no trace of one.
Result<std::optional<TableFormat>> FindFormat(Storage& storage);

}  // namespace lechwe
