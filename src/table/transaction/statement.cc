#include "table/transaction/statement.h"

#include <arrow/record_batch.h>
#include <arrow/util/byte_size.h>

namespace lechwe {

Status InBatches(const Bitmaps& rows, const std::function<Status(std::span<const RowAddress>)>& take) {
  constexpr size_t kRowsAtOnce = 256 << 10;
  Vec<RowAddress> batch;
  for (const auto& [segment, bitmap] : rows) {
    for (const uint32_t row : bitmap) {
      batch.push_back({row, segment});
      if (batch.size() == kRowsAtOnce) ARROW_RETURN_NOT_OK(take(std::exchange(batch, {})));
    }
  }
  return batch.empty() ? Status::OK() : take(batch);
}

size_t Statement::Take(std::span<const RowAddress> rows, uint32_t* taken, bool dies) {
  const std::scoped_lock lock(mutex_);
  Bitmaps& own = dies ? deleted_ : updated_;
  const Bitmaps& others = dies ? updated_ : deleted_;
  size_t count = 0;
  for (uint32_t i = 0; i < rows.size();) {
    const uint32_t segment = rows[i].segment;
    roaring::Roaring& bitmap = own[segment];
    const auto other = others.find(segment);
    for (; i < rows.size() && rows[i].segment == segment; ++i) {
      if ((other == others.end() || !other->second.contains(rows[i].row)) && bitmap.addChecked(rows[i].row))
        taken[count++] = i;
    }
  }
  (dies ? deleted_rows_ : updated_rows_) += static_cast<int64_t>(count);
  return count;
}

bool Statement::WasUpdated(RowAddress row) {
  const std::scoped_lock lock(mutex_);
  const auto found = updated_.find(row.segment);
  return found != updated_.end() && found->second.contains(row.row);
}

Status Statement::Update(Batch rows) {
  const std::scoped_lock lock(mutex_);
  bytes_ += arrow::util::TotalBufferSize(*rows);
  updates_.push_back(spool_.size());
  return spool_.Add({std::move(rows)});
}

Status Statement::Insert(Batch rows, uint64_t order, bool replaces) {
  const std::scoped_lock lock(mutex_);
  bytes_ += arrow::util::TotalBufferSize(*rows);
  replaces_ = replaces;
  inserted_rows_ += rows->num_rows();
  inserts_.emplace_back(order, spool_.size());
  return spool_.Add({std::move(rows)});
}

}  // namespace lechwe
