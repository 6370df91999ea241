// Cuts a scan into pieces of work, and hands them to the threads that ask.
#pragma once

#include <atomic>
#include <cstdint>
#include <optional>
#include <vector>

#include "base/error.h"
#include "table/read/key_search.h"
#include "table/read/pruner.h"

namespace lechwe {

// Rows of one segment: a stretch of the file, or of the rows that the index has found.
struct Piece {
  uint32_t segment;
  int64_t begin;
  int64_t end;
};

// Any number of threads may share one.
class Pieces {
 public:
  // Of every segment that the pruner keeps.
  static Result<std::vector<Piece>> OfSegments(const TableView& view, const Pruner& pruner);
  static std::vector<Piece> OfFound(const FoundRows& found);

  explicit Pieces(std::vector<Piece> pieces) : pieces_(std::move(pieces)) {}

  size_t size() const { return pieces_.size(); }
  const Piece& operator[](size_t number) const { return pieces_[number]; }
  // In ascending order. None at the end.
  std::optional<size_t> Take() {
    const size_t number = taken_.fetch_add(1, std::memory_order_relaxed);
    return number < pieces_.size() ? std::optional(number) : std::nullopt;
  }
  size_t taken() const { return std::min(taken_.load(std::memory_order_relaxed), pieces_.size()); }

 private:
  std::vector<Piece> pieces_;
  std::atomic<size_t> taken_{0};
};

}  // namespace lechwe
