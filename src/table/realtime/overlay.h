// Lays the log's writes over the committed version, as segments in memory and more dead rows. A scan then needs to
// know nothing of the log, and still merges no rows by key.
#pragma once

#include <cstddef>
#include <mutex>
#include <vector>

#include "base/error.h"
#include "table/realtime/live_table.h"

namespace lechwe {

// Any number of threads may share one.
class Overlay {
 public:
  explicit Overlay(LiveTable& table) : table_(table) {}

  // Has every write that was acknowledged before the call. For reading only. Sets `source` to what it was made of.
  Result<ViewPtr> Newest(LivePtr* source = nullptr);
  // Frees what it holds, once that has been flushed.
  void Forget();

 private:
  // Each lies on the one before, and is less than half its size. So a scan after each write builds little.
  struct Layer {
    size_t entries;  // Its own and those below.
    ViewPtr view;
  };

  LiveTable& table_;
  std::mutex mutex_;
  ViewPtr committed_;
  std::vector<Layer> layers_;
};

}  // namespace lechwe
