// A run: an immutable file of sorted keys, each with a payload and an order value. Little-endian.
//
//   magic "LECHWRUN" | format u32 | head_crc u32 | Header | owner | directory | filter | blocks | 16 zeros
//   blocks    = n key blocks, then n order blocks if the table has an order column
//   directory = fence heads u64[n + 1] | where each block starts, and the end: u64[] | fence offsets u32[n + 2] | tails
//
// The owner and the directory are padded to eight bytes. The fences are the first key of each block and the run's last
// key. The owner is the table's id and what the run is for, so that a file in the wrong place is not believed.
// head_crc covers the header, owner and directory, and is checked on opening; the filter and each block (block.h) are
// checked on first use. The filter is a Bloom filter of 64-bit words, left out where the keys have no gaps to speak of.
// In a sparse run (sparse_run.h) the entries are a few of the keys, and the filter covers them all.
#pragma once

#include <arrow/type_fwd.h>

#include <atomic>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/vec.h"
#include "index/block.h"
#include "schema/keys.h"

namespace lechwe {

struct RunEntries {
  KeySpan keys;                        // Sorted. At least one.
  std::span<const uint64_t> payloads;  // If empty, each entry's payload is its place.
  KeySpan orders;                      // Empty in a table without an order column.
};

struct RunOptions {
  bool filter = true;
  // Makes the run sparse: its filter and its most_order_head are those of these entries.
  const RunEntries* stands_for = nullptr;
};

Bytes EncodeRun(const std::string& owner, const RunEntries& entries, const RunOptions& options = {});

// Any number of threads may share one Run.
class Run {
 public:
  // `name` is for messages. Damage is ErrorKind::kCorrupt, here or later.
  static Result<std::unique_ptr<const Run>> Open(std::shared_ptr<arrow::Buffer> file, const std::string& owner,
                                                 std::string name);
  // The same, on a copy of the bytes.
  static Result<std::unique_ptr<const Run>> Open(const Bytes& bytes, const std::string& owner, std::string name);

  // Checks every part that has not been used yet.
  Status Verify() const;

  const std::string& name() const { return name_; }
  bool has_orders() const { return block_checked_.size() > key_blocks_; }
  bool sparse() const { return sparse_; }
  size_t size() const { return entries_; }
  size_t bytes() const;
  Key first() const { return fences_[0]; }
  Key last() const { return fences_[fences_.size() - 1]; }
  // The first key of each block, and then the last key.
  KeySpan fences() const { return fences_; }

  // No order value of the run has a greater head.
  uint64_t most_order_head() const { return most_order_head_; }

  Status CheckFilter() const { return filter_checked_.load(std::memory_order_relaxed) ? Status::OK() : VerifyFilter(); }
  // Requires CheckFilter(). False only if no key of the run has this HashOf.
  bool MayHold(uint64_t hash) const {
    return filter_.empty() || (filter_[FilterWord(hash, filter_.size())] & FilterBits(hash)) == FilterBits(hash);
  }
  bool has_filter() const { return !filter_.empty(); }

  // The first block that can hold `key`, which is not above last(). The search starts at block `from`.
  size_t FindBlock(Key key, size_t from) const {
    // The keys of a batch are mostly a few blocks apart, and counting needs no branch.
    constexpr size_t kNear = 8;
    if (from + kNear >= key_blocks_) return SearchBlocks(key, from);
    const uint64_t* next = &fences_.heads[from + 1];
    size_t passed = 0;
#pragma GCC unroll 8
    for (size_t i = 0; i < kNear - 1; ++i) passed += next[i] < key.head ? 1 : 0;
    return next[passed] > key.head ? from + passed : SearchBlocks(key, from + passed);
  }
  void PrefetchKeys(size_t block) const { Prefetch(block); }
  void PrefetchOrders(size_t block) const {
    if (key_blocks_ + block < block_checked_.size()) Prefetch(key_blocks_ + block);
  }

  static size_t FilterWord(uint64_t hash, size_t words) { return ((hash >> 32) * words) >> 32; }
  static uint64_t FilterBits(uint64_t hash) {
    constexpr uint64_t kOne = 1;
    return kOne << (hash & 63) | kOne << (hash >> 6 & 63) | kOne << (hash >> 12 & 63) | kOne << (hash >> 18 & 63) |
           kOne << (hash >> 24 & 63);
  }

 private:
  friend class RunCursor;

  size_t SearchBlocks(Key key, size_t from) const;
  Status VerifyFilter() const;
  Status VerifyBlock(size_t block, size_t count) const;
  void Prefetch(size_t block) const {
    // Enough for the packed numbers; only one of the tails after them will be read.
    constexpr size_t kLineBytes = 64;
    constexpr size_t kMostBytes = 12 * kLineBytes;
    const size_t begin = block_offsets_[block];
    const size_t end = std::min(block_offsets_[block + 1], begin + kMostBytes);
    __builtin_prefetch(blocks_ + end - 1);
    for (size_t offset = begin; offset < end; offset += kLineBytes) __builtin_prefetch(blocks_ + offset);
  }

  // Checks a block of `count` entries, unless that has been done, and gives what follows its CRC.
  Status OpenBlock(size_t block, size_t count, const char*& contents) const {
    contents = blocks_ + block_offsets_[block] + kBlockCrcBytes;
    return block_checked_[block].load(std::memory_order_relaxed) ? Status::OK() : VerifyBlock(block, count);
  }

  std::shared_ptr<arrow::Buffer> file_;
  std::string name_;
  size_t entries_ = 0;
  size_t key_blocks_ = 0;
  uint64_t most_order_head_ = 0;
  KeySpan fences_;
  const uint64_t* block_offsets_ = nullptr;
  const char* blocks_ = nullptr;
  std::span<const uint64_t> filter_;
  uint32_t filter_crc_ = 0;
  bool sparse_ = false;
  mutable std::atomic<bool> filter_checked_{false};
  mutable std::vector<std::atomic<bool>> block_checked_;
};

// A place in a run.
class RunCursor {
 public:
  explicit RunCursor(const Run& run) : run_(&run) {}

  // Moves to the first entry that is not below `key`.
  Status Seek(Key key) {
    if (key <= run_->last()) return SeekInBlock(key, run_->FindBlock(key, 0));
    done_ = true;
    return Status::OK();
  }
  // The same, given the key's FindBlock.
  [[gnu::always_inline]] Status SeekInBlock(Key key, size_t block) {
    ARROW_RETURN_NOT_OK(Enter(block));
    place_ = keys_.LowerBound(key, count_);
    return Settle();
  }
  Status Next() {
    ++place_;
    return Settle();
  }

  bool done() const { return done_; }
  bool IsAt(Key key) const { return !done_ && keys_.Equals(place_, key); }
  uint64_t payload() const { return payloads_[place_]; }
  void CopyKey(OwnedKey& key) const {
    key.head = keys_.Head(place_);
    keys_.CopyTail(place_, key.tail);
  }
  // `tail` is null if the type of the order values has none.
  Status CopyOrder(uint64_t& head, std::string* tail) const;

 private:
  [[gnu::always_inline]] Status Enter(size_t number) {
    const size_t count = std::min(kBlockEntries, run_->entries_ - number * kBlockEntries);
    const char* contents = nullptr;
    ARROW_RETURN_NOT_OK(run_->OpenBlock(number, count, contents));
    payloads_ = PackedNumbers(contents, count);
    keys_ = PackedKeys(contents, count);
    number_ = number;
    count_ = count;
    return Status::OK();
  }

  // From the end of a block, moves to the start of the next.
  Status Settle() {
    done_ = number_ * kBlockEntries + place_ == run_->entries_;
    if (done_ || place_ < count_) return Status::OK();
    place_ = 0;
    return Enter(number_ + 1);
  }

  const Run* run_;
  PackedNumbers payloads_;
  PackedKeys keys_;
  size_t count_ = 0;
  size_t number_ = 0;
  size_t place_ = 0;
  bool done_ = true;
};

// Entries that have been read out of runs.
struct OwnedEntries {
  RunEntries view() const { return {keys.view(), payloads, orders.view()}; }

  Keys keys;
  Vec<uint64_t> payloads;
  Keys orders;
};

// Adds every entry of the run, with its order value if it has one.
Status ReadEntries(const Run& run, OwnedEntries& out);

}  // namespace lechwe
