// Pairs the rows that a commit removed with those that it added, by hashes of their keys and values. The rows may come
// in any order. What does not fit in the memory budget goes to a temporary file, which holds only hashes.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "base/error.h"
#include "base/vec.h"
#include "storage/storage.h"

namespace lechwe {

// For some rows. A key has 128 bits, since it is compared with every other. Values are compared only within a key.
struct RowHashes {
  Vec<uint64_t> key_high;
  Vec<uint64_t> key_low;
  Vec<uint64_t> values;
};

class Pairing {
 public:
  enum class Fate : uint8_t {
    kAlone,    // Deleted, or inserted.
    kCopied,   // A row of the other side has its key and its values.
    kUpdated,  // One has its key.
  };

  // The rows are numbered from zero, and the removed ones come first.
  Pairing(int64_t removed, int64_t added);

  Status Add(int64_t first_row, const RowHashes& hashes);
  // Requires every row to have been added.
  Status Match();

  // Requires Match.
  Fate FateOf(int64_t row) const { return static_cast<Fate>(fates_[row / 4] >> (row % 4 * 2) & 3); }

 private:
  struct Entry {
    uint64_t key_high;
    uint64_t key_low;
    uint64_t values;
    int64_t row;
  };
  // The rows of some keys.
  struct Bucket {
    std::vector<int64_t> spilled;  // Where its full blocks are.
    Vec<Entry> held;
  };

  Status Spill(Bucket& bucket);
  template <typename Visit>
  Status VisitEntries(const Bucket& bucket, const Visit& visit) const;
  Status MatchAs(Fate fate, const Bucket& bucket);

  int64_t removed_;
  std::vector<Bucket> buckets_;
  size_t block_entries_;
  std::unique_ptr<EditableFile> spill_;
  int64_t spill_bytes_ = 0;
  std::vector<uint8_t> fates_;  // Two bits for each row.
};

}  // namespace lechwe
