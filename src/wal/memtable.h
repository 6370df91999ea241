// The writes of one log file, by key. They have been resolved already, so each entry simply is the state of its key.
// The payload of a frame is a list of entries and writer marks:
//
//   entry = flags u8 | key | order value: key | varint size, row (row_codec.h)
//   mark  = flags u8 | varint size, writer id | varint batch
//   key   = head u64 | varint size, tail
//
// The low two bits of the flags are a LogEntry::Kind, or 3 for a mark; 4 is wins_ties and 8 is forced.
#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "base/vec.h"
#include "lechwe/options.h"
#include "schema/keys.h"

namespace lechwe {

struct LogEntry {
  enum class Kind : uint8_t {
    kRow,
    kTombstone,
    kGone
  };  // A delete leaves the last in a table without an order column.

  // Whether it gives way to a stored row with this order value, which only another engine can have written since.
  bool LosesTo(Key stored_order) const { return !forced && order < stored_order; }

  Kind kind;
  bool wins_ties;  // Of a tombstone.
  bool forced;     // It, or an entry before it, replaced the key's state whatever the order values.
  Key key;
  Key order;  // Zero without an order column.
  std::string_view row;
};

void AppendEntry(Bytes& payload, const LogEntry& entry);
void AppendMark(Bytes& payload, const WriterMark& mark);
// The entries that it gives point into the payload.
Status ParsePayload(std::string_view payload, const std::function<Status(const LogEntry&)>& take_entry,
                    const std::function<void(WriterMark)>& take_mark);

// Any number of threads may share one. Its entries last as long as it does.
class Memtable {
 public:
  // Readers see all of the payload or none.
  Status Add(std::string_view payload);

  // The newest for the key, or null.
  const LogEntry* Find(Key key) const;
  std::optional<int64_t> FindMark(const std::string& writer) const;

  // How many entries have been added, those since replaced too.
  size_t size() const;
  // Adds the entries from `begin` to `end` that no later one before `end` replaces.
  void ListNewest(size_t begin, size_t end, std::vector<const LogEntry*>& out) const;
  size_t keys() const;
  std::map<std::string, int64_t> marks() const;
  // Of memory.
  int64_t bytes() const { return bytes_.load(std::memory_order_relaxed); }

 private:
  struct Added {
    LogEntry entry;
    uint32_t replaced_by;
  };
  struct Slot {
    uint32_t hash;
    uint32_t entry;  // Its place plus one. Zero in an empty slot.
  };

  std::string_view Keep(std::string_view payload);
  size_t SlotOf(Key key, uint32_t hash) const;
  void Index(const LogEntry& entry);

  mutable std::mutex mutex_;
  std::vector<Bytes> blocks_;
  std::deque<Added> entries_;
  std::vector<Slot> slots_ = std::vector<Slot>(32);  // Open addressing; a power of two, at most half full.
  size_t keys_ = 0;
  std::map<std::string, int64_t> marks_;
  std::atomic<int64_t> bytes_{0};
};

}  // namespace lechwe
