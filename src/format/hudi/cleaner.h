#pragma once

#include <memory>

#include "base/error.h"
#include "format/cleaner.h"
#include "storage/storage.h"

namespace lechwe::hudi {

// Does the jobs of Hudi's cleaner and of its archiver. An instant is archived only once no file that it has replaced is
// left, since that file would come back.
Result<std::unique_ptr<Cleaner>> MakeCleaner(std::shared_ptr<Storage> storage);

}  // namespace lechwe::hudi
