#pragma once

#include <memory>

#include "base/error.h"
#include "format/cleaner.h"
#include "storage/storage.h"

namespace lechwe::delta {

// Format::NewCleaner.
Result<std::unique_ptr<Cleaner>> MakeCleaner(std::shared_ptr<Storage> storage);

}  // namespace lechwe::delta
