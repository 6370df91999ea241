// Flushes a table's log in the background, on a thread that lives only while writes wait there.
#pragma once

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <functional>
#include <mutex>
#include <optional>
#include <thread>

#include "base/error.h"
#include "table/realtime/live_table.h"
#include "table/realtime/overlay.h"

namespace lechwe {

// The size of the memtables at which a flush starts. At twice that, writers wait for it.
int64_t FlushBytes(const TableDefinition& table);

class Flusher {
 public:
  Flusher(LiveTable& table, Overlay& overlay, std::function<void(int64_t rows)> after_flush);
  Flusher(const Flusher&) = delete;
  Flusher& operator=(const Flusher&) = delete;
  ~Flusher() { Close(); }

  // Takes on the writes that others have left in the log, in case they have died.
  void WatchOthers();
  void AfterAppend(bool full);
  // On the calling thread.
  Status FlushNow();
  // Flushes if this handle has written to the log, or if a flush is overdue. A failure loses nothing.
  void Close();

  // Of the last flush.
  Status failure() const;

 private:
  using Clock = std::chrono::steady_clock;

  Status FlushAll(LivePtr live);
  void Start();
  void Work();
  // Flushes if it is time. Gives how long to wait before the next look, or nothing if the log is empty.
  Result<std::optional<Clock::duration>> Look(bool at_once);
  Result<bool> RewritesOutweighRows(const LiveState& live) const;

  LiveTable& table_;
  Overlay& overlay_;
  std::function<void(int64_t rows)> after_flush_;
  // When this thread first saw the oldest file. The time in the file is by a clock that can be set back.
  LogFileNumber oldest_{};
  Clock::time_point oldest_seen_;

  mutable std::mutex mutex_;
  std::condition_variable wake_;
  std::thread thread_;
  bool working_ = false;
  bool look_again_ = false;
  bool full_ = false;
  bool wrote_ = false;
  bool closing_ = false;
  Status failure_;
};

}  // namespace lechwe
