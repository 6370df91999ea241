#include "segment/live_bitmap.h"

namespace lechwe {

Result<const roaring::Roaring*> DeadBitmap(const Segment& segment) {
  static const auto* const none = new roaring::Roaring();  // Never destroyed: threads may be at work during an exit.
  return segment.dead ? segment.dead->bitmap.Get() : none;
}

Result<roaring::Roaring> LiveBitmap(const Segment& segment) {
  ARROW_ASSIGN_OR_RAISE(const roaring::Roaring* dead, DeadBitmap(segment));
  roaring::Roaring live = *dead;
  live.flip(0, segment.file->rows);
  return live;
}

}  // namespace lechwe
