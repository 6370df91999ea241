// Looks a sorted batch of keys up in one run after another.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/vec.h"
#include "index/run.h"
#include "index/sparse_run.h"
#include "schema/definition.h"
#include "schema/keys.h"
#include "segment/stored_rows.h"

namespace lechwe {

// What the table holds for each key of a batch.
class KeyStates {
 public:
  // In place of a segment, in an address. A tombstone's `row` is 1 if it wins ties.
  static constexpr uint32_t kAbsent = ~0U;
  static constexpr uint32_t kTombstone = ~0U - 1;

  // `incoming` has the order value that a write brings for each key, or zero. It must outlive the states.
  // Every key starts absent. If `incoming` is empty, order values are read only to choose among duplicates.
  KeyStates(const TableDefinition& table, size_t keys, KeySpan incoming = {});

  // Until the call with false, a key may be given several live rows. The one with the greatest order value, and then
  // the newest, becomes its state, and the others go to duplicates().
  void ExpectDuplicates(bool expect);
  bool expects_duplicates() const { return expects_duplicates_; }
  const Vec<RowAddress>& duplicates() const { return duplicates_; }

  RowAddress address(size_t i) const { return addresses_[i]; }
  // Of the live row or the tombstone. Zero in a table without an order column, and perhaps if the incoming one is
  // greater: most events are newer than a whole run, and its order values are then not read.
  Key order(size_t i) const {
    return {order_heads_.empty() ? 0 : order_heads_[i], order_tails_.empty() ? std::string_view() : order_tails_[i]};
  }

  bool NeedsOrder(size_t i, const Run& run) const {
    return !incoming_.empty() && incoming_[i] <= run.most_order_head();
  }

  void SetAddress(size_t i, RowAddress address) { addresses_[i] = address; }
  // Threads may set different keys at once.
  Status Set(size_t i, RowAddress address, const Run& run, const RunCursor& cursor) {
    if (expects_duplicates_) [[unlikely]]
      return Offer(i, address, cursor);
    addresses_[i] = address;
    if (!NeedsOrder(i, run)) return Status::OK();
    return cursor.CopyOrder(order_heads_[i], order_tails_.empty() ? nullptr : &order_tails_[i]);
  }

 private:
  void KeepOrders();
  Status Offer(size_t i, RowAddress address, const RunCursor& cursor);

  const TableDefinition& table_;
  bool expects_duplicates_ = false;
  std::mutex mutex_;
  Vec<RowAddress> duplicates_;
  Vec<RowAddress> addresses_;
  std::span<const uint64_t> incoming_;
  Vec<uint64_t> order_heads_;
  std::vector<std::string> order_tails_;
};

// The keys of a batch from `begin` to `end` that are still absent. For one thread.
class Probe {
 public:
  Probe(KeySpan keys, size_t begin, size_t end, KeyStates& states);

  bool done() const { return pending_.empty(); }
  // These require !done().
  Key least() const { return keys_[pending_.front()]; }
  Key greatest() const { return keys_[pending_.back()]; }

  // Settles each key at the first of its entries in the run whose payload `address_of` turns into an address.
  // While the states expect duplicates, every such entry is offered and no key is settled.
  // After a failure, the keys that were settled are looked for again by the next call.
  template <typename AddressOf>
  Status Search(const Run& run, AddressOf address_of) {
    ARROW_RETURN_NOT_OK(SelectCandidates(run));
    size_t settled = 0;
    ARROW_RETURN_NOT_OK(SearchCandidates(run, 0, candidates_.size(), address_of, settled));
    DropSettled(settled);
    return Status::OK();
  }

  // The same for a sparse run. open(stretch, with_orders) gives the run of a stretch that may hold some of the keys.
  template <typename OpenStretch, typename AddressOf>
  Status SearchSparse(const Run& sparse, OpenStretch open, AddressOf address_of) {
    ARROW_RETURN_NOT_OK(SelectCandidates(sparse));
    size_t settled = 0;
    for (size_t begin = 0, end = 0; begin < candidates_.size(); begin = end) {
      ARROW_ASSIGN_OR_RAISE(const auto stretch, FindStretch(sparse, keys_[pending_[candidates_[begin]]]));
      if (!stretch) break;
      bool with_orders = states_.expects_duplicates();
      for (; end < candidates_.size() && keys_[pending_[candidates_[end]]] <= stretch->last.view(); ++end) {
        with_orders = with_orders || states_.NeedsOrder(pending_[candidates_[end]], sparse);
      }
      ARROW_ASSIGN_OR_RAISE(const std::shared_ptr<const Run> run, open(*stretch, with_orders));
      ARROW_RETURN_NOT_OK(SearchCandidates(*run, begin, end, address_of, settled));
    }
    DropSettled(settled);
    return Status::OK();
  }

 private:
  // Moves the candidates that it settles to the front of candidates_, after the `settled` that are there.
  template <typename AddressOf>
  [[gnu::always_inline]] Status SearchCandidates(const Run& run, size_t begin, size_t end, AddressOf& address_of,
                                                 size_t& settled) {
    // Blocks are found and fetched some keys ahead of their use, so that their cache misses overlap.
    constexpr size_t kAhead = 8;
    std::array<size_t, 2 * kAhead> blocks;
    RunCursor cursor(run);
    size_t block = 0;
    size_t fetched = begin;
    for (size_t next = begin; next < end; ++next) {
      for (; fetched < std::min(next + kAhead, end); ++fetched) {
        const uint32_t ahead = pending_[candidates_[fetched]];
        blocks[fetched % blocks.size()] = block = run.FindBlock(keys_[ahead], block);
        run.PrefetchKeys(block);
        if (states_.NeedsOrder(ahead, run)) run.PrefetchOrders(block);
      }
      const uint32_t i = pending_[candidates_[next]];
      const Key key = keys_[i];
      ARROW_RETURN_NOT_OK(cursor.SeekInBlock(key, blocks[next % blocks.size()]));
      while (cursor.IsAt(key)) {
        if (const std::optional<RowAddress> address = address_of(cursor.payload())) {
          ARROW_RETURN_NOT_OK(states_.Set(i, *address, run, cursor));
          if (!states_.expects_duplicates()) {
            candidates_[settled++] = candidates_[next];
            break;
          }
        }
        ARROW_RETURN_NOT_OK(cursor.Next());
      }
    }
    return Status::OK();
  }

  // Sets candidates_ to the places in pending_ of the keys that the run's range and filter let through.
  Status SelectCandidates(const Run& run);
  // Drops the keys at the first `count` places that candidates_ gives.
  void DropSettled(size_t count);

  KeySpan keys_;
  KeyStates& states_;
  size_t begin_;
  size_t end_;
  Vec<uint32_t> pending_;
  Vec<uint32_t> candidates_;
  Vec<uint64_t> hashes_;  // For the keys from begin_, once a filter needs them.
};

// Runs `search` on all cores, each time with a Probe of some of the keys.
Status ProbeInParallel(KeySpan keys, KeyStates& states, const std::function<Status(Probe&)>& search);

}  // namespace lechwe
