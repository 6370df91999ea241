#include "table/realtime/flusher.h"

#include <algorithm>
#include <system_error>
#include <tuple>
#include <unordered_map>
#include <utility>

#include "base/clock.h"
#include "base/memory.h"
#include "table/realtime/flush.h"
#include "table/realtime/logged_rows.h"

namespace lechwe {
namespace {

using std::chrono::milliseconds;

constexpr milliseconds kUsualInterval{5'000};
constexpr milliseconds kLongestInterval{120'000};
// Bitmaps smaller than this cost a flush next to nothing.
constexpr int64_t kLeastHeavyBitmapBytes = 256 << 10;
constexpr milliseconds kPauseAfterFailure{1'000};

int64_t BitmapBytes(const Segment& segment) { return std::min(2 * segment.dead_rows(), segment.file->rows / 8); }

}  // namespace

int64_t FlushBytes(const TableDefinition& table) { return std::min(table.log.flush_bytes, MemoryBudget() / 16); }

void Flusher::AfterOpen() {
  const Log* const log = table_.OpenLog().ValueOr(nullptr);  // Reads and writes will meet any failure.
  if (log == nullptr || !log->writable() ||
      log->published().file <= table_.state().Known()->snapshot->flushed.value_or(log->published().file))
    return;
  const std::scoped_lock lock(mutex_);
  Start();
}

void Flusher::AfterAppend(bool full) {
  const std::scoped_lock lock(mutex_);
  wrote_ = true;
  if (full && !std::exchange(full_, true)) wake_.notify_one();
  Start();
}

// Requires the mutex.
void Flusher::Start() {
  look_again_ = true;
  if (working_ || closing_) return;
  if (thread_.joinable()) thread_.join();
  try {
    thread_ = std::thread([this] { Work(); });
    working_ = true;
  } catch (const std::system_error&) {
    failure_ = CurrentExceptionStatus();  // The write has been made, and must not fail for this.
  }
}

void Flusher::Close() {
  std::unique_lock lock(mutex_);
  closing_ = true;
  wake_.notify_one();
  std::thread thread = std::move(thread_);
  lock.unlock();
  if (thread.joinable()) thread.join();
}

Status Flusher::failure() const {
  const std::scoped_lock lock(mutex_);
  return failure_;
}

void Flusher::Work() {
  std::unique_lock lock(mutex_);
  while (true) {
    const bool last = closing_;
    const bool at_once = last && wrote_;
    look_again_ = full_ = false;
    lock.unlock();
    const auto pause = Catching([&] { return Look(at_once); });
    lock.lock();
    failure_ = pause.status();
    if (last || (pause.ok() && !*pause && !look_again_)) break;
    if (!pause.ok()) {
      wake_.wait_for(lock, kPauseAfterFailure, [&] { return closing_; });
    } else if (*pause) {
      wake_.wait_for(lock, **pause, [&] { return closing_ || full_; });
    }
  }
  working_ = false;
}

Result<std::optional<Flusher::Clock::duration>> Flusher::Look(bool at_once) {
  ARROW_ASSIGN_OR_RAISE(LivePtr live, table_.Newest());
  if (live->files.empty()) return std::nullopt;
  const LogFile& oldest = *live->files.front()->file;
  if (std::exchange(oldest_, oldest.number()) != oldest.number()) oldest_seen_ = Clock::now();
  const auto age =
      std::max<Clock::duration>(milliseconds(UnixMillis() - oldest.created_millis()), Clock::now() - oldest_seen_);
  const std::optional<milliseconds> chosen = live->definition().log.flush_interval;
  if (!at_once && live->unflushed_bytes() < FlushBytes(live->definition())) {
    if (age < chosen.value_or(kUsualInterval)) return chosen.value_or(kUsualInterval) - age;
    if (!chosen && age < kLongestInterval) {
      ARROW_ASSIGN_OR_RAISE(const bool wait, BitmapsOutweighRows(*live));
      if (wait) return std::min<Clock::duration>(kUsualInterval, kLongestInterval - age);
    }
  }
  ARROW_RETURN_NOT_OK(FlushAll(std::move(live)));
  return Clock::duration::zero();
}

Status Flusher::FlushNow() {
  ARROW_ASSIGN_OR_RAISE(LivePtr live, table_.Newest());
  return live->files.empty() ? Status::OK() : FlushAll(std::move(live));
}

Status Flusher::FlushAll(LivePtr live) {
  const LogFileNumber last = live->files.back()->file->number();
  const auto rows = static_cast<int64_t>(CountEntries(live->files));
  live.reset();
  ARROW_RETURN_NOT_OK(FlushThrough(table_, last));
  overlay_.Forget();
  after_flush_(rows);
  return Status::OK();
}

// A flush writes anew the whole bitmap of each segment that it touches.
Result<bool> Flusher::BitmapsOutweighRows(const LiveState& live) const {
  const int64_t limit = std::max(live.unflushed_bytes(), kLeastHeavyBitmapBytes);
  std::unordered_map<const DeadRows*, int64_t> bitmaps;
  const auto too_heavy = [&] {
    int64_t total = 0;
    for (const auto& [bitmap, bytes] : bitmaps) total += bytes;
    return total > limit;
  };
  for (const Segment& segment : live.committed->snapshot->segments) bitmaps[segment.dead.get()] = BitmapBytes(segment);
  if (!too_heavy()) return false;
  ARROW_ASSIGN_OR_RAISE(const ViewPtr flushed, overlay_.Newest());
  for (const Segment& segment : flushed->snapshot->segments) bitmaps.erase(segment.dead.get());
  return too_heavy();
}

}  // namespace lechwe
