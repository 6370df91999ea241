// What lies around and below a local folder that is about to become a table. Two tables that share files would
// compact and vacuum each other's.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"

namespace lechwe {

// Beside a folder with one of these names, only some of the Parquet files belong to the data.
std::vector<std::string_view> LogFolders();

// For a new table: refuses a place among another table's partitions.
Status CheckNotInPartition(const std::string& location);
// For a copy of the table at `source`: refuses a folder that is not empty, or that lies inside the table's.
Status CheckCopyTarget(const std::string& source, const std::string& location);
// For a folder of data files: refuses any place inside another table, and links to folders, which a table ignores.
Status CheckFilesStandAlone(const std::string& location);

}  // namespace lechwe
