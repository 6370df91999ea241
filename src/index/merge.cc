#include "index/merge.h"

#include <algorithm>
#include <array>
#include <vector>

#include "base/clock.h"
#include "base/memory.h"
#include "index/merge_plan.h"
#include "index/sort.h"

namespace lechwe {
namespace {

std::vector<const RunSource*> PickInputs(const RunSet& runs, int64_t most_rows = kAnyRows) {
  std::vector<const RunSource*> stored;
  std::vector<RunFacts> facts;
  for (const RunSource& source : runs.sources) {
    if (source.lost && source.rows <= most_rows) return {&source};
    if (source.rows == 0 || (source.own && source.own->file().contents)) continue;
    stored.push_back(&source);
    facts.push_back({source.heads, source.own ? source.rows : std::ssize(source.merged->run), source.rows});
  }
  std::vector<const RunSource*> inputs;
  for (const size_t place : PlanMerge(facts, most_rows)) inputs.push_back(stored[place]);
  return inputs;
}

// Writes one merged run in place of some runs.
class Merger {
 public:
  Merger(RunCatalog& catalog, std::span<const IndexedSegment> segments, const std::function<bool()>& go_on)
      : catalog_(catalog), folder_(*catalog.folder()), segments_(segments), go_on_(go_on) {}

  // False if the source proves unusable, so that the runs should be chosen again.
  Result<bool> AddInput(const RunSet& runs, const RunSource& source) {
    ARROW_RETURN_NOT_OK(CheckGoOn());
    if (!catalog_.Prepare(runs, source)) return false;
    const size_t first_number = numbers_.size();
    if (source.own) {
      const Run* sound = nullptr;
      ARROW_RETURN_NOT_OK(source.own->With([&](const Run& run) { return (sound = &run)->Verify(); }));
      inputs_.push_back({sound, MemberPayloads(1), first_number});
      AddMember(source.slot);
      own_paths_.push_back(source.own->file().path);
      return true;
    }
    const MergedRun& merged = source.merged->run;
    for (const auto& part : merged.parts()) {
      if (const Status verified = part->Verify(); !verified.ok()) {
        catalog_.SetAside(*source.merged, verified);
        return false;
      }
      inputs_.push_back({part.get(), merged.payloads(), first_number});
    }
    for (const SegmentSlot& slot : source.members) AddMember(slot);
    return true;
  }

  Status Write(const MergedRunId& id) {
    MergedRunWriter writer(folder_, id);
    ARROW_ASSIGN_OR_RAISE(const std::vector<Key> starts, CutParts());
    for (size_t part = 0; part < starts.size(); ++part) {
      ARROW_RETURN_NOT_OK(CheckGoOn());
      OwnedEntries entries;
      const std::optional<Key> end = part + 1 < starts.size() ? std::optional(starts[part + 1]) : std::nullopt;
      for (const Input& input : inputs_) ARROW_RETURN_NOT_OK(Read(input, starts[part], end, entries));
      if (entries.keys.size() == 0) continue;
      ARROW_RETURN_NOT_OK(SortEntries(entries));
      ARROW_RETURN_NOT_OK(writer.AddPart(entries.view()));
      written_ = true;
    }
    if (!written_) return Corrupt("the index of table {} does not agree with its files", folder_.storage->location());
    return writer.Finish(members_);
  }

  Status RemoveOwnRuns() const {
    for (const std::string& path : own_paths_) ARROW_RETURN_NOT_OK(folder_.storage->Remove(folder_.PathOf(path)));
    return Status::OK();
  }

 private:
  static constexpr uint32_t kDropped = ~0U;

  struct Input {
    const Run* run;
    MemberPayloads payloads;
    size_t first_number;  // Where its members start in numbers_.
  };

  Status CheckGoOn() const {
    return go_on_() ? Status::OK() : Error(ErrorKind::kCancelled, "the merge of index files was cancelled");
  }

  void AddMember(const SegmentSlot& slot) {
    numbers_.push_back(slot.rows == 0 ? kDropped : static_cast<uint32_t>(members_.size()));
    if (slot.rows > 0) members_.push_back({segments_[slot.number].known->file->path, slot.rows});
  }

  // The least key of each part, such that a part takes a small share of the budget to make. Judged by blocks.
  Result<std::vector<Key>> CutParts() const {
    constexpr size_t kWorkBytesPerEntry = 64;
    const auto most_bytes = static_cast<size_t>(std::min<int64_t>(MemoryBudget() / 12, 96 << 20));
    std::vector<KeySpan> block_starts;
    block_starts.reserve(inputs_.size());
    for (const Input& input : inputs_)
      block_starts.push_back(input.run->fences().Slice(0, input.run->fences().size() - 1));
    ARROW_ASSIGN_OR_RAISE(const Vec<RowRef> blocks, SortKeys(block_starts));
    std::vector<Key> starts{Key{}};
    size_t bytes = 0;
    for (const auto [block, input] : blocks) {
      const Key key = block_starts[input][block];
      if (bytes > most_bytes && key > starts.back()) {
        starts.push_back(key);
        bytes = 0;
      }
      const Run& run = *inputs_[input].run;
      bytes += std::min(kBlockEntries, run.size() - block * kBlockEntries) *
               (kWorkBytesPerEntry + 2 * (key.tail.size() + run.bytes() / run.size()));
    }
    return starts;
  }

  Status Read(const Input& input, Key from, const std::optional<Key>& to, OwnedEntries& out) const {
    const Run& run = *input.run;
    if (to && run.first() >= *to) return Status::OK();
    const MemberPayloads payloads(members_.size());
    RunCursor cursor(run);
    ARROW_RETURN_NOT_OK(cursor.Seek(from));
    for (OwnedKey key, order; !cursor.done();) {
      cursor.CopyKey(key);
      if (to && key.view() >= *to) break;
      const uint64_t payload = cursor.payload();
      if (const uint32_t member = numbers_[input.first_number + input.payloads.MemberOf(payload)]; member != kDropped) {
        out.keys.push_back(key.view());
        out.payloads.push_back(payloads.Of(member, input.payloads.RowOf(payload)));
        if (folder_.table->order) {
          ARROW_RETURN_NOT_OK(cursor.CopyOrder(order.head, &order.tail));
          out.orders.push_back(order.view());
        }
      }
      ARROW_RETURN_NOT_OK(cursor.Next());
    }
    return Status::OK();
  }

  static Status SortEntries(OwnedEntries& entries) {
    ARROW_ASSIGN_OR_RAISE(const Vec<RowRef> sorted, SortKeys(std::array{entries.keys.view()}));
    entries.keys = GatherKeys(std::array{entries.keys.view()}, sorted);
    if (entries.orders.size() > 0) entries.orders = GatherKeys(std::array{entries.orders.view()}, sorted);
    Vec<uint64_t> payloads(sorted.size());
    for (size_t i = 0; i < sorted.size(); ++i) payloads[i] = entries.payloads[sorted[i].row];
    entries.payloads = std::move(payloads);
    return Status::OK();
  }

  RunCatalog& catalog_;
  const RunFolder& folder_;
  std::span<const IndexedSegment> segments_;
  const std::function<bool()>& go_on_;
  std::vector<Input> inputs_;
  std::vector<uint32_t> numbers_;  // For each member of each input, its place in members_.
  std::vector<RunMember> members_;
  std::vector<std::string> own_paths_;
  bool written_ = false;
};

// Does nothing if an input proves unusable. The merged runs that it replaces become useless.
Status MergeOnce(RunCatalog& catalog, std::span<const IndexedSegment> segments, const RunSet& runs,
                 std::span<const RunSource* const> inputs, const std::function<bool()>& go_on) {
  Merger merger(catalog, segments, go_on);
  int64_t millis = UnixMillis();
  for (const RunSource* input : inputs) {
    ARROW_ASSIGN_OR_RAISE(const bool usable, merger.AddInput(runs, *input));
    if (!usable) return Status::OK();
    // It must be chosen over its inputs, whatever the clock says.
    if (input->merged) millis = std::max(millis, input->merged->id.millis() + 1);
  }
  const MergedRunId id = MergedRunId::New(MergedRunId::Maker::kMerge, millis);
  ARROW_RETURN_NOT_OK(merger.Write(id));
  ARROW_RETURN_NOT_OK(catalog.Adopt(id));
  return merger.RemoveOwnRuns();
}

}  // namespace

bool WantsMerge(RunCatalog& catalog, std::span<const Segment> segments) {
  if (catalog.folder()->is_bloom()) return false;
  const std::vector<IndexedSegment> indexed = catalog.Register(segments);
  const RunSet runs = catalog.Choose(indexed);
  return !PickInputs(runs).empty() || !catalog.Useless(runs).empty();
}

Result<bool> MergeRuns(RunCatalog& catalog, std::span<const Segment> segments, const MayGoOn& go_on) {
  if (catalog.folder()->is_bloom()) return false;
  const std::vector<IndexedSegment> indexed = catalog.Register(segments);
  ARROW_RETURN_NOT_OK(catalog.Refresh());
  Status stopped;
  int64_t most_rows = kAnyRows;
  for (bool changed = false;; changed = true) {
    const RunSet runs = catalog.Choose(indexed);
    catalog.NoteCommitted(runs);
    const std::vector<MergedRunId> useless = catalog.Useless(runs);
    ARROW_RETURN_NOT_OK(catalog.Remove(useless));
    const std::vector<const RunSource*> inputs = PickInputs(runs, most_rows);
    if (inputs.empty()) {
      ARROW_RETURN_NOT_OK(stopped);
      return changed || !useless.empty();
    }
    int64_t rows = 0;
    for (const RunSource* input : inputs) rows += input->rows;
    const Status merged = MergeOnce(catalog, indexed, runs, inputs, [&] { return !go_on || go_on(rows); });
    if (merged.ok()) continue;
    if (!Is(merged, ErrorKind::kCancelled)) return merged;
    stopped = merged;
    most_rows = rows / 2;
  }
}

}  // namespace lechwe
