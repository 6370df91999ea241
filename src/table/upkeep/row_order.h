// The orders in which compaction can leave rows: by key, by other columns one after another, or in their Z-order.
// The files that one sort leaves are a cluster. They share a SegmentFile::clustering, which is the name of the order
// and a random number:
//
//   zorder("x","y") 5f0c9a1e77d3b2c4
#pragma once

#include <arrow/type_fwd.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "lechwe/options.h"
#include "schema/definition.h"
#include "schema/keys.h"
#include "segment/segment.h"

namespace lechwe {

// None if no order is asked for. An order that is the same as the key's has no columns.
std::optional<Clustering> StandingOrder(const TableDefinition& table);
Result<std::optional<Clustering>> WantedOrder(const TableDefinition& table, const CompactOptions& options);

// All three are empty for the order of the key.
std::string OrderName(const TableDefinition& table, const Clustering& order);
std::string NameNewCluster(const TableDefinition& table, const Clustering& order);
std::string_view OrderOfCluster(std::string_view cluster);

// Whether nothing is known of the order of a file's rows.
bool IsUnsorted(const TableDefinition& table, const SegmentFile& file);

// Gives each row a key that sorts it into an order. NULL comes first, and the table's key settles ties.
class RowOrder {
 public:
  RowOrder(const TableDefinition& table, Clustering order);

  // The columns of the table that the other calls take, in this order.
  const std::vector<int>& columns() const { return columns_; }

  // A Z-order interleaves the ranks of values and not their bits, so that every column counts alike whatever its type
  // or skew. It needs a sample of the rows first.
  bool needs_sample() const { return order_.z_order; }
  Status Learn(std::span<const std::shared_ptr<arrow::RecordBatch>> sample);

  Result<Keys> Encode(std::span<const std::shared_ptr<arrow::Array>> columns) const;

 private:
  // A value's share of the Z-order's 64 bits is codes[values.LowerBound(value)].
  struct Ranks {
    Keys values;
    std::vector<uint64_t> codes;
    uint64_t null_code = 0;
  };

  Result<Ranks> Rank(size_t column, std::span<const std::shared_ptr<arrow::RecordBatch>> sample) const;
  std::shared_ptr<arrow::Array> Interleave(std::span<const std::shared_ptr<arrow::Array>> columns) const;

  const TableDefinition& table_;
  Clustering order_;
  std::vector<int> columns_;
  std::vector<Ranks> ranks_;
};

// Cuts sorted keys into pieces of at most `most`, and gives where each ends. It cuts where the keys differ most, since
// a piece of a Z-order that runs even one row into the next quadrant has the bounds of both.
std::vector<int64_t> CutSortedKeys(std::span<const uint64_t> heads, int64_t most);

// The roundest key that is above `below` and not above `at`.
OwnedKey KeyBetween(Key below, Key at);

}  // namespace lechwe
