// What one version did to the rows: those that are live on only one side of it, less those that were only copied.
#pragma once

#include <arrow/type_fwd.h>

#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "base/error.h"
#include "storage/storage.h"
#include "table/history/pairing.h"
#include "table/history/recast.h"

namespace lechwe {

// The segments of a version.
struct Side {
  const TableDefinition& definition;
  std::span<const Segment> segments;
};

class Difference {
 public:
  using RowsByPath = std::unordered_map<std::string_view, roaring::Roaring>;

  // These give rows in the columns of WithOptionalFields(table). The storage must outlive the result.
  // Rows are paired by its key. Without one they are never updated, but copies still drop out.
  // Rows that are live on both sides are compared too, where they may have a value in one of the `uneven` columns:
  // those that the sides do not both have whole.
  static Result<std::unique_ptr<Difference>> Between(Storage& storage, Side before, Side after,
                                                     const TableDefinition& table, std::span<const int> uneven = {});
  // As change files record it, all of whose rows are live.
  static Result<std::unique_ptr<Difference>> InChangeFiles(Storage& storage, Side files, const TableDefinition& table);

  Difference(Storage& storage, const TableDefinition& table);

  // One or more rows: the table's columns and then the type of change, as WithChangeType has them. Empty at the end.
  // Deletes and preimages come first.
  Result<arrow::ArrayVector> Next();
  // In place of Next, after Between: where the inserted and updated rows are. The paths last as long as this object.
  RowsByPath WrittenRows() const;

 private:
  enum class Role : uint8_t { kRemoved, kAdded, kRecorded };

  // Some rows of one row group.
  struct Piece {
    Role role;
    const Recast* recast;
    Recast::FilePtr file;
    int group;
    roaring::Roaring rows;
    int64_t count;
    int64_t bytes;               // About, once decoded.
    int64_t first;               // Its first row's number among those of all the pieces.
    arrow::ArrayVector columns;  // Kept from the pairing, if there was room.
  };

  Status FindSharedValues(Side side, std::span<const Segment> others, std::span<const int> columns,
                          RowsByPath& rows) const;
  // Rows that are `compared` count as if the others lacked them.
  Status AddRowsOnlyIn(Side side, std::span<const Segment> others, Role role, const TableDefinition& table,
                       const RowsByPath& compared = {});
  Status AddPieces(Role role, const Recast::FilePtr& file, const roaring::Roaring& rows);
  Status PutRemovalsFirst();
  std::span<Piece> WaveFrom(size_t begin);
  Result<arrow::ArrayVector> Read(const Piece& piece, const roaring::Roaring& rows) const;
  Status Pair(int64_t removed);
  roaring::Roaring ChangedRows(const Piece& piece) const;
  Result<arrow::ArrayVector> ChangesIn(Piece piece) const;

  Storage& storage_;
  const TableDefinition table_;
  std::deque<Recast> recasts_;
  std::vector<Piece> pieces_;
  int64_t rows_ = 0;
  std::optional<Pairing> pairing_;  // None if one side has no rows.
  size_t next_piece_ = 0;
  std::deque<arrow::ArrayVector> ready_;
};

}  // namespace lechwe
