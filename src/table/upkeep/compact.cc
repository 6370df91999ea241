#include "table/upkeep/compact.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <map>
#include <string_view>
#include <thread>
#include <tuple>
#include <unordered_map>

#include "index/sort.h"
#include "segment/reader.h"
#include "table/new_segments.h"
#include "table/read/get.h"
#include "table/upkeep/survey.h"

namespace lechwe {
namespace {

Status Cancelled() { return Error(ErrorKind::kCancelled, "the compaction was cancelled"); }

roaring::Roaring EveryRow(const SegmentFile& file) {
  roaring::Roaring rows;
  rows.addRange(0, file.rows);
  return rows;
}

Result<roaring::Roaring> DeadRowsOf(const Segment& segment) {
  if (!segment.dead) return roaring::Roaring();
  ARROW_ASSIGN_OR_RAISE(const roaring::Roaring* dead, segment.dead->bitmap.Get());
  return *dead;
}

class Compaction {
 public:
  Compaction(TableState& state, ViewPtr base, const CompactionJob& job)
      : state_(state), base_(std::move(base)), job_(job), files_(state, base_) {
    for (const FileFacts& file : job) inputs_.push_back(base_->snapshot->segments[file.segment]);
  }

  Status Copy(int64_t file_rows, const std::function<bool(int64_t)>& go_on) {
    for (const Segment& input : inputs_) rows_ += input.live_rows();
    const auto index = base_->index->View(inputs_);
    ARROW_ASSIGN_OR_RAISE(const auto stream, index->Range({}, std::nullopt));
    const int64_t files = (rows_ + file_rows - 1) / file_rows;
    for (int64_t file = 0; file < files; ++file) {
      if (!go_on(rows_ * file / files)) return Cancelled();
      const auto count = static_cast<size_t>(rows_ * (file + 1) / files - rows_ * file / files);
      Vec<RowAddress> addresses;
      while (addresses.size() < count) {
        ARROW_ASSIGN_OR_RAISE(const Vec<RowAddress> more, stream->Next(count - addresses.size()));
        if (more.empty()) return Inconsistent();
        AppendAll<RowAddress>(addresses, more);
      }
      for (RowAddress& address : addresses) address.segment = static_cast<uint32_t>(job_[address.segment].segment);
      ARROW_RETURN_NOT_OK(WriteFile(addresses));
    }
    output_index_ = base_->index->View(outputs_);
    ARROW_RETURN_NOT_OK(files_.AwaitSyncs());
    return go_on(rows_) ? Status::OK() : Cancelled();
  }

  Status Commit(const std::function<bool(int64_t)>& go_on, CompactReport& report) {
    // Most of the catching up is done before writers are held back.
    std::unique_ptr<StorageLock> lock;
    while (true) {
      ARROW_ASSIGN_OR_RAISE(const ViewPtr newest, state_.Newest());
      ARROW_RETURN_NOT_OK(newest->snapshot->writable);
      ChangeSet changes{.operation = Operation::kCompact};
      ARROW_ASSIGN_OR_RAISE(const bool fits, CatchUp(*newest->snapshot, changes));
      if (!fits || changes.deaths.empty()) return Status::OK();
      if (!lock) {
        ARROW_ASSIGN_OR_RAISE(lock, AwaitTurn(go_on));
        continue;
      }
      changes.added = outputs_;
      ARROW_ASSIGN_OR_RAISE(const ViewPtr committed, files_.TryCommit(*newest, changes));
      if (committed) {
        Report(changes, report);
        return Status::OK();
      }
    }
  }

 private:
  // Polls, so that it can be stopped while another process holds the lock for long.
  Result<std::unique_ptr<StorageLock>> AwaitTurn(const std::function<bool(int64_t)>& go_on) const {
    constexpr int kLongestPauseMicros = 5'000;
    for (int micros = 20;; micros = std::min(micros + 1, kLongestPauseMicros)) {
      ARROW_ASSIGN_OR_RAISE(auto lock, state_.LockWriters(false));
      if (lock) return lock;
      if (!go_on(rows_)) return Cancelled();
      std::this_thread::sleep_for(std::chrono::microseconds(micros));
    }
  }

  Status Inconsistent() const {
    return Corrupt("the index of table {} does not agree with its files, so nothing was compacted; check the table",
                   state_.storage().location());
  }

  Status WriteFile(std::span<const RowAddress> addresses) {
    const TableDefinition& table = base_->definition();
    Keys keys;
    Keys orders;
    ARROW_RETURN_NOT_OK(ReadKeys(*base_, addresses, keys, &orders));
    // As many rows as were live, and no key twice: so each row is copied once, whatever the index said.
    if (!keys.view().StrictlyAscending() || (last_key_ && last_key_->view() >= keys[0])) return Inconsistent();
    last_key_ = OwnedKey(keys[keys.size() - 1]);

    const StoredRows stored(state_.storage(), table.schema, base_->snapshot->segments);
    ARROW_ASSIGN_OR_RAISE(const int64_t row_bytes, stored.RowBytes(AllColumns(*table.schema), addresses));
    const SegmentRows rows{std::ssize(addresses), row_bytes, [&](int column, int64_t begin, int64_t end) {
                             return stored.Take({&column, 1}, addresses.subspan(begin, end - begin));
                           }};
    ARROW_RETURN_NOT_OK(files_.AwaitSyncs());  // So that few files are open at once.
    const std::string path = files_.Name(rows.place);
    return ParallelFor(2, [&](size_t task) {
      if (task == 0) return files_.Write(path, rows).Value(&outputs_.emplace_back().file);
      return files_.Index({{&path, 1}, keys.view(), orders.view()});
    });
  }

  // Brings the copies up to `newest`, and has `changes` remove the inputs that it still holds. False if it cannot.
  Result<bool> CatchUp(const Snapshot& newest, ChangeSet& changes) {
    if (newest.definition != base_->snapshot->definition || HasNewForeignFiles(newest)) return false;
    std::unordered_map<std::string_view, size_t> places;
    for (size_t i = 0; i < newest.segments.size(); ++i) {
      places.emplace(newest.segments[i].file->path, i);
    }

    Vec<RowAddress> died;
    for (size_t i = 0; i < inputs_.size(); ++i) {
      Segment& input = inputs_[i];
      // The rows of a file that has gone are dead, or another compaction has copied them. Either way ours must die.
      const auto all = std::make_shared<const DeadRows>(EveryRow(*input.file));
      const auto place = places.find(input.file->path);
      const Segment now = place == places.end() ? Segment{input.file, all} : newest.segments[place->second];
      if (place != places.end()) changes.deaths.push_back({place->second, all});
      if (now.dead == input.dead) continue;
      ARROW_ASSIGN_OR_RAISE(const roaring::Roaring before, DeadRowsOf(input));
      ARROW_ASSIGN_OR_RAISE(const roaring::Roaring after, DeadRowsOf(now));
      if (!before.isSubset(after)) return false;  // Another engine restored an old version.
      for (const uint32_t row : after - before) died.push_back({row, static_cast<uint32_t>(job_[i].segment)});
      input.dead = now.dead;
    }
    if (changes.deaths.empty()) return true;
    ARROW_RETURN_NOT_OK(KillCopies(died));
    return true;
  }

  // Those would count as older than the copies, though they are newer than the rows.
  bool HasNewForeignFiles(const Snapshot& newest) const {
    const auto foreign_files = [](const Snapshot& snapshot) {
      std::vector<const SegmentFile*> files;
      for (const Segment& segment : snapshot.segments) {
        if (segment.file->foreign) files.push_back(segment.file.get());
      }
      std::ranges::sort(files);
      return files;
    };
    return !std::ranges::includes(foreign_files(*base_->snapshot), foreign_files(newest));
  }

  // Finds the copies by key, which costs what has died and needs no map from every old row to its new one.
  Status KillCopies(std::span<const RowAddress> originals) {
    constexpr size_t kRowsAtOnce = 64 << 10;
    std::map<uint32_t, roaring::Roaring> deaths;
    for (size_t begin = 0; begin < originals.size(); begin += kRowsAtOnce) {
      Keys unsorted;
      ARROW_RETURN_NOT_OK(ReadKeys(*base_, originals.subspan(begin, std::min(kRowsAtOnce, originals.size() - begin)),
                                   unsorted, nullptr));
      const std::array batches{unsorted.view()};
      ARROW_ASSIGN_OR_RAISE(const Vec<RowRef> sorted, SortKeys(batches));
      KeyStates states(base_->definition(), sorted.size());
      ARROW_RETURN_NOT_OK(output_index_->FindAll(GatherKeys(batches, sorted).view(), states));
      for (size_t i = 0; i < sorted.size(); ++i) {
        if (states.address(i).segment == KeyStates::kAbsent) return Inconsistent();
        deaths[states.address(i).segment].add(states.address(i).row);
      }
    }
    for (auto& [output, rows] : deaths) {
      ARROW_ASSIGN_OR_RAISE(const roaring::Roaring earlier, DeadRowsOf(outputs_[output]));
      outputs_[output].dead = std::make_shared<const DeadRows>(rows | earlier);
    }
    return Status::OK();
  }

  void Report(const ChangeSet& changes, CompactReport& report) const {
    report.files_removed += std::ssize(changes.deaths);
    report.rows_copied += rows_;
    for (const FileFacts& file : job_) report.dead_rows_dropped += file.rows - file.live_rows;
    for (const Segment& output : outputs_) {
      report.files_added += output.live_rows() > 0 ? 1 : 0;
      report.bytes_written += output.file->bytes;
    }
    for (const Segment& input : inputs_) SegmentReader::Forget(*input.file);
  }

  TableState& state_;
  const ViewPtr base_;
  const CompactionJob& job_;
  NewSegments files_;
  std::vector<Segment> inputs_;  // With the dead rows that the outputs reflect so far.
  std::vector<Segment> outputs_;
  std::shared_ptr<const IndexView> output_index_;
  std::optional<OwnedKey> last_key_;
  int64_t rows_ = 0;
};

Status PurgeTombstones(TableState& state) {
  ARROW_ASSIGN_OR_RAISE(const auto lock, state.LockWriters());
  while (true) {
    ARROW_ASSIGN_OR_RAISE(const ViewPtr newest, state.Newest());
    const Snapshot& snapshot = *newest->snapshot;
    // Tombstones that cannot be read can still be purged, which lets writes go on.
    if (const auto tombstones = state.TombstonesOf(snapshot); tombstones.ok() && tombstones->empty())
      return Status::OK();
    const TombstoneStore store = state.TombstoneFiles(snapshot);
    ARROW_ASSIGN_OR_RAISE(const ManifestId empty, store.WriteManifest({}, snapshot.tombstones));
    NewSegments no_files(state, newest);
    const Result<ViewPtr> committed =
        no_files.TryCommit(*newest, {.operation = Operation::kCompact, .tombstones = empty});
    if (!no_files.may_be_committed()) std::ignore = store.Remove(empty);
    if (!committed.ok() || *committed) return committed.status();
  }
}

}  // namespace

Status RunCompaction(TableState& state, const ViewPtr& base, const CompactionJob& job, int64_t file_rows,
                     const std::function<bool(int64_t)>& go_on, CompactReport& report) {
  Compaction compaction(state, base, job);
  ARROW_RETURN_NOT_OK(compaction.Copy(file_rows, go_on));
  return compaction.Commit(go_on, report);
}

Result<CompactReport> CompactTable(TableState& state, const CompactOptions& options) {
  ARROW_ASSIGN_OR_RAISE(ViewPtr base, state.Newest());
  ARROW_RETURN_NOT_OK(base->RequireKey());
  ARROW_RETURN_NOT_OK(base->snapshot->writable);
  ARROW_ASSIGN_OR_RAISE(const auto lock, state.LockCompaction(true));
  ARROW_ASSIGN_OR_RAISE(base, state.Newest());
  ARROW_ASSIGN_OR_RAISE(const Survey survey, FullSurvey(*base));
  const std::vector<CompactionJob> jobs = PlanFullCompaction(survey.files, survey.file_rows);
  int64_t total = 0;
  for (const CompactionJob& job : jobs) {
    for (const FileFacts& file : job) total += file.live_rows;
  }

  CompactReport report;
  const auto go_on = [&](int64_t rows) {
    return !options.on_progress || options.on_progress(report.rows_copied + rows, total);
  };
  for (const CompactionJob& job : jobs)
    ARROW_RETURN_NOT_OK(RunCompaction(state, base, job, survey.file_rows, go_on, report));
  if (options.purge_tombstones) ARROW_RETURN_NOT_OK(PurgeTombstones(state));
  report.version = static_cast<int64_t>(state.Known()->snapshot->version);
  return report;
}

}  // namespace lechwe
