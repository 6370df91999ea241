// Fills DuckDB's vectors with one column of a scan, straight from the file's pages where it can.
#pragma once

#include <duckdb/common/types/vector.hpp>
#include <memory>
#include <optional>
#include <span>

#include "segment/flat_column.h"
#include "sql/vectors.h"

namespace lechwe {

// Rows of one row group that a thread reads in turn: all from `first` on, or those `listed`.
struct Slice {
  std::shared_ptr<const SegmentReader> reader;
  uint32_t segment = 0;
  int group = 0;
  int64_t first = 0;
  size_t count = 0;
  std::span<const uint32_t> listed;
};

// The rows of a slice that make one vector.
struct Window {
  // A copy of `chosen`, for a vector to keep.
  duckdb::SelectionVector Selection() const;

  size_t begin = 0;  // Its place in the slice, and how many of those rows it spans.
  size_t span = 0;
  const uint32_t* chosen = nullptr;  // Counted from `begin`. Null for all of them.
  std::span<const uint64_t> mask;    // Empty, or a bit for each of the span that says the same.
  RowList rows;                      // The same ones, as rows of the file.
};

// For one thread. Throws as DuckDB does.
class ColumnReader {
 public:
  static constexpr int kAddress = -1;  // In place of a column: the row's RowAddress.

  ColumnReader(duckdb::ClientContext& context, const SqlColumns& columns, int column, CacheAllowance& allowance)
      : context_(context), columns_(columns), column_(column), allowance_(allowance) {}

  // False if the group's values can only be decoded all at once. Reads none yet.
  bool Open(const Slice& slice);
  // In place of Open, when the values of the slice are at hand.
  void Give(const arrow::Array& values);

  // Windows ascend. `out` has just been reset.
  void Read(const Slice& slice, const Window& window, duckdb::Vector& out);
  // Leaves only the chosen rows in a vector that it filled with the whole span. The window must have a mask.
  void KeepChosen(const Window& window, duckdb::Vector& values) const;

 private:
  void ReadFlat(FlatColumn& flat, const Slice& slice, const Window& window, duckdb::Vector& out);
  template <typename Visit>
  void VisitPages(FlatColumn& flat, RowList rows, const Visit& visit);
  void ReadNumbers(FlatColumn& flat, const RowList& rows, duckdb::Vector& out);
  void ReadText(FlatColumn& flat, const Slice& slice, const RowList& rows, duckdb::Vector& out);
  void ShareDictionary(const std::shared_ptr<const PageDirectory>& directory);
  ArrayReader Decode(const Slice& slice) const;

  duckdb::ClientContext& context_;
  const SqlColumns& columns_;
  int column_;
  CacheAllowance& allowance_;

  // For the slice, one at most.
  std::optional<duckdb::Value> constant_;
  std::optional<FlatColumn> flat_;
  std::optional<ArrayReader> array_;

  // The last dictionary of text, with a NULL at its end. DuckDB computes once for each entry what it can.
  std::shared_ptr<const PageDirectory> dictionary_source_;
  duckdb::buffer_ptr<duckdb::VectorChildBuffer> dictionary_;
};

}  // namespace lechwe
