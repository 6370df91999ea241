#include "index/probe.h"

#include <arrow/type.h>

#include <bit>
#include <numeric>

#include "base/parallel.h"

namespace lechwe {

KeyStates::KeyStates(const TableDefinition& table, size_t keys, KeySpan incoming)
    : table_(table), addresses_(keys, RowAddress{0, kAbsent}), incoming_(incoming.heads) {
  if (!incoming_.empty()) KeepOrders();
}

void KeyStates::KeepOrders() {
  if (!table_.order || !order_heads_.empty()) return;
  order_heads_.assign(addresses_.size(), 0);
  if (HasTail(*table_.schema->field(*table_.order)->type())) order_tails_.resize(addresses_.size());
}

void KeyStates::ExpectDuplicates(bool expect) {
  expects_duplicates_ = expect;
  if (expect) return KeepOrders();
  // A search that started over has offered some twice.
  const auto number = [](RowAddress address) { return std::bit_cast<uint64_t>(address); };
  std::ranges::sort(duplicates_, {}, number);
  duplicates_.erase(std::ranges::unique(duplicates_, {}, number).begin(), duplicates_.end());
}

Status KeyStates::Offer(size_t i, RowAddress address, const RunCursor& cursor) {
  OwnedKey offered;
  if (table_.order) ARROW_RETURN_NOT_OK(cursor.CopyOrder(offered.head, &offered.tail));
  const auto rank = [](Key order, RowAddress place) { return std::pair(order, std::bit_cast<uint64_t>(place)); };
  const bool first = addresses_[i].segment == kAbsent;
  const auto comparison = rank(offered.view(), address) <=> rank(order(i), addresses_[i]);
  if (first || comparison > 0) {
    std::swap(addresses_[i], address);
    if (table_.order) order_heads_[i] = offered.head;
    if (!order_tails_.empty()) order_tails_[i] = std::move(offered.tail);
  }
  // The same row is offered again if its run had to be rebuilt.
  if (first || comparison == 0) return Status::OK();
  const std::scoped_lock lock(mutex_);
  duplicates_.push_back(address);
  return Status::OK();
}

Probe::Probe(KeySpan keys, size_t begin, size_t end, KeyStates& states)
    : keys_(keys), states_(states), begin_(begin), end_(end), pending_(end - begin) {
  size_t count = 0;
  for (size_t i = begin; i < end; ++i) {
    pending_[count] = static_cast<uint32_t>(i);
    count += states.address(i).segment == KeyStates::kAbsent ? 1 : 0;
  }
  pending_.resize(count);
}

Status Probe::SelectCandidates(const Run& run) {
  const auto key_of = [&](uint32_t i) { return keys_[i]; };
  const size_t first = std::ranges::lower_bound(pending_, run.first(), {}, key_of) - pending_.begin();
  const size_t last = std::ranges::upper_bound(pending_, run.last(), {}, key_of) - pending_.begin();
  candidates_.clear();
  if (first >= last) return Status::OK();
  candidates_.resize(last - first);
  if (!run.has_filter()) {
    std::iota(candidates_.begin(), candidates_.end(), static_cast<uint32_t>(first));
    return Status::OK();
  }

  ARROW_RETURN_NOT_OK(run.CheckFilter());
  if (hashes_.empty()) {
    hashes_.resize(end_ - begin_);
    for (const uint32_t i : pending_) hashes_[i - begin_] = HashOf(keys_[i]);
  }
  size_t count = 0;
  for (size_t place = first; place < last; ++place) {
    candidates_[count] = static_cast<uint32_t>(place);
    count += run.MayHold(hashes_[pending_[place] - begin_]) ? 1 : 0;
  }
  candidates_.resize(count);
  return Status::OK();
}

void Probe::DropSettled(size_t count) {
  if (count == 0) return;
  constexpr uint32_t kSettled = ~0U;
  for (size_t i = 0; i < count; ++i) pending_[candidates_[i]] = kSettled;
  size_t kept = candidates_[0];
  for (size_t place = kept; place < pending_.size(); ++place) {
    const uint32_t i = pending_[place];
    pending_[kept] = i;
    kept += i != kSettled ? 1 : 0;
  }
  pending_.resize(kept);
}

Status ProbeInParallel(KeySpan keys, KeyStates& states, const std::function<Status(Probe&)>& search) {
  // A Probe stays small enough for the cache, however large the batch.
  constexpr size_t kLeastKeys = 2 << 10;
  constexpr size_t kMostKeys = 16 << 10;
  return ParallelRanges(keys.size(), kLeastKeys, [&](size_t begin, size_t end) {
    for (; begin < end; begin += kMostKeys) {
      Probe probe(keys, begin, std::min(end, begin + kMostKeys), states);
      ARROW_RETURN_NOT_OK(search(probe));
    }
    return Status::OK();
  });
}

}  // namespace lechwe
