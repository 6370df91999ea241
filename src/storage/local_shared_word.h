#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "storage/storage.h"

namespace lechwe {

// Whether only this machine can have the files of a file system open, by its type as statfs gives it.
bool IsLocalFileSystem(uint32_t type);

// `root` is absolute, exists, and ends in '/'.
Result<std::unique_ptr<SharedWord>> ShareLocalWord(const std::string& root, const std::string& path);

}  // namespace lechwe
