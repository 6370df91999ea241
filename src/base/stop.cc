#include "base/stop.h"

#include <utility>

namespace lechwe {
namespace {

thread_local StopScope* innermost = nullptr;

}  // namespace

StopScope::StopScope(std::function<bool()> keep_going)
    : keep_going_(std::move(keep_going)), outer_(std::exchange(innermost, this)) {}

StopScope::~StopScope() { innermost = outer_; }

bool StopScope::Active() { return innermost != nullptr; }

Status CheckStop() {
  StopScope* const scope = innermost;
  if (scope == nullptr) return Status::OK();
  scope->stopped_ = scope->stopped_ || !scope->keep_going_();
  return scope->stopped_ ? Error(ErrorKind::kCancelled, "interrupted") : Status::OK();
}

}  // namespace lechwe
