#include "format/hudi/merge.h"

#include <arrow/array/array_binary.h>
#include <arrow/array/array_nested.h>
#include <arrow/array/array_primitive.h>
#include <arrow/array/util.h>
#include <arrow/table.h>
#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <deque>

#include "base/bytes.h"
#include "base/parallel.h"
#include "format/hudi/spelling.h"
#include "schema/names.h"
#include "schema/value.h"
#include "segment/field_match.h"
#include "segment/gather.h"
#include "segment/reader.h"

namespace lechwe::hudi {
namespace {

using ArrayPtr = std::shared_ptr<arrow::Array>;
using TextPtr = std::shared_ptr<arrow::StringArray>;

constexpr uint32_t kNone = ~0U;

struct Batch {
  arrow::ArrayVector columns;  // The table's, and then the commit time and the key. Null for one that it lacks.
  bool partial = false;        // An earlier record then supplies those.
};

// A record that supplies some of a row's columns, and the one that supplies the rest.
struct Layer {
  RowRef row;
  uint32_t next = kNone;
};

// What the logs so far say of one key.
struct Entry {
  std::string_view key;
  uint32_t first = kNone;  // Layer. None after a delete.
  uint32_t last = kNone;
  RowRef order{0, kNone};  // The record that has its order values, unless a delete block does.
  const DeletedKey* deleted = nullptr;
  bool met_base = false;
};

// Two values of different kinds count as equal, so the later wins. NULL is the least.
std::partial_ordering Compare(const Value& a, const Value& b) {
  if (a.index() == 0 || b.index() == 0) return a.index() <=> b.index();
  return a.index() != b.index() ? std::partial_ordering::equivalent
         : a < b                ? std::partial_ordering::less
         : b < a                ? std::partial_ordering::greater
                                : std::partial_ordering::equivalent;
}

// Its i-th order value, for a column of that type. None if it is unconditional.
Result<std::optional<Value>> OrderOfDelete(const DeletedKey& deleted, size_t i, const arrow::DataType& type) {
  if (const auto* several = std::get_if<ArrayPtr>(&deleted.order)) {
    const auto& values = static_cast<const arrow::StructArray&>(**several);
    if (std::cmp_greater_equal(i, values.num_fields())) return std::nullopt;
    return ValueAt(*values.field(static_cast<int>(i)), 0);
  }
  if (deleted.order.index() == 0 || i > 0) return std::nullopt;
  const auto* number = std::get_if<arrow::Decimal128>(&deleted.order);
  if (number == nullptr || type.id() != arrow::Type::DECIMAL128) return deleted.order;
  const Result<arrow::Decimal128> scaled =
      number->Rescale(deleted.scale, static_cast<const arrow::DecimalType&>(type).scale());
  return scaled.ok() ? std::optional<Value>(*scaled) : std::nullopt;
}

class Merge {
 public:
  explicit Merge(const MergeInput& input)
      : input_(input), schema_(*input.table.schema), key_column_(schema_.num_fields() + 1) {
    fields_ = schema_.fields();
    for (auto& field : fields_) field = field->WithNullable(true);
    fields_.insert(fields_.end(), {MetaField(kCommitTimeColumn), MetaField(kKeyColumn)});
  }

  Result<ResolvedLog> Run() {
    ARROW_RETURN_NOT_OK(FindColumns());
    for (const CountedLog& log : input_.logs) {
      for (const LogBlock& block : log.blocks) {
        const Status applied = block.kind == LogBlock::Kind::kDelete ? ApplyDeletes(block) : ApplyRows(block);
        ARROW_RETURN_NOT_OK(InLog(input_.storage, log.path, applied));
        if (!block.own) result_.foreign_instant = std::max(result_.foreign_instant, std::string(block.instant));
      }
    }
    if (input_.base != nullptr) ARROW_RETURN_NOT_OK(MeetBase());
    ARROW_RETURN_NOT_OK(Collect());
    return std::move(result_);
  }

 private:
  Status FindColumns() {
    const Config& config = input_.config;
    ARROW_RETURN_NOT_OK(config.mergeable);
    if (!config.meta_columns) {
      ARROW_ASSIGN_OR_RAISE(spelling_, SpellingOf(config, schema_, input_.names_lone_key));
      if (spelling_.columns.empty()) return Corrupt("the table has logs, but neither a record key nor meta columns");
    }
    for (size_t i = 0; config.by_event_time && i < config.ordering.size(); ++i) {
      const Result<int> column = FindColumn(schema_, config.ordering[i]);
      if (!column.ok()) {
        return Error(ErrorKind::kUnsupported, "merging logs by {}, which is not a column, is not supported",
                     Quote(config.ordering[i]));
      }
      ordering_.push_back(*column);
    }
    const int marker = schema_.GetFieldIndex("_hoodie_is_deleted");
    if (marker >= 0 && schema_.field(marker)->type()->id() == arrow::Type::BOOL) delete_marker_ = marker;
    return Status::OK();
  }

  // Its slot, or the free one that it would take.
  uint32_t& SlotOf(std::string_view key) {
    for (size_t slot = HashBytes(key, 0);; ++slot) {
      uint32_t& entry = slots_[slot & (slots_.size() - 1)];
      if (entry == kNone || entries_[entry].key == key) return entry;
    }
  }

  // Null if the record is the key's first.
  Entry* FindOrAdd(std::string_view key) {
    ++result_.records;
    if (4 * entries_.size() >= slots_.size()) {
      slots_.assign(4 * slots_.size(), kNone);
      for (uint32_t i = 0; i < entries_.size(); ++i) SlotOf(entries_[i].key) = i;
    }
    uint32_t& slot = SlotOf(key);
    if (slot != kNone) return &entries_[slot];
    slot = static_cast<uint32_t>(entries_.size());
    entries_.push_back({key});
    return nullptr;
  }

  // Whether the later of two records wins, given the i-th order value of each. None stands for no say in the matter.
  template <typename Earlier, typename Later>
  Result<bool> LaterWins(const Earlier& earlier, const Later& later) const {
    for (size_t i = 0; i < ordering_.size(); ++i) {
      ARROW_ASSIGN_OR_RAISE(const std::optional<Value> before, earlier(i));
      ARROW_ASSIGN_OR_RAISE(const std::optional<Value> after, later(i));
      if (!before || !after) return true;
      if (const auto order = Compare(*before, *after); order != 0) return order < 0;
    }
    return true;
  }

  auto OrderOf(const Entry& entry) const {
    return [this, &entry](size_t i) -> Result<std::optional<Value>> {
      if (entry.deleted != nullptr) return OrderOfDelete(*entry.deleted, i, *schema_.field(ordering_[i])->type());
      const ArrayPtr& values = batches_[entry.order.batch].columns[ordering_[i]];
      if (!values) return std::nullopt;
      return ValueAt(*values, entry.order.row);
    };
  }

  Status ApplyDeletes(const LogBlock& block) {
    ARROW_ASSIGN_OR_RAISE(deletes_.emplace_back(), ReadDeletes(block));
    for (const DeletedKey& deleted : deletes_.back()) {
      const Entry incoming{.key = deleted.key, .deleted = &deleted};
      Entry* const entry = FindOrAdd(deleted.key);
      ARROW_ASSIGN_OR_RAISE(const bool wins, entry == nullptr ? true : LaterWins(OrderOf(*entry), OrderOf(incoming)));
      if (wins) (entry == nullptr ? entries_.back() : *entry) = incoming;
    }
    return Status::OK();
  }

  Status ApplyRows(const LogBlock& block) {
    ARROW_ASSIGN_OR_RAISE(const auto table, ReadRows(block));
    ARROW_ASSIGN_OR_RAISE(const auto places, MatchFileFields(fields_, table->schema()->fields(), ColumnMapping::kNone));
    arrow::TableBatchReader reader(*table);
    ARROW_ASSIGN_OR_RAISE(const arrow::RecordBatchVector pieces, reader.ToRecordBatches());
    for (const auto& piece : pieces) {
      Batch& batch = batches_.emplace_back(arrow::ArrayVector(fields_.size()), block.partial);
      for (size_t i = 0; i < fields_.size(); ++i) {
        if (places[i] < 0) continue;
        ARROW_ASSIGN_OR_RAISE(batch.columns[i], FromFile(piece->column(places[i]), *fields_[i], *fields_[i]->type(),
                                                         ColumnMapping::kNone));
      }
      if (!input_.config.meta_columns) ARROW_RETURN_NOT_OK(SpellKeys(batch.columns).Value(&batch.columns[key_column_]));
      const auto keys = std::static_pointer_cast<arrow::StringArray>(batch.columns[key_column_]);
      if (!keys || keys->null_count() > 0) return Corrupt("a record has no key");
      const auto number = static_cast<uint32_t>(batches_.size() - 1);
      for (uint32_t row = 0; row < keys->length(); ++row)
        ARROW_RETURN_NOT_OK(ApplyRow(keys->GetView(row), {row, number}));
    }
    return Status::OK();
  }

  Result<TextPtr> SpellKeys(const arrow::ArrayVector& columns) const {
    arrow::ArrayVector parts;
    for (const int column : spelling_.columns) parts.push_back(columns[column]);
    if (std::ranges::count(parts, nullptr) > 0) return Corrupt("a record has no key");
    return spelling_.Spell(parts);
  }

  bool NeedsMore(const Entry& entry) const {
    return entry.first != kNone && batches_[layers_[entry.last].row.batch].partial;
  }

  uint32_t AddLayer(RowRef row, uint32_t next = kNone) {
    layers_.push_back({row, next});
    return static_cast<uint32_t>(layers_.size() - 1);
  }

  void AddLastLayer(Entry& entry, RowRef row) {
    const uint32_t layer = AddLayer(row);
    layers_[std::exchange(entry.last, layer)].next = layer;
  }

  Status ApplyRow(std::string_view key, RowRef row) {
    const Batch& batch = batches_[row.batch];
    const auto* marks =
        delete_marker_ < 0 ? nullptr : static_cast<const arrow::BooleanArray*>(batch.columns[delete_marker_].get());
    const bool deletes = marks != nullptr && marks->IsValid(row.row) && marks->Value(row.row);
    Entry incoming{.key = key, .order = row};
    Entry* const entry = FindOrAdd(key);
    ARROW_ASSIGN_OR_RAISE(const bool wins, entry == nullptr ? true : LaterWins(OrderOf(*entry), OrderOf(incoming)));
    if (!wins) {
      if (!deletes && NeedsMore(*entry)) AddLastLayer(*entry, row);
      return Status::OK();
    }
    if (!deletes) {
      const bool builds = batch.partial && entry != nullptr && entry->first != kNone;
      incoming.first = AddLayer(row, builds ? entry->first : kNone);
      incoming.last = builds ? entry->last : incoming.first;
    }
    (entry == nullptr ? entries_.back() : *entry) = incoming;
    return Status::OK();
  }

  Status MeetBase() {
    const auto hidden = WithOnlyMetaColumns(*input_.base);
    const auto meta = arrow::schema({MetaField(kCommitTimeColumn), MetaField(kKeyColumn)});
    ARROW_ASSIGN_OR_RAISE(const auto base, SegmentReader::Open(input_.storage, *input_.base, input_.table.schema));
    ARROW_ASSIGN_OR_RAISE(const auto base_meta, SegmentReader::Open(input_.storage, *hidden, meta));
    SegmentReader::Forget(*hidden);
    result_.kills.emplace_back();
    for (int group = 0; group < base->groups(); ++group) {
      ARROW_ASSIGN_OR_RAISE(arrow::ArrayVector keys, input_.config.meta_columns
                                                         ? base_meta->ReadGroup(group, std::array{1})
                                                         : base->ReadGroup(group, spelling_.columns));
      if (!input_.config.meta_columns) ARROW_RETURN_NOT_OK(spelling_.Spell(keys).Value(keys.data()));
      ARROW_RETURN_NOT_OK(
          MeetGroup(*base, *base_meta, static_cast<const arrow::StringArray&>(*keys[0]), base->GroupStart(group)));
    }
    result_.kills[0].runOptimize();
    return Status::OK();
  }

  Status MeetGroup(const SegmentReader& base, const SegmentReader& base_meta, const arrow::StringArray& keys,
                   int64_t start) {
    Vec<uint32_t> rows;
    std::vector<Entry*> met;
    for (int64_t row = 0; row < keys.length(); ++row) {
      const uint32_t entry = SlotOf(keys.GetView(row));
      // Of several rows with one key, only the first is merged.
      if (entry == kNone || std::exchange(entries_[entry].met_base, true)) continue;
      rows.push_back(static_cast<uint32_t>(start + row));
      met.push_back(&entries_[entry]);
    }
    if (rows.empty()) return Status::OK();
    const bool supplies = std::ranges::any_of(met, [&](const Entry* entry) { return NeedsMore(*entry); });
    Batch& batch = batches_.emplace_back(arrow::ArrayVector(fields_.size()));
    for (int column = 0; column < std::ssize(fields_); ++column) {
      if (!supplies && std::ranges::count(ordering_, column) == 0) continue;
      const int hidden = column - schema_.num_fields();
      ARROW_ASSIGN_OR_RAISE(batch.columns[column], hidden < 0 ? base.Take(column, rows) : base_meta.Take(hidden, rows));
    }
    for (uint32_t i = 0; i < rows.size(); ++i) {
      const Entry stored{.order = {i, static_cast<uint32_t>(batches_.size() - 1)}};
      ARROW_ASSIGN_OR_RAISE(const bool wins, LaterWins(OrderOf(stored), OrderOf(*met[i])));
      if (!wins) {
        met[i]->first = kNone;
        continue;
      }
      result_.kills[0].add(rows[i]);
      if (NeedsMore(*met[i])) AddLastLayer(*met[i], stored.order);
    }
    return Status::OK();
  }

  Status Collect() {
    constexpr size_t kRowsPerChunk = 64 << 10;
    std::erase_if(entries_, [](const Entry& entry) { return entry.first == kNone; });
    result_.rows = std::ssize(entries_);
    arrow::ChunkedArrayVector columns(fields_.size());
    ARROW_RETURN_NOT_OK(ParallelFor(fields_.size(), [&](size_t column) -> Status {
      arrow::ArrayVector sources;
      for (const Batch& batch : batches_) sources.push_back(batch.columns[column]);
      arrow::ArrayVector chunks;
      for (size_t begin = 0; begin < entries_.size(); begin += kRowsPerChunk) {
        Vec<RowRef> refs;
        for (const Entry& entry :
             std::span(entries_).subspan(begin, std::min(kRowsPerChunk, entries_.size() - begin))) {
          const Layer* layer = &layers_[entry.first];
          while (layer->next != kNone && !sources[layer->row.batch]) layer = &layers_[layer->next];
          refs.push_back(layer->row);
        }
        ARROW_ASSIGN_OR_RAISE(chunks.emplace_back(), Gather(fields_[column]->type(), sources, refs));
      }
      columns[column] = std::make_shared<arrow::ChunkedArray>(std::move(chunks), fields_[column]->type());
      return Status::OK();
    }));
    return AsParquet(*arrow::Table::Make(arrow::schema(fields_), columns, result_.rows)).Value(&result_.parquet);
  }

  const MergeInput& input_;
  const arrow::Schema& schema_;
  const int key_column_;
  arrow::FieldVector fields_;  // Of a Batch.
  KeySpelling spelling_;       // If there are no meta columns.
  std::vector<int> ordering_;
  int delete_marker_ = -1;

  std::deque<Batch> batches_;
  std::deque<std::vector<DeletedKey>> deletes_;
  std::vector<Layer> layers_;
  std::vector<Entry> entries_;
  std::vector<uint32_t> slots_ = std::vector<uint32_t>(64, kNone);  // A hash table of the entries.
  ResolvedLog result_;
};

}  // namespace

Result<ResolvedLog> MergeLogs(const MergeInput& input) { return Merge(input).Run(); }

std::shared_ptr<SegmentFile> WithOnlyMetaColumns(const SegmentFile& file) {
  auto hidden = file.CopyWith(Statistics());
  hidden->partition_columns.clear();
  hidden->physical = nullptr;
  return hidden;
}

Status InLog(const Storage& storage, const std::string& path, const Status& status) {
  if (!Is(status, ErrorKind::kCorrupt) && !Is(status, ErrorKind::kInvalidInput))
    return status.ok() ? status : At(fmt::format("log file {}/{}", storage.location(), path), status);
  return Corrupt("log file {}/{} is damaged: {}", storage.location(), path, status.message());
}

Status NotWhole(const Storage& storage, const std::string& path, const LogDamage& damage) {
  return InLog(storage, path, Corrupt("the block at byte {} is not whole", damage.begin));
}

}  // namespace lechwe::hudi
