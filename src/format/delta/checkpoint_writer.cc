#include <arrow/array/array_nested.h>
#include <arrow/array/builder_binary.h>
#include <arrow/array/builder_nested.h>
#include <arrow/array/builder_primitive.h>
#include <arrow/array/util.h>
#include <arrow/io/memory.h>
#include <arrow/table.h>
#include <arrow/util/key_value_metadata.h>
#include <parquet/arrow/writer.h>
#include <parquet/properties.h>

#include <algorithm>
#include <span>

#include "format/delta/checkpoint.h"
#include "format/delta/parsed_statistics.h"
#include "format/delta/snapshot.h"

namespace lechwe::delta {
namespace {

using TypePtr = std::shared_ptr<arrow::DataType>;

// Keeps the text of a row group far below the 2 GiB that one Arrow array holds.
constexpr size_t kRowGroupActions = 32 << 10;

// Codec<T> gives the Arrow type of T, and appends a T to a builder of that type.
template <typename T>
struct Codec {
  using Traits = arrow::CTypeTraits<T>;
  static TypePtr Type() { return Traits::type_singleton(); }
  static Status Append(const T& value, arrow::ArrayBuilder* builder) {
    return static_cast<typename Traits::BuilderType*>(builder)->Append(value);
  }
};

template <typename T>
struct Codec<std::optional<T>> {
  static TypePtr Type() { return Codec<T>::Type(); }
  static Status Append(const std::optional<T>& value, arrow::ArrayBuilder* builder) {
    return value ? Codec<T>::Append(*value, builder) : builder->AppendNull();
  }
};

template <>
struct Codec<StringList> {
  static TypePtr Type() { return arrow::list(arrow::field("element", arrow::utf8())); }
  static Status Append(const StringList& list, arrow::ArrayBuilder* builder) {
    auto* lists = static_cast<arrow::ListBuilder*>(builder);
    ARROW_RETURN_NOT_OK(lists->Append());
    return static_cast<arrow::StringBuilder*>(lists->value_builder())->AppendValues(list);
  }
};

template <>
struct Codec<StringMap> {
  static TypePtr Type() { return arrow::map(arrow::utf8(), arrow::utf8()); }
  static Status Append(const StringMap& map, arrow::ArrayBuilder* builder) {
    auto* maps = static_cast<arrow::MapBuilder*>(builder);
    ARROW_RETURN_NOT_OK(maps->Append());
    for (const auto& [key, value] : map) {
      ARROW_RETURN_NOT_OK(Codec<std::string>::Append(key, maps->key_builder()));
      ARROW_RETURN_NOT_OK(Codec<std::optional<std::string>>::Append(value, maps->item_builder()));
    }
    return Status::OK();
  }
};

template <Record T>
struct Codec<T> {
  static TypePtr Type() {
    arrow::FieldVector fields;
    AllFields<T>([&]<typename Member>(const Field<T, Member>& field, size_t) {
      fields.push_back(arrow::field(std::string(field.name), Codec<Member>::Type()));
      return true;
    });
    return arrow::struct_(fields);
  }

  static Status Append(const T& record, arrow::ArrayBuilder* builder) {
    auto* structs = static_cast<arrow::StructBuilder*>(builder);
    Status status = structs->Append();
    AllFields<T>([&]<typename Member>(const Field<T, Member>& field, int place) {
      status &= Codec<Member>::Append(record.*field.member, structs->field_builder(place));
      return status.ok();
    });
    return status;
  }
};

template <typename Action>
std::shared_ptr<arrow::Field> ColumnFor() {
  return arrow::field(std::string(Action::kName), Codec<Action>::Type());
}

// Gathers actions, and writes them as row groups.
class CheckpointFile {
 public:
  explicit CheckpointFile(const DeltaSnapshot& snapshot) : snapshot_(snapshot) {}

  Status Open() {
    ARROW_ASSIGN_OR_RAISE(const auto no_adds, Encode<AddFile>({}));
    arrow::FieldVector columns = {ColumnFor<Metadata>(), ColumnFor<Protocol>(), ColumnFor<Transaction>(),
                                  ColumnFor<AddFile>()->WithType(no_adds->type()), ColumnFor<RemoveFile>()};
    if (!snapshot_.table.domains.empty()) columns.push_back(ColumnFor<Domain>());
    if (snapshot_.settings.v2_checkpoints) columns.push_back(ColumnFor<CheckpointMetadata>());
    schema_ = arrow::schema(std::move(columns));

    parquet::WriterProperties::Builder properties;
    properties.compression(arrow::Compression::SNAPPY)->enable_page_checksum()->disable_write_page_index();
    properties.disable_dictionary()->disable_statistics();
    // By its count of NULLs, a reader tells the row groups that it can skip.
    properties.enable_statistics("remove.path")->enable_store_decimal_as_integer();
    // Each change of a deletion vector repeats the first, and each file of a commit the second.
    properties.enable_dictionary("remove.path")->enable_dictionary("remove.deletionVector.pathOrInlineDv");
    ARROW_ASSIGN_OR_RAISE(sink_, arrow::io::BufferOutputStream::Create());
    ARROW_ASSIGN_OR_RAISE(
        writer_, parquet::arrow::FileWriter::Open(*schema_, arrow::default_memory_pool(), sink_, properties.build()));
    return writer_->AddKeyValueMetadata(arrow::key_value_metadata({kOrderedCheckpointKey}, {"true"}));
  }

  template <typename Action>
  Status Add(const std::vector<const Action*>& actions) {
    const int column = schema_->GetFieldIndex(std::string(Action::kName));
    for (size_t begin = 0; begin < actions.size(); begin += kRowGroupActions) {
      if (begin > 0) ARROW_RETURN_NOT_OK(EndRowGroup());
      const size_t count = std::min(kRowGroupActions, actions.size() - begin);
      ARROW_ASSIGN_OR_RAISE(auto array, Encode<Action>(std::span(actions).subspan(begin, count)));
      actions_ += array->length();
      runs_.push_back({column, std::move(array)});
    }
    return Status::OK();
  }

  Status EndRowGroup() {
    if (runs_.empty()) return Status::OK();
    arrow::ChunkedArrayVector columns;
    for (int column = 0; column < schema_->num_fields(); ++column) {
      arrow::ArrayVector chunks;
      for (const Run& run : runs_) {
        chunks.push_back(run.actions);
        if (run.column == column) continue;
        ARROW_ASSIGN_OR_RAISE(chunks.back(),
                              arrow::MakeArrayOfNull(schema_->field(column)->type(), run.actions->length()));
      }
      columns.push_back(std::make_shared<arrow::ChunkedArray>(std::move(chunks)));
    }
    runs_.clear();
    return writer_->WriteTable(*arrow::Table::Make(schema_, std::move(columns)));
  }

  Result<std::shared_ptr<arrow::Buffer>> Finish() {
    ARROW_RETURN_NOT_OK(EndRowGroup());
    ARROW_RETURN_NOT_OK(writer_->Close());
    return sink_->Finish();
  }

  int64_t actions() const { return actions_; }

 private:
  // Rows that all hold one kind of action, and NULL in the other columns.
  struct Run {
    int column;
    std::shared_ptr<arrow::Array> actions;
  };

  template <typename Action>
  Result<std::shared_ptr<arrow::Array>> Encode(std::span<const Action* const> actions) const {
    ARROW_ASSIGN_OR_RAISE(const auto builder, arrow::MakeBuilder(Codec<Action>::Type()));
    for (const Action* action : actions) ARROW_RETURN_NOT_OK(Codec<Action>::Append(*action, builder.get()));
    ARROW_ASSIGN_OR_RAISE(auto array, builder->Finish());
    if constexpr (std::is_same_v<Action, AddFile>) {
      if (snapshot_.settings.statistics_as_struct)
        return WithParsedFields(static_cast<const arrow::StructArray&>(*array), actions);
    }
    return array;
  }

  Result<std::shared_ptr<arrow::Array>> WithParsedFields(const arrow::StructArray& array,
                                                         std::span<const AddFile* const> adds) const {
    std::vector<std::string> names;
    arrow::ArrayVector children;
    for (int i = 0; i < array.num_fields(); ++i) {
      const std::string& name = array.type()->field(i)->name();
      if (name == "stats" && !snapshot_.settings.statistics_as_text) continue;
      names.push_back(name);
      children.push_back(array.field(i));
    }
    const TableDefinition& table = *snapshot_.definition;
    if (!table.partition.empty()) {
      names.emplace_back("partitionValues_parsed");
      ARROW_ASSIGN_OR_RAISE(children.emplace_back(), MakeParsedPartitions(adds, table));
    }
    names.emplace_back(kParsedStatistics);
    ARROW_ASSIGN_OR_RAISE(children.emplace_back(), MakeParsedStatistics(adds, table, snapshot_.indexed_columns));
    return arrow::StructArray::Make(children, names);
  }

  const DeltaSnapshot& snapshot_;
  std::shared_ptr<arrow::Schema> schema_;
  std::shared_ptr<arrow::io::BufferOutputStream> sink_;
  std::unique_ptr<parquet::arrow::FileWriter> writer_;
  std::vector<Run> runs_;
  int64_t actions_ = 0;
};

template <typename Action>
std::vector<const Action*> ValuesOf(const std::map<std::string, Action>& actions) {
  std::vector<const Action*> values;
  values.reserve(actions.size());
  for (const auto& [name, action] : actions) values.push_back(&action);
  return values;
}

Result<CheckpointHint> Write(Storage& storage, const DeltaSnapshot& snapshot, const TableActions& table,
                             const std::vector<AddFilePtr>& files, const std::vector<const RemoveFile*>& removes,
                             bool with_hint) {
  std::vector<const AddFile*> adds;
  adds.reserve(files.size());
  for (const AddFilePtr& add : files) adds.push_back(add.get());
  std::vector<const Transaction*> transactions = ValuesOf(table.transactions);
  std::erase_if(transactions, [](const Transaction* transaction) { return IsDeletedTag(*transaction); });

  const Version version = snapshot.version;
  CheckpointFile file(snapshot);
  ARROW_RETURN_NOT_OK(file.Open());
  if (const CheckpointMetadata mark{Number(version)}; snapshot.settings.v2_checkpoints) {
    ARROW_RETURN_NOT_OK(file.Add<CheckpointMetadata>({&mark}));
  }
  ARROW_RETURN_NOT_OK(file.Add<Metadata>({table.metadata.get()}));
  ARROW_RETURN_NOT_OK(file.Add<Protocol>({table.protocol.get()}));
  ARROW_RETURN_NOT_OK(file.Add(transactions));
  ARROW_RETURN_NOT_OK(file.Add(ValuesOf(table.domains)));
  ARROW_RETURN_NOT_OK(file.Add(adds));
  ARROW_RETURN_NOT_OK(file.EndRowGroup());  // So that opening the table skips the removes.
  ARROW_RETURN_NOT_OK(file.Add(removes));
  ARROW_ASSIGN_OR_RAISE(const auto bytes, file.Finish());

  const CheckpointHint hint{version, bytes->size()};
  ARROW_ASSIGN_OR_RAISE(const bool written, storage.PutIfAbsent(CheckpointPath(version), std::string_view(*bytes)));
  if (written && with_hint) ARROW_RETURN_NOT_OK(WriteHint(storage, hint, file.actions(), std::ssize(adds)));
  return hint;
}

}  // namespace

Result<CheckpointHint> WriteCheckpoint(Storage& storage, const DeltaSnapshot& snapshot, const LogState& state,
                                       int64_t removes_since) {
  LECHWE_CHECK(state.keeps() == Removes::kKeep);
  return Write(storage, snapshot, state.table(), state.LiveFiles(), state.RemovesSince(removes_since), true);
}

Result<CheckpointHint> WriteFirstCheckpoint(Storage& storage, const DeltaSnapshot& snapshot, bool hint) {
  return Write(storage, snapshot, snapshot.table, snapshot.adds, {}, hint);
}

}  // namespace lechwe::delta
