#include "table/read/group_scan.h"

#include <arrow/array/array_primitive.h>
#include <arrow/buffer.h>
#include <arrow/compute/api_vector.h>
#include <arrow/datum.h>
#include <arrow/record_batch.h>
#include <arrow/util/bit_run_reader.h>
#include <arrow/util/bit_util.h>
#include <arrow/util/bitmap_ops.h>

#include <map>
#include <set>

#include "table/read/get.h"
#include "table/read/pruner.h"

namespace lechwe {
namespace {

using Batch = std::shared_ptr<arrow::RecordBatch>;

struct GroupScan {
  Result<Batch> Run() const {
    const int64_t rows = reader->GroupRows(group);
    std::map<int, std::shared_ptr<arrow::Array>> columns;
    ARROW_ASSIGN_OR_RAISE(const std::shared_ptr<arrow::Buffer> selection, LiveRows());
    if (plan->filter) ARROW_RETURN_NOT_OK(ApplyFilter(*selection, columns));
    const auto mask = std::make_shared<arrow::BooleanArray>(rows, selection);
    if (mask->true_count() > wanted) KeepOnlyWanted(*selection);
    const int64_t selected = mask->true_count();
    if (selected == 0) return arrow::RecordBatch::MakeEmpty(plan->schema);

    std::vector<int> unread;
    for (const int column : std::set(plan->columns.begin(), plan->columns.end())) {
      if (const auto read = columns.find(column); read != columns.end()) {
        ARROW_ASSIGN_OR_RAISE(read->second, KeepSelected(read->second, mask));
      } else {
        unread.push_back(column);
      }
    }
    ARROW_ASSIGN_OR_RAISE(arrow::ArrayVector arrays,
                          reader->ReadGroup(group, unread, selected < rows ? mask : nullptr));
    for (size_t i = 0; i < unread.size(); ++i) columns[unread[i]] = std::move(arrays[i]);
    arrays.clear();
    for (const int column : plan->columns) arrays.push_back(columns[column]);
    return arrow::RecordBatch::Make(plan->schema, selected, std::move(arrays));
  }

  void KeepOnlyWanted(arrow::Buffer& selection) const {
    int64_t end = 0;
    for (int64_t kept = 0; kept < wanted; ++end) kept += arrow::bit_util::GetBit(selection.data(), end) ? 1 : 0;
    arrow::bit_util::SetBitsTo(selection.mutable_data(), end, reader->GroupRows(group) - end, false);
  }

  Result<std::shared_ptr<arrow::Buffer>> LiveRows() const {
    return LiveBits(dead, reader->GroupStart(group), reader->GroupStart(group + 1));
  }

  // Narrows the selection, and keeps the columns that it read to do so.
  Status ApplyFilter(arrow::Buffer& selection, std::map<int, std::shared_ptr<arrow::Array>>& columns) const {
    const int64_t rows = reader->GroupRows(group);
    const std::vector<int>& needed = plan->filter->columns();
    ARROW_ASSIGN_OR_RAISE(const arrow::ArrayVector arrays, reader->ReadGroup(group, needed));
    for (size_t i = 0; i < needed.size(); ++i) columns[needed[i]] = arrays[i];
    const Batch batch = arrow::RecordBatch::Make(SelectColumns(*plan->view->definition().schema, needed), rows, arrays);
    auto keep = plan->filter->Evaluate(*batch);
    if (!keep.ok() && dead != nullptr) return FilterLiveRows(batch, selection);
    ARROW_RETURN_NOT_OK(keep);
    arrow::internal::BitmapAnd(selection.data(), 0, (*keep)->values()->data(), (*keep)->offset(), rows, 0,
                               selection.mutable_data());
    return Status::OK();
  }

  // A dead row must not fail a scan, as by text that a filter cannot cast.
  Status FilterLiveRows(const Batch& batch, arrow::Buffer& selection) const {
    const int64_t rows = batch->num_rows();
    const auto bits = std::make_shared<arrow::Buffer>(selection.data(), selection.size());
    ARROW_ASSIGN_OR_RAISE(const arrow::Datum live,
                          arrow::compute::Filter(batch, std::make_shared<arrow::BooleanArray>(rows, bits)));
    ARROW_ASSIGN_OR_RAISE(const auto keep, plan->filter->Evaluate(*live.record_batch()));
    for (int64_t row = 0, next = 0; row < rows; ++row) {
      if (arrow::bit_util::GetBit(selection.data(), row) && !keep->Value(next++)) {
        arrow::bit_util::ClearBit(selection.mutable_data(), row);
      }
    }
    return Status::OK();
  }

  const ScanPlan* plan;
  const SegmentReader* reader;
  const DeadRows* dead;
  int group;
  int64_t wanted;
};

}  // namespace

Result<std::shared_ptr<arrow::Buffer>> LiveBits(const DeadRows* dead, int64_t first, int64_t end) {
  ARROW_ASSIGN_OR_RAISE(auto live, arrow::AllocateBitmap(end - first));
  std::memset(live->mutable_data(), 0xff, live->size());
  if (dead == nullptr) return live;
  ARROW_ASSIGN_OR_RAISE(const roaring::Roaring* bitmap, dead->bitmap.Get());
  // Whole words at a time, wherever many rows are dead.
  using namespace roaring::api;  // NOLINT(google-build-using-namespace)
  roaring::Roaring within;
  within.addRange(first, end);
  within &= *bitmap;
  if (within.isEmpty()) return live;
  const roaring::Roaring from_zero(roaring_bitmap_add_offset(&within.roaring, -first));
  const std::unique_ptr<bitset_t, decltype(&bitset_free)> bits(bitset_create(), bitset_free);
  if (!bits || !roaring_bitmap_to_bitset(&from_zero.roaring, bits.get()))
    return Status::OutOfMemory("no room for a bitmap");
  const auto* const dead_bytes = reinterpret_cast<const uint8_t*>(bits->array);
  uint8_t* const live_bytes = live->mutable_data();
  for (size_t i = 0, bytes = from_zero.maximum() / 8 + 1; i < bytes; ++i) live_bytes[i] = ~dead_bytes[i];
  return live;
}

Result<roaring::Roaring> MatchingRows(const ScanPlan& plan, const Segment& segment) {
  roaring::Roaring rows;
  const Pruner pruner(plan.view->definition(), plan.filter->predicate());
  ARROW_ASSIGN_OR_RAISE(const bool needed, pruner.MayHaveRows(segment));
  if (!needed) return rows;
  ARROW_ASSIGN_OR_RAISE(const auto reader,
                        SegmentReader::Open(*plan.view->storage, *segment.file, plan.view->definition().schema));
  for (int group = 0; group < reader->groups(); ++group) {
    const int64_t count = reader->GroupRows(group);
    if (!pruner.MayHaveRows(*reader, group)) continue;
    const GroupScan scan{&plan, reader.get(), segment.dead.get(), group, count};
    std::map<int, std::shared_ptr<arrow::Array>> columns;
    ARROW_ASSIGN_OR_RAISE(const std::shared_ptr<arrow::Buffer> selection, scan.LiveRows());
    ARROW_RETURN_NOT_OK(scan.ApplyFilter(*selection, columns));
    arrow::internal::VisitSetBitRunsVoid(selection->data(), 0, count,
                                         [&, first = reader->GroupStart(group)](int64_t start, int64_t length) {
                                           rows.addRange(first + start, first + start + length);
                                         });
  }
  return rows;
}

Result<Batch> ScanGroup(const ScanPlan& plan, const SegmentReader& reader, const DeadRows* dead, int group,
                        int64_t wanted) {
  return GroupScan{&plan, &reader, dead, group, wanted}.Run();
}

}  // namespace lechwe
