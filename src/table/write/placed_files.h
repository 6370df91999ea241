// Shares the new rows of a write out among files, so that none spans two places.
#pragma once

#include <memory>
#include <vector>

#include "base/error.h"
#include "base/vec.h"
#include "schema/placement.h"
#include "segment/writer.h"
#include "table/write/resolver.h"

namespace lechwe {

class PlacedFiles {
 public:
  // `assembled` gives the values of `rows`.
  static Result<PlacedFiles> Of(const TableDefinition& table, const SegmentRows& assembled);

  size_t size() const { return places_.size(); }
  const Place& place(size_t file) const { return places_[file]; }
  // Those that go to one file, still in key order.
  NewRows Select(const NewRows& rows, size_t file) const;
  // Where each row goes.
  std::span<const RowAddress> addresses() const { return addresses_; }

 private:
  std::vector<Place> places_;
  Vec<RowAddress> addresses_;
  Vec<uint32_t> rows_;  // File by file.
  std::vector<size_t> starts_;
};

}  // namespace lechwe
