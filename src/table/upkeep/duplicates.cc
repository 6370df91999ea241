#include "table/upkeep/duplicates.h"

#include <arrow/array/array_base.h>
#include <arrow/type.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <utility>

#include "base/limits.h"
#include "base/memory.h"
#include "base/parallel.h"
#include "index/sort.h"
#include "schema/names.h"
#include "schema/value.h"
#include "segment/reader.h"
#include "table/realtime/flush.h"
#include "table/upkeep/live_rows.h"

namespace lechwe {
namespace {

constexpr size_t kMostExamples = 10;
constexpr size_t kMostExampleFiles = 3;
// Beside its key and order value: a row's number, and its share of the sort.
constexpr int64_t kWorkBytesPerRow = 32;

class Finder {
 public:
  Finder(Storage& storage, const TableDefinition& table, std::span<const Segment> segments)
      : storage_(storage), table_(table), segments_(segments), columns_(KeyAndOrderColumns(table)) {}

  Result<Duplicates> Run() && {
    ARROW_ASSIGN_OR_RAISE(const int64_t bytes, ListGroups());
    const uint64_t shares = 1 + bytes / (MemoryBudget() / 2);
    for (uint64_t share = 0; share < shares; ++share) {
      ARROW_RETURN_NOT_OK(ParallelFor(groups_.size(), [&](size_t i) { return Load(groups_[i], share, shares); }));
      ARROW_RETURN_NOT_OK(Compare());
    }
    return std::move(found_);
  }

 private:
  struct Group {
    uint32_t segment;
    int number;
    // Its live rows in the share at hand.
    RowKeys values;
    Vec<uint32_t> rows;
    bool has_dead_null = false;
  };

  Result<std::shared_ptr<const SegmentReader>> ReaderOf(uint32_t segment) const {
    return SegmentReader::Open(storage_, *segments_[segment].file, table_.schema);
  }

  // Gives the memory that comparing them all at once would take.
  Result<int64_t> ListGroups() {
    std::vector<std::pair<int, int64_t>> sizes(segments_.size());
    ARROW_RETURN_NOT_OK(ParallelFor(segments_.size(), [&](size_t i) -> Status {
      ARROW_ASSIGN_OR_RAISE(const auto reader, ReaderOf(static_cast<uint32_t>(i)));
      sizes[i] = {reader->groups(), segments_[i].live_rows() * (kWorkBytesPerRow + reader->RowBytes(columns_))};
      return Status::OK();
    }));
    int64_t bytes = 0;
    for (uint32_t segment = 0; segment < sizes.size(); ++segment) {
      for (int group = 0; group < sizes[segment].first; ++group) groups_.push_back({segment, group});
      bytes += sizes[segment].second;
    }
    return bytes;
  }

  Status Refuse(const Group& group, uint32_t row, std::string_view problem) const {
    return InvalidInput("{}/{}, row {}: {}; correct or delete such rows first", storage_.location(),
                        segments_[group.segment].file->path, int64_t{row} + 1, problem);
  }

  Status Load(Group& group, uint64_t share, uint64_t shares) const {
    ARROW_RETURN_NOT_OK(CheckStopInTurn(table_));
    ARROW_ASSIGN_OR_RAISE(const auto reader, ReaderOf(group.segment));
    if (reader->GroupRows(group.number) == 0) return Status::OK();
    ARROW_ASSIGN_OR_RAISE(const roaring::Roaring* dead, DeadBitmap(segments_[group.segment]));
    ARROW_ASSIGN_OR_RAISE(const arrow::ArrayVector arrays, reader->ReadGroup(group.number, columns_));
    const auto first = static_cast<uint32_t>(reader->GroupStart(group.number));
    for (size_t i = 0; i < arrays.size(); ++i) {
      if (arrays[i]->null_count() == 0) continue;
      for (uint32_t row = 0; row < arrays[i]->length(); ++row) {
        if (arrays[i]->IsValid(row) || dead->contains(first + row)) continue;
        return Refuse(group, first + row,
                      fmt::format("the {} column {} is NULL", i < table_.key.size() ? "key" : "order",
                                  Quote(table_.schema->field(columns_[i])->name())));
      }
      group.has_dead_null = true;
    }

    RowKeys all;
    all.Append(table_, arrays);
    const KeySpan keys = all.keys.view();
    const KeySpan orders = all.orders.view();
    const bool has_dead = !dead->isEmpty();
    Vec<RowRef> chosen;
    chosen.reserve(keys.size() / shares);
    for (uint32_t row = 0; row < keys.size(); ++row) {
      if (shares > 1 && ((HashOf(keys[row]) >> 32) * shares) >> 32 != share) continue;
      if (has_dead && dead->contains(first + row)) continue;
      if (std::cmp_greater(8 + std::max(keys[row].tail.size(), table_.order ? orders[row].tail.size() : 0),
                           kMaxKeyBytes)) {
        return Refuse(group, first + row, fmt::format("the key or order value is over {} bytes", kMaxKeyBytes));
      }
      chosen.push_back({row, 0});
    }
    group.rows.resize(chosen.size());
    std::ranges::transform(chosen, group.rows.begin(), [&](RowRef ref) { return first + ref.row; });
    if (chosen.size() < keys.size()) {
      all = {GatherKeys(std::array{keys}, chosen), table_.order ? GatherKeys(std::array{orders}, chosen) : Keys()};
    }
    group.values = std::move(all);
    return Status::OK();
  }

  Status Compare() {
    std::vector<KeySpan> keys;
    keys.reserve(groups_.size());
    for (const Group& group : groups_) keys.push_back(group.values.keys.view());
    ARROW_ASSIGN_OR_RAISE(const Vec<RowRef> sorted, SortKeys(keys));
    const auto key_at = [&](size_t i) { return keys[sorted[i].batch][sorted[i].row]; };
    for (size_t begin = 0, end = 1; begin < sorted.size(); begin = end++) {
      while (end < sorted.size() && key_at(end) == key_at(begin)) ++end;
      if (end - begin > 1) ARROW_RETURN_NOT_OK(Note(std::span(sorted).subspan(begin, end - begin)));
    }
    for (Group& group : groups_) {
      if (group.has_dead_null) found_.dead_null = segments_[group.segment].file->path;
      group = {group.segment, group.number};
    }
    return Status::OK();
  }

  // Given the rows of one key, oldest first. As in the index, the greatest order value wins, and then the newest row.
  Status Note(std::span<const RowRef> rows) {
    const auto order_of = [&](RowRef ref) { return table_.order ? groups_[ref.batch].values.orders[ref.row] : Key{}; };
    const RowRef* winner = rows.data();
    for (const RowRef& ref : rows) {
      if (order_of(ref) >= order_of(*winner)) winner = &ref;
    }
    for (const RowRef& ref : rows) {
      found_.segments.insert(groups_[ref.batch].segment);
      if (&ref != winner) found_.losers[groups_[ref.batch].segment].add(groups_[ref.batch].rows[ref.row]);
    }
    ++found_.keys;
    found_.rows += std::ssize(rows) - 1;
    return found_.examples.size() < kMostExamples ? Describe(rows) : Status::OK();
  }

  Status Describe(std::span<const RowRef> rows) {
    const Group& group = groups_[rows[0].batch];
    ARROW_ASSIGN_OR_RAISE(const auto reader, ReaderOf(group.segment));
    std::vector<std::string> parts;
    for (const int column : table_.key) {
      ARROW_ASSIGN_OR_RAISE(const Value value, reader->ValueAt(column, group.rows[rows[0].row]));
      const arrow::Field& field = *table_.schema->field(column);
      parts.push_back(field.name() + " = " + DescribeValue(value, field.type()));
    }
    std::vector<std::string_view> files;
    for (size_t i = 0; i < rows.size() && files.size() <= kMostExampleFiles; ++i) {
      const std::string& path = segments_[groups_[rows[i].batch].segment].file->path;
      if (files.empty() || files.back() != path) files.push_back(path);
    }
    if (files.size() > kMostExampleFiles) files.back() = "...";
    found_.examples.push_back(
        fmt::format("{} has {} rows, in {}", fmt::join(parts, ", "), rows.size(), fmt::join(files, ", ")));
    return Status::OK();
  }

  Storage& storage_;
  const TableDefinition& table_;
  std::span<const Segment> segments_;
  const std::vector<int> columns_;
  std::vector<Group> groups_;
  Duplicates found_;
};

}  // namespace

Result<Duplicates> FindDuplicates(Storage& storage, const TableDefinition& table, std::span<const Segment> segments) {
  return Finder(storage, table, segments).Run();
}

}  // namespace lechwe
