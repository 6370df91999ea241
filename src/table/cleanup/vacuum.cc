#include "table/cleanup/vacuum.h"

#include <algorithm>
#include <set>
#include <utility>

#include "base/clock.h"
#include "base/stop.h"
#include "table/cleanup/garbage.h"
#include "table/cleanup/safety.h"
#include "table/handle.h"
#include "table/new_segments.h"

namespace lechwe {
namespace {

// A write in progress reads the version that it began with.
constexpr int64_t kSafeRetentionMillis = kUncommittedFileMillis;
// Each lot costs a sync of its folders.
constexpr size_t kFilesBetweenStops = 1000;

class Sweep {
 public:
  // The files are listed first, so that each of them that has been committed is known to be.
  static Result<Sweep> Start(TableState& state) {
    ARROW_RETURN_NOT_OK(state.Known()->snapshot->writable);
    ARROW_ASSIGN_OR_RAISE(auto cleaner, state.format().NewCleaner());
    ARROW_ASSIGN_OR_RAISE(ViewPtr newest, state.Newest());
    ARROW_RETURN_NOT_OK(newest->snapshot->writable);
    return Sweep(state, std::move(cleaner), std::move(newest));
  }

  std::optional<int64_t> table_retention() const { return cleaner_->RetentionMillis(*view_->snapshot); }

  void SpareStrangers() { rules_.unasked = true; }

  Result<VacuumReport> Run(int64_t retention, bool dry_run, const std::function<Status()>& go_on) {
    const Format::SnapshotPtr first = view_->snapshot;
    const int64_t now = UnixMillis();
    ARROW_ASSIGN_OR_RAISE(horizon_, cleaner_->OldestToKeep(*first, now - std::min(retention, now)));
    horizon_ = std::max(horizon_, first->horizon);
    rules_.uncommitted_before = now - kUncommittedFileMillis;
    ARROW_RETURN_NOT_OK(cleaner_->NoteVersion(horizon_, rules_.needed));
    noted_through_ = horizon_;
    ARROW_RETURN_NOT_OK(cleaner_->NoteCommitted(first->horizon, rules_.uncommitted_before, horizon_, rules_.committed));
    ARROW_RETURN_NOT_OK(CheckStop());
    ARROW_RETURN_NOT_OK(Plan(false));
    ARROW_RETURN_NOT_OK(CheckStop());
    // Versions that cost no space are not worth a commit, which would be one more.
    if (data_.empty() && log_.empty()) return Report(std::max(first->horizon, cleaner_->OldestInLog(*first)));
    if (dry_run) return Report(horizon_);

    ARROW_RETURN_NOT_OK(CommitHorizon(go_on));
    ARROW_RETURN_NOT_OK(Plan(true));
    // The log goes last, as it tells a later vacuum which files were committed.
    VacuumReport report = Report(horizon_);
    const std::span<const std::string> paths(report.removed);
    for (size_t done = 0; done < data_.size(); done += kFilesBetweenStops) {
      ARROW_RETURN_NOT_OK(CheckStop());
      ARROW_RETURN_NOT_OK(
          state_.storage().RemoveAll(paths.subspan(done, std::min(kFilesBetweenStops, data_.size() - done))));
    }
    ARROW_RETURN_NOT_OK(cleaner_->RemoveLog(paths.last(log_.size())));
    return report;
  }

 private:
  Sweep(TableState& state, std::unique_ptr<Cleaner> cleaner, ViewPtr view)
      : state_(state), cleaner_(std::move(cleaner)), view_(std::move(view)) {}

  // Catches up with the commits and tags of the view. Unless `prepare`, it writes nothing.
  Status Plan(bool prepare) {
    const Snapshot& newest = *view_->snapshot;
    const auto count_needed = [&] { return rules_.needed.paths.size() + rules_.needed.manifests.size(); };
    const size_t needed_before = count_needed();
    ARROW_RETURN_NOT_OK(cleaner_->NoteCommits(noted_through_, newest.version, rules_.needed));
    noted_through_ = newest.version;
    for (const auto& [name, version] : newest.tags) {
      if (version >= horizon_ || !noted_tags_.insert(version).second) continue;
      ARROW_RETURN_NOT_OK(At("tag '" + name + "'", cleaner_->NoteVersion(version, rules_.needed)));
    }
    if (!prepare || count_needed() != needed_before) {
      ARROW_ASSIGN_OR_RAISE(data_, FindGarbage(state_, newest, *cleaner_, rules_));
    }
    return cleaner_->ExpiredLog(newest, horizon_, prepare).Value(&log_);
  }

  Status CommitHorizon(const std::function<Status()>& go_on) {
    std::unique_ptr<StorageLock> lock;
    while (true) {
      ARROW_ASSIGN_OR_RAISE(view_, state_.Newest());
      ARROW_RETURN_NOT_OK(view_->snapshot->writable);
      if (view_->snapshot->horizon >= horizon_) return Status::OK();
      if (!lock) {
        ARROW_ASSIGN_OR_RAISE(lock, state_.AwaitWriters(go_on));
        continue;
      }
      ARROW_RETURN_NOT_OK(
          NewSegments(state_, view_).TryCommit(*view_, {.operation = Operation::kVacuum, .horizon = horizon_}));
    }
  }

  VacuumReport Report(Version oldest) const {
    VacuumReport report{.oldest_version = static_cast<int64_t>(oldest)};
    for (const auto* files : {&data_, &log_}) {
      for (const StoredFile& file : *files) {
        report.removed.push_back(file.path);
        report.bytes += file.bytes;
      }
    }
    return report;
  }

  TableState& state_;
  std::unique_ptr<Cleaner> cleaner_;
  ViewPtr view_;
  Version horizon_{};
  GarbageRules rules_;
  Version noted_through_{};
  std::set<Version> noted_tags_;
  // What is to go.
  std::vector<StoredFile> data_;
  std::vector<StoredFile> log_;
};

Status CheckRetention(const TableState& state, int64_t retention, bool force) {
  if (retention < 0) return InvalidInput("a retention cannot be negative");
  if (retention >= kSafeRetentionMillis || force) return Status::OK();
  return InvalidInput(
      "a retention under 24 hours can remove files of {} that a scan or a write in progress still reads; it takes "
      "force",
      state.storage().location());
}

Result<VacuumReport> VacuumTable(TableState& state, const VacuumOptions& options) {
  ARROW_RETURN_NOT_OK(state.Known()->snapshot->writable);
  if (options.retain) ARROW_RETURN_NOT_OK(CheckRetention(state, options.retain->count(), options.force));
  // A dry run also serves a table that is read-only, and gives no lock.
  const auto lock = LockCleanup(state, true);
  if (!options.dry_run) ARROW_RETURN_NOT_OK(lock);
  ARROW_ASSIGN_OR_RAISE(Sweep sweep, Sweep::Start(state));
  const std::optional<int64_t> retention = options.retain ? options.retain->count() : sweep.table_retention();
  if (!retention) {
    return InvalidInput("the retention that {} sets for its files cannot be understood; give one",
                        state.storage().location());
  }
  ARROW_RETURN_NOT_OK(CheckRetention(state, *retention, options.force));
  return sweep.Run(*retention, options.dry_run, {});
}

}  // namespace

Status VacuumUnasked(TableState& state, const std::function<Status()>& go_on) {
  ARROW_ASSIGN_OR_RAISE(Sweep sweep, Sweep::Start(state));
  sweep.SpareStrangers();
  const std::optional<int64_t> retention = sweep.table_retention();
  return retention ? sweep.Run(std::max(*retention, kSafeRetentionMillis), false, go_on).status() : Status::OK();
}

Result<VacuumReport> Table::Vacuum(const VacuumOptions& options) {
  return WithHandle([&](const Handle& handle) { return VacuumTable(*handle.state, options); });
}

}  // namespace lechwe
