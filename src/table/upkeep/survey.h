// Finds the facts that the planner needs.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "base/error.h"
#include "table/table_state.h"
#include "table/upkeep/plan.h"

namespace lechwe {

struct Survey {
  // The files that may be compacted. Another engine's are left alone, and so are those older than one of them: which of
  // two duplicates is newer must not change.
  std::vector<FileFacts> files;
  int64_t file_rows;  // The most that a new file should hold.
};

// For PlanUpkeep. The first reads no file, so it finds no overlaps and takes rows to be short.
Survey QuickSurvey(const TableView& view);
Result<Survey> FullSurvey(const TableView& view);

// For PlanFullCompaction. If no order is `wanted`, each file may stay in the one that it has.
Result<Survey> SurveyForFullCompaction(const TableView& view, const std::optional<Clustering>& wanted);

}  // namespace lechwe
