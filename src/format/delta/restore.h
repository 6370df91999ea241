#pragma once

#include "format/delta/metadata.h"
#include "format/delta/snapshot.h"

namespace lechwe::delta {

// Format::RestoreDefinition.
Result<DefinitionPtr> RestoreDefinition(const DeltaSnapshot& newest, const DeltaSnapshot& past);

}  // namespace lechwe::delta
