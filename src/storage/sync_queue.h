// Finishes new files in the background, so that their syncs overlap each other and the work that follows.
#pragma once

#include <deque>
#include <memory>
#include <mutex>

#include "base/error.h"
#include "base/parallel.h"
#include "storage/storage.h"

namespace lechwe {

class SyncQueue {
 public:
  // Threads may call this at once. It may wait for an earlier file, and fail for that.
  Status Add(std::shared_ptr<NewFile> file);
  Status Await();
  // Waits for them all, whatever becomes of them.
  void Drain() { syncs_.clear(); }

 private:
  std::mutex mutex_;
  std::deque<Background> syncs_;
};

}  // namespace lechwe
