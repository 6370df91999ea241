#include "format/hudi/timeline.h"

#include <fmt/chrono.h>

#include <algorithm>
#include <charconv>
#include <ctime>

#include "base/bytes.h"
#include "base/clock.h"

namespace lechwe::hudi {
namespace {

constexpr std::string_view kRequested = ".requested";
constexpr std::string_view kInflight = ".inflight";

bool IsOfInstant(std::string_view name) { return !name.empty() && name.front() >= '0' && name.front() <= '9'; }

bool TakeEnd(std::string_view& text, std::string_view end) {
  if (!text.ends_with(end)) return false;
  text.remove_suffix(end.size());
  return true;
}

bool WritesData(std::string_view action) {
  return action == kCommit || action == kDeltaCommit || action == kReplaceCommit || action == kCompaction ||
         action == kClustering || action == "logcompaction";
}

}  // namespace

std::string TimeOfInstant(int64_t unix_millis, const Config& config) {
  const std::time_t seconds = unix_millis / 1000;
  std::tm parts{};
  (config.local_time ? localtime_r : gmtime_r)(&seconds, &parts);
  return fmt::format("{:%Y%m%d%H%M%S}{:03}", parts, unix_millis % 1000);
}

int64_t MillisOfInstant(std::string_view time, const Config& config) {
  constexpr size_t kDigitsToSeconds = 14;
  if (time.size() < kDigitsToSeconds || time.front() == '0') return 0;
  const auto number = [&](size_t begin, size_t count) {
    const std::string_view digits = time.substr(begin, count);
    int value = 0;
    std::from_chars(digits.data(), digits.data() + digits.size(), value);
    return value;
  };
  std::tm parts{.tm_sec = number(12, 2),
                .tm_min = number(10, 2),
                .tm_hour = number(8, 2),
                .tm_mday = number(6, 2),
                .tm_mon = number(4, 2) - 1,
                .tm_year = number(0, 4) - 1900,
                .tm_isdst = -1};
  return int64_t{config.local_time ? std::mktime(&parts) : timegm(&parts)} * 1000 + number(kDigitsToSeconds, 3);
}

std::string NextInstant(const std::string& latest, const Config& config) {
  if (std::string now = TimeOfInstant(UnixMillis(), config); now > latest) return now;
  // The count goes on in a zone without daylight saving, where each time has one name.
  const Config utc;
  return TimeOfInstant(MillisOfInstant(latest, utc) + 1, utc);
}

Instant NameInstant(const std::string& time, const std::string& completion, const std::string& action, Layout layout) {
  const bool flat = layout == Layout::kFlat;
  const std::string pending = action == kClustering && flat ? kReplaceCommit : action;
  const std::string done = action == kCompaction ? kCommit : action == kClustering ? kReplaceCommit : action;
  return {.time = time,
          .completion = flat ? "" : completion,
          .action = done,
          .requested_name = fmt::format("{}.{}{}", time, pending, kRequested),
          .inflight_name = fmt::format("{}{}{}", time, action == kCommit ? "" : "." + pending, kInflight),
          .completed_name = fmt::format("{}{}.{}", time, flat ? "" : "_" + completion, done)};
}

Result<Timeline> Timeline::Read(Storage& storage, const Config& config) {
  ARROW_ASSIGN_OR_RAISE(const std::vector<std::string> names, storage.List(config.timeline_folder, ""));
  return Timeline(names);
}

Timeline::Timeline(const std::vector<std::string>& names) {
  for (const std::string& name : names) Note(name);
  FindStart();
}

void Timeline::Add(const std::string& name) {
  Note(name);
  FindStart();
}

void Timeline::SetFlatThrough(const std::string& time) {
  for (auto write = writes_.begin(), end = writes_.upper_bound(time); write != end; ++write)
    write->second.began_flat = true;
}

int64_t Timeline::CountShown(const std::string& first, const Instant* through) const {
  return std::count_if(writes_.lower_bound(first), writes_.end(), [&](const auto& write) {
    return through != nullptr && write.second.completed() && !through->Precedes(write.second);
  });
}

void Timeline::Note(const std::string& name) {
  if (!IsOfInstant(name)) return;
  digest_ += HashBytes(name, 0);
  std::string_view rest = name;
  const bool requested = TakeEnd(rest, kRequested);
  const bool inflight = !requested && TakeEnd(rest, kInflight);
  const size_t dot = rest.find('.');
  const std::string_view action = dot == std::string_view::npos ? kCommit : rest.substr(dot + 1);
  const std::string_view times = rest.substr(0, dot);
  if (times.find_first_not_of("0123456789_") != std::string_view::npos || action.find('.') != std::string_view::npos ||
      (dot == std::string_view::npos && !inflight))
    return;

  const size_t bar = times.find('_');
  const std::string time(times.substr(0, bar));
  // Names come in order, so a write is mostly the last.
  Instant& instant =
      WritesData(action) ? writes_.try_emplace(writes_.end(), time)->second : others_[{std::string(action), time}];
  instant.time = time;
  if (!instant.completed()) instant.action = action;
  (requested ? instant.requested_name : inflight ? instant.inflight_name : instant.completed_name) = name;
  if (bar != std::string_view::npos) instant.completion = times.substr(bar + 1);
  latest_ = std::max({latest_, time, instant.completion});
}

// Hudi may archive what follows a savepoint, and keep the savepoint's own commit.
void Timeline::FindStart() {
  start_.clear();
  for (const auto& [time, instant] : writes_) {
    if (!instant.completed()) continue;
    start_ = time;
    if (!others_.contains({kSavepoint, time})) return;
  }
}

const Instant* Timeline::FindWrite(std::string_view time) const {
  const auto found = writes_.find(time);
  return found == writes_.end() ? nullptr : &found->second;
}

std::vector<const Instant*> Timeline::Commits() const {
  std::vector<const Instant*> commits;
  for (const auto& [time, instant] : writes_) {
    if (instant.completed()) commits.push_back(&instant);
  }
  const auto precedes = [](const Instant* a, const Instant* b) { return a->Precedes(*b); };
  if (!std::ranges::is_sorted(commits, precedes)) std::ranges::sort(commits, precedes);
  return commits;
}

std::vector<const Instant*> Timeline::Completed(std::string_view action) const {
  std::vector<const Instant*> found;
  for (const auto& [identity, instant] : others_) {
    if (identity.first == action && instant.completed()) found.push_back(&instant);
  }
  return found;
}

bool Timeline::Shows(std::string_view time, const Instant* through) const {
  if (through == nullptr) return false;
  const Instant* instant = FindWrite(time);
  return instant == nullptr ? time < start_ && time <= through->time
                            : instant->completed() && !through->Precedes(*instant);
}

uint64_t DigestOfTimeline(const std::vector<std::string>& names) {
  uint64_t digest = 0;
  for (const std::string& name : names) digest += IsOfInstant(name) ? HashBytes(name, 0) : 0;
  return digest;
}

}  // namespace lechwe::hudi
