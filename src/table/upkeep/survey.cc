#include "table/upkeep/survey.h"

#include <algorithm>
#include <array>
#include <string>
#include <string_view>
#include <unordered_map>
#include <unordered_set>

#include "base/memory.h"
#include "table/new_segments.h"
#include "table/read/get.h"
#include "table/upkeep/duplicates.h"
#include "table/upkeep/live_rows.h"
#include "table/upkeep/pinned.h"
#include "table/upkeep/row_order.h"

namespace lechwe {
namespace {

// A compaction holds the addresses, keys and run of one new file at a time, in an eighth of the budget.
int64_t FileRows(int64_t row_bytes, int64_t key_bytes) {
  constexpr int64_t kWorkBytesPerRow = 32;
  constexpr int64_t kLeastRows = 16;
  return std::max(kLeastRows, std::min({NewSegments::kMaxRows, NewSegments::kMaxBytes / row_bytes,
                                        MemoryBudget() / 8 / (kWorkBytesPerRow + 2 * key_bytes)}));
}

template <typename Skip>
Survey ListFiles(const TableView& view, const std::optional<Clustering>& wanted, bool with_logs, const Skip& skip) {
  const TableDefinition& table = view.definition();
  const std::vector<Segment>& segments = view.snapshot->segments;
  const bool may_be_pinned = MayHaveDuplicates(view);

  const bool has_places = HasPlaces(table);
  const std::string order = wanted ? OrderName(table, *wanted) : "";
  std::unordered_map<std::string, uint32_t> places;
  std::unordered_map<std::string_view, uint32_t> clusters;
  std::unordered_set<uint64_t> groups;
  Survey survey{.file_rows = FileRows(1, 1)};
  survey.files.reserve(segments.size());
  for (size_t i = 0; i < segments.size(); ++i) {
    const SegmentFile& file = *segments[i].file;
    if (may_be_pinned && skip(segments[i])) continue;
    // A group with logs is folded before it is merged. Until then its first segment stands for it, if any does.
    const bool has_logs = view.snapshot->logs.contains(file.group);
    if (has_logs && (!with_logs || !groups.insert(file.group).second)) continue;
    const int64_t live_rows = has_logs ? file.rows : segments[i].live_rows();
    FileFacts& facts = survey.files.emplace_back(i, file.rows, live_rows, file.bytes);
    if (has_places) facts.place = places.try_emplace(file.place.Identity(), places.size()).first->second;
    facts.unsorted = IsUnsorted(table, file);
    if (!file.clustering.empty() && !facts.unsorted)
      facts.cluster = clusters.try_emplace(file.clustering, clusters.size() + 1).first->second;
    facts.out_of_order = wanted && (facts.unsorted ? !order.empty() : OrderOfCluster(file.clustering) != order);
  }
  return survey;
}

// Opens the largest file, and those that `choose` wants the keys of.
Result<Survey> Complete(const TableView& view, Survey survey, decltype(KeysForUpkeep) choose) {
  if (survey.files.empty()) return survey;
  const TableDefinition& table = view.definition();

  const StoredRows stored(*view.storage, table.schema, view.snapshot->segments);
  const std::array largest{
      RowAddress{0, static_cast<uint32_t>(std::ranges::max_element(survey.files, {}, &FileFacts::rows)->segment)}};
  ARROW_ASSIGN_OR_RAISE(const int64_t row_bytes, stored.RowBytes(AllColumns(*table.schema), largest));
  if (table.key.empty()) {
    survey.file_rows = FileRows(row_bytes, 1);
    return survey;
  }
  ARROW_ASSIGN_OR_RAISE(const int64_t key_bytes, stored.RowBytes(KeyAndOrderColumns(table), largest));
  survey.file_rows = FileRows(row_bytes, key_bytes);

  // These files are sorted by key. Their statistics would not do: they are rounded, and know nothing of later columns.
  const std::vector<size_t> chosen = choose(survey.files, survey.file_rows);
  Vec<RowAddress> ends;
  for (const size_t i : chosen) {
    for (const int64_t row : {int64_t{0}, survey.files[i].rows - 1})
      ends.push_back({static_cast<uint32_t>(row), static_cast<uint32_t>(survey.files[i].segment)});
  }
  ARROW_ASSIGN_OR_RAISE(const Keys keys, ReadKeys(view, ends));
  for (size_t i = 0; i < chosen.size(); ++i)
    survey.files[chosen[i]].keys = {OwnedKey(keys[2 * i]), OwnedKey(keys[2 * i + 1])};
  return survey;
}

}  // namespace

Survey QuickSurvey(const TableView& view) {
  return ListFiles(view, StandingOrder(view.definition()), /*with_logs=*/true,
                   [&](const Segment& segment) { return WasPinned(view, segment); });
}

Result<Survey> FullSurvey(const TableView& view) { return Complete(view, QuickSurvey(view), KeysForUpkeep); }

Result<Survey> SurveyForFullCompaction(const TableView& view, const std::optional<Clustering>& wanted) {
  // Without the index, which this may be the remedy for.
  const std::vector<Segment>& segments = view.snapshot->segments;
  Duplicates duplicates;
  if (MayHaveDuplicates(view)) {
    ARROW_ASSIGN_OR_RAISE(duplicates, FindDuplicates(*view.storage, view.definition(), segments));
  }
  const auto is_pinned = [&](const Segment& segment) {
    return duplicates.segments.contains(static_cast<uint32_t>(&segment - segments.data()));
  };
  return Complete(view, ListFiles(view, wanted, /*with_logs=*/false, is_pinned), KeysForFullCompaction);
}

}  // namespace lechwe
