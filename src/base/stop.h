// Lets a caller stop a long call that takes no callback of its own, as Python does on Ctrl-C.
#pragma once

#include <functional>

#include "base/error.h"

namespace lechwe {

// While it lives, CheckStop on this thread asks `keep_going`. Scopes may nest, and the innermost counts.
class StopScope {
 public:
  explicit StopScope(std::function<bool()> keep_going);
  StopScope(const StopScope&) = delete;
  StopScope& operator=(const StopScope&) = delete;
  ~StopScope();

  static bool Active();

 private:
  friend Status CheckStop();

  std::function<bool()> keep_going_;
  bool stopped_ = false;
  StopScope* outer_;
};

// For the places where work can be given up safely. Once it has failed, with ErrorKind::kCancelled, it always does.
// It also serves in the tasks of a ParallelFor, since the calling thread takes its share of them.
Status CheckStop();

}  // namespace lechwe
