#include "table/exit.h"

#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <memory>
#include <mutex>
#include <set>
#include <utility>

#include "base/parallel.h"

namespace lechwe {
namespace {

using Closer = std::function<void()>;

class OpenTables {
 public:
  // A forked child starts a list of its own, since it has none of its parent's threads.
  static OpenTables& Get() {
    static std::atomic<OpenTables*> current{nullptr};
    [[maybe_unused]] static const int closes_at_exit = [] {
      StartThreadPools();  // Handlers run in reverse order, and this one needs the pools.
      any_opened = true;
      return std::atexit([] { Get().CloseAll(); });  // For an exit from a thread other than the main one.
    }();
    OpenTables* known = current.load();
    if (known != nullptr && known->forks_ == CountForks()) return *known;
    auto fresh = std::make_unique<OpenTables>();
    return current.compare_exchange_strong(known, fresh.get()) ? *fresh.release() : *known;
  }

  void Add(const Closer* closer) {
    const std::scoped_lock lock(mutex_);
    tables_.insert(closer);
  }

  void Remove(const Closer* closer) {
    const std::scoped_lock lock(mutex_);
    tables_.erase(closer);
  }

  void CloseAll() {
    const std::scoped_lock lock(mutex_);
    for (const Closer* closer : tables_) (*closer)();
    AwaitThreadPools();  // An abandoned scan may still be decoding ahead.
  }

  static inline std::atomic<bool> any_opened{false};

 private:
  const uint64_t forks_ = CountForks();
  std::mutex mutex_;
  std::set<const Closer*> tables_;
};

// An exit handler runs too late for statics that Arrow sets up after it. The exiting thread's own objects go first.
bool WatchForExit() {
  struct Watch {
    ~Watch() {
      if (OpenTables::any_opened) OpenTables::Get().CloseAll();
    }
  };
  if (gettid() != getpid()) return false;
  thread_local const Watch watch;
  return true;
}

[[maybe_unused]] const bool kWatchingSinceLoad = WatchForExit();

}  // namespace

ClosesAtExit::ClosesAtExit(std::function<void()> close) : close_(std::move(close)) {
  OpenTables::Get().Add(&close_);
  WatchForExit();
}

ClosesAtExit::~ClosesAtExit() {
  close_();
  OpenTables::Get().Remove(&close_);
}

}  // namespace lechwe
