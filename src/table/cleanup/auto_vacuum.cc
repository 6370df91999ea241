#include "table/cleanup/auto_vacuum.h"

#include <arrow/buffer.h>

#include <array>
#include <string>
#include <tuple>

#include "base/clock.h"
#include "schema/exact.h"
#include "schema/names.h"
#include "schema/settings.h"
#include "table/cleanup/safety.h"
#include "table/cleanup/vacuum.h"

namespace lechwe {
namespace {

constexpr int64_t kPeriodMillis = int64_t{24} * 60 * 60 * 1000;
// Holds the time of the last try, in Unix milliseconds as text. The log has no trace of one that removed nothing.
constexpr const char* kLastTryFile = "vacuumed";

// A time far ahead is a clock's mistake, and must not put vacuums off until then.
bool IsRecent(int64_t millis) {
  const int64_t now = UnixMillis();
  return now - kPeriodMillis < millis && millis < now + kPeriodMillis;
}

bool IsWanted(const Properties& properties) {
  if (const auto choice = properties.find(kAutoVacuumProperty); choice != properties.end())
    return SameName(choice->second, "true");
  return IsKeptUp(properties);
}

}  // namespace

bool AutoVacuum::IsDue(const Snapshot& snapshot) const {
  return !IsRecent(snapshot.vacuumed_millis) && !IsRecent(tried_millis_) && snapshot.writable.ok() &&
         IsWanted(snapshot.definition->properties);
}

Result<bool> AutoVacuum::RunIfDue(const std::function<Status()>& go_on) {
  if (!IsDue(*state_.Known()->snapshot)) return false;
  const std::string path = state_.format().index_folder() + kLastTryFile;
  const auto lock = LockCleanup(state_, false);
  if (lock.ok() && !*lock) return false;  // The next write asks again.
  if (const auto text = state_.storage().Read(path); text.ok())
    tried_millis_ = ToInteger(std::string_view(**text)).value_or(0);
  if (IsRecent(tried_millis_)) return false;

  tried_millis_ = UnixMillis();
  ARROW_RETURN_NOT_OK(lock);
  const Status status = VacuumUnasked(state_, go_on);
  // A failure counts too, or each short-lived writer would pay for meeting it again.
  if (!Is(status, ErrorKind::kCancelled)) {
    const std::string text = std::to_string(tried_millis_.load());
    std::ignore = state_.storage().Replace(path, std::array{std::string_view(text)});
  }
  ARROW_RETURN_NOT_OK(status);
  return true;
}

}  // namespace lechwe
