#include "table/write/replay_input.h"

#include <arrow/array/array_nested.h>
#include <arrow/array/array_primitive.h>
#include <arrow/array/builder_binary.h>
#include <arrow/array/util.h>
#include <arrow/record_batch.h>
#include <arrow/util/bitmap_ops.h>

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "schema/names.h"
#include "schema/physical.h"
#include "segment/field_match.h"

namespace lechwe {
namespace {

using ArrayPtr = std::shared_ptr<arrow::Array>;

struct Fields {
  Fields Within(int i) const { return {named[i]->type()->fields(), physical[i]->type()->fields()}; }

  const arrow::FieldVector& named;
  const arrow::FieldVector& physical;
};

// Where the values of a field go.
struct Route {
  std::string name;  // If the field has gone, its dotted path.
  bool gone = false;
  std::vector<Route> children;  // Empty if its own fields, if any, keep their names.
};

std::vector<Route> FindRoutes(Fields given, const arrow::FieldVector& at_start, Fields now, const std::string& parent) {
  const std::vector<int> old_places = FindSameFields(given.physical, at_start);
  const std::vector<int> places = FindSameFields(given.physical, now.physical);
  std::vector<Route> routes;
  for (int i = 0; i < std::ssize(places); ++i) {
    const arrow::Field& field = *given.named[i];
    if (old_places[i] < 0) {
      routes.push_back({field.name()});
    } else if (places[i] < 0) {
      routes.push_back({parent + field.name(), /*gone=*/true});
    } else {
      Route& route = routes.emplace_back(now.named[places[i]]->name());
      if (field.type()->id() != now.named[places[i]]->type()->id()) continue;  // Conforming decides.
      route.children = FindRoutes(given.Within(i), at_start[old_places[i]]->type()->fields(), now.Within(places[i]),
                                  parent + field.name() + ".");
    }
  }
  return routes;
}

bool AnyHasGone(const std::vector<Route>& routes) {
  return std::ranges::any_of(routes, [](const Route& route) { return route.gone || AnyHasGone(route.children); });
}

Result<bool> WasRestoredBetween(Format& format, Version start, Version newest) {
  // The history starts at the newest commit, and more may have come.
  for (size_t most = static_cast<size_t>(newest) - static_cast<size_t>(start) + 1;; most *= 2) {
    ARROW_ASSIGN_OR_RAISE(const std::vector<CommitRecord> commits, format.History(most));
    if (commits.size() == most && commits.back().version > start) continue;
    return std::ranges::any_of(commits, [&](const CommitRecord& commit) {
      return commit.restores && start < commit.version && commit.version <= newest;
    });
  }
}

class Replay final : public RowSource {
 public:
  Replay(std::span<const ChunkLoader> input, std::vector<Route> routes, bool restored)
      : input_(input), routes_(std::move(routes)), restored_(restored) {}

  Result<std::optional<InputBatch>> Next() override {
    while (!chunk_ || next_ == chunk_->size()) {
      if (input_.empty()) return std::nullopt;
      ARROW_ASSIGN_OR_RAISE(chunk_, input_.front()(nullptr));
      input_ = input_.subspan(1);
      next_ = 0;
    }
    const KeyedBatch& batch = (*chunk_)[next_++];
    InputBatch out{.origin = batch.ordinals ? Origin{"the input, once sorted"} : batch.rows.origin};
    arrow::FieldVector fields;
    arrow::ArrayVector columns;
    const auto add = [&](const std::string& name, const ArrayPtr& values,
                         const std::shared_ptr<arrow::BooleanArray>& absent) {
      fields.push_back(arrow::field(name, values->type()));
      columns.push_back(values);
      out.absent.push_back(absent);
    };
    for (size_t column = 0; column < routes_.size(); ++column) {
      if (!batch.rows.columns[column]) continue;
      ARROW_ASSIGN_OR_RAISE(const ArrayPtr values, Follow(routes_[column], batch.rows.columns[column]));
      if (values) add(routes_[column].name, values, batch.rows.absent[column]);
    }
    if (batch.rows.deletes) {
      arrow::StringBuilder ops;
      for (int64_t row = 0; row < batch.rows.rows; ++row)
        ARROW_RETURN_NOT_OK(ops.Append(batch.rows.deletes->Value(row) ? "d" : "u"));
      ARROW_ASSIGN_OR_RAISE(const auto array, ops.Finish());
      add(kReplayedOpColumn, array, nullptr);
    }
    out.rows = arrow::RecordBatch::Make(arrow::schema(std::move(fields)), batch.rows.rows, std::move(columns));
    return out;
  }

 private:
  // Null if the field has gone.
  Result<ArrayPtr> Follow(const Route& route, const ArrayPtr& values) const {
    if (route.gone && restored_ && values->null_count() < values->length()) {
      return InvalidInput("a restore removed column {} during the write, which has values for it; nothing was written",
                          Quote(route.name));
    }
    if (route.children.empty()) return route.gone ? nullptr : values;

    const bool is_struct = values->type_id() == arrow::Type::STRUCT;
    arrow::FieldVector fields;
    arrow::ArrayVector children;
    for (int i = 0; i < std::ssize(route.children); ++i) {
      // A field of a NULL struct holds no value.
      ARROW_ASSIGN_OR_RAISE(ArrayPtr child, is_struct
                                                ? static_cast<const arrow::StructArray&>(*values).GetFlattenedField(i)
                                                : static_cast<const arrow::ListArray&>(*values).values());
      ARROW_ASSIGN_OR_RAISE(child, Follow(route.children[i], child));
      if (!child) continue;
      fields.push_back(arrow::field(route.children[i].name, child->type(), values->type()->field(i)->nullable()));
      children.push_back(std::move(child));
    }
    const auto data = values->data()->Copy();
    data->type = WithFields(*values->type(), std::move(fields));
    data->child_data.clear();
    for (const ArrayPtr& child : children) data->child_data.push_back(child->data());
    if (is_struct && data->offset > 0) {  // Its fields now start at its first row.
      if (data->buffers[0]) {
        ARROW_ASSIGN_OR_RAISE(data->buffers[0],
                              arrow::internal::CopyBitmap(arrow::default_memory_pool(), values->null_bitmap_data(),
                                                          data->offset, data->length));
      }
      data->offset = 0;
    }
    return arrow::MakeArray(data);
  }

  std::span<const ChunkLoader> input_;
  std::vector<Route> routes_;
  bool restored_;
  std::shared_ptr<const Chunk> chunk_;
  size_t next_ = 0;
};

}  // namespace

Result<std::unique_ptr<RowSource>> ReplayInput(std::span<const ChunkLoader> input, const TableDefinition& table,
                                               Format& format, const Snapshot& start, const Snapshot& newest) {
  const TableDefinition& now = *newest.definition;
  std::vector<Route> routes =
      FindRoutes({table.schema->fields(), FileSchema(table).fields()}, FileSchema(*start.definition).fields(),
                 {now.schema->fields(), FileSchema(now).fields()}, "");
  bool restored = false;
  if (AnyHasGone(routes))
    ARROW_RETURN_NOT_OK(WasRestoredBetween(format, start.version, newest.version).Value(&restored));
  return std::make_unique<Replay>(input, std::move(routes), restored);
}

}  // namespace lechwe
