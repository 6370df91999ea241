#include "index/segment_run.h"

#include <arrow/array/array_base.h>
#include <arrow/buffer.h>
#include <arrow/type.h>
#include <fmt/format.h>

#include <array>
#include <tuple>

#include "base/memory.h"
#include "index/sort.h"
#include "schema/physical.h"
#include "segment/reader.h"

namespace lechwe {

std::string RunFolder::PathOf(const std::string& segment_path) const {
  // A hash, since another engine's paths may be long and hold any character.
  return fmt::format("{}{:016x}{:016x}.run", folder, HashBytes(segment_path, 1), HashBytes(segment_path, 2));
}

std::string RunFolder::RowsPathOf(const std::string& segment_path) const {
  const std::string run = PathOf(segment_path);
  return run.substr(0, run.rfind('.')) + ".rows";
}

std::string RunFolder::OwnerOf(const std::string& segment_path) const {
  // With the columns, so that runs made under another definition are rebuilt. Spark may make them nullable, which
  // changes no run.
  const auto spell = [&](int column) { return FileSchema(*table).field(column)->WithNullable(false)->ToString(); };
  std::string owner = table->id + " " + segment_path;
  for (const int column : table->key) owner += " key " + spell(column);
  if (table->order) owner += " order " + spell(*table->order);
  return owner;
}

Bytes RunFolder::EncodeSorted(const std::string& segment_path, KeySpan keys, KeySpan orders, bool sparse) const {
  const std::string owner = OwnerOf(segment_path);
  if (sparse && keys.StrictlyAscending()) return EncodeSparseRun(owner, keys, orders);
  return EncodeRun(owner, {.keys = keys, .orders = orders});
}

Status RunFolder::ReadKeys(const SegmentFile& file, const std::function<void(KeySpan, KeySpan)>& take) const {
  ARROW_ASSIGN_OR_RAISE(const auto reader, SegmentReader::Open(*storage, file, table->schema));
  std::vector<int> columns = table->key;
  if (table->order) columns.push_back(*table->order);
  for (int group = 0; group < reader->groups(); ++group) {
    ARROW_ASSIGN_OR_RAISE(const arrow::ArrayVector arrays, reader->ReadGroup(group, columns));
    for (size_t i = 0; i < arrays.size(); ++i) {
      if (arrays[i]->null_count() == 0) continue;
      return Corrupt("data file {} holds NULL in column '{}', which the index needs; delete such rows, and compact",
                     file.path, table->schema->field(columns[i])->name());
    }
    const Keys orders = table->order ? EncodeKeys(std::span(arrays).last(1)) : Keys();
    take(EncodeKeys(std::span(arrays).first(table->key.size())).view(), orders.view());
  }
  return Status::OK();
}

Result<Bytes> RunFolder::EncodeFromFile(const SegmentFile& file, bool sparse) const {
  Keys keys;
  Keys orders;
  ARROW_RETURN_NOT_OK(ReadKeys(file, [&](KeySpan more_keys, KeySpan more_orders) {
    keys.Append(more_keys);
    if (table->order) orders.Append(more_orders);
  }));
  if (keys.view().StrictlyAscending()) return EncodeSorted(file.path, keys.view(), orders.view(), sparse);

  ARROW_ASSIGN_OR_RAISE(const Vec<RowRef> sorted, SortKeys(std::array{keys.view()}));
  Vec<uint64_t> rows(sorted.size());
  for (size_t i = 0; i < sorted.size(); ++i) rows[i] = sorted[i].row;
  keys = GatherKeys(std::array{keys.view()}, sorted);
  if (table->order) orders = GatherKeys(std::array{orders.view()}, sorted);
  return EncodeRun(OwnerOf(file.path), {keys.view(), rows, orders.view()});
}

Status RunFolder::Verify(const SegmentFile& file, const std::function<Result<bool>()>& may_lack) const {
  if (file.contents) return Status::OK();
  const std::string path = PathOf(file.path);
  const std::string name = fmt::format("index file {}/{} (of {})", storage->location(), path, file.path);
  const auto saved = storage->Map(path);
  if (Is(saved.status(), ErrorKind::kNotFound)) {
    // A group's files are committed before they are indexed.
    ARROW_ASSIGN_OR_RAISE(const bool needless, file.foreign || file.group != 0 ? true : may_lack());
    return needless ? Status::OK() : Corrupt("{} is missing", name);
  }
  ARROW_RETURN_NOT_OK(saved);
  ARROW_ASSIGN_OR_RAISE(const auto run, Run::Open(*saved, OwnerOf(file.path), name));
  ARROW_RETURN_NOT_OK(run->Verify());
  // The same rows always give the same bytes.
  ARROW_ASSIGN_OR_RAISE(const Bytes expected, EncodeFromFile(file, run->sparse()));
  if (BytesOf(expected) != std::string_view(**saved)) return Corrupt("{} does not agree with its data file", name);
  return Status::OK();
}

Status RunFolder::Save(const std::string& segment_path, const Bytes& run) const {
  const std::string_view bytes = BytesOf(run);
  return storage->Replace(PathOf(segment_path), {&bytes, 1});
}

SegmentRun::SegmentRun(std::shared_ptr<const RunFolder> folder, std::shared_ptr<const SegmentFile> file, bool stored)
    : folder_(std::move(folder)), file_(std::move(file)), stored_(stored && !file_->contents) {
  const TableDefinition& table = *folder_->table;
  const auto statistics = file_->statistics.Get();
  if (!statistics.ok()) return;
  const ColumnStatistics& column = (*statistics)->columns[table.key.front()];
  if (const auto least = EncodeKey(table, {&column.min, 1}); least.ok()) heads_.least = least->head;
  if (const auto most = EncodeKey(table, {&column.max, 1}); most.ok()) {
    // Later key columns may fill the bytes after this one's, which are zero here.
    const int zero_bytes = table.key.size() == 1 ? 0 : std::countr_zero(most->head) / 8;
    heads_.most = most->head | (zero_bytes == 0 ? 0 : ~uint64_t{0} >> (64 - 8 * zero_bytes));
  }
}

bool SegmentRun::OpenIfSaved() {
  const std::scoped_lock lock(mutex_);
  if (is_open() || !stored_) return true;
  auto run = OpenSaved();
  if (run.ok()) Install(std::move(*run));
  return is_open();
}

Result<const Run*> SegmentRun::Replace(const Run* damaged) {
  const std::scoped_lock lock(mutex_);
  if (const Run* current = current_.load(); current != damaged) return current;
  Result<std::unique_ptr<const Run>> run = Status::Invalid("damaged");
  if (damaged == nullptr && stored_) run = OpenSaved();
  if (!run.ok()) run = Rebuild();
  ARROW_RETURN_NOT_OK(run);
  return Install(std::move(*run));
}

const Run* SegmentRun::Install(std::unique_ptr<const Run> run) {
  current_.store(runs_.emplace_back(std::move(run)).get(), std::memory_order_release);
  return runs_.back().get();
}

Result<std::unique_ptr<const Run>> SegmentRun::OpenSaved() const {
  const std::string path = folder_->PathOf(file_->path);
  ARROW_ASSIGN_OR_RAISE(auto bytes, folder_->storage->Map(path));
  ARROW_ASSIGN_OR_RAISE(auto run, Run::Open(std::move(bytes), folder_->OwnerOf(file_->path), path));
  auto rows = static_cast<int64_t>(run->size());
  if (run->sparse()) {
    if (!folder_->WantsSparse(*file_)) return Corrupt("{} is of another kind of index", path);
    ARROW_ASSIGN_OR_RAISE(const auto last, FindStretch(*run, run->last()));
    rows = last ? last->end : 0;
  }
  if (rows != file_->rows) return Corrupt("{} has the wrong number of keys", path);
  return run;
}

Result<std::unique_ptr<const Run>> SegmentRun::Rebuild() const {
  ARROW_ASSIGN_OR_RAISE(const Bytes run, folder_->EncodeFromFile(*file_, folder_->WantsSparse(*file_)));
  // A table that cannot be written to is still read, with its index in memory.
  if (stored_ && folder_->Save(file_->path, run).ok()) {
    // The keys may have come from a file that was still open when an erase removed it.
    if (!folder_->storage->Exists(file_->stored_path()).ValueOr(true))
      std::ignore = folder_->storage->Remove(folder_->PathOf(file_->path));
    if (auto saved = OpenSaved(); saved.ok()) return saved;
  }
  return Run::Open(run, folder_->OwnerOf(file_->path), "the index of " + file_->path);
}

Status SegmentRun::Repair() {
  if (!stored_) return Status::OK();
  ARROW_ASSIGN_OR_RAISE(const Bytes bytes, folder_->EncodeFromFile(*file_, folder_->WantsSparse(*file_)));
  ARROW_RETURN_NOT_OK(folder_->Save(file_->path, bytes));
  ARROW_ASSIGN_OR_RAISE(auto run, OpenSaved());
  const std::scoped_lock lock(mutex_);
  Install(std::move(run));
  return Status::OK();
}

Result<std::shared_ptr<const Run>> SegmentRun::OpenStretch(const Run& sparse, const Stretch& stretch, bool with_orders,
                                                           bool keep) const {
  const TableDefinition& table = *folder_->table;
  const auto cache_key = [&](bool orders) {
    return CacheKey{stretches_id_, CacheKey::Kind::kStretch, uint64_t{stretch.begin} << 1 | (orders ? 1 : 0)};
  };
  auto cached = with_orders ? nullptr : FindInCache<Run>(cache_key(false));
  if (!cached) cached = FindInCache<Run>(cache_key(true));
  if (cached && cached->last() == stretch.last.view()) return cached;

  ARROW_ASSIGN_OR_RAISE(const auto reader, SegmentReader::Open(*folder_->storage, *file_, table.schema));
  ARROW_ASSIGN_OR_RAISE(std::shared_ptr<const Run> run, ReadStretch(sparse, stretch, *reader, table, with_orders));
  if (keep) AddToCache(cache_key(with_orders), run, static_cast<int64_t>(sizeof(Run) + run->bytes()));
  return run;
}

}  // namespace lechwe
