#include "table/history/moments.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <ranges>

#include "schema/exact.h"
#include "schema/names.h"
#include "table/handle.h"

namespace lechwe {
namespace {

constexpr size_t kInstantDigits = 17;
constexpr size_t kInstantDigitsToSeconds = 14;

std::string PaddedToMillis(std::string instant) {
  if (instant.size() == kInstantDigitsToSeconds) instant.resize(kInstantDigits, '0');
  return instant;
}

bool IsInstant(std::string_view digits) {
  if (digits.size() != kInstantDigits && digits.size() != kInstantDigitsToSeconds) return false;
  const auto pair = [&](size_t at) { return digits.substr(at, 2); };
  return ParseTime(fmt::format("{}-{}-{} {}:{}:{}", digits.substr(0, 4), pair(4), pair(6), pair(8), pair(10), pair(12)))
      .has_value();
}

// A state that is open at one version knows of no later one.
int64_t AtMostPinned(const TableState& state, int64_t version, int64_t beyond = 0) {
  return state.pinned() ? std::min(version, static_cast<int64_t>(state.Known()->snapshot->version) + beyond) : version;
}

}  // namespace

Result<Moment> ParseMoment(std::string_view text) {
  if (!text.empty() && text.find_first_not_of("0123456789") == std::string_view::npos) {
    if (IsInstant(text)) return Moment(HudiInstant{std::string(text)});
    int64_t version = 0;
    if (std::from_chars(text.data(), text.data() + text.size(), version).ec == std::errc()) return Moment(version);
  } else if (const std::optional<ParsedTime> time = ParseTime(text)) {
    return Moment(UnixTime(std::chrono::floor<UnixTime::duration>(std::chrono::microseconds(time->micros))));
  }
  return InvalidInput("{} is not a version, a time such as '2025-03-01 12:00:00', or an instant such as {}",
                      Quote(text), "20250301120000000");
}

OpenOptions OpenOptions::At(const Moment& moment) {
  if (const auto* time = std::get_if<UnixTime>(&moment)) return {.as_of_millis = time->time_since_epoch().count()};
  if (const auto* instant = std::get_if<HudiInstant>(&moment)) return {.as_of_instant = instant->digits};
  return {.version = std::get<int64_t>(moment)};
}

Result<int64_t> LastVersionBy(TableState& state, const Moment& moment) {
  if (const auto* version = std::get_if<int64_t>(&moment)) return *version;
  const auto* time = std::get_if<UnixTime>(&moment);
  const Result<Version> found = time != nullptr ? state.format().VersionAt(time->time_since_epoch().count())
                                                : state.format().VersionAtInstant(std::get<HudiInstant>(moment).digits);
  if (found.ok()) return AtMostPinned(state, static_cast<int64_t>(*found));
  if (!Is(found.status(), ErrorKind::kNotFound)) return found.status();
  // Unless the history is whole, the table may have had versions by then.
  ARROW_ASSIGN_OR_RAISE(const std::vector<CommitRecord> history, state.format().History());
  if (history.empty() || history.back().version != Version{0}) return found.status();
  return -1;
}

Result<int64_t> FirstVersionFrom(TableState& state, const Moment& moment) {
  if (const auto* version = std::get_if<int64_t>(&moment)) return *version;
  Moment before = moment;
  if (auto* time = std::get_if<UnixTime>(&before)) {
    *time = std::max(*time, UnixTime::min() + UnixTime::duration(1)) - UnixTime::duration(1);
  } else {
    // Commits need not complete in the order of their instants, so the very one is looked for.
    const std::string wanted = PaddedToMillis(std::get<HudiInstant>(moment).digits);
    ARROW_ASSIGN_OR_RAISE(const std::vector<CommitRecord> history, state.format().History());
    for (const CommitRecord& record : history | std::views::reverse) {
      const auto instant = record.parameters.find(kInstantParameter);
      if (instant != record.parameters.end() && PaddedToMillis(instant->second) == wanted)
        return AtMostPinned(state, static_cast<int64_t>(record.version), 1);
    }
  }
  ARROW_ASSIGN_OR_RAISE(const int64_t last, LastVersionBy(state, before));
  return last + 1;
}

Result<int64_t> Table::VersionAt(const Moment& moment) const {
  return WithHandle([&](Handle& handle) { return LastVersionBy(*handle.state, moment); });
}

}  // namespace lechwe
