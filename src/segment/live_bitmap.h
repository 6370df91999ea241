// A segment's rows, as bitmaps.
#pragma once

#include <roaring/roaring.hh>

#include "base/error.h"
#include "segment/segment.h"

namespace lechwe {

// Empty if every row is live.
Result<const roaring::Roaring*> DeadBitmap(const Segment& segment);
Result<roaring::Roaring> LiveBitmap(const Segment& segment);

}  // namespace lechwe
