#include "table/alter.h"

#include <arrow/array/array_base.h>
#include <arrow/record_batch.h>

#include <algorithm>
#include <memory>
#include <utility>

#include "expr/define_rules.h"
#include "expr/rule_set.h"
#include "schema/defaults.h"
#include "schema/names.h"
#include "schema/physical.h"
#include "schema/row_rules.h"
#include "schema/tablets.h"
#include "schema/value.h"
#include "segment/reader.h"
#include "table/history/recast.h"
#include "table/new_segments.h"
#include "table/read/scan.h"
#include "table/realtime/flush.h"
#include "table/write/deaths.h"

namespace lechwe {
namespace {

using DefinitionPtr = std::shared_ptr<const TableDefinition>;

// For a segment that may span ranges, as another engine's does.
Status AddRowsInDroppedRanges(const TableView& view, const SegmentFile& file, const TableDefinition& remaining,
                              roaring::Roaring& dead) {
  const TableDefinition& table = view.definition();
  const int column = table.tablets.range_by.value();
  ARROW_ASSIGN_OR_RAISE(const auto reader, SegmentReader::Open(*view.storage, file, table.schema));
  for (int group = 0; group < reader->groups(); ++group) {
    ARROW_ASSIGN_OR_RAISE(const arrow::ArrayVector arrays, reader->ReadGroup(group, {&column, 1}));
    for (int64_t row = 0; row < arrays[0]->length(); ++row) {
      ARROW_ASSIGN_OR_RAISE(const Value value, ValueAt(*arrays[0], row));
      if (RangeOf(table.tablets, value) != kNoRange && RangeOf(remaining.tablets, value) == kNoRange) {
        dead.add(static_cast<uint32_t>(reader->GroupStart(group) + row));
      }
    }
  }
  return Status::OK();
}

Status DeleteDroppedRanges(const TableView& view, const Alteration& change, ChangeSet& changes) {
  // A range that is dropped and added again starts empty.
  ARROW_ASSIGN_OR_RAISE(const auto remaining, AlterDefinition(view.definition(), {.drop_ranges = change.drop_ranges}));
  const std::vector<Tablets::Range>& kept = remaining->tablets.ranges;
  for (size_t i = 0; i < view.snapshot->segments.size(); ++i) {
    const Segment& segment = view.snapshot->segments[i];
    const std::string& range = segment.file->place.range;
    if (std::ranges::find(kept, range, &Tablets::Range::name) != kept.end()) continue;
    roaring::Roaring dead;
    if (range.empty()) {
      ARROW_ASSIGN_OR_RAISE(const roaring::Roaring* earlier, DeadBitmap(segment));
      dead = *earlier;
      ARROW_RETURN_NOT_OK(AddRowsInDroppedRanges(view, *segment.file, *remaining, dead));
    } else {
      dead.addRange(0, segment.file->rows);
    }
    auto rows = std::make_shared<const DeadRows>(std::move(dead));
    changes.counts.deleted += rows->count - segment.dead_rows();
    if (rows->count > segment.dead_rows()) changes.deaths.push_back({i, std::move(rows)});
  }
  return Status::OK();
}

Result<DefinitionPtr> ChangeColumns(const Format& format, const DefinitionPtr& table,
                                    std::span<const SchemaChange> changes) {
  if (changes.empty()) return table;
  // Each change meets the rules as the one before it has left them.
  DefinitionPtr changed = table;
  for (std::span<const SchemaChange> rest = changes; !rest.empty();) {
    const size_t count = changed->rules ? 1 : rest.size();
    ARROW_RETURN_NOT_OK(CheckRulesAllow(*changed, rest.front()));
    ARROW_ASSIGN_OR_RAISE(changed, format.ChangeSchema(*changed, rest.first(count)));
    rest = rest.subspan(count);
  }
  // Another engine's defaults stay, whether or not Lechwe can apply them.
  for (const auto& [column, sql] : changed->physical->defaults) {
    if (std::ranges::find(changes, sql, &SchemaChange::text) != changes.end())
      ARROW_RETURN_NOT_OK(EvaluateDefault(*changed, column, sql));
  }
  return changed;
}

// Reads the rows as the altered table will have them, since the checks may name columns that it adds or renames.
Status VerifyNewChecks(const TableView& view, const ChangeSet& changes,
                       const std::map<std::string, std::string>& added) {
  TableDefinition table = *changes.definition;
  RuleTexts texts;
  for (const auto& [name, sql] : added) texts.checks.insert(*table.rules->checks.find(FoldCase(name)));
  table.rules = MakeRowRules(table, std::move(texts));
  ARROW_ASSIGN_OR_RAISE(const RuleSet* rules, RuleSet::Of(table));

  const auto snapshot = std::make_shared<Snapshot>(*view.snapshot);
  for (const ChangeSet::Deaths& deaths : changes.deaths) snapshot->segments[deaths.segment].dead = deaths.dead;
  std::erase_if(snapshot->segments, [](const Segment& segment) { return segment.live_rows() == 0; });
  ARROW_ASSIGN_OR_RAISE(const Recast recast, Recast::Of(view.definition(), table));
  for (Segment& segment : snapshot->segments) segment.file = recast.File(segment.file);
  snapshot->definition = changes.definition;
  ScanOptions options;
  for (const int column : rules->columns()) options.columns.push_back(table.schema->field(column)->name());
  ARROW_ASSIGN_OR_RAISE(const auto scan, ScanRows(std::make_shared<const TableView>(view.storage, snapshot), options));
  while (true) {
    ARROW_ASSIGN_OR_RAISE(const auto batch, scan->Next());
    if (!batch) return Status::OK();
    ConformedBatch rows = NoColumns(table, batch->num_rows());
    for (int i = 0; const int column : rules->columns()) rows.columns[column] = batch->column(i++);
    ARROW_RETURN_NOT_OK(rules->Apply(table, rows, [](int64_t) { return "a stored row"; }));
  }
}

bool SameDefinition(const TableDefinition& a, const TableDefinition& b) {
  return a.properties == b.properties && a.physical->text == b.physical->text;
}

}  // namespace

Result<int64_t> AlterTable(LiveTable& table, const Alteration& change) {
  TableState& state = table.state();
  ARROW_ASSIGN_OR_RAISE(const CommitTurn turn, AwaitCommitTurn(table));
  while (true) {
    ARROW_ASSIGN_OR_RAISE(const ViewPtr newest, state.Newest());
    ARROW_RETURN_NOT_OK(newest->snapshot->writable);
    ChangeSet changes{.operation = Operation::kAlter};
    ARROW_ASSIGN_OR_RAISE(DefinitionPtr altered, DropChecks(newest->snapshot->definition, change.drop_checks));
    ARROW_ASSIGN_OR_RAISE(altered, ChangeColumns(state.format(), altered, change.columns));
    ARROW_ASSIGN_OR_RAISE(altered, AlterDefinition(*altered, change));
    if (change.mode) ARROW_RETURN_NOT_OK(state.format().WithMode(*altered, *change.mode, change.set).Value(&altered));
    ARROW_ASSIGN_OR_RAISE(changes.definition, AddChecks(altered, change.add_checks));
    if (!change.drop_ranges.empty()) ARROW_RETURN_NOT_OK(DeleteDroppedRanges(*newest, change, changes));
    if (!change.add_checks.empty()) ARROW_RETURN_NOT_OK(VerifyNewChecks(*newest, changes, change.add_checks));
    if (changes.deaths.empty() && SameDefinition(*changes.definition, newest->definition())) {
      return static_cast<int64_t>(newest->snapshot->version);
    }
    ARROW_ASSIGN_OR_RAISE(const ViewPtr committed, NewSegments(state, newest).TryCommit(*newest, std::move(changes)));
    if (committed) return static_cast<int64_t>(committed->snapshot->version);
  }
}

}  // namespace lechwe
