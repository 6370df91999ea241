#include "table/upkeep/row_order.h"

#include <arrow/array/array_primitive.h>
#include <arrow/array/util.h>
#include <arrow/record_batch.h>
#include <arrow/scalar.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <bit>
#include <limits>
#include <utility>

#include "base/ids.h"
#include "format/format.h"
#include "index/sort.h"
#include "schema/settings.h"

namespace lechwe {
namespace {

constexpr size_t kCodeBits = 64;
// Finer ranks would tell apart only rows of the same row group.
constexpr size_t kMostRankBits = 12;

Clustering Simplest(const TableDefinition& table, Clustering order) {
  if (order.columns.size() == 1) order.z_order = false;
  if (table.key.empty()) return order;
  const auto [column, key] = std::ranges::mismatch(order.columns, table.key);
  const bool by_key = !order.z_order && (column == order.columns.end() || key == table.key.end());
  return by_key ? Clustering() : order;
}

Result<std::shared_ptr<arrow::Array>> IsValid(const arrow::Array& values) {
  if (values.null_count() == 0) return arrow::MakeArrayFromScalar(arrow::BooleanScalar(true), values.length());
  return std::make_shared<arrow::BooleanArray>(values.length(), values.null_bitmap(), nullptr, 0, values.offset());
}

// Without a branch in the usual case of a value that has no tail.
size_t FindRank(KeySpan values, Key value) {
  if (values.offsets != nullptr || !value.tail.empty() || values.size() == 0) return values.LowerBound(value);
  const uint64_t* first = values.heads.data();
  for (size_t count = values.size(); count > 1; count -= count / 2)
    first += first[count / 2 - 1] < value.head ? count / 2 : 0;
  return first - values.heads.data() + (*first < value.head ? 1 : 0);
}

// The high bits of `at`, down to the first in which it differs from `below`.
uint64_t RoundestBetween(uint64_t below, uint64_t at) { return at & ~(std::bit_floor(below ^ at) - 1); }

}  // namespace

std::optional<Clustering> StandingOrder(const TableDefinition& table) {
  Clustering order = Simplest(table, table.clustering);
  return order.columns.empty() ? std::nullopt : std::optional(std::move(order));
}

Result<std::optional<Clustering>> WantedOrder(const TableDefinition& table, const CompactOptions& options) {
  if (options.cluster_by.empty()) {
    if (options.z_order) return InvalidInput("a Z-order needs the columns to cluster by");
    return StandingOrder(table);
  }
  Clustering order{.z_order = options.z_order};
  ARROW_RETURN_NOT_OK(At("cannot cluster", FindSimpleColumns(*table.schema, options.cluster_by).Value(&order.columns)));
  return Simplest(table, std::move(order));
}

std::string OrderName(const TableDefinition& table, const Clustering& order) {
  if (order.columns.empty()) return "";
  std::vector<std::string_view> names;
  names.reserve(order.columns.size());
  for (const int column : order.columns) names.push_back(table.schema->field(column)->name());
  return fmt::format("{}({:?})", order.z_order ? "zorder" : "sort", fmt::join(names, ","));
}

std::string NameNewCluster(const TableDefinition& table, const Clustering& order) {
  return order.columns.empty() ? "" : fmt::format("{} {:016x}", OrderName(table, order), RandomBits());
}

bool IsUnsorted(const TableDefinition& table, const SegmentFile& file) {
  return file.clustering.empty() ? file.foreign || table.key.empty() : file.clustering == kUnknownOrder;
}

std::string_view OrderOfCluster(std::string_view cluster) { return cluster.substr(0, cluster.rfind(' ')); }

RowOrder::RowOrder(const TableDefinition& table, Clustering order) : table_(table), order_(std::move(order)) {
  // Each column needs a bit. So many could not all be told apart by any number of rows.
  if (order_.z_order) order_.columns.resize(std::min(order_.columns.size(), kCodeBits));
  columns_ = order_.columns;
  columns_.insert(columns_.end(), table.key.begin(), table.key.end());
}

Status RowOrder::Learn(std::span<const std::shared_ptr<arrow::RecordBatch>> sample) {
  for (size_t column = 0; needs_sample() && column < order_.columns.size(); ++column) {
    ARROW_ASSIGN_OR_RAISE(ranks_.emplace_back(), Rank(column, sample));
  }
  return Status::OK();
}

Result<RowOrder::Ranks> RowOrder::Rank(size_t column,
                                       std::span<const std::shared_ptr<arrow::RecordBatch>> sample) const {
  Keys values;
  size_t rows = 0;
  for (const auto& batch : sample) {
    const auto array = batch->column(static_cast<int>(column));
    const Keys encoded = EncodeKeys({&array, 1});
    for (int64_t row = 0; row < array->length(); ++row) {
      if (array->IsValid(row)) values.push_back(encoded[row]);
    }
    rows += encoded.size();
  }
  const std::array unsorted{values.view()};
  ARROW_ASSIGN_OR_RAISE(const Vec<RowRef> sorted, SortKeys(unsorted));
  values = GatherKeys(unsorted, sorted);

  // Equal values take the rank of their middle, which sets a common value apart from the rest in the highest bit.
  const size_t columns = order_.columns.size();
  const size_t bits = std::min(kMostRankBits, kCodeBits / columns);
  const auto code_of = [&](size_t begin, size_t end) {
    const size_t rank = std::min(((begin + end) << bits) / (2 * rows), (size_t{1} << bits) - 1);
    uint64_t code = 0;
    for (size_t bit = 0; bit < bits; ++bit)
      code |= (rank >> (bits - 1 - bit) & 1) << (kCodeBits - 1 - column - bit * columns);
    return code;
  };
  const size_t nulls = rows - values.size();
  Ranks ranks{.null_code = code_of(0, nulls)};
  for (size_t begin = 0, end = 0; begin < values.size(); begin = end) {
    end = values.view().UpperBound(values[begin]);
    const uint64_t code = code_of(nulls + begin, nulls + end);
    if (!ranks.codes.empty() && ranks.codes.back() == code) continue;
    // Each code ends at the last value before the next one's.
    if (!ranks.codes.empty()) ranks.values.push_back(values[begin - 1]);
    ranks.codes.push_back(code);
  }
  if (ranks.codes.empty()) ranks.codes.push_back(code_of(rows, rows));
  return ranks;
}

std::shared_ptr<arrow::Array> RowOrder::Interleave(std::span<const std::shared_ptr<arrow::Array>> columns) const {
  // They are sorted as signed numbers.
  constexpr auto kLeast = static_cast<uint64_t>(std::numeric_limits<int64_t>::min());
  std::vector<uint64_t> codes(columns[0]->length(), kLeast);
  for (size_t column = 0; column < ranks_.size(); ++column) {
    const Ranks& ranks = ranks_[column];
    const arrow::Array& array = *columns[column];
    const Keys values = EncodeKeys(columns.subspan(column, 1));
    for (int64_t row = 0; row < array.length(); ++row)
      codes[row] ^= array.IsNull(row) ? ranks.null_code : ranks.codes[FindRank(ranks.values.view(), values[row])];
  }
  return std::make_shared<arrow::Int64Array>(columns[0]->length(), arrow::Buffer::FromVector(std::move(codes)));
}

Result<Keys> RowOrder::Encode(std::span<const std::shared_ptr<arrow::Array>> columns) const {
  arrow::ArrayVector parts;
  if (order_.z_order) parts.push_back(Interleave(columns));
  for (size_t i = order_.z_order ? order_.columns.size() : 0; i < columns.size(); ++i) {
    if (table_.schema->field(columns_[i])->nullable()) {
      ARROW_ASSIGN_OR_RAISE(parts.emplace_back(), IsValid(*columns[i]));
    }
    parts.push_back(columns[i]);
  }
  return EncodeKeys(parts);
}

std::vector<int64_t> CutSortedKeys(std::span<const uint64_t> heads, int64_t most) {
  std::vector<int64_t> ends;
  std::vector<int64_t> pending{std::ssize(heads)};
  for (int64_t begin = 0; !pending.empty();) {
    const int64_t end = pending.back();
    if (end - begin <= most) {
      ends.push_back(begin = end);
      pending.pop_back();
      continue;
    }
    // Only within the middle half, so that no piece is tiny.
    const int64_t margin = (end - begin) / 4;
    const auto middle = heads.subspan(begin + margin, end - begin - 2 * margin);
    const int64_t cut =
        middle.front() == middle.back()
            ? std::ssize(middle) / 2
            : std::ranges::lower_bound(middle, RoundestBetween(middle.front(), middle.back())) - middle.begin();
    pending.push_back(begin + margin + cut);
  }
  return ends;
}

OwnedKey KeyBetween(Key below, Key at) {
  return OwnedKey(below.head == at.head ? at : Key{RoundestBetween(below.head, at.head), {}});
}

}  // namespace lechwe
