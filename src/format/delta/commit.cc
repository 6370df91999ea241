#include "format/delta/commit.h"

#include <arrow/type.h>

#include <map>
#include <utility>

#include "base/clock.h"
#include "format/delta/file_place.h"
#include "format/delta/log_entry.h"
#include "format/delta/paths.h"
#include "format/delta/protocol.h"
#include "format/delta/statistics.h"
#include "schema/exact.h"

namespace lechwe::delta {
namespace {

// As Spark's history names them.
const char* OperationName(Operation operation) {
  switch (operation) {
    case Operation::kInsert:
      return "WRITE";
    case Operation::kUpdate:
      return "UPDATE";
    case Operation::kDelete:
      return "DELETE";
    case Operation::kCompact:
      return "OPTIMIZE";
    case Operation::kAlter:
      return "SET TBLPROPERTIES";
    case Operation::kUpsert:
      break;
  }
  return "MERGE";
}

// Lechwe's own txns are there from the first commit that needs them, so that their absence always means a loss.
std::map<std::string, int64_t> FirstTransactions(const TableDefinition& definition, const TableActions& table) {
  std::map<std::string, int64_t> versions;
  if (definition.order && !table.transactions.contains(kTombstonesApp)) versions[kTombstonesApp] = 0;
  if (definition.log.enabled && !table.transactions.contains(kLogApp)) versions[kLogApp] = 0;
  return versions;
}

Status CheckText(const Metadata& metadata) {
  std::string json;
  AppendJson(metadata, json);
  return IsUtf8(json) ? Status::OK() : InvalidInput("column names and properties must be valid UTF-8");
}

class CommitPlanner {
 public:
  CommitPlanner(const std::shared_ptr<Storage>& storage, const DeltaSnapshot& base) : storage_(storage), base_(base) {}

  Result<CommitPlan> Plan(const ChangeSet& changes) && {
    changes_data_ = changes.operation != Operation::kCompact;
    if (changes.definition) {
      ARROW_RETURN_NOT_OK(Redefine(*changes.definition));
    } else {
      StartFrom(base_);
    }
    std::map<std::string, int64_t> transactions = FirstTransactions(*next_.definition, base_.table);
    for (const WriterMark& mark : changes.marks) transactions[mark.writer] = mark.batch;
    if (changes.tombstones) transactions[kTombstonesApp] = static_cast<int64_t>(*changes.tombstones);
    if (changes.flushed) transactions[kLogApp] = static_cast<int64_t>(*changes.flushed);
    for (const auto& [app, version] : transactions) Record({app, version, now_});
    for (const ChangeSet::Deaths& deaths : changes.deaths) ARROW_RETURN_NOT_OK(Kill(deaths));
    std::erase(next_.adds, nullptr);
    std::erase_if(next_.segments, [](const Segment& segment) { return segment.live_rows() == 0; });
    for (const Segment& segment : changes.added) ARROW_RETURN_NOT_OK(Add(segment));

    plan_.entry = entry_.Finish(Describe(changes));
    LogTail tail = base_.position.tail;
    tail.entry_bytes += std::ssize(plan_.entry);
    next_.MoveTo({After(base_.version), LogAnchor(base_.next_entry, plan_.entry), tail});
    return std::move(plan_);
  }

 private:
  void StartFrom(const DeltaSnapshot& start) {
    static_cast<Snapshot&>(next_) = start;
    next_.table = start.table;
    next_.adds = start.adds;
    next_.settings = start.settings;
  }

  // Reads the new metadata back as any later opening will.
  Status Redefine(const TableDefinition& definition) {
    ARROW_RETURN_NOT_OK(CheckNewProperties(definition.properties, base_.definition->properties));
    Metadata metadata = *base_.table.metadata;
    metadata.configuration.assign(definition.properties.begin(), definition.properties.end());
    ARROW_RETURN_NOT_OK(CheckText(metadata));
    entry_.Add(metadata);

    TableActions table = base_.table;
    table.metadata = std::make_shared<Metadata>(std::move(metadata));
    for (const auto& [app, version] : FirstTransactions(definition, table))
      table.transactions[app] = {app, version, now_};
    ARROW_ASSIGN_OR_RAISE(const auto redefined, MakeSnapshot(storage_, table, base_.adds, &base_));
    StartFrom(*redefined);
    return redefined->writable;
  }

  void Record(const Transaction& transaction) {
    entry_.Add(transaction);
    next_.Record(transaction);
  }

  Status Kill(const ChangeSet::Deaths& deaths) {
    LECHWE_CHECK(deaths.segment < base_.segments.size() && deaths.dead != nullptr);
    Segment& segment = next_.segments[deaths.segment];
    AddFilePtr& logged = next_.adds[deaths.segment];
    // An entry may name a file only once.
    LECHWE_CHECK(logged == base_.adds[deaths.segment] && deaths.dead->count >= segment.dead_rows());
    if (deaths.dead->count == segment.dead_rows()) return Status::OK();

    entry_.Add(RemoveFile{.path = logged->path,
                          .deleted = now_,
                          .data_change = changes_data_,
                          .extended = true,
                          .partition_values = logged->partition_values,
                          .size = logged->size,
                          .vector = logged->vector,
                          .base_row_id = logged->base_row_id,
                          .default_row_commit_version = logged->default_row_commit_version});
    segment.dead = deaths.dead;
    if (segment.live_rows() == 0) {
      logged = nullptr;
      ++files_removed_;
      return Status::OK();
    }
    ARROW_ASSIGN_OR_RAISE(logged, LogAdd(*logged, segment));
    return Status::OK();
  }

  Status Add(Segment segment) {
    if (segment.live_rows() == 0) return Status::OK();
    if (segment.dead_rows() == 0) segment.dead = nullptr;
    const SegmentFile& file = *segment.file;
    ARROW_ASSIGN_OR_RAISE(const Statistics* statistics, file.statistics.Get());
    LECHWE_CHECK(statistics->rows == file.rows);
    AddFile add{.path = EncodeUri(file.path),
                .partition_values = WritePartitionValues(*next_.definition, file.place),
                .size = file.bytes,
                .modified = now_,
                .stats = WriteStatistics(*statistics, *next_.definition, next_.settings.indexed_columns),
                .tags = WriteTags(*next_.definition, file)};
    ARROW_ASSIGN_OR_RAISE(next_.adds.emplace_back(), LogAdd(std::move(add), segment));
    next_.segments.push_back(std::move(segment));
    ++files_added_;
    return Status::OK();
  }

  // Puts `add` in the entry, with the segment's dead rows.
  Result<AddFilePtr> LogAdd(AddFile add, const Segment& segment) {
    add.data_change = changes_data_;
    if (segment.dead) {
      ARROW_ASSIGN_OR_RAISE(const roaring::Roaring* dead, segment.dead->bitmap.Get());
      LECHWE_CHECK(dead->maximum() < segment.file->rows);
      ARROW_ASSIGN_OR_RAISE(add.vector, plan_.vectors.Add(*dead));
      add.stats = WidenStatistics(add.stats, segment.file->rows);
      ++vectors_added_;
    }
    entry_.Add(add);
    return std::make_shared<const AddFile>(std::move(add));
  }

  CommitInfo Describe(const ChangeSet& changes) const {
    CommitInfo info{.timestamp = now_,
                    .id = Uuid::Random().ToString(),
                    .operation = OperationName(changes.operation),
                    .read_version = Number(base_.version)};
    if (changes.operation == Operation::kInsert) info.parameters.emplace_back("mode", "Append");
    const auto count = [&](const char* name, int64_t value) { info.metrics.emplace_back(name, std::to_string(value)); };
    count("numTargetRowsInserted", changes.counts.inserted);
    count("numTargetRowsUpdated", changes.counts.updated);
    count("numTargetRowsDeleted", changes.counts.deleted);
    count("numSourceRowsStale", changes.counts.stale);
    count("numSourceRowsMissing", changes.counts.missing);
    count("numTargetFilesAdded", files_added_);
    count("numTargetFilesRemoved", files_removed_);
    count("numTargetDeletionVectorsAdded", vectors_added_);
    return info;
  }

  const std::shared_ptr<Storage>& storage_;
  const DeltaSnapshot& base_;
  CommitPlan plan_{.result = std::make_shared<DeltaSnapshot>()};
  DeltaSnapshot& next_ = *plan_.result;
  EntryWriter entry_;
  int64_t now_ = UnixMillis();
  bool changes_data_ = true;
  int64_t files_added_ = 0;
  int64_t files_removed_ = 0;
  int64_t vectors_added_ = 0;
};

}  // namespace

Result<CommitPlan> PlanCommit(const std::shared_ptr<Storage>& storage, const DeltaSnapshot& base,
                              const ChangeSet& changes) {
  return CommitPlanner(storage, base).Plan(changes);
}

Result<std::string> PlanCreation(const TableDefinition& definition) {
  ARROW_RETURN_NOT_OK(CheckNewProperties(definition.properties));
  Properties properties = definition.properties;
  properties[kEnableVectors] = "true";

  const int64_t now = UnixMillis();
  Metadata metadata{.id = definition.id, .created = now, .configuration = {properties.begin(), properties.end()}};
  ARROW_ASSIGN_OR_RAISE(metadata.schema, WriteSchema(*definition.schema));
  for (const int column : definition.partition)
    metadata.partition_columns.push_back(definition.schema->field(column)->name());
  ARROW_RETURN_NOT_OK(CheckText(metadata));
  EntryWriter writer;
  writer.Add(NewProtocol(*definition.schema));
  writer.Add(metadata);
  for (const auto& [app, version] : FirstTransactions(definition, {})) writer.Add(Transaction{app, version, now});
  return writer.Finish({.timestamp = now, .id = Uuid::Random().ToString(), .operation = "CREATE TABLE"});
}

}  // namespace lechwe::delta
