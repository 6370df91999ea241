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
  std::vector<FileFacts> files;  // Those that are not pinned: see pinned.h.
  int64_t file_rows;             // The most that a new file should hold.
};

// For PlanUpkeep. The first reads no file, so it finds no overlaps and takes rows to be short.
Survey QuickSurvey(const TableView& view);
Result<Survey> FullSurvey(const TableView& view);

// For PlanFullCompaction. If no order is `wanted`, each file may stay in the one that it has.
Result<Survey> SurveyForFullCompaction(const TableView& view, const std::optional<Clustering>& wanted);

}  // namespace lechwe
