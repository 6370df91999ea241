// What a write means, one row at a time, on a std::map.
#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>

#include "lechwe/options.h"

namespace lechwe::test {

// A field that is not set is absent from the row. The text "null" is NULL.
struct Event {
  int key;
  std::optional<int> ts;
  std::array<std::optional<std::string>, 2> values;
  bool is_delete;
};

class Model {
 public:
  struct Entry {
    bool live = false;
    std::optional<int> ts;  // Of the row, or of the tombstone.
    bool wins_ties = false;
    std::array<std::string, 2> values;
  };

  explicit Model(bool ordered) : ordered_(ordered) {}

  const std::map<int, Entry>& entries() const { return entries_; }
  bool IsLive(int key) const { return entries_.contains(key) && entries_.at(key).live; }

  // Gives how many rows there were.
  int64_t Clear() {
    const auto rows = std::erase_if(entries_, [](const auto& entry) { return entry.second.live; });
    entries_.clear();
    return static_cast<int64_t>(rows);
  }

  void ClearLastColumn() {
    for (auto& [key, entry] : entries_) entry.values.back() = "null";
  }

  // False if the write must fail.
  bool Apply(WriteKind kind, bool replace, const Event& event, WriteReport& report) {
    Entry& entry = entries_[event.key];
    const bool compares = ordered_ && event.ts && entry.ts;
    const bool older = compares && *event.ts < *entry.ts;
    const bool tied = compares && *event.ts == *entry.ts;
    if (event.is_delete) {
      if (!entry.live) {
        ++report.missing;
        if (ordered_ && event.ts && !older && !tied) entry = {.ts = event.ts};
      } else if (older) {
        ++report.stale;
      } else {
        ++report.deleted;
        entry = ordered_ ? Entry{.ts = event.ts ? event.ts : entry.ts, .wins_ties = !event.ts} : Entry{};
      }
      return true;
    }
    if (kind == (entry.live ? WriteKind::kInsert : WriteKind::kUpdate)) return false;
    if (kind != WriteKind::kInsert && (older || (tied && entry.wins_ties))) {
      ++report.stale;
      return true;
    }
    ++(entry.live ? report.updated : report.inserted);
    if (!entry.live || replace) {
      if (ordered_ && !event.ts) return false;
      entry = {.live = true, .values = {"null", "null"}};
    }
    if (event.ts) entry.ts = event.ts;
    for (size_t i = 0; i < entry.values.size(); ++i) entry.values[i] = event.values[i].value_or(entry.values[i]);
    return true;
  }

 private:
  bool ordered_;
  std::map<int, Entry> entries_;
};

}  // namespace lechwe::test
