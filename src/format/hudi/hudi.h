// Apache Hudi, behind the format seam. docs/hudi.md describes what it reads and writes.
#pragma once

#include <memory>

#include "format/format.h"
#include "storage/storage.h"

namespace lechwe::hudi {

std::unique_ptr<Format> MakeFormat(std::shared_ptr<Storage> storage);

}  // namespace lechwe::hudi
