// The archived timeline. Lechwe never needs it, but Hudi's readers look there for instants that are no longer active.
#pragma once

#include <span>
#include <string>

#include "base/error.h"
#include "format/hudi/instant_content.h"
#include "storage/storage.h"

namespace lechwe::hudi {

struct ArchivedInstant {
  std::string time;
  std::string completion;  // Empty in the flat layout.
  std::string action;      // As the completed file has it: commit, deltacommit, replacecommit, clean, rollback...
  std::string requested;   // The contents of its files. Empty if there is none.
  std::string completed;
};

// Durably adds completed instants, oldest first, to the archive in `folder`, which ends in '/'. It does no harm if a
// crash has left some of them there already.
Status Archive(Storage& storage, const std::string& folder, Layout layout, std::span<const ArchivedInstant> instants);

}  // namespace lechwe::hudi
