// Reads a flat column of one row group page by page, for a query. A page is cached the second time that it is read, so
// a scan that is never repeated leaves the cache alone and works in memory that is already warm.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>

#include "base/error.h"
#include "segment/flat_page.h"
#include "segment/page_directory.h"
#include "segment/reader.h"

namespace lechwe {

// How much more of the cache one query may use. One that reads more than fits would otherwise evict each page before
// its next run reached it.
using CacheAllowance = std::atomic<int64_t>;

// For one thread.
class FlatColumn {
 public:
  // None unless the column is stored flat, as text or as numbers of up to eight bytes, with an offset index.
  static Result<std::optional<FlatColumn>> Open(std::shared_ptr<const SegmentReader> reader, int group, int column);

  const LeafLayout& layout() const { return layout_; }
  const std::shared_ptr<const PageDirectory>& directory() const { return directory_; }

  // Makes page() the one that holds a row of the file.
  Status Seek(int64_t row, CacheAllowance& allowance) {
    return page_ && row >= page_->first_row() && row < page_->end_row() ? Status::OK() : Load(row, allowance);
  }
  const std::shared_ptr<const FlatPage>& page() const { return page_; }

 private:
  Status Load(int64_t row, CacheAllowance& allowance);
  Result<FlatPage> Decode(size_t index) const;

  std::shared_ptr<const SegmentReader> reader_;
  int column_ = 0;
  LeafLayout layout_{};
  std::shared_ptr<const PageDirectory> directory_;
  std::shared_ptr<const FlatPage> page_;
};

}  // namespace lechwe
