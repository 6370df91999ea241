// The Delta Lake back end: new rows go to new files, and dead rows to deletion vectors.
#pragma once

#include <chrono>
#include <memory>

#include "format/format.h"
#include "storage/storage.h"

namespace lechwe::delta {

std::unique_ptr<Format> MakeFormat(std::shared_ptr<Storage> storage);

// A snapshot that was last known to be the newest `recheck_after` ago is checked against a listing of the log, since
// the entry after its own may have been written and cleaned away meanwhile. The default is ten minutes.
std::unique_ptr<Format> MakeFormat(std::shared_ptr<Storage> storage, std::chrono::seconds recheck_after);

}  // namespace lechwe::delta
