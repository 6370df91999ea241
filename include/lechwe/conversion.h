// What Table::Convert takes and gives back.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "lechwe/options.h"

namespace lechwe {

struct ConvertOptions {
  TableFormat format = TableFormat::kDelta;
  std::optional<Mode> mode;  // By default the table's own if the format stays, and otherwise as in CreateOptions.
  std::map<std::string, std::string> properties;  // Beside those that carry over, or in their place.
  // Optional. Called now and then on the calling thread; returning false stops the work.
  std::function<bool(int64_t rows_copied, int64_t rows_to_copy)> on_progress;
};

struct ConvertReport {
  int64_t rows = 0;
  int64_t tombstones = 0;
  std::vector<std::string> widened;      // The columns that the format gave a wider type.
  std::vector<std::string> left_behind;  // The properties that did not carry over.
  int64_t source_version = 0;            // That was copied.
  int64_t version = 0;                   // Of the new table.
};

}  // namespace lechwe
