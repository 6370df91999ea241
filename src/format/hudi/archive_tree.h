// The archive of table versions 8 and 9, which Hudi calls the LSM timeline.
//
//   <first>_<last>_<layer>.parquet   a row for each instant: instantTime, completionTime, action, metadata, plan,
//   version manifest_<n>                     JSON: {"files": [{"fileName": ..., "fileLen": ...}]} _version_ n, in
//   decimal. Without it, readers take the highest n.
#pragma once

#include <span>
#include <string>

#include "format/hudi/archive.h"

namespace lechwe::hudi {

// As Archive, with at least one instant.
Status ArchiveInTree(Storage& storage, const std::string& folder, std::span<const ArchivedInstant> instants);

}  // namespace lechwe::hudi
