// A thread must not be at work while the libraries that it uses are torn down, even if its table is never destroyed.
#pragma once

#include <functional>

namespace lechwe {

// Calls `close` when it is destroyed or the process exits, and perhaps at both. Not in a forked child.
class ClosesAtExit {
 public:
  explicit ClosesAtExit(std::function<void()> close);
  ClosesAtExit(const ClosesAtExit&) = delete;
  ClosesAtExit& operator=(const ClosesAtExit&) = delete;
  ~ClosesAtExit();

 private:
  std::function<void()> close_;
};

}  // namespace lechwe
