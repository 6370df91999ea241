// A new table. Its first record decides who made it, and hoodie.properties is the last file that that publishes.
#pragma once

#include "base/error.h"
#include "schema/definition.h"
#include "storage/storage.h"

namespace lechwe::hudi {

// Stores and publishes the first record of a new table.
Status CreateTable(Storage& storage, const TableDefinition& given);
// Publishes that record if a crash came between. False if there was nothing to do.
Result<bool> FinishCreation(Storage& storage);

}  // namespace lechwe::hudi
