// Keeps the data files that were read lately open, up to a quarter of the process's limit.
#pragma once

#include <memory>

#include "base/error.h"
#include "segment/segment.h"
#include "storage/storage.h"

namespace lechwe {

// A file that has its contents with it is read from there.
Result<std::shared_ptr<const ReadableFile>> OpenDataFile(Storage& storage, const SegmentFile& file);

// It stays open while anyone still holds it.
void CloseDataFile(const SegmentFile& file);

}  // namespace lechwe
