#include "segment/stored_rows.h"

#include <arrow/type.h>
#include <hwy/contrib/sort/vqsort.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <vector>

#include "base/parallel.h"
#include "schema/sizes.h"
#include "segment/gather.h"
#include "segment/reader.h"

namespace lechwe {

namespace {

struct SegmentPart {
  uint32_t segment;
  Vec<uint32_t> rows;  // Ascending.
};

// Sets refs[i] to the part and the place in it of addresses[i].
std::vector<SegmentPart> SplitBySegment(std::span<const RowAddress> addresses, size_t segments, Vec<RowRef>& refs) {
  std::vector<uint32_t> counts(segments);
  refs.resize(addresses.size());
  for (size_t i = 0; i < addresses.size(); ++i) refs[i].row = counts[addresses[i].segment]++;
  std::vector<SegmentPart> parts;
  std::vector<uint32_t> part_of(segments);
  for (uint32_t segment = 0; segment < segments; ++segment) {
    part_of[segment] = static_cast<uint32_t>(parts.size());
    if (counts[segment] > 0) parts.push_back({segment, Vec<uint32_t>(counts[segment])});
  }
  for (size_t i = 0; i < addresses.size(); ++i) {
    refs[i].batch = part_of[addresses[i].segment];
    parts[refs[i].batch].rows[refs[i].row] = addresses[i].row;
  }
  // Addresses in key order need no sorting, since Lechwe's segments are in key order too.
  if (std::ranges::all_of(parts, [](const SegmentPart& part) { return std::ranges::is_sorted(part.rows); }))
    return parts;

  Vec<hwy::K64V64> sorted(addresses.size());
  for (size_t i = 0; i < addresses.size(); ++i) sorted[i] = {.value = i, .key = std::bit_cast<uint64_t>(addresses[i])};
  hwy::VQSort(sorted.data(), sorted.size(), hwy::SortAscending());
  std::ranges::fill(counts, 0);
  for (const hwy::K64V64& entry : sorted) {
    const auto address = std::bit_cast<RowAddress>(entry.key);
    RowRef& ref = refs[entry.value];
    ref.row = counts[address.segment]++;
    parts[ref.batch].rows[ref.row] = address.row;
  }
  return parts;
}

}  // namespace

Result<std::shared_ptr<arrow::Array>> StoredRows::Take(int column, std::span<const RowAddress> addresses) const {
  ARROW_ASSIGN_OR_RAISE(arrow::ArrayVector arrays, Take({&column, 1}, addresses));
  return std::move(arrays[0]);
}

Result<arrow::ArrayVector> StoredRows::Take(std::span<const int> columns, std::span<const RowAddress> addresses) const {
  // Files are read in order of row, and the values then put in the order asked.
  Vec<RowRef> refs;
  const std::vector<SegmentPart> segment_rows = SplitBySegment(addresses, segments_.size(), refs);

  const bool in_order = segment_rows.size() == 1 && std::ranges::is_sorted(refs, {}, &RowRef::row);

  arrow::ArrayVector arrays(columns.size());
  constexpr size_t kLeastParallelRows = 8;
  const bool worth_threads = addresses.size() >= kLeastParallelRows;
  const auto take_column = [&](size_t i) -> Status {
    arrow::ArrayVector parts(segment_rows.size());
    std::atomic<int64_t> bytes{0};
    const auto take_part = [&](size_t part) -> Status {
      const auto& [segment, rows] = segment_rows[part];
      ARROW_ASSIGN_OR_RAISE(const auto reader, SegmentReader::Open(storage_, *segments_[segment].file, schema_));
      ARROW_ASSIGN_OR_RAISE(parts[part], reader->Take(columns[i], rows));
      return CheckArraySize(bytes += DecodedBytes(*parts[part]), addresses.size());
    };
    ARROW_RETURN_NOT_OK(ParallelFor(parts.size(), take_part, worth_threads));
    if (in_order) {
      arrays[i] = std::move(parts[0]);
      return Status::OK();
    }
    return Gather(schema_->field(columns[i])->type(), parts, refs).Value(&arrays[i]);
  };
  ARROW_RETURN_NOT_OK(ParallelFor(columns.size(), take_column, worth_threads));
  return arrays;
}

Result<int64_t> StoredRows::RowBytes(std::span<const int> columns, std::span<const RowAddress> addresses) const {
  std::vector<int64_t> counts(segments_.size());
  for (const RowAddress& address : addresses) ++counts[address.segment];
  int64_t bytes = 0;
  for (size_t segment = 0; segment < counts.size(); ++segment) {
    if (counts[segment] == 0) continue;
    ARROW_ASSIGN_OR_RAISE(const auto reader, SegmentReader::Open(storage_, *segments_[segment].file, schema_));
    bytes += counts[segment] * reader->RowBytes(columns);
  }
  return 1 + bytes / std::max<int64_t>(1, std::ssize(addresses));
}

}  // namespace lechwe
