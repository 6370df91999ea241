#pragma once

#include <memory>
#include <optional>
#include <span>

#include "index/catalog.h"
#include "index/index.h"

namespace lechwe {

// As IndexView::Range. The catalog and the segments must outlive the stream.
Result<std::unique_ptr<AddressStream>> StreamRange(RunCatalog& catalog, std::span<const IndexedSegment> segments,
                                                   Key from, std::optional<OwnedKey> to);

}  // namespace lechwe
