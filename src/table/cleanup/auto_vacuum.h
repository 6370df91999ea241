// Vacuums a table of Lechwe's own once a day, whichever processes write to it.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>

#include "base/error.h"

namespace lechwe {

class TableState;
struct Snapshot;

class AutoVacuum {
 public:
  explicit AutoVacuum(TableState& state) : state_(state) {}

  // Reads no file, and so may be wrong once: another process may have seen to it.
  bool IsDue(const Snapshot& snapshot) const;
  // False if it was not due. `go_on` is asked while it waits for writers, and stops it by failing.
  Result<bool> RunIfDue(const std::function<Status()>& go_on);

 private:
  TableState& state_;
  std::atomic<int64_t> tried_millis_{0};  // By any process.
};

}  // namespace lechwe
