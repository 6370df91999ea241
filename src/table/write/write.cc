// Takes a write from its input to the write-ahead log or to its commit, within the memory budget.
//
// A few rows go to the log. More are read whole, and then resolved and committed with other writers held back. Large
// input is applied first, while they go on: if it is larger than memory, as it arrives while it is in key order, and
// otherwise from spill files. It is then rebased on what they have done, and commits with them held back only for the
// last step of that. If they have changed too much, it is applied again whole, and they wait.
#include "table/write/write.h"

#include <arrow/record_batch.h>
#include <arrow/type.h>

#include <shared_mutex>
#include <utility>

#include "base/memory.h"
#include "schema/exact.h"
#include "schema/names.h"
#include "schema/types.h"
#include "schema/value.h"
#include "table/realtime/flush.h"
#include "table/write/changed_keys.h"
#include "table/write/draft.h"
#include "table/write/kept_input.h"
#include "table/write/spill.h"
#include "wal/row_codec.h"

namespace lechwe {
namespace {

constexpr size_t kMaxWriterIdBytes = 1024;

// Fewer rows take a few hundredths of a second, which other writers can wait.
constexpr int64_t kLeastUnlockedRows = 256 << 10;
constexpr int kUnlockedRebases = 2;
// Finding a changed key costs about as much as applying this many rows.
constexpr int64_t kRowsPerChangedKey = 8;
constexpr int64_t kBytesPerChangedKey = 64;

// Shares of the memory budget. Input is kept up to HeldBytes(); the rest is for the slices at work, and the caches.
// Larger chunks would gain nothing, and their keys would outgrow 32-bit offsets.
int64_t Share(int64_t percent) { return std::min(MemoryBudget(), int64_t{4} << 30) * percent / 100; }
// Of input that the caller holds only the keys are kept, and nothing is decoded or spilled beside them.
int64_t HeldBytes(bool resident) { return Share(resident ? 55 : 40); }
int64_t ChunkBytes() { return Share(25); }
int64_t StepBytes() { return Share(6); }
int64_t RebaseBytes() { return Share(12); }

Status CheckMark(const std::optional<WriterMark>& mark) {
  if (!mark) return Status::OK();
  if (mark->writer.empty() || mark->writer.size() > kMaxWriterIdBytes || !IsUtf8(mark->writer)) {
    return InvalidInput("a writer id must be text of 1 to {} bytes", kMaxWriterIdBytes);
  }
  if (mark->writer.starts_with(kReservedWriterPrefix)) {
    return InvalidInput("writer ids that start with '{}' are reserved", kReservedWriterPrefix);
  }
  if (mark->batch < 0) return InvalidInput("a batch number cannot be negative, and {} is", mark->batch);
  return Status::OK();
}

Operation OperationOf(WriteKind kind) {
  switch (kind) {
    case WriteKind::kInsert:
      return Operation::kInsert;
    case WriteKind::kUpdate:
      return Operation::kUpdate;
    case WriteKind::kDelete:
      return Operation::kDelete;
    case WriteKind::kOverwrite:
      return Operation::kOverwrite;
    case WriteKind::kUpsert:
      break;
  }
  return Operation::kUpsert;
}

class Write {
 public:
  Write(LiveTable& live, LivePtr start, WriteKind kind, RowSource& source, const WriteOptions& options)
      : live_(live),
        state_(live.state()),
        start_(std::move(start)),
        table_(start_->definition()),
        options_(options),
        input_(table_, source, kind, options),
        rules_{table_, kind, options.replace, [this](int64_t ordinal) { return input_.Describe(ordinal); }} {}

  Result<WriteReport> Run(GroupCommit& log) {
    if (options_.mark && start_->HasApplied(*options_.mark))
      return WriteReport{.already_applied = true, .version = start_->version()};
    ARROW_RETURN_NOT_OK(CheckWritable(*start_->committed));
    if (Status prepared = Prepare(); !prepared.ok()) {
      // An insert meets its own keys if another process has just applied the same batch.
      return first_draft_ && AlreadyApplied(first_draft_->base()) ? Result<WriteReport>(Skipped(first_draft_->base()))
                                                                  : prepared;
    }
    if (in_memory_ && !options_.commit && live_.TakesWrites(table_) && SmallWrite::Fits(*in_memory_)) {
      ARROW_ASSIGN_OR_RAISE(const SmallWrite small, SmallWrite::Of(rules_, options_.mark, *in_memory_));
      ARROW_ASSIGN_OR_RAISE(const std::optional<WriteReport> report, log.Write(small));
      if (report) return *report;
    }
    return Commit();
  }

 private:
  Result<WriteReport> Commit() {
    draft_ = first_draft_ ? &*first_draft_ : nullptr;
    for (int round = 0; draft_ != nullptr && round < kUnlockedRebases; ++round) {
      ARROW_ASSIGN_OR_RAISE(const ViewPtr newest, NewestFlushed());
      if (AlreadyApplied(*newest)) return Skipped(*newest);
      ARROW_RETURN_NOT_OK(RebaseOrDrop(newest));
    }

    ARROW_ASSIGN_OR_RAISE(const CommitTurn turn, AwaitCommitTurn(live_, [this] { return ReportProgress(); }));
    std::optional<Draft> later_draft;
    while (true) {
      ARROW_ASSIGN_OR_RAISE(const ViewPtr newest, state_.Newest());
      ARROW_RETURN_NOT_OK(CheckWritable(*newest));
      if (AlreadyApplied(*newest)) return Skipped(*newest);
      ARROW_RETURN_NOT_OK(RebaseOrDrop(newest));
      if (draft_ == nullptr) {
        draft_ = &later_draft.emplace(state_, newest, Resolver());
        applied_ = 0;
        ARROW_RETURN_NOT_OK(ApplyChunks(*draft_, 0));
      }
      ChangeSet changes{.operation = OperationOf(rules_.kind)};
      if (options_.mark) changes.marks.push_back(*options_.mark);
      ARROW_ASSIGN_OR_RAISE(const std::optional<Version> version, draft_->TryCommit(std::move(changes)));
      if (version) {
        WriteReport report = draft_->counts();
        report.version = static_cast<int64_t>(*version);
        return report;
      }
    }
  }

  // Drops the draft if it would be quicker to start again.
  Status RebaseOrDrop(const ViewPtr& newest) {
    Draft* const draft = std::exchange(draft_, nullptr);
    if (draft == nullptr || draft->base().snapshot->definition != newest->snapshot->definition) return Status::OK();
    if (draft->base().snapshot != newest->snapshot) {
      const int64_t most = std::min(applied_ / kRowsPerChangedKey, RebaseBytes() / kBytesPerChangedKey);
      ARROW_ASSIGN_OR_RAISE(const std::optional<Keys> changed, ChangedKeys(state_, draft->base(), *newest, most));
      if (!changed) return Status::OK();
      ARROW_ASSIGN_OR_RAISE(const std::optional<Chunk> again,
                            RowsWithKeys(table_, chunks_, changed->view(), RebaseBytes()));
      if (!again) return Status::OK();
      ARROW_RETURN_NOT_OK(draft->Rebase(newest, *again));
    }
    draft_ = draft;
    return Status::OK();
  }

  Draft::Resolver Resolver() const {
    return [this](const Events& events, const KeyStates& states) { return Resolve(rules_, events, states); };
  }

  // A version with every write that has been acknowledged.
  Result<ViewPtr> NewestFlushed() const {
    ARROW_RETURN_NOT_OK(FlushBeforeWrite(live_));
    ARROW_ASSIGN_OR_RAISE(ViewPtr newest, state_.Newest());
    ARROW_RETURN_NOT_OK(CheckWritable(*newest));
    return newest;
  }

  bool AlreadyApplied(const TableView& view) const { return options_.mark && view.HasApplied(*options_.mark); }

  static WriteReport Skipped(const TableView& view) {
    return {.already_applied = true, .version = static_cast<int64_t>(view.snapshot->version)};
  }

  Status CheckWritable(const TableView& view) const {
    ARROW_RETURN_NOT_OK(view.RequireKey());
    ARROW_RETURN_NOT_OK(view.snapshot->writable);
    const TableDefinition& now = view.definition();
    if (&now == &table_ || (now.id == table_.id && now.key == table_.key && now.order == table_.order &&
                            now.schema->Equals(*table_.schema))) {
      return Status::OK();
    }
    return InvalidInput("table {} was replaced, or its columns changed, during the write; nothing was written",
                        state_.storage().location());
  }

  Status ReportProgress() const {
    if (!options_.on_progress || options_.on_progress({input_.rows_read(), applied_})) return Status::OK();
    return Error(ErrorKind::kCancelled, "the write was cancelled; nothing was written");
  }

  // Reads the whole input, so that chunks_ can give it again. Applies it to first_draft_, if it is large.
  Status Prepare() {
    Chunk held;
    int64_t held_bytes = 0;
    std::vector<std::shared_ptr<const SpillFile>> spills;
    while (!input_.ended()) {
      const bool streaming = held.empty() && spills.empty();
      ARROW_ASSIGN_OR_RAISE(Chunk next,
                            input_.Read(streaming ? ChunkBytes() : StepBytes(), [&] { return ReportProgress(); }));
      if (next.empty()) continue;
      if (streaming && !input_.ended() && ContinuesInOrder(next)) {
        ARROW_RETURN_NOT_OK(Stream(next));
        continue;
      }
      for (KeyedBatch& batch : next) {
        held_bytes += batch.held_bytes + batch.rows.rows * int64_t{sizeof(RowRef)};
        held.push_back(std::move(batch));
      }
      if (held_bytes > HeldBytes(input_.resident())) {
        ARROW_ASSIGN_OR_RAISE(spills.emplace_back(), Spill(std::exchange(held, {})));
        held_bytes = 0;
      }
    }

    const size_t streamed = chunks_.size();
    if (spills.empty()) {
      const auto chunk = std::make_shared<const Chunk>(std::move(held));
      chunks_.push_back(KeepInMemory(chunk));
      if (streamed == 0 && CountRows(*chunk) < kLeastUnlockedRows) {
        in_memory_ = chunk;
        return Status::OK();
      }
    } else {
      if (!held.empty()) {
        ARROW_ASSIGN_OR_RAISE(spills.emplace_back(), Spill(std::exchange(held, {})));
      }
      std::ranges::move(SplitByKey(spills, ChunkBytes()), std::back_inserter(chunks_));
    }
    ARROW_RETURN_NOT_OK(StartFirstDraft());
    return ApplyChunks(*first_draft_, streamed);
  }

  bool ContinuesInOrder(const Chunk& chunk) const {
    return (!last_key_ || last_key_->view() < chunk.front().keys[0]) && StrictlyAscending(chunk);
  }

  Status Stream(const Chunk& chunk) {
    ARROW_RETURN_NOT_OK(StartFirstDraft());
    ARROW_ASSIGN_OR_RAISE(std::optional<Draft::Files> copy, first_draft_->Apply(chunk));
    applied_ += CountRows(chunk);
    last_key_ = OwnedKey(chunk.back().last_key());
    if (copy) {
      chunks_.push_back(KeepInSegments(start_->committed, *std::move(copy), chunk.front().first_ordinal));
      return Status::OK();
    }
    ARROW_ASSIGN_OR_RAISE(auto spill, Spill(chunk));
    std::ranges::move(SplitByKey({std::move(spill)}, HeldBytes(false)), std::back_inserter(chunks_));
    return Status::OK();
  }

  Result<std::shared_ptr<const SpillFile>> Spill(const Chunk& chunk) {
    return SpillFile::Write(state_.storage(), state_.format().index_folder(), table_, chunk);
  }

  Status StartFirstDraft() {
    if (first_draft_) return Status::OK();
    large_write_ = std::shared_lock(state_.large_writes());
    ARROW_ASSIGN_OR_RAISE(ViewPtr newest, NewestFlushed());
    first_draft_.emplace(state_, std::move(newest), Resolver());
    return Status::OK();
  }

  Status ApplyChunks(Draft& draft, size_t first) {
    for (size_t i = first; i < chunks_.size(); ++i) {
      ARROW_ASSIGN_OR_RAISE(const auto chunk, chunks_[i](nullptr));
      ARROW_RETURN_NOT_OK(draft.Apply(*chunk));
      applied_ += CountRows(*chunk);
      ARROW_RETURN_NOT_OK(ReportProgress());
    }
    return Status::OK();
  }

  LiveTable& live_;
  TableState& state_;
  const LivePtr start_;
  const TableDefinition& table_;
  const WriteOptions& options_;
  InputReader input_;
  const WriteRules rules_;
  std::shared_lock<std::shared_timed_mutex> large_write_;
  std::optional<Draft> first_draft_;  // Kept to the end, since chunks_ may read its files.
  Draft* draft_ = nullptr;            // The one to commit.
  std::vector<ChunkLoader> chunks_;
  std::shared_ptr<const Chunk> in_memory_;  // All the input, if it is not large.
  std::optional<OwnedKey> last_key_;        // Of the input that has been streamed.
  int64_t applied_ = 0;
};

Result<std::shared_ptr<arrow::RecordBatch>> ToBatch(const Row& row) {
  Bytes cells;
  for (int column = 0; column < row.schema->num_fields(); ++column) {
    const auto& field = row.schema->field(column);
    const Result<Value> value = ConformValue(row.values[column], field->type());
    if (!value.ok()) return At("row 1, column " + Quote(field->name()), value.status());
    AppendCell(cells, *value, *field->type());
  }
  Reserve(cells, cells.size() + kBitPackedSlack);
  ARROW_ASSIGN_OR_RAISE(arrow::ArrayVector columns, DecodeRows(std::array{BytesOf(cells)}, row.schema->fields()));
  return arrow::RecordBatch::Make(row.schema, 1, std::move(columns));
}

}  // namespace

Result<WriteReport> WriteRows(LiveTable& table, GroupCommit& log, WriteKind kind, RowSource& source,
                              const WriteOptions& options) {
  ARROW_RETURN_NOT_OK(CheckMark(options.mark));
  ARROW_ASSIGN_OR_RAISE(LivePtr start, table.Newest());
  return Write(table, std::move(start), kind, source, options).Run(log);
}

Result<WriteReport> WriteRow(LiveTable& table, GroupCommit& log, WriteKind kind, const Row& row,
                             const WriteOptions& options) {
  if (!row.schema || std::cmp_not_equal(row.values.size(), row.schema->num_fields())) {
    return InvalidInput("a row needs a schema, and one value for each of its fields");
  }
  // Whatever is out of the ordinary takes the long way, which also finds the words for what is wrong.
  const ViewPtr known = table.state().Known();
  if (!options.commit && options.op_column.empty() && table.TakesWrites(known->definition()) &&
      CheckMark(options.mark).ok()) {
    const WriteRules rules{known->definition(), kind, options.replace, [](int64_t) { return "row 1"; }};
    if (const std::optional<SmallWrite> small = SmallWrite::Of(rules, options.mark, row)) {
      ARROW_ASSIGN_OR_RAISE(const std::optional<WriteReport> report, log.Write(*small));
      if (report) return *report;
    }
  }
  for (const auto& field : row.schema->fields()) {
    if (const auto stored = StoredType(field->type()); stored.ok() && (*stored)->Equals(*field->type())) continue;
    return InvalidInput("column {} is {}, and a row can hold only the types that tables do", Quote(field->name()),
                        field->type()->ToString());
  }
  ARROW_ASSIGN_OR_RAISE(auto batch, ToBatch(row));
  return WriteRows(table, log, kind, Rows(std::move(batch)).source(), options);
}

}  // namespace lechwe
