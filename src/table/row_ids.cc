#include "table/row_ids.h"

#include <arrow/array/array_primitive.h>
#include <arrow/array/builder_primitive.h>
#include <arrow/type.h>

#include <utility>
#include <vector>

#include "index/probe.h"
#include "segment/reader.h"
#include "table/read/get.h"

namespace lechwe {
namespace {

constexpr int kIdColumn = 0;

// What the files hold in their hidden columns, for each source that is not absent.
Result<arrow::ArrayVector> ReadHidden(Storage& storage, const std::shared_ptr<arrow::Schema>& hidden,
                                      std::span<const Segment> segments, std::span<const RowAddress> sources) {
  std::vector<Segment> files;  // As if those were their only columns.
  std::vector<uint32_t> places(segments.size(), KeyStates::kAbsent);
  Vec<RowAddress> addresses;
  addresses.reserve(sources.size());
  for (const RowAddress source : sources) {
    if (source.segment == KeyStates::kAbsent) continue;
    uint32_t& place = places[source.segment];
    if (place == KeyStates::kAbsent) {
      place = static_cast<uint32_t>(files.size());
      auto file = segments[source.segment].file->CopyWith(Statistics());
      file->partition_columns.clear();
      file->physical = nullptr;
      files.push_back({std::move(file)});
    }
    addresses.push_back({source.row, place});
  }
  if (addresses.empty()) return arrow::ArrayVector();
  Result<arrow::ArrayVector> columns = StoredRows(storage, hidden, files).Take(AllColumns(*hidden), addresses);
  for (const Segment& segment : files) SegmentReader::Forget(*segment.file);
  return columns;
}

// NULL for a row that has never been committed, so that it gets what its new file gives it.
Result<std::shared_ptr<arrow::Array>> StableValues(int column, const arrow::Int64Array& stored,
                                                   std::span<const Segment> segments,
                                                   std::span<const RowAddress> sources) {
  arrow::Int64Builder values;
  ARROW_RETURN_NOT_OK(values.Reserve(std::ssize(sources)));
  int64_t next = 0;
  for (const RowAddress source : sources) {
    if (source.segment == KeyStates::kAbsent) {
      values.UnsafeAppendNull();
      continue;
    }
    if (const int64_t i = next++; stored.IsValid(i)) {
      values.UnsafeAppend(stored.Value(i));
    } else if (const auto& fresh = segments[source.segment].file->row_ids) {
      // Unsigned, so that no log can make it overflow.
      const auto id = static_cast<int64_t>(static_cast<uint64_t>(fresh->first) + source.row);
      values.UnsafeAppend(column == kIdColumn ? id : fresh->version);
    } else {
      values.UnsafeAppendNull();
    }
  }
  return values.Finish();
}

Status CarryColumns(const TableView& table, std::span<const Segment> segments, std::span<const RowAddress> sources,
                    SegmentRows& rows) {
  for (const std::string& name : table.snapshot->carried_columns) {
    const auto hidden = arrow::schema({arrow::field(name, arrow::utf8())});
    ARROW_ASSIGN_OR_RAISE(const arrow::ArrayVector stored, ReadHidden(*table.storage, hidden, segments, sources));
    rows.hidden.push_back({name, stored.at(0)});
  }
  return Status::OK();
}

}  // namespace

Status KeepRowIds(const TableView& table, std::span<const Segment> segments, std::span<const RowAddress> sources,
                  Succession succession, SegmentRows& rows) {
  if (succession == Succession::kCopy) ARROW_RETURN_NOT_OK(CarryColumns(table, segments, sources, rows));
  const std::optional<RowTracking>& tracking = table.snapshot->row_tracking;
  if (!tracking) return Status::OK();
  LECHWE_CHECK(std::ssize(sources) == rows.count);
  arrow::FieldVector fields{arrow::field(tracking->id_column, arrow::int64())};
  if (succession == Succession::kCopy) fields.push_back(arrow::field(tracking->version_column, arrow::int64()));
  ARROW_ASSIGN_OR_RAISE(const arrow::ArrayVector stored,
                        ReadHidden(*table.storage, arrow::schema(fields), segments, sources));
  for (int column = 0; column < std::ssize(stored); ++column) {
    ARROW_ASSIGN_OR_RAISE(
        auto values, StableValues(column, static_cast<const arrow::Int64Array&>(*stored[column]), segments, sources));
    rows.hidden.push_back({fields[column]->name(), std::move(values)});
  }
  return Status::OK();
}

}  // namespace lechwe
