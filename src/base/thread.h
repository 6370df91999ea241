#pragma once

#include <functional>
#include <system_error>
#include <thread>
#include <utility>

#include "base/error.h"

namespace lechwe {

// Runs `work` on `thread`, whose earlier work must be at its end. The system's refusal is a Status, since a write that
// starts a thread has been made already, and must not fail for it.
inline Status Restart(std::thread& thread, std::function<void()> work) {
  if (thread.joinable()) thread.join();
  try {
    thread = std::thread(std::move(work));
    return Status::OK();
  } catch (const std::system_error&) {
    return CurrentExceptionStatus();
  }
}

}  // namespace lechwe
