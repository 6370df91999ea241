#include "table/history/difference.h"

#include <arrow/array/array_primitive.h>
#include <arrow/array/builder_binary.h>
#include <arrow/buffer.h>
#include <arrow/type.h>
#include <arrow/util/bit_util.h>

#include <algorithm>
#include <string_view>
#include <unordered_map>
#include <utility>

#include "base/memory.h"
#include "base/parallel.h"
#include "schema/physical.h"
#include "schema/sizes.h"
#include "segment/reader.h"
#include "table/history/row_hash.h"
#include "table/read/get.h"
#include "table/write/deaths.h"

namespace lechwe {
namespace {

using Fate = Pairing::Fate;

constexpr std::string_view kDelete = "delete";
constexpr std::string_view kPreimage = "update_preimage";
constexpr std::string_view kInsert = "insert";
constexpr std::string_view kPostimage = "update_postimage";

constexpr int64_t kHashBytes = 3 * sizeof(uint64_t);
// Below this share of a row group, rows are picked without a look at the others.
constexpr int64_t kSparseShare = 32;

Result<std::shared_ptr<arrow::BooleanArray>> AllFalse(int64_t length) {
  ARROW_ASSIGN_OR_RAISE(auto bits, arrow::AllocateEmptyBitmap(length));
  return std::make_shared<arrow::BooleanArray>(length, std::move(bits));
}

void SetTrue(arrow::BooleanArray& selection, int64_t row) {
  arrow::bit_util::SetBit(selection.values()->mutable_data(), row);
}

std::unordered_map<std::string_view, const Segment*> ByPath(std::span<const Segment> segments) {
  std::unordered_map<std::string_view, const Segment*> by_path;
  for (const Segment& segment : segments) by_path.emplace(segment.file->path, &segment);
  return by_path;
}

Vec<uint32_t> Listed(const roaring::Roaring& rows) {
  Vec<uint32_t> listed(rows.cardinality());
  rows.toUint32Array(listed.data());
  return listed;
}

Result<arrow::ArrayVector> ReadRows(const SegmentReader& reader, int group, std::span<const int> columns,
                                    const roaring::Roaring& rows) {
  if (std::cmp_equal(rows.cardinality(), reader.GroupRows(group))) return reader.ReadGroup(group, columns);
  const Vec<uint32_t> listed = Listed(rows);
  if (std::ssize(listed) < reader.GroupRows(group) / kSparseShare) {
    arrow::ArrayVector arrays(columns.size());
    const Status picked = ParallelFor(
        columns.size(), [&](size_t i) { return reader.Take(columns[i], listed).Value(&arrays[i]); }, listed.size() > 1);
    if (picked.ok()) return arrays;
    if (!picked.IsCapacityError()) return picked;
  }
  ARROW_ASSIGN_OR_RAISE(const auto selection, AllFalse(reader.GroupRows(group)));
  for (const uint32_t row : listed) SetTrue(*selection, row - reader.GroupStart(group));
  return reader.ReadGroup(group, columns, selection);
}

}  // namespace

Difference::Difference(Storage& storage, const TableDefinition& table)
    : storage_(storage), table_(WithOptionalFields(table)) {}

Result<std::unique_ptr<Difference>> Difference::Between(Storage& storage, Side before, Side after,
                                                        const TableDefinition& table, std::span<const int> uneven) {
  auto difference = std::make_unique<Difference>(storage, table);
  RowsByPath compared;
  if (!uneven.empty()) {
    ARROW_RETURN_NOT_OK(difference->FindSharedValues(before, after.segments, uneven, compared));
    ARROW_RETURN_NOT_OK(difference->FindSharedValues(after, before.segments, uneven, compared));
  }
  ARROW_RETURN_NOT_OK(difference->AddRowsOnlyIn(before, after.segments, Role::kRemoved, difference->table_, compared));
  const int64_t removed = difference->rows_;
  ARROW_RETURN_NOT_OK(difference->AddRowsOnlyIn(after, before.segments, Role::kAdded, difference->table_, compared));
  if (0 < removed && removed < difference->rows_) ARROW_RETURN_NOT_OK(difference->Pair(removed));
  return difference;
}

Result<std::unique_ptr<Difference>> Difference::InChangeFiles(Storage& storage, Side files,
                                                              const TableDefinition& table) {
  auto difference = std::make_unique<Difference>(storage, table);
  ARROW_RETURN_NOT_OK(difference->AddRowsOnlyIn(files, {}, Role::kRecorded, WithChangeType(table)));
  ARROW_RETURN_NOT_OK(difference->PutRemovalsFirst());
  return difference;
}

// Adds the row groups of shared files in which, as this side reads them, one of the columns is not all NULL.
Status Difference::FindSharedValues(Side side, std::span<const Segment> others, std::span<const int> columns,
                                    RowsByPath& rows) const {
  const auto by_path = ByPath(others);
  std::vector<std::pair<Recast::FilePtr, roaring::Roaring*>> shared;
  for (const Segment& segment : side.segments) {
    if (by_path.contains(segment.file->path)) shared.emplace_back(segment.file, &rows[segment.file->path]);
  }
  if (shared.empty()) return Status::OK();
  ARROW_ASSIGN_OR_RAISE(const Recast recast, Recast::Of(side.definition, table_));
  return ParallelFor(shared.size(), [&](size_t i) -> Status {
    const auto& [file, found] = shared[i];
    ARROW_ASSIGN_OR_RAISE(const auto reader, SegmentReader::Open(storage_, *recast.File(file), recast.schema()));
    for (int group = 0; group < reader->groups(); ++group) {
      const Statistics statistics = reader->GroupStatistics(group, columns);
      if (std::ranges::any_of(columns, [&](int column) { return statistics.columns[column].nulls != statistics.rows; }))
        found->addRange(reader->GroupStart(group), reader->GroupStart(group + 1));
    }
    return Status::OK();
  });
}

Status Difference::AddRowsOnlyIn(Side side, std::span<const Segment> others, Role role, const TableDefinition& table,
                                 const RowsByPath& compared) {
  const auto by_path = ByPath(others);
  const size_t recasts = recasts_.size();
  for (const Segment& segment : side.segments) {
    const auto other = by_path.find(segment.file->path);
    const auto anyway = compared.find(segment.file->path);
    const bool compares = anyway != compared.end();
    if (other != by_path.end() && !compares && (!other->second->dead || other->second->dead == segment.dead)) continue;
    ARROW_ASSIGN_OR_RAISE(roaring::Roaring rows, LiveBitmap(segment));
    if (other != by_path.end()) {
      ARROW_ASSIGN_OR_RAISE(const roaring::Roaring* dead_there, DeadBitmap(*other->second));
      rows &= compares ? *dead_there | anyway->second : *dead_there;
    }
    if (rows.isEmpty()) continue;
    if (recasts_.size() == recasts)
      ARROW_RETURN_NOT_OK(Recast::Of(side.definition, table).Value(&recasts_.emplace_back()));
    ARROW_RETURN_NOT_OK(AddPieces(role, recasts_.back().File(segment.file), rows));
  }
  return Status::OK();
}

Status Difference::AddPieces(Role role, const Recast::FilePtr& file, const roaring::Roaring& rows) {
  const Recast& recast = recasts_.back();
  ARROW_ASSIGN_OR_RAISE(const auto reader, SegmentReader::Open(storage_, *file, recast.schema()));
  const int64_t row_bytes = reader->RowBytes(AllColumns(*recast.schema())) + kHashBytes;
  for (int group = 0; group < reader->groups(); ++group) {
    roaring::Roaring in_group;
    in_group.addRange(reader->GroupStart(group), reader->GroupStart(group + 1));
    in_group &= rows;
    const auto count = static_cast<int64_t>(in_group.cardinality());
    if (count > 0)
      pieces_.push_back({role, &recast, file, group, std::move(in_group), count, count * row_bytes, rows_});
    rows_ += count;
  }
  return Status::OK();
}

// Change files have no order. A consumer that met a key's new row before its old one would delete it.
Status Difference::PutRemovalsFirst() {
  const size_t count = pieces_.size();
  pieces_.resize(2 * count);
  const int column = table_.schema->num_fields();
  ARROW_RETURN_NOT_OK(ParallelFor(count, [&](size_t i) -> Status {
    Piece& removals = pieces_[i];
    Piece& additions = pieces_[count + i] = removals;
    ARROW_ASSIGN_OR_RAISE(const auto reader, SegmentReader::Open(storage_, *removals.file, removals.recast->schema()));
    ARROW_ASSIGN_OR_RAISE(const arrow::ArrayVector read, reader->ReadGroup(removals.group, {&column, 1}));
    const auto& types = static_cast<const arrow::StringArray&>(*read[0]);
    Vec<uint32_t> rows;
    for (int64_t row = 0; row < types.length(); ++row) {
      const std::string_view type = types.IsValid(row) ? types.GetView(row) : std::string_view();
      if (type == kDelete || type == kPreimage) {
        rows.push_back(static_cast<uint32_t>(reader->GroupStart(removals.group) + row));
      } else if (type != kInsert && type != kPostimage) {
        return Corrupt("change data file {}/{} has a row with no valid {}", storage_.location(), removals.file->path,
                       kChangeTypeColumn);
      }
    }
    removals.rows = roaring::Roaring(rows.size(), rows.data());
    removals.rows.runOptimize();
    additions.rows -= removals.rows;
    additions.count -= removals.count = std::ssize(rows);
    return Status::OK();
  }));
  std::erase_if(pieces_, [](const Piece& piece) { return piece.count == 0; });
  return Status::OK();
}

// The pieces to read side by side. One at least.
std::span<Difference::Piece> Difference::WaveFrom(size_t begin) {
  const int64_t most_bytes = MemoryBudget() / 16;
  size_t end = begin + 1;
  for (int64_t bytes = pieces_[begin].bytes; end < pieces_.size(); ++end) {
    bytes += pieces_[end].bytes;
    if (bytes > most_bytes) break;
  }
  return std::span(pieces_).subspan(begin, end - begin);
}

Result<arrow::ArrayVector> Difference::Read(const Piece& piece, const roaring::Roaring& rows) const {
  const auto& schema = piece.recast->schema();
  ARROW_ASSIGN_OR_RAISE(const auto reader, SegmentReader::Open(storage_, *piece.file, schema));
  ARROW_ASSIGN_OR_RAISE(arrow::ArrayVector columns, ReadRows(*reader, piece.group, AllColumns(*schema), rows));
  ARROW_RETURN_NOT_OK(piece.recast->Narrow(columns));
  return columns;
}

Status Difference::Pair(int64_t removed) {
  std::vector<int> values = AllColumns(*table_.schema);
  const std::vector<int> key = table_.key.empty() ? values : table_.key;
  std::erase_if(values, [&](int column) { return std::ranges::count(key, column) > 0; });
  // Random, so that no choice of rows can make them collide.
  const std::array seeds{RandomBits(), RandomBits(), RandomBits()};
  Pairing& pairing = pairing_.emplace(removed, rows_ - removed);
  int64_t room = MemoryBudget() / 4;
  for (size_t begin = 0; begin < pieces_.size();) {
    const std::span<Piece> wave = WaveFrom(begin);
    std::vector<RowHashes> hashes(wave.size());
    ARROW_RETURN_NOT_OK(ParallelFor(wave.size(), [&](size_t i) -> Status {
      ARROW_ASSIGN_OR_RAISE(wave[i].columns, Read(wave[i], wave[i].rows));
      const arrow::ArrayVector& columns = wave[i].columns;
      hashes[i] = {HashRows(columns, key, seeds[0]), HashRows(columns, key, seeds[1]),
                   HashRows(columns, values, seeds[2])};
      return Status::OK();
    }));
    for (size_t i = 0; i < wave.size(); ++i) {
      ARROW_RETURN_NOT_OK(pairing.Add(wave[i].first, hashes[i]));
      for (const auto& column : wave[i].columns) room -= DecodedBytes(*column);
      if (room < 0) wave[i].columns.clear();
    }
    begin += wave.size();
  }
  return pairing.Match();
}

roaring::Roaring Difference::ChangedRows(const Piece& piece) const {
  if (!pairing_) return piece.rows;
  Vec<uint32_t> rows = Listed(piece.rows);
  size_t kept = 0;
  for (int64_t i = 0; i < piece.count; ++i) {
    if (pairing_->FateOf(piece.first + i) != Fate::kCopied) rows[kept++] = rows[i];
  }
  return {kept, rows.data()};
}

// Empty if all its rows were copied.
Result<arrow::ArrayVector> Difference::ChangesIn(Piece piece) const {
  if (piece.role == Role::kRecorded) return Read(piece, piece.rows);
  const std::string_view alone = piece.role == Role::kRemoved ? kDelete : kInsert;
  const std::string_view updated = piece.role == Role::kRemoved ? kPreimage : kPostimage;
  arrow::StringBuilder types;
  ARROW_RETURN_NOT_OK(types.Reserve(piece.count));
  ARROW_RETURN_NOT_OK(types.ReserveData(piece.count * std::ssize(pairing_ ? updated : alone)));
  ARROW_ASSIGN_OR_RAISE(const auto changed, AllFalse(piece.count));
  for (int64_t i = 0; i < piece.count; ++i) {
    const Fate fate = pairing_ ? pairing_->FateOf(piece.first + i) : Fate::kAlone;
    if (fate == Fate::kCopied) continue;
    types.UnsafeAppend(fate == Fate::kAlone ? alone : updated);
    SetTrue(*changed, i);
  }
  if (types.length() == 0) return arrow::ArrayVector();

  arrow::ArrayVector columns = std::move(piece.columns);
  for (auto& column : columns) ARROW_RETURN_NOT_OK(KeepSelected(column, changed).Value(&column));
  if (columns.empty()) {
    if (types.length() < piece.count) piece.rows = ChangedRows(piece);
    ARROW_ASSIGN_OR_RAISE(columns, Read(piece, piece.rows));
  }
  ARROW_ASSIGN_OR_RAISE(columns.emplace_back(), types.Finish());
  return columns;
}

Difference::RowsByPath Difference::WrittenRows() const {
  RowsByPath written;
  for (const Piece& piece : pieces_) {
    if (piece.role != Role::kAdded) continue;
    const roaring::Roaring rows = ChangedRows(piece);
    if (!rows.isEmpty()) written[piece.file->path] |= rows;
  }
  return written;
}

Result<arrow::ArrayVector> Difference::Next() {
  while (ready_.empty()) {
    if (next_piece_ == pieces_.size()) return arrow::ArrayVector();
    const std::span<Piece> wave = WaveFrom(next_piece_);
    next_piece_ += wave.size();
    ready_.resize(wave.size());
    ARROW_RETURN_NOT_OK(
        ParallelFor(wave.size(), [&](size_t i) { return ChangesIn(std::move(wave[i])).Value(&ready_[i]); }));
    std::erase_if(ready_, [](const arrow::ArrayVector& columns) { return columns.empty(); });
  }
  arrow::ArrayVector columns = std::move(ready_.front());
  ready_.pop_front();
  return columns;
}

}  // namespace lechwe
