#include "table/history/pairing.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <filesystem>
#include <utility>

#include "base/ids.h"
#include "base/memory.h"
#include "base/parallel.h"

namespace lechwe {
namespace {

constexpr int64_t kBucketRows = 8 << 10;  // So that a bucket is matched within the processor's cache.
constexpr int64_t kLeastBlockBytes = 8 << 10;

int64_t HeldBytes() { return std::max(MemoryBudget() / 8, kLeastBlockBytes); }

// How many removed and added rows have each hash. Its size follows the hashes that differ, however often they repeat.
class Tally {
 public:
  using Hash = std::pair<uint64_t, uint64_t>;
  using Counts = std::array<int64_t, 2>;

  explicit Tally(size_t expected) : slots_(std::bit_ceil(expected + 2), Slot{}) {}

  void Count(Hash hash, size_t side) {
    if (4 * used_ >= 3 * slots_.size()) Grow();
    Slot& slot = Find(hash);
    used_ += slot.used ? 0 : 1;
    slot.hash = hash;
    slot.used = true;
    ++slot.counts[side];
  }

  // False if that side has no more rows with the hash.
  bool Take(Hash hash, size_t side) { return Find(hash).counts[side]-- > 0; }

 private:
  struct Slot {
    Hash hash;
    Counts counts;
    bool used;
  };

  Slot& Find(Hash hash) {
    const size_t mask = slots_.size() - 1;
    size_t place = hash.second & mask;
    while (slots_[place].used && slots_[place].hash != hash) place = (place + 1) & mask;
    return slots_[place];
  }

  void Grow() {
    for (const Slot& slot : std::exchange(slots_, Vec<Slot>(2 * slots_.size(), Slot{}))) {
      if (slot.used) Find(slot.hash) = slot;
    }
  }

  Vec<Slot> slots_;
  size_t used_ = 0;
};

// Not in the table's folder, which a reader may not be allowed to write. It loses its name at once, so that it goes
// with the process.
Result<std::unique_ptr<EditableFile>> TemporaryFile() {
  ARROW_ASSIGN_OR_RAISE(const auto folder, OpenStorage(std::filesystem::temp_directory_path()));
  const std::string name = "lechwe-" + Uuid::Random().ToString() + ".tmp";
  ARROW_ASSIGN_OR_RAISE(const auto unfinished, folder->Create(name));
  return folder->Edit(name);
}

}  // namespace

Pairing::Pairing(int64_t removed, int64_t added)
    : removed_(removed),
      buckets_(std::clamp<int64_t>((removed + added) / kBucketRows, 1, HeldBytes() / kLeastBlockBytes)),
      block_entries_(HeldBytes() / buckets_.size() / sizeof(Entry)),
      fates_((removed + added + 3) / 4) {
  const size_t expected = (removed + added) / buckets_.size();
  for (Bucket& bucket : buckets_) bucket.held.reserve(std::min(expected + expected / 8, block_entries_));
}

Status Pairing::Add(int64_t first_row, const RowHashes& hashes) {
  for (size_t i = 0; i < hashes.values.size(); ++i) {
    Bucket& bucket = buckets_[(hashes.key_high[i] >> 32) * buckets_.size() >> 32];
    if (bucket.held.size() == block_entries_) ARROW_RETURN_NOT_OK(Spill(bucket));
    bucket.held.push_back({hashes.key_high[i], hashes.key_low[i], hashes.values[i], first_row++});
  }
  return Status::OK();
}

Status Pairing::Spill(Bucket& bucket) {
  if (!spill_) ARROW_RETURN_NOT_OK(TemporaryFile().Value(&spill_));
  const std::string_view bytes = BytesOf(bucket.held);
  ARROW_RETURN_NOT_OK(spill_->Write(spill_bytes_, bytes));
  bucket.spilled.push_back(spill_bytes_);
  spill_bytes_ += std::ssize(bytes);
  bucket.held.clear();
  return Status::OK();
}

template <typename Visit>
Status Pairing::VisitEntries(const Bucket& bucket, const Visit& visit) const {
  Vec<Entry> block(bucket.spilled.empty() ? 0 : block_entries_);
  for (const int64_t offset : bucket.spilled) {
    ARROW_RETURN_NOT_OK(spill_->Read(offset, {reinterpret_cast<uint8_t*>(block.data()), BytesOf(block).size()}));
    std::ranges::for_each(block, visit);
  }
  std::ranges::for_each(bucket.held, visit);
  return Status::OK();
}

// Gives the fate to as many pairs as it can of the rows that are alone so far.
Status Pairing::MatchAs(Fate fate, const Bucket& bucket) {
  // Rows of other buckets share the bytes.
  const auto fates_beside = [&](const Entry& entry) { return std::atomic_ref(fates_[entry.row / 4]); };
  const auto shift = [](const Entry& entry) { return entry.row % 4 * 2; };
  const auto alone = [&](const Entry& entry) {
    return (fates_beside(entry).load(std::memory_order_relaxed) >> shift(entry) & 3) == 0;
  };
  const auto hash = [&](const Entry& entry) {
    return Tally::Hash(entry.key_high, fate == Fate::kCopied ? entry.key_low ^ entry.values : entry.key_low);
  };
  const auto side = [&](const Entry& entry) -> size_t { return entry.row < removed_ ? 0 : 1; };

  Tally tally(std::min<size_t>(bucket.held.size() + bucket.spilled.size() * block_entries_, 4 * kBucketRows));
  ARROW_RETURN_NOT_OK(VisitEntries(bucket, [&](const Entry& entry) {
    if (alone(entry)) tally.Count(hash(entry), side(entry));
  }));
  return VisitEntries(bucket, [&](const Entry& entry) {
    if (!alone(entry) || !tally.Take(hash(entry), 1 - side(entry))) return;
    fates_beside(entry).fetch_or(static_cast<uint8_t>(fate) << shift(entry), std::memory_order_relaxed);
  });
}

Status Pairing::Match() {
  ARROW_RETURN_NOT_OK(ParallelFor(buckets_.size(), [&](size_t i) {
    ARROW_RETURN_NOT_OK(MatchAs(Fate::kCopied, buckets_[i]));
    return MatchAs(Fate::kUpdated, buckets_[i]);
  }));
  buckets_.clear();
  spill_.reset();
  return Status::OK();
}

}  // namespace lechwe
