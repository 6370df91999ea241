#include "table/write/new_columns.h"

#include <arrow/record_batch.h>
#include <arrow/type.h>
#include <arrow/type_traits.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <utility>

#include "base/limits.h"
#include "schema/names.h"
#include "schema/types.h"
#include "table/write/checks.h"
#include "table/write/spool.h"

namespace lechwe {
namespace {

using Path = std::vector<std::string>;
using TypePtr = std::shared_ptr<arrow::DataType>;

const char* StepInto(const arrow::DataType& type, int child) {
  return type.id() != arrow::Type::MAP ? "element" : child == 0 ? "key" : "value";
}

// The types of a list's elements, or of a map's keys and values.
arrow::DataTypeVector PartsOf(const arrow::DataType& type) {
  if (type.id() == arrow::Type::MAP)
    return {type.field(0)->type()->field(0)->type(), type.field(0)->type()->field(1)->type()};
  if (arrow::is_list_like(type.id()) || arrow::is_list_view(type.id())) return {type.field(0)->type()};
  return {};
}

// Whether the values say what type they have. Those of a column that holds only NULL, or only empty lists, do not.
bool IsKnown(const arrow::DataType& type) {
  if (type.id() == arrow::Type::STRUCT)
    return std::ranges::any_of(type.fields(), [](const auto& field) { return IsKnown(*field->type()); });
  return type.id() != arrow::Type::NA &&
         std::ranges::all_of(type.fields(), [](const auto& field) { return IsKnown(*field->type()); });
}

// What the input has had so far that the table lacks.
class Additions {
 public:
  Status Compare(const arrow::FieldVector& given, const arrow::FieldVector& known, Path& path) {
    for (const auto& field : given) {
      const auto match =
          std::ranges::find_if(known, [&](const auto& other) { return SameName(other->name(), field->name()); });
      path.push_back(field->name());
      ARROW_RETURN_NOT_OK(match == known.end() ? Add(path, field->type())
                                               : Compare(*field->type(), *(*match)->type(), path));
      path.pop_back();
    }
    return Status::OK();
  }

  Result<std::vector<SchemaChange>> Finish() && {
    for (const SchemaChange& change : changes_) {
      if (IsKnown(*change.type)) continue;
      return InvalidInput("new column {} has no value that tells its type; add it with `alter`",
                          Quote(fmt::to_string(fmt::join(change.path, "."))));
    }
    return std::move(changes_);
  }

 private:
  Status Compare(const arrow::DataType& given, const arrow::DataType& known, Path& path) {
    if (given.id() == arrow::Type::STRUCT && known.id() == arrow::Type::STRUCT)
      return Compare(given.fields(), known.fields(), path);
    const arrow::DataTypeVector parts = PartsOf(given);
    const arrow::DataTypeVector known_parts = PartsOf(known);
    for (int i = 0; parts.size() == known_parts.size() && i < std::ssize(parts); ++i) {
      path.emplace_back(StepInto(known, i));
      ARROW_RETURN_NOT_OK(Compare(*parts[i], *known_parts[i], path));
      path.pop_back();
    }
    return Status::OK();
  }

  Status Add(const Path& path, const TypePtr& type) {
    std::string folded;
    for (const std::string& step : path) folded += FoldCase(step) + '\0';
    const auto [place, added] = places_.try_emplace(std::move(folded), changes_.size());
    if (added) {
      if (std::ssize(changes_) == kMaxColumns)
        return InvalidInput("the input has more than {} new columns", kMaxColumns);
      changes_.push_back({SchemaChange::Kind::kAdd, path, type});
      return Status::OK();
    }
    // Where the two cannot be joined, the first stands, and conforming refuses by its row a value that does not fit.
    TypePtr& earlier = changes_[place->second].type;
    const auto joined =
        arrow::field("", earlier)->MergeWith(arrow::field("", type), arrow::Field::MergeOptions::Permissive());
    if (joined.ok()) earlier = (*joined)->type();
    return Status::OK();
  }

  std::vector<SchemaChange> changes_;
  std::map<std::string, size_t> places_;
};

}  // namespace

Result<SurveyedInput> FindNewColumns(TableState& state, const TableDefinition& table, RowSource& source,
                                     const WriteOptions& options) {
  auto spool = std::make_unique<Spool>(state.storage(), state.format().index_folder(), source.resident());
  Additions additions;
  std::shared_ptr<arrow::Schema> last;
  for (int64_t rows = 0;;) {
    ARROW_ASSIGN_OR_RAISE(std::optional<InputBatch> batch, source.Next());
    if (!batch) break;
    if (!batch->rows) return InvalidInput("a batch of input is null");
    if (const auto& schema = batch->rows->schema(); !last || !last->Equals(*schema)) {
      last = schema;
      arrow::FieldVector fields = schema->fields();
      std::erase_if(fields, [&](const auto& field) {
        return !options.op_column.empty() && SameName(field->name(), options.op_column);
      });
      Path path;
      ARROW_RETURN_NOT_OK(additions.Compare(fields, table.schema->fields(), path));
    }
    ARROW_RETURN_NOT_OK(ReportProgress(options, {rows += batch->rows->num_rows()}));
    ARROW_RETURN_NOT_OK(spool->Add(*std::move(batch)));
  }
  ARROW_ASSIGN_OR_RAISE(std::vector<SchemaChange> changes, std::move(additions).Finish());
  return SurveyedInput{std::move(spool), std::move(changes)};
}

ViewPtr WithColumns(const ViewPtr& view, const std::shared_ptr<const TableDefinition>& wider) {
  const auto snapshot = std::make_shared<Snapshot>(*view->snapshot);
  snapshot->definition = wider;
  for (Segment& segment : snapshot->segments) {
    const Lazy<Statistics>::Loader statistics = [file = segment.file,
                                                 columns = wider->schema->num_fields()]() -> Result<Statistics> {
      ARROW_ASSIGN_OR_RAISE(const Statistics* known, file->statistics.Get());
      Statistics padded = *known;
      padded.columns.resize(columns);
      return padded;
    };
    const auto file = segment.file->CopyWith(statistics);
    file->physical = wider->physical;
    segment.file = file;
  }
  const auto widened = std::make_shared<TableView>(*view);
  widened->snapshot = snapshot;
  widened->original = view;
  return widened;
}

}  // namespace lechwe
