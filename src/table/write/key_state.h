// What a write means for one key: the rules of docs/writes.md, an event at a time. Every kind of write goes by these.
#pragma once

#include <cstdint>

#include "index/probe.h"
#include "lechwe/options.h"
#include "schema/keys.h"

namespace lechwe {

enum class Verdict : uint8_t {
  kIgnored,
  kFresh,   // The event is the key's row, and nothing before it carries over.
  kMerged,  // The event changes the columns that it has.
  kRemoved,
  kDuplicate,  // These two fail the write.
  kMissing,
};

// One key, as the events so far have left it.
struct KeyState {
  enum class Is : uint8_t { kAbsent, kLive, kTombstone };

  static KeyState Stored(const KeyStates& states, size_t i) {
    const RowAddress address = states.address(i);
    const Is dead = address.segment == KeyStates::kTombstone ? Is::kTombstone : Is::kAbsent;
    return {address.segment < KeyStates::kTombstone ? Is::kLive : dead, states.order(i), address.row == 1};
  }

  // `incoming` is null for an event without an order value.
  Verdict Put(WriteKind kind, bool replace, bool ignores_order, const Key* incoming, WriteReport& counts) {
    const bool live = is == Is::kLive;
    if (kind == WriteKind::kInsert && live) return Verdict::kDuplicate;
    if (kind == WriteKind::kUpdate && !live) return Verdict::kMissing;
    if (!ignores_order && Beats(incoming)) {
      ++counts.stale;
      return Verdict::kIgnored;
    }
    ++(live ? counts.updated : counts.inserted);
    if (incoming != nullptr) order = *incoming;
    is = Is::kLive;
    changed = true;
    return live && !replace ? Verdict::kMerged : Verdict::kFresh;
  }

  Verdict Delete(bool ordered, const Key* incoming, WriteReport& counts) {
    const bool live = is == Is::kLive;
    const bool loses = Beats(incoming);
    ++(!live ? counts.missing : loses ? counts.stale : counts.deleted);
    const bool same_tombstone = is == Is::kTombstone && incoming != nullptr && *incoming == order;
    if (loses || same_tombstone || (!live && incoming == nullptr)) return Verdict::kIgnored;
    is = ordered ? Is::kTombstone : Is::kAbsent;
    changed = true;
    // Without an order value of its own, it takes the removed row's, and must beat a replay of that row.
    wins_ties = incoming == nullptr;
    if (incoming != nullptr) order = *incoming;
    return Verdict::kRemoved;
  }

  // The greater order value wins, and a tie goes to the later write, unless a tombstone claims it.
  bool Beats(const Key* incoming) const {
    if (is == Is::kAbsent || incoming == nullptr) return false;
    return is == Is::kTombstone && wins_ties ? *incoming <= order : *incoming < order;
  }

  Is is;
  Key order;
  bool wins_ties;  // Of a tombstone.
  bool changed = false;
};

}  // namespace lechwe
