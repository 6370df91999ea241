// What one SQL statement does to a table, gathered from the threads that run it.
#pragma once

#include <arrow/type_fwd.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <span>
#include <utility>
#include <vector>

#include "base/error.h"
#include "segment/stored_rows.h"
#include "table/write/deaths.h"
#include "table/write/spool.h"

namespace lechwe {

// Passes on the addresses of the rows, ascending, a few megabytes at a time.
Status InBatches(const Bitmaps& rows, const std::function<Status(std::span<const RowAddress>)>& take);

// Any number of threads may share one. Rows are named by their address in the transaction's view.
class Statement {
 public:
  using Batch = std::shared_ptr<arrow::RecordBatch>;

  // It takes each row once at most, and these two give how many it took: `taken` gets their places in `rows`.
  size_t Delete(std::span<const RowAddress> rows, uint32_t* taken) { return Take(rows, taken, /*dies=*/true); }
  // Each of those rows must then be given to Update.
  size_t MarkUpdated(std::span<const RowAddress> rows, uint32_t* taken) { return Take(rows, taken, /*dies=*/false); }

  // The rows have their key, and the columns that change.
  Status Update(Batch rows);
  // Batches with a lower `order` come first. A statement that `replaces` live rows instead of failing does nothing
  // else.
  Status Insert(Batch rows, uint64_t order, bool replaces);

  bool WasUpdated(RowAddress row);

 private:
  friend class Transaction;

  explicit Statement(Spool& spool) : spool_(spool) {}
  size_t Take(std::span<const RowAddress> rows, uint32_t* taken, bool dies);

  Spool& spool_;
  std::mutex mutex_;
  Bitmaps deleted_;
  Bitmaps updated_;
  int64_t deleted_rows_ = 0;
  int64_t updated_rows_ = 0;
  int64_t inserted_rows_ = 0;
  int64_t bytes_ = 0;
  bool replaces_ = false;  // Until a rehearsal has counted the rows that it does.
  // Batches, by their place in the spool.
  std::vector<size_t> deletes_;  // The keys of deleted_, once they have been needed.
  std::vector<size_t> updates_;
  std::vector<std::pair<uint64_t, size_t>> inserts_;
};

}  // namespace lechwe
