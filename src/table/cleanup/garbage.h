// Decides which files can go, apart from those of the format's log. Whatever it does not recognise stays.
#pragma once

#include <cstdint>
#include <vector>

#include "base/error.h"
#include "format/cleaner.h"
#include "table/table_state.h"

namespace lechwe {

struct GarbageRules {
  NamedFiles needed;
  NamedFiles committed;          // These go at any age, unless they are needed.
  int64_t uncommitted_before{};  // Any other goes only if it was last changed before this time.
  // Spares the uncommitted data files that Lechwe did not name, such as those that a job still drops in an adopted
  // folder.
  bool unasked = false;
  // Takes data files from any folder, and not only from those that the table is known to use. Also takes the checksum
  // files that Hadoop keeps beside them, which would keep their folders alive. Keeps a merged index run only if
  // all its members are needed.
  bool erasing = false;
};

// Of the cleaner's files, in order of path.
Result<std::vector<StoredFile>> FindGarbage(const TableState& state, const Snapshot& newest, const Cleaner& cleaner,
                                            const GarbageRules& rules);

}  // namespace lechwe
