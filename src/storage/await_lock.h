#pragma once

#include <functional>
#include <memory>
#include <string>

#include "base/error.h"
#include "storage/storage.h"

namespace lechwe {

// Storage::Lock, for a caller that may have to stop waiting. `go_on`, if given, is asked now and then on the calling
// thread, and stops it by failing. Otherwise any StopScope is asked.
Result<std::unique_ptr<StorageLock>> AwaitLock(const std::shared_ptr<Storage>& storage, const std::string& path,
                                               const std::function<Status()>& go_on);

}  // namespace lechwe
