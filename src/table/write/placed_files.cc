#include "table/write/placed_files.h"

#include <arrow/type.h>

#include <algorithm>
#include <map>
#include <numeric>

#include "table/new_segments.h"

namespace lechwe {
namespace {

// In as few steps as the size of the values allows.
Status PlaceAll(const TableDefinition& table, const SegmentRows& rows, int64_t begin, int64_t end,
                std::map<std::string, uint32_t>& numbers, PlacedRows& all) {
  arrow::ArrayVector columns(table.schema->num_fields());
  for (const int column : PlaceColumns(table)) {
    const auto pieces = rows.fetch(column, begin, end);
    if (pieces.status().IsCapacityError() && end - begin > 1) {
      columns.clear();
      ARROW_RETURN_NOT_OK(PlaceAll(table, rows, begin, std::midpoint(begin, end), numbers, all));
      return PlaceAll(table, rows, std::midpoint(begin, end), end, numbers, all);
    }
    ARROW_RETURN_NOT_OK(pieces);
    ARROW_ASSIGN_OR_RAISE(columns[column], Join(*pieces));
  }
  ARROW_ASSIGN_OR_RAISE(PlacedRows part, PlaceRows(table, columns));
  std::vector<uint32_t> renumbered;
  for (Place& place : part.places) {
    const auto [known, added] = numbers.try_emplace(place.Identity(), all.places.size());
    if (added) all.places.push_back(std::move(place));
    renumbered.push_back(known->second);
  }
  for (int64_t row = begin; row < end; ++row) all.place_of_row[row] = renumbered[part.place_of_row[row - begin]];
  return Status::OK();
}

}  // namespace

Result<PlacedFiles> PlacedFiles::Of(const TableDefinition& table, const SegmentRows& assembled) {
  constexpr int64_t kRowsAtOnce = 1 << 20;
  PlacedRows placed{.place_of_row = Vec<uint32_t>(assembled.count)};
  std::map<std::string, uint32_t> numbers;
  for (int64_t begin = 0; begin < assembled.count; begin += kRowsAtOnce) {
    ARROW_RETURN_NOT_OK(
        PlaceAll(table, assembled, begin, std::min(begin + kRowsAtOnce, assembled.count), numbers, placed));
  }

  // A large place is cut into files of like size.
  struct Filling {
    int64_t rows = 0;
    int64_t file_rows = 0;
    RowAddress next;
  };
  std::vector<Filling> fillings(placed.places.size());
  for (const uint32_t place : placed.place_of_row) ++fillings[place].rows;
  const int64_t most_rows = std::clamp<int64_t>(NewSegments::kMaxBytes / assembled.row_bytes, 1, NewSegments::kMaxRows);
  PlacedFiles files;
  files.starts_.push_back(0);
  for (size_t place = 0; place < fillings.size(); ++place) {
    Filling& filling = fillings[place];
    const int64_t count = (filling.rows + most_rows - 1) / most_rows;
    filling.file_rows = (filling.rows + count - 1) / count;
    filling.next = {0, static_cast<uint32_t>(files.size())};
    for (int64_t left = filling.rows; left > 0; left -= filling.file_rows) {
      files.places_.push_back(placed.places[place]);
      files.starts_.push_back(files.starts_.back() + std::min(left, filling.file_rows));
    }
  }

  files.addresses_.resize(assembled.count);
  files.rows_.resize(assembled.count);
  for (int64_t row = 0; row < assembled.count; ++row) {
    Filling& filling = fillings[placed.place_of_row[row]];
    if (filling.next.row == filling.file_rows) filling.next = {0, filling.next.segment + 1};
    files.addresses_[row] = filling.next;
    files.rows_[files.starts_[filling.next.segment] + filling.next.row++] = static_cast<uint32_t>(row);
  }
  return files;
}

NewRows PlacedFiles::Select(const NewRows& rows, size_t file) const {
  NewRows chosen{.defaults = rows.defaults, .generated = rows.generated};
  chosen.last_events.reserve(starts_[file + 1] - starts_[file]);
  for (const uint32_t row : std::span(rows_).subspan(starts_[file], starts_[file + 1] - starts_[file])) {
    chosen.last_events.push_back(rows.last_events[row]);
    if (!rows.replaced.empty()) chosen.replaced.push_back(rows.replaced[row]);
    if (rows.generated) chosen.generated_rows.push_back(rows.generated_rows[row]);
    if (rows.bases.empty()) continue;
    chosen.events.insert(chosen.events.end(), rows.events.begin() + (row == 0 ? 0 : rows.event_ends[row - 1]),
                         rows.events.begin() + rows.event_ends[row]);
    chosen.event_ends.push_back(static_cast<uint32_t>(chosen.events.size()));
    chosen.bases.push_back(rows.bases[row]);
  }
  return chosen;
}

}  // namespace lechwe
