// These turn the payload of an entry into the address of its row, if that is live. Runs are checked, but a run's word
// is not taken for the size of a segment.
#pragma once

#include <cstdint>
#include <optional>
#include <roaring/roaring.hh>

#include "base/error.h"
#include "index/catalog.h"
#include "segment/stored_rows.h"

namespace lechwe {

// For a segment's own run.
class LiveOwnRows {
 public:
  static Result<LiveOwnRows> Of(const SegmentSlot& slot) {
    if (slot.dead == nullptr) return LiveOwnRows(slot, nullptr);
    ARROW_ASSIGN_OR_RAISE(const roaring::Roaring* dead, slot.dead->bitmap.Get());
    return LiveOwnRows(slot, dead);
  }

  std::optional<RowAddress> operator()(uint64_t row) {
    if (row >= rows_ || (dead_ != nullptr && dead_->containsBulk(context_, static_cast<uint32_t>(row)))) return {};
    return RowAddress{static_cast<uint32_t>(row), number_};
  }

 private:
  LiveOwnRows(const SegmentSlot& slot, const roaring::Roaring* dead)
      : dead_(dead), number_(slot.number), rows_(slot.rows) {}

  const roaring::Roaring* dead_;
  uint32_t number_;
  uint32_t rows_;
  roaring::BulkContext context_;
};

// For a merged run. Only the bitmaps of the members that it meets are loaded.
class LiveMemberRows {
 public:
  explicit LiveMemberRows(const RunSource& source)
      : members_(source.members.data()), payloads_(source.merged->run.payloads()) {}

  bool IsInView(uint64_t payload) const { return members_[payloads_.MemberOf(payload)].rows > 0; }

  std::optional<RowAddress> operator()(uint64_t payload) {
    const SegmentSlot& slot = members_[payloads_.MemberOf(payload)];
    if (payloads_.RowOf(payload) >= slot.rows) return {};
    const auto row = static_cast<uint32_t>(payloads_.RowOf(payload));
    if (slot.dead != nullptr && !IsLive(*slot.dead, row)) return {};
    return RowAddress{row, slot.number};
  }

  // Unless this is OK, a bitmap could not be loaded and the answers are void.
  const Status& status() const { return status_; }

 private:
  bool IsLive(const DeadRows& dead, uint32_t row) {
    if (!status_.ok()) return false;
    const Result<const roaring::Roaring*> bitmap = dead.bitmap.Get();
    if (bitmap.ok()) return !bitmap.ValueUnsafe()->contains(row);
    status_ = bitmap.status();
    return false;
  }

  const SegmentSlot* members_;
  MemberPayloads payloads_;
  Status status_;
};

}  // namespace lechwe
