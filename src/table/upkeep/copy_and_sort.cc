// Rows that fit in memory are sorted there. More are first sorted a load at a time into temporary segments. A sample
// cuts the order into slices that each fit, and a slice is then one stretch of every temporary segment.
#include <arrow/array/array_base.h>
#include <arrow/record_batch.h>

#include <algorithm>
#include <tuple>
#include <utility>

#include "base/parallel.h"
#include "index/sort.h"
#include "segment/reader.h"
#include "table/read/get.h"
#include "table/row_ids.h"
#include "table/upkeep/copy.h"
#include "table/upkeep/row_order.h"

namespace lechwe {
namespace {

// A cluster has enough files and row groups for a filter to skip most, unless they would cost more to open than to
// read.
constexpr int64_t kLeastFiles = 8;
constexpr int64_t kLeastFileRows = 32 << 10;
constexpr int64_t kLeastGroups = 64;
constexpr int64_t kLeastGroupRows = 4 << 10;
constexpr int64_t kMostGroupRows = 96 << 10;

// Beside the row itself: its address and sort entry, and a few copies of its keys.
constexpr int64_t kWorkBytesPerRow = 64;
constexpr int64_t kKeyCopies = 3;
constexpr int64_t kLeastLoadRows = 16;
constexpr int64_t kLeastSampleRows = 16 << 10;
constexpr int64_t kSampleRowsPerLoad = 256;

using Batches = arrow::RecordBatchVector;

Result<Batches> ReadBatches(const TableView& view, std::span<const int> columns,
                            std::span<const RowAddress> addresses) {
  Batches batches;
  while (!addresses.empty()) {
    ARROW_ASSIGN_OR_RAISE(batches.emplace_back(), TakeBatch(view, columns, addresses));
  }
  return batches;
}

arrow::ArrayVector ColumnsOf(const arrow::RecordBatch& batch, std::span<const int> columns) {
  arrow::ArrayVector arrays;
  for (const int column : columns) arrays.push_back(batch.column(column));
  return arrays;
}

// Whole rows in memory, and their order.
struct SortedLoad {
  Result<SegmentRows> Rows(std::span<const RowRef> part, int64_t row_bytes) const {
    SegmentRows rows{std::ssize(part), row_bytes, [this, part](int column, int64_t begin, int64_t end) {
                       arrow::ArrayVector chunks;
                       for (const auto& batch : batches) chunks.push_back(batch->column(column));
                       return GatherPieces(chunks[0]->type(), chunks, part.subspan(begin, end - begin));
                     }};
    if (!view.snapshot->row_tracking && view.snapshot->carried_columns.empty()) return rows;
    std::vector<int64_t> starts{0};
    for (const auto& batch : batches) starts.push_back(starts.back() + batch->num_rows());
    Vec<RowAddress> sources(part.size());
    std::ranges::transform(part, sources.begin(), [&](RowRef ref) { return addresses[starts[ref.batch] + ref.row]; });
    ARROW_RETURN_NOT_OK(KeepRowIds(view, sources, rows));
    return rows;
  }
  Key SortKey(RowRef ref) const { return sort_keys[ref.batch][ref.row]; }

  const TableView& view;
  std::span<const RowAddress> addresses;  // Of the rows of the batches.
  Batches batches;
  std::vector<Keys> sort_keys;  // Of each batch.
  Vec<RowRef> sorted;
};

class Sort {
 public:
  Sort(const CopyTask& task, const Clustering& order, std::string spill_folder)
      : task_(task),
        table_(task.inputs.definition()),
        storage_(*task.inputs.storage),
        spill_folder_(std::move(spill_folder)),
        order_(table_, order),
        cluster_(NameNewCluster(table_, order)) {}
  Sort(const Sort&) = delete;
  Sort& operator=(const Sort&) = delete;

  // A file that cannot be removed is harmless, as no commit names it.
  ~Sort() {
    for (const Segment& spill : spills_) {
      SegmentReader::Forget(*spill.file);
      std::ignore = storage_.Remove(spill.file->path);
    }
  }

  Status Run(int64_t memory) {
    ARROW_RETURN_NOT_OK(Measure(memory));
    if (order_.needs_sample() || task_.rows > load_rows_) ARROW_RETURN_NOT_OK(StudySample(memory));
    LiveRows live(task_.inputs.snapshot->segments);
    if (task_.rows <= load_rows_) {
      ARROW_ASSIGN_OR_RAISE(const Vec<RowAddress> addresses, live.Next(task_.rows));
      return WriteFiles(task_.inputs, addresses);
    }

    for (int64_t done = 0; done < task_.rows; done += load_rows_) {
      ARROW_RETURN_NOT_OK(task_.progress(done / 2));
      ARROW_ASSIGN_OR_RAISE(const Vec<RowAddress> addresses, live.Next(load_rows_));
      ARROW_RETURN_NOT_OK(Spill(addresses));
    }
    const TableView spills = ViewOfSegments(task_.inputs, spills_);
    int64_t done = 0;
    for (size_t slice = 0; slice <= slice_starts_.size(); ++slice) {
      const Vec<RowAddress> addresses = RowsOfSlice(slice);
      if (addresses.empty()) continue;
      ARROW_RETURN_NOT_OK(task_.progress((task_.rows + done) / 2));
      ARROW_RETURN_NOT_OK(WriteFiles(spills, addresses));
      ARROW_RETURN_NOT_OK(task_.copies.Index());
      done += std::ssize(addresses);
    }
    return Status::OK();
  }

 private:
  Status Measure(int64_t memory) {
    const std::vector<int> columns = AllColumns(*table_.schema);
    int64_t bytes = 0;
    int64_t key_bytes = 0;
    for (const Segment& input : task_.inputs.snapshot->segments) {
      ARROW_ASSIGN_OR_RAISE(const auto reader, SegmentReader::Open(storage_, *input.file, table_.schema));
      bytes += input.live_rows() * reader->RowBytes(columns);
      key_bytes += input.live_rows() * reader->RowBytes(order_.columns());
    }
    row_bytes_ = 1 + bytes / task_.rows;
    work_bytes_ = kWorkBytesPerRow + kKeyCopies * key_bytes / task_.rows;
    load_rows_ = std::clamp(memory / (row_bytes_ + work_bytes_), kLeastLoadRows, NewSegments::kMaxRows);
    return Status::OK();
  }

  // One row at random from each of `count` equal stretches, as a fixed stride could fall in step with the data.
  Result<Vec<RowAddress>> DrawSample(int64_t count) const {
    constexpr int64_t kRowsAtOnce = 4 << 10;
    LiveRows live(task_.inputs.snapshot->segments);
    Vec<RowAddress> sample;
    Vec<RowAddress> window;
    int64_t window_start = 0;
    for (int64_t i = 0; i < count; ++i) {
      const int64_t row = task_.rows * i / count + static_cast<int64_t>(Mix(i + 1) % (task_.rows / count));
      while (row >= window_start + std::ssize(window)) {
        window_start += std::ssize(window);
        ARROW_ASSIGN_OR_RAISE(window, live.Next(kRowsAtOnce));
        if (window.empty()) return Inconsistent(storage_);
      }
      sample.push_back(window[row - window_start]);
    }
    return sample;
  }

  Status StudySample(int64_t memory) {
    const int64_t wanted = std::max(kLeastSampleRows, kSampleRowsPerLoad * task_.rows / load_rows_);
    const int64_t count = std::min({task_.rows, wanted, std::max(kSampleRowsPerLoad, memory / work_bytes_)});
    ARROW_ASSIGN_OR_RAISE(const Vec<RowAddress> addresses, DrawSample(count));
    ARROW_ASSIGN_OR_RAISE(const Batches sample, ReadBatches(task_.inputs, order_.columns(), addresses));
    ARROW_RETURN_NOT_OK(order_.Learn(sample));
    if (task_.rows <= load_rows_) return Status::OK();

    std::vector<Keys> batches;
    for (const auto& batch : sample) {
      ARROW_ASSIGN_OR_RAISE(batches.emplace_back(), order_.Encode(batch->columns()));
    }
    const std::vector<KeySpan> views = ViewsOf(batches);
    ARROW_ASSIGN_OR_RAISE(const Vec<RowRef> sorted, SortKeys(views));
    const Keys keys = GatherKeys(views, sorted);
    for (const int64_t end : CutSortedKeys(keys.heads, std::max<int64_t>(1, count * load_rows_ / task_.rows))) {
      if (end < count) slice_starts_.push_back(KeyBetween(keys[end - 1], keys[end]));
    }
    return Status::OK();
  }

  Result<SortedLoad> LoadAndSort(const TableView& view, std::span<const RowAddress> addresses) const {
    SortedLoad load{view, addresses};
    ARROW_ASSIGN_OR_RAISE(load.batches, ReadBatches(view, AllColumns(*table_.schema), addresses));
    load.sort_keys.resize(load.batches.size());
    ARROW_RETURN_NOT_OK(ParallelFor(load.batches.size(), [&](size_t i) {
      return order_.Encode(ColumnsOf(*load.batches[i], order_.columns())).Value(&load.sort_keys[i]);
    }));
    ARROW_ASSIGN_OR_RAISE(load.sorted, SortKeys(ViewsOf(load.sort_keys)));
    return load;
  }

  Status Spill(std::span<const RowAddress> addresses) {
    ARROW_ASSIGN_OR_RAISE(const SortedLoad load, LoadAndSort(task_.inputs, addresses));
    ARROW_ASSIGN_OR_RAISE(SegmentRows rows, load.Rows(load.sorted, row_bytes_));
    rows.place = task_.place();
    const std::string path = spill_folder_ + Uuid::Random().ToString() + ".spill";
    ARROW_ASSIGN_OR_RAISE(const auto out, storage_.Create(path));
    ARROW_ASSIGN_OR_RAISE(auto file, WriteSegment(*out, path, table_, rows));
    ARROW_RETURN_NOT_OK(out->Finish());
    spills_.push_back({std::move(file)});

    std::vector<uint32_t>& cuts = spill_cuts_.emplace_back(1, 0);
    for (const OwnedKey& start : slice_starts_) {
      const auto before = [&](RowRef ref) { return load.SortKey(ref) < start.view(); };
      cuts.push_back(static_cast<uint32_t>(std::ranges::partition_point(load.sorted, before) - load.sorted.begin()));
    }
    cuts.push_back(static_cast<uint32_t>(load.sorted.size()));
    return Status::OK();
  }

  Vec<RowAddress> RowsOfSlice(size_t slice) const {
    Vec<RowAddress> addresses;
    for (uint32_t spill = 0; spill < spills_.size(); ++spill) {
      for (uint32_t row = spill_cuts_[spill][slice]; row < spill_cuts_[spill][slice + 1]; ++row)
        addresses.push_back({row, spill});
    }
    return addresses;
  }

  Status WriteFiles(const TableView& view, std::span<const RowAddress> addresses) const {
    ARROW_ASSIGN_OR_RAISE(SortedLoad load, LoadAndSort(view, addresses));
    Vec<uint64_t> heads(load.sorted.size());
    std::ranges::transform(load.sorted, heads.begin(), [&](RowRef ref) { return load.SortKey(ref).head; });
    load.sort_keys.clear();

    std::vector<RowKeys> batch_keys(load.batches.size());
    std::vector<KeySpan> keys;
    std::vector<KeySpan> orders;
    for (size_t i = 0; i < batch_keys.size() && !table_.key.empty(); ++i) {
      batch_keys[i].Append(table_, ColumnsOf(*load.batches[i], KeyAndOrderColumns(table_)));
      keys.push_back(batch_keys[i].keys.view());
      orders.push_back(batch_keys[i].orders.view());
    }

    const bool by_key = cluster_.empty();
    const int64_t cluster_file_rows = std::max(task_.rows / kLeastFiles, kLeastFileRows);
    const int64_t group_rows = std::clamp(task_.rows / kLeastGroups, kLeastGroupRows, kMostGroupRows);
    int64_t begin = 0;
    for (const int64_t end : CutSortedKeys(heads, std::min(task_.file_rows, by_key ? task_.rows : cluster_file_rows))) {
      const auto part = std::span<const RowRef>(load.sorted).subspan(begin, end - begin);
      ARROW_ASSIGN_OR_RAISE(SegmentRows rows, load.Rows(part, row_bytes_));
      rows.place = task_.place();
      rows.clustering = cluster_;
      if (!by_key) rows.group_ends = CutSortedKeys(std::span(heads).subspan(begin, end - begin), group_rows);
      ARROW_RETURN_NOT_OK(task_.copies.Write(
          rows, {keys.empty() ? Keys() : GatherKeys(keys, part), table_.order ? GatherKeys(orders, part) : Keys()}));
      begin = end;
    }
    return Status::OK();
  }

  const CopyTask& task_;
  const TableDefinition& table_;
  Storage& storage_;
  const std::string spill_folder_;
  RowOrder order_;
  const std::string cluster_;
  int64_t row_bytes_ = 0;
  int64_t work_bytes_ = 0;  // For each row.
  int64_t load_rows_ = 0;
  std::vector<OwnedKey> slice_starts_;  // Of each but the first.
  std::vector<Segment> spills_;
  std::vector<std::vector<uint32_t>> spill_cuts_;  // For each spill, the row at which each slice starts, and the end.
};

}  // namespace

Status CopyAndSort(const CopyTask& task, const Clustering& order, int64_t memory, const std::string& spill_folder) {
  return Sort(task, order, spill_folder).Run(memory);
}

}  // namespace lechwe
