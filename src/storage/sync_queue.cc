#include "storage/sync_queue.h"

#include <utility>

namespace lechwe {

Status SyncQueue::Add(std::shared_ptr<NewFile> file) {
  constexpr size_t kMostSyncs = 32;  // Each holds its file open.
  std::unique_lock lock(mutex_);
  syncs_.emplace_back([file = std::move(file)] { return file->Finish(); });
  if (syncs_.size() <= kMostSyncs) return Status::OK();
  const Background oldest = std::move(syncs_.front());
  syncs_.pop_front();
  lock.unlock();
  return oldest.Wait();
}

Status SyncQueue::Await() {
  for (const Background& sync : syncs_) ARROW_RETURN_NOT_OK(sync.Wait());
  syncs_.clear();
  return Status::OK();
}

}  // namespace lechwe
