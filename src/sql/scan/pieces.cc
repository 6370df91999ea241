#include "sql/scan/pieces.h"

#include <algorithm>

namespace lechwe {

Result<std::vector<Piece>> Pieces::OfSegments(const TableView& view, const Pruner& pruner) {
  constexpr int64_t kPieceRows = 128 << 10;  // Lechwe's own row groups and pages end at multiples of it.
  std::vector<Piece> pieces;
  const std::vector<Segment>& segments = view.snapshot->segments;
  for (uint32_t i = 0; i < segments.size(); ++i) {
    ARROW_ASSIGN_OR_RAISE(const bool needed, pruner.MayHaveRows(segments[i]));
    const int64_t rows = needed && segments[i].live_rows() > 0 ? segments[i].file->rows : 0;
    for (int64_t begin = 0; begin < rows; begin += kPieceRows)
      pieces.push_back({i, begin, std::min(rows, begin + kPieceRows)});
  }
  return pieces;
}

std::vector<Piece> Pieces::OfFound(const FoundRows& found) {
  constexpr int64_t kPieceRows = 8 << 10;
  std::vector<Piece> pieces;
  for (int64_t i = 0; i < std::ssize(found.addresses); ++i) {
    const uint32_t segment = found.addresses[i].segment;
    if (pieces.empty() || pieces.back().segment != segment || i - pieces.back().begin == kPieceRows)
      pieces.push_back({segment, i, i});
    ++pieces.back().end;
  }
  return pieces;
}

}  // namespace lechwe
