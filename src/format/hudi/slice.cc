#include "format/hudi/slice.h"

#include <arrow/io/memory.h>
#include <arrow/table.h>
#include <arrow/util/key_value_metadata.h>
#include <fmt/format.h>
#include <parquet/file_reader.h>
#include <parquet/metadata.h>

#include <algorithm>
#include <numeric>

#include "base/bytes.h"
#include "format/format.h"
#include "format/hudi/merge.h"
#include "segment/libparquet.h"
#include "segment/reader.h"

namespace lechwe::hudi {
namespace {

using BufferPtr = std::shared_ptr<arrow::Buffer>;
using Derive = std::function<Result<BufferPtr>()>;

Result<BufferPtr> MapData(Storage& storage, const std::string& path) {
  Result<BufferPtr> bytes = storage.Map(path);
  return Is(bytes.status(), ErrorKind::kNotFound) ? Corrupt("data file {}/{} is missing", storage.location(), path)
                                                  : bytes;
}

Result<Statistics> StatisticsInFooter(Storage& storage, const SegmentFile& file, const TableDefinition& table) {
  ARROW_ASSIGN_OR_RAISE(const auto reader, SegmentReader::Open(storage, file, table.schema));
  std::vector<int> columns(table.schema->num_fields());
  std::iota(columns.begin(), columns.end(), 0);
  if (reader->groups() == 0) return Statistics{0, std::vector<ColumnStatistics>(columns.size())};
  Statistics statistics = reader->GroupStatistics(0, columns);
  for (int group = 1; group < reader->groups(); ++group)
    MergeStatistics(reader->GroupStatistics(group, columns), statistics);
  return statistics;
}

Result<BufferPtr> DecodeOwnLog(Storage& storage, const std::string& path) {
  ARROW_ASSIGN_OR_RAISE(const BufferPtr bytes, MapData(storage, path));
  const auto decode = [&]() -> Result<BufferPtr> {
    std::vector<std::shared_ptr<arrow::Table>> tables;
    for (const LogBlock& block : FindBlocks(std::string_view(*bytes)).blocks) {
      if (block.kind == LogBlock::Kind::kAvro) ARROW_RETURN_NOT_OK(ReadRows(block).Value(&tables.emplace_back()));
    }
    if (tables.empty()) return Corrupt("it has lost its rows");
    ARROW_ASSIGN_OR_RAISE(auto rows, arrow::ConcatenateTables(tables));
    return LogRowsAsParquet(std::move(rows));
  };
  const Result<BufferPtr> parquet = decode();
  return parquet.ok() ? parquet : InLog(storage, path, parquet.status());
}

// An erase may have removed the log while it was being read.
void SaveUnlessGone(Storage& storage, const std::string& segment_path, const ResolvedLog& log) {
  SaveResolved(storage, segment_path, log);
  if (!storage.Exists(segment_path.substr(0, segment_path.rfind('#'))).ValueOr(true))
    RemoveResolved(storage, segment_path);
}

// Gives the saved rows or else, after saving them again, those that `rebuild` does.
Derive FromSaved(const std::shared_ptr<Storage>& storage, const std::string& path, const ResolvedLog& head,
                 const Derive& rebuild) {
  return [storage, path, head = std::make_shared<const ResolvedLog>(head), rebuild]() -> Result<BufferPtr> {
    if (const auto saved = LoadResolved(*storage, path, true); saved && saved->rows == head->rows)
      return saved->parquet;
    ResolvedLog rebuilt = *head;
    ARROW_ASSIGN_OR_RAISE(rebuilt.parquet, rebuild());
    if (!rebuilt.parquet)
      return Corrupt("log file {}/{} has changed", storage->location(), path.substr(0, path.rfind('#')));
    SaveUnlessGone(*storage, path, rebuilt);
    return LoadResolved(*storage, path, true).value_or(rebuilt).parquet;
  };
}

class Loading {
 public:
  Loading(const SliceLoader& loader, const SliceFiles& files)
      : loader_(loader), storage_(*loader.storage), files_(files) {}

  Result<SlicePtr> Run(const SlicePtr& known) {
    if (known && Continues(*known)) {
      const size_t had = known->files.logs.size();
      if (had == files_.logs.size()) return known;
      Slice slice = *known;
      ARROW_RETURN_NOT_OK(Count(std::span(files_.logs).subspan(had), slice));
      if (slice.settled && AddSteps(0, slice)) return std::make_shared<const Slice>(std::move(slice));
    }
    Slice start{.files = {files_.group, files_.base}};
    ARROW_RETURN_NOT_OK(Count(files_.logs, start));
    if (!files_.base && logs_.empty() && start.damage.empty()) return nullptr;
    ARROW_RETURN_NOT_OK(FindPlace(start));
    if (files_.base) ARROW_RETURN_NOT_OK(AddBase(*files_.base, start));
    // Start from the fewest logs that have been merged, and else merge them all.
    for (size_t merged = 0;; ++merged) {
      Slice slice = start;
      if (merged > 0) {
        ARROW_ASSIGN_OR_RAISE(const bool added, AddMerged(merged, slice));
        if (!added) continue;
      }
      if (AddSteps(merged, slice)) return std::make_shared<const Slice>(std::move(slice));
    }
  }

 private:
  bool Shows(std::string_view instant) const { return loader_.timeline.Shows(instant, loader_.through); }
  bool IsUnchecked(const std::string& instant) const { return instant > loader_.state.unique_through; }

  bool Continues(const Slice& known) const {
    const auto same = [](const DataFile& a, const DataFile& b) { return a.path == b.path && a.bytes == b.bytes; };
    const SliceFiles& had = known.files;
    return known.settled && had.base.has_value() == files_.base.has_value() &&
           (!had.base || same(*had.base, *files_.base)) &&
           std::ranges::mismatch(had.logs, files_.logs, same).in1 == had.logs.end() &&
           std::ranges::all_of(known.log_instants, [&](const std::string& instant) { return Shows(instant); });
  }

  // Finds the blocks that count, for logs_, and adds their files to the slice.
  Status Count(std::span<const DataFile> files, Slice& slice) {
    logs_.clear();
    std::vector<std::vector<LogBlock>> all_blocks(files.size());
    for (const DataFile& file : files) {
      slice.last_log_version = std::max(slice.last_log_version, file.log_version);
      CountedLog& log = logs_.emplace_back(file.path);
      if (loader_.config->layout == Layout::kByCompletion && !Shows(file.instant)) continue;
      // A failed write's log may be removed at any time. The loss of a committed one is found with the commits.
      const Status mapped = storage_.Map(file.path).Value(&log.bytes);
      if (Is(mapped, ErrorKind::kNotFound)) continue;
      ARROW_RETURN_NOT_OK(mapped);
      const LogBlocks found = FindBlocks(std::string_view(*log.bytes));
      for (const LogDamage& damage : found.damage) ARROW_RETURN_NOT_OK(NoteDamage(file, damage, slice));
      for (const LogBlock& block : found.blocks) CountBlock(block, slice);
      all_blocks[logs_.size() - 1] = found.blocks;
      // Lechwe commits a log whole.
      if (!found.damage.empty() && std::ranges::any_of(log.blocks, &LogBlock::own))
        return NotWhole(storage_, file.path, found.damage[0]);
    }
    bool mixed = false;  // A log that is kept has blocks that only a later command may be keeping out.
    for (size_t i = 0; i < files.size(); ++i) {
      const bool counts = !logs_[i].blocks.empty();
      if (counts || (mixed && std::ranges::count(all_blocks[i], LogBlock::Kind::kCommand, &LogBlock::kind) > 0))
        slice.files.logs.push_back(files[i]);
      mixed |= counts && logs_[i].blocks.size() < all_blocks[i].size();
      for (const LogBlock& block : logs_[i].blocks) slice.log_instants.emplace(block.instant);
    }
    std::erase_if(logs_, [](const CountedLog& log) { return log.blocks.empty(); });
    return Status::OK();
  }

  void CountBlock(const LogBlock& block, Slice& slice) {
    if (block.kind == LogBlock::Kind::kCommand) {
      for (CountedLog& log : logs_)
        std::erase_if(log.blocks, [&](const LogBlock& earlier) { return earlier.instant == block.target; });
    }
    const bool counts = block.kind != LogBlock::Kind::kCommand && block.kind != LogBlock::Kind::kCorrupt &&
                        block.kind != LogBlock::Kind::kChangeData && !block.compacted && Shows(block.instant);
    if (counts) logs_.back().blocks.push_back(block);
    slice.settled &= counts;
  }

  // An active commit says which bytes it wrote. An archived one no longer can.
  Status NoteDamage(const DataFile& file, const LogDamage& damage, Slice& slice) const {
    const bool named = damage.instant.empty() && loader_.config->layout == Layout::kByCompletion;
    const std::string_view instant = named ? file.instant : damage.instant;
    if (!instant.empty() && loader_.timeline.IsArchived(instant)) return NotWhole(storage_, file.path, damage);
    slice.damage.emplace_back(file.path, LogDamage{damage.begin, damage.end});
    slice.settled = false;
    return Status::OK();
  }

  Status FindPlace(Slice& slice) const {
    const std::string& folder = files_.group.partition;
    const auto values = ParsePartitionPath(*loader_.config, *loader_.table, folder);
    slice.has_place = values.has_value();
    slice.place.partition = values.value_or(std::vector<Value>(loader_.table->partition.size()));
    if (values || !loader_.config->drops_partition) return Status::OK();
    return Error(ErrorKind::kUnsupported,
                 "the folder {}/{} does not spell the values of the partition columns, which its files lack",
                 storage_.location(), folder);
  }

  // Another engine's partition values are read from its files, as a folder's name cannot tell '' from NULL.
  Result<std::shared_ptr<SegmentFile>> NewFile(const Slice& slice, const std::string& path, int64_t bytes, int64_t rows,
                                               bool own) const {
    if (!std::in_range<uint32_t>(rows))
      return Error(ErrorKind::kUnsupported, "{} has {} rows, which is not supported", path, rows);
    const auto self = std::make_shared<const SegmentFile*>();
    auto file = std::make_shared<SegmentFile>(
        path, bytes, rows, Lazy<Statistics>::Loader([self, storage = loader_.storage, table = loader_.table] {
          return StatisticsInFooter(*storage, **self, *table);
        }));
    *self = file.get();
    file->place = slice.place;
    if (own || loader_.config->drops_partition) file->partition_columns = loader_.table->partition;
    file->physical = loader_.table->physical;
    file->group = slice.id();
    return file;
  }

  Status AddBase(const DataFile& base, Slice& slice) const {
    ARROW_ASSIGN_OR_RAISE(const BufferPtr bytes, MapData(storage_, base.path));
    const auto footer = CallingLibparquet([&]() -> Result<std::shared_ptr<parquet::FileMetaData>> {
      return parquet::ReadMetaData(std::make_shared<arrow::io::BufferReader>(bytes));
    });
    if (!footer.ok())
      return Corrupt("data file {}/{} is damaged: {}", storage_.location(), base.path, footer.status().message());
    const auto& notes = (*footer)->key_value_metadata();
    const auto note = [&](const char* name) { return notes ? notes->Get(name).ValueOr("") : ""; };
    slice.own_base = !note(kOwnNote).empty();
    if (const std::string tablet = note(kTabletNote); !tablet.empty())
      ReadTabletName(*loader_.table, tablet, slice.place);
    ARROW_ASSIGN_OR_RAISE(const auto file,
                          NewFile(slice, base.path, base.bytes, (*footer)->num_rows(), slice.own_base));
    const std::string foreign_instant = slice.own_base ? note(kForeignNote) : base.instant;
    file->foreign = IsUnchecked(foreign_instant);
    file->clustering = file->foreign             ? ""
                       : foreign_instant.empty() ? note(kClusteringNote)
                                                 : std::string(kUnknownOrder);
    slice.segments.push_back({file});
    slice.ages.push_back(file->foreign ? foreign_instant : base.instant);
    slice.chain = ChainAfter(0, base.path, base.bytes);
    return Status::OK();
  }

  // False if it does not fit the slice.
  static bool Kill(const ResolvedLog& log, Slice& slice) {
    if (log.kills.size() != slice.segments.size()) return false;
    for (size_t i = 0; i < log.kills.size(); ++i) {
      Segment& segment = slice.segments[i];
      if (log.kills[i].isEmpty()) continue;
      if (log.kills[i].maximum() >= segment.file->rows) return false;
      segment.dead =
          std::make_shared<DeadRows>(segment.dead ? **segment.dead->bitmap.Get() | log.kills[i] : log.kills[i]);
    }
    slice.chain = log.chain;
    slice.log_records += log.records;
    return true;
  }

  // Adds the logs from `first` on, each from its own account. False if one has none.
  bool AddSteps(size_t first, Slice& slice) const {
    for (const CountedLog& log : std::span(logs_).subspan(first)) {
      const std::string path = SegmentPathOfLog(log.path);
      const std::optional<ResolvedLog> step = log.blocks[0].own ? LoadResolved(storage_, path, false) : std::nullopt;
      if (!step || step->chain != ChainAfter(slice.chain, log.path, log.bytes->size()) || !Kill(*step, slice))
        return false;
      if (step->rows == 0) continue;
      const auto file = NewFile(slice, path, log.bytes->size(), step->rows, true);
      if (!file.ok()) return false;
      (*file)->derive = FromSaved(loader_.storage, path, *step, [storage = loader_.storage, path = log.path] {
        return DecodeOwnLog(*storage, path);
      });
      slice.segments.push_back({*file});
      slice.ages.emplace_back(log.blocks[0].instant);
    }
    return true;
  }

  // Adds the first `count` logs as one segment. False if they are not all the logs, and have not been merged before.
  Result<bool> AddMerged(size_t count, Slice& slice) const {
    const auto logs = std::span(logs_).first(count);
    uint64_t chain = slice.chain;
    int64_t bytes = 0;
    for (const CountedLog& log : logs) {
      chain = ChainAfter(chain + log.blocks.size(), log.path, log.bytes->size());
      bytes += log.bytes->size();
    }
    const std::string path = fmt::format("{}#all-{:016x}", logs.back().path, chain);
    std::optional<ResolvedLog> merged = LoadResolved(storage_, path, false);
    if (merged && (merged->chain != chain || !Kill(*merged, slice))) merged.reset();
    if (!merged && count < logs_.size()) return false;

    const auto merge = [storage = loader_.storage, config = loader_.config, table = loader_.table,
                        names_lone_key = loader_.state.names_lone_key,
                        base = files_.base ? slice.segments[0].file : nullptr,
                        logs = std::vector(logs.begin(), logs.end())] {
      return Catching([&] { return MergeLogs({*storage, *config, *table, names_lone_key, base.get(), logs}); });
    };
    if (!merged) {
      ARROW_ASSIGN_OR_RAISE(merged, merge());
      merged->chain = chain;
      LECHWE_CHECK(Kill(*merged, slice));
      if (loader_.saves) SaveUnlessGone(storage_, path, *merged);
      if (loader_.saves && LoadResolved(storage_, path, false)) merged->parquet = nullptr;
    }
    slice.foreign_logs = !merged->foreign_instant.empty();
    if (slice.foreign_logs) slice.place = {slice.place.partition};  // They may hold keys of any tablet.
    if (merged->rows == 0) return true;
    ARROW_ASSIGN_OR_RAISE(const auto file, NewFile(slice, path, bytes, merged->rows, false));
    file->foreign = IsUnchecked(merged->foreign_instant);
    if (!file->foreign) file->clustering = kUnknownOrder;
    file->derive = [parquet = merged->parquet] { return parquet; };
    if (!merged->parquet) {
      file->derive = FromSaved(loader_.storage, path, *merged,
                               [merge] { return merge().Map([](const ResolvedLog& log) { return log.parquet; }); });
    }
    slice.segments.push_back({file});
    slice.ages.emplace_back(file->foreign ? merged->foreign_instant : logs.back().blocks.back().instant);
    return true;
  }

  const SliceLoader& loader_;
  Storage& storage_;
  const SliceFiles& files_;
  std::vector<CountedLog> logs_;
};

}  // namespace

uint64_t Slice::id() const { return HashBytes(files.group.file_id, HashBytes(files.group.partition, 0)) | 1; }

std::string SegmentPathOfLog(const std::string& log_path) { return log_path + "#rows"; }

uint64_t ChainAfter(uint64_t chain, const std::string& path, int64_t bytes) {
  return HashBytes(path, Mix(chain) + bytes);
}

Result<BufferPtr> LogRowsAsParquet(std::shared_ptr<arrow::Table> rows) {
  for (const MetaColumn unneeded : {kSequenceColumn, kKeyColumn, kPartitionColumn, kFileColumn}) {
    const int column = rows->schema()->GetFieldIndex(kMetaColumns.at(unneeded));
    if (column >= 0) ARROW_RETURN_NOT_OK(rows->RemoveColumn(column).Value(&rows));
  }
  return AsParquet(*rows);
}

Result<SlicePtr> SliceLoader::Load(const SliceFiles& files, const SlicePtr& known) const {
  return Loading(*this, files).Run(known);
}

}  // namespace lechwe::hudi
