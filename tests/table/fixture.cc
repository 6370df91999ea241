#include "table/fixture.h"

#include <arrow/util/string.h>
#include <fmt/format.h>

#include <algorithm>

#include "schema/value.h"
#include "table/table_state.h"

namespace lechwe {

std::string LineOf(const Row& row) {
  std::string line;
  for (int i = 0; i < std::ssize(row.values); ++i) {
    const auto* text = std::get_if<std::string>(&row.values[i]);
    line += i == 0 ? "" : ",";
    line += text != nullptr ? "'" + *text + "'" : DescribeValue(row.values[i], row.schema->field(i)->type());
  }
  return line;
}

Lines LinesOf(const arrow::Table& table) {
  Must(table.ValidateFull());
  Lines lines;
  for (const auto& batch : Must(arrow::TableBatchReader(table).ToRecordBatches())) {
    for (int64_t i = 0; i < batch->num_rows(); ++i) {
      Row row{batch->schema()};
      for (const auto& column : batch->columns()) row.values.push_back(Must(ValueAt(*column, i)));
      lines.push_back(LineOf(row));
    }
  }
  return lines;
}

Lines LinesOf(const Result<std::shared_ptr<arrow::RecordBatchReader>>& scan) {
  return LinesOf(*Must(Must(scan)->ToTable()));
}

Lines Sorted(Lines lines) {
  std::ranges::sort(lines);
  return lines;
}

std::string CountsOf(const WriteReport& report) {
  std::string counts = report.already_applied ? "already applied" : "";
  const auto add = [&](const std::string& name, int64_t count) {
    if (count != 0) counts += (counts.empty() ? "" : ", ") + name + " " + std::to_string(count);
  };
  add("inserted", report.inserted);
  add("updated", report.updated);
  add("deleted", report.deleted);
  add("stale", report.stale);
  add("missing", report.missing);
  return counts;
}

Result<std::optional<InputBatch>> BatchList::Next() {
  if (before_next) ARROW_RETURN_NOT_OK(before_next(next_));
  if (next_ == batches_.size()) return std::nullopt;
  return batches_[next_++];
}

void TableTest::Create(const arrow::FieldVector& fields, CreateOptions options) {
  if (kind_) options = kind_->Of(std::move(options));
  // So that a vacuum archives the timeline.
  if (!IsDelta()) options.properties.insert({{"hoodie.keep.min.commits", "2"}, {"hoodie.keep.max.commits", "3"}});
  options.properties.try_emplace("lechwe.log", logs_ ? "true" : "false");
  if (logs_) options.properties.try_emplace("lechwe.flushInterval", "1h");
  table_ = std::make_shared<Table>(Must(TableState::Create(storage_, arrow::Schema(fields), options)));
}

void TableTest::CreateEvents(bool ordered, bool auto_compact) {
  Create({arrow::field("id", arrow::int64()), arrow::field("ts", arrow::int64()), arrow::field("a", arrow::utf8()),
          arrow::field("b", arrow::utf8())},
         {{"id"}, ordered ? "ts" : "", auto_compact ? Properties() : Properties{{"lechwe.autoCompact", "false"}}});
}

void TableTest::Reopen() { table_ = std::make_shared<Table>(Must(TableState::Open(storage_))); }

std::shared_ptr<arrow::RecordBatch> TableTest::Batch(const std::string& columns, const std::string& json) const {
  const auto schema = table_->schema();
  Lines names = schema->field_names();
  if (!columns.empty()) {
    const auto parts = arrow::internal::SplitString(columns, ',');
    names.assign(parts.begin(), parts.end());
  }
  arrow::FieldVector fields;
  for (const std::string& name : names) {
    const auto known = schema->GetFieldByName(name);
    fields.push_back(arrow::field(name, known ? known->type() : arrow::utf8()));
  }
  return test::BatchOf(fields, json);
}

std::string TableTest::Get(const std::vector<Value>& key) const {
  const auto row = Must(table_->Get(key));
  return row ? LineOf(*row) : "absent";
}

std::set<std::string> TableTest::Files(const std::string& ending) const {
  std::set<std::string> paths;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(folder_.path())) {
    const std::string path = entry.path();
    if (entry.is_regular_file() && path.ends_with(ending) && !path.ends_with(".lock") && !path.ends_with(".gate") &&
        !path.ends_with("/log/head"))
      paths.insert(path);
  }
  return paths;
}

std::string TableTest::CommitPath(int64_t version) const {
  return IsDelta() ? fmt::format("_delta_log/{:020}.json", version)
                   : fmt::format(".hoodie/.lechwe/commits/{:020}", version);
}

bool TableTest::IsCommitPath(const std::string& path) const {
  return IsDelta() ? path.ends_with(".json") : path.starts_with(".hoodie/.lechwe/commits/");
}

void TableTest::RaceWith(std::function<void(Table&)> write) {
  storage_->locks = false;
  storage_->Watch([this, write = std::move(write)](const std::string& call, const std::string& path) mutable {
    if (call == "PutIfAbsent" && IsCommitPath(path) && write) std::exchange(write, nullptr)(*OtherHandle());
    return Status::OK();
  });
}

}  // namespace lechwe
