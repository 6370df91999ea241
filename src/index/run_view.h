#pragma once

#include <memory>
#include <span>

#include "index/catalog.h"
#include "index/index.h"

namespace lechwe {

std::shared_ptr<const IndexView> MakeRunView(std::shared_ptr<RunCatalog> catalog, std::span<const Segment> segments);

}  // namespace lechwe
