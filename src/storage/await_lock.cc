// Polling would lose the caller's place in the queue, and a flock cannot be given a time limit. So a thread does the
// waiting, and lets the lock go at once if nobody wants it any more.
#include "storage/await_lock.h"

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <optional>
#include <thread>
#include <utility>

#include "base/stop.h"

namespace lechwe {
namespace {

constexpr std::chrono::milliseconds kPause{20};

struct Errand {
  std::shared_ptr<Storage> storage;  // Before the lock, which may need it.
  std::mutex mutex;
  std::condition_variable done;
  std::optional<Result<std::unique_ptr<StorageLock>>> lock;
};

}  // namespace

Result<std::unique_ptr<StorageLock>> AwaitLock(const std::shared_ptr<Storage>& storage, const std::string& path,
                                               const std::function<Status()>& go_on) {
  if (!go_on && StopScope::Active()) return AwaitLock(storage, path, CheckStop);
  ARROW_ASSIGN_OR_RAISE(std::unique_ptr<StorageLock> at_once, storage->Lock(path, !go_on));
  if (at_once) return at_once;

  const auto errand = std::make_shared<Errand>(storage);
  std::thread waiter([errand, path] {
    auto lock = Catching([&] { return errand->storage->Lock(path, true); });
    const std::scoped_lock guard(errand->mutex);
    errand->lock = std::move(lock);
    errand->done.notify_one();
  });
  waiter.detach();
  while (true) {
    {
      std::unique_lock guard(errand->mutex);
      if (errand->done.wait_for(guard, kPause, [&] { return errand->lock.has_value(); }))
        return *std::move(errand->lock);
    }
    ARROW_RETURN_NOT_OK(go_on());
  }
}

}  // namespace lechwe
