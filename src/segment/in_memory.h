#pragma once

#include <memory>
#include <string>

#include "segment/writer.h"

namespace lechwe {

// A segment that only this process has. `name` stands for its path, and must be unique.
Result<std::shared_ptr<const SegmentFile>> WriteInMemory(const std::string& name, const TableDefinition& table,
                                                         const SegmentRows& rows);

}  // namespace lechwe
