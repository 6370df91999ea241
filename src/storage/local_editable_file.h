#pragma once

#include <memory>
#include <string>

#include "storage/storage.h"

namespace lechwe {

// `path` is absolute. A file that this process may only read is opened too, and then fails to be written.
Result<std::unique_ptr<EditableFile>> EditLocalFile(std::string path);

}  // namespace lechwe
