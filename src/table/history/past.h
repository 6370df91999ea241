// Which earlier versions can be read, and opening one.
#pragma once

#include <memory>

#include "base/error.h"
#include "lechwe/history.h"
#include "table/table_state.h"

namespace lechwe {

// ErrorKind::kNotFound if there is no such version, or a vacuum has given it up, or one of its files has gone.
Result<Format::SnapshotPtr> LoadRetained(TableState& state, const Format::SnapshotPtr& newest, Version version);

// ErrorKind::kNotFound, and "no longer available".
Status Unavailable(const Storage& storage, Version version, std::string_view why);
// The same, unless all the snapshot's files exist.
Status CheckFilesExist(TableState& state, const Snapshot& snapshot);

// Table::Open.
Result<std::shared_ptr<TableState>> OpenAsAsked(const std::shared_ptr<Storage>& storage, const OpenOptions& options);

}  // namespace lechwe
