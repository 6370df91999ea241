#include "format/hudi/keyed_rows.h"

#include <arrow/array/array_base.h>

#include <algorithm>
#include <array>

#include "index/index.h"
#include "index/sort.h"

namespace lechwe::hudi {

void AppendAddresses(const roaring::Roaring& rows, uint32_t segment, Vec<RowAddress>& addresses) {
  Vec<uint32_t> numbers(rows.cardinality());
  rows.toUint32Array(numbers.data());
  addresses.resize(addresses.size() + numbers.size());
  std::ranges::transform(numbers, addresses.end() - std::ssize(numbers),
                         [segment](uint32_t row) { return RowAddress{row, segment}; });
}

Result<EncodedRows> ReadEncoded(const CommitContext& context, std::span<const Segment> segments,
                                std::span<const int> columns, std::span<const RowAddress> addresses) {
  const StoredRows stored(context.storage, context.table.schema, segments);
  EncodedRows encoded;
  for (size_t done = 0, step = addresses.size(); done < addresses.size();) {
    const auto part = addresses.subspan(done, std::min(step, addresses.size() - done));
    const Result<arrow::ArrayVector> values = stored.Take(columns, part);
    if (values.status().IsCapacityError() && part.size() > 1) {
      step = part.size() / 2;
      continue;
    }
    ARROW_RETURN_NOT_OK(values);
    for (const auto& array : *values) {
      if (array->null_count() > 0) encoded.nulls.resize(addresses.size());
      for (int64_t row = 0; array->null_count() > 0 && row < array->length(); ++row) {
        if (array->IsNull(row)) encoded.nulls[done + row] = true;
      }
    }
    encoded.keys.Append(EncodeKeys(*values).view());
    done += part.size();
  }
  return encoded;
}

Result<Keys> SortByKey(const CommitContext& context, std::span<const Segment> segments, Vec<RowAddress>& addresses) {
  ARROW_ASSIGN_OR_RAISE(EncodedRows rows, ReadEncoded(context, segments, context.table.key, addresses));
  if (rows.keys.view().StrictlyAscending()) return std::move(rows.keys);
  const std::array batches{rows.keys.view()};
  ARROW_ASSIGN_OR_RAISE(const Vec<RowRef> order, SortKeys(batches));
  Vec<RowAddress> sorted(order.size());
  std::ranges::transform(order, sorted.begin(), [&](RowRef ref) { return addresses[ref.row]; });
  addresses = std::move(sorted);
  return GatherKeys(batches, order);
}

Result<Vec<RowAddress>> FindKeys(const CommitContext& context, std::span<const Segment> segments, KeySpan keys) {
  Vec<RowAddress> found(keys.size(), RowAddress{0, KeyStates::kAbsent});
  if (segments.empty() || keys.size() == 0) return found;
  KeyStates states(context.table, keys.size());
  const auto view = context.index->View(segments);  // The states may point into its runs.
  ARROW_RETURN_NOT_OK(view->FindAll(keys, states));
  for (size_t i = 0; i < keys.size(); ++i) found[i] = states.address(i);
  return found;
}

}  // namespace lechwe::hudi
