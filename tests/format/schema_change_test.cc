// Schema changes, over real data files.
#include <arrow/array/array_base.h>

#include "format/fixture.h"
#include "schema/physical.h"
#include "segment/reader.h"
#include "segment/writer.h"

namespace lechwe::delta {
namespace {

using arrow::field;
using Kind = SchemaChange::Kind;
using testing::ElementsAre;
using testing::Pair;

class SchemaChangeTest : public DeltaTest {
 protected:
  // Of id, n int, and points: a list of structs of x and y.
  void CreatePoints(const Properties& properties = {}) {
    const auto point = arrow::struct_({field("x", arrow::int16()), field("y", arrow::utf8())});
    Create(properties, {field("n", arrow::int32()), field("points", arrow::list(point))});
    Commit({.added = {FileOf(*head_->definition, R"([[1, 10, [[5, "a"]]]])")}});
  }

  Segment FileOf(const TableDefinition& table, std::string_view json) {
    const auto batch = test::BatchOf(table.schema->fields(), json);
    const std::string path = format_->NewSegmentPath(table, {});
    const auto out = Must(storage_->Create(path));
    const auto fetch = [&](int column, int64_t, int64_t) { return arrow::ArrayVector{batch->column(column)}; };
    const auto file = Must(WriteSegment(*out, path, table, {batch->num_rows(), 8, fetch}));
    Must(out->Finish());
    return {file};
  }

  Result<SnapshotPtr> TryChange(const std::vector<SchemaChange>& changes, Operation operation = Operation::kAlter) {
    ARROW_ASSIGN_OR_RAISE(auto definition, format_->ChangeSchema(*head_->definition, changes));
    return format_->TryCommit(head_, {.operation = operation, .definition = std::move(definition)});
  }
  void Change(const std::vector<SchemaChange>& changes) { head_ = Must(TryChange(changes)); }

  void ExpectRows(size_t segment, std::string_view json) {
    for (const SnapshotPtr& snapshot : {head_, Reopen()}) {
      const auto& schema = snapshot->definition->schema;
      const auto reader = Must(SegmentReader::Open(*storage_, *snapshot->segments[segment].file, schema));
      const auto expected = test::BatchOf(schema->fields(), json);
      for (int column = 0; column < schema->num_fields(); ++column) {
        const auto found = Must(reader->ReadGroup(0, {&column, 1}))[0];
        EXPECT_TRUE(found->Equals(expected->column(column))) << schema->field(column)->name() << found->ToString();
      }
    }
  }
};

TEST_F(SchemaChangeTest, AddingNeedsNoNewFeatureAndMayComeWithRows) {
  CreatePoints();
  const std::vector<SchemaChange> changes = {{Kind::kAdd, {"note"}, arrow::large_utf8()},
                                             {Kind::kAdd, {"Points", "element", "z"}, arrow::boolean()}};
  const auto definition = Must(format_->ChangeSchema(*head_->definition, changes));
  Commit({.added = {FileOf(*definition, R"([[2, 20, [[6, "b", true]], "new"]])")}, .definition = definition});
  EXPECT_THAT(Read(Entry(2)), Not(HasSubstr("protocol")));
  ExpectRows(0, R"([[1, 10, [[5, "a", null]], null]])");
  ExpectRows(1, R"([[2, 20, [[6, "b", true]], "new"]])");
}

TEST_F(SchemaChangeTest, ARenameKeepsTheValuesTheKeyAndTheSettingsOfAColumn) {
  CreatePoints({{"lechwe.codec.n", "zstd"}});
  Change({{Kind::kRename, {"id"}, nullptr, "order id"},
          {Kind::kRename, {"n"}, nullptr, "id"},
          {Kind::kRename, {"points", "element", "x"}, nullptr, "left"}});
  const auto definition = Reopen()->definition;
  EXPECT_THAT(definition->schema->field_names(), ElementsAre("order id", "id", "points"));
  EXPECT_THAT(definition->key, ElementsAre(0));
  EXPECT_EQ(definition->storage[1].codec, Codec::kZstd);
  EXPECT_FALSE(definition->schema->field(0)->HasMetadata());
  ExpectRows(0, R"([[1, 10, [{"left": 5, "y": "a"}]]])");
  EXPECT_TRUE(Must(head_->segments[0].file->statistics.Get())->columns[1].min == Value(int64_t{10}));
  Set({{"owner", "me"}});
  EXPECT_THAT(Reopen()->definition->key, ElementsAre(0));
}

TEST_F(SchemaChangeTest, AColumnThatIsDroppedAndAddedAgainStartsEmpty) {
  for (const char* mode : {"none", "name", "id"}) {
    SCOPED_TRACE(mode);
    DeleteTable();
    CreatePoints({{"delta.columnMapping.mode", mode}, {"lechwe.codec.n", "zstd"}});
    ExpectRows(0, R"([[1, 10, [[5, "a"]]]])");
    Change({{Kind::kDrop, {"n"}}, {Kind::kDrop, {"points", "element", "y"}}});
    Change({{Kind::kAdd, {"n"}, arrow::int32()}, {Kind::kAdd, {"points", "element", "y"}, arrow::utf8()}});
    Commit({.added = {FileOf(*head_->definition, R"([[2, [[6, "b"], null], 20]])")}});
    ExpectRows(0, R"([[1, [[5, null]], null]])");
    ExpectRows(1, R"([[2, [[6, "b"], null], 20]])");
    EXPECT_TRUE(Must(Reopen()->segments[1].file->statistics.Get())->columns[2].max == Value(int64_t{20}));
    EXPECT_EQ(head_->definition->properties.at("delta.columnMapping.maxColumnId"), "7");
    EXPECT_FALSE(head_->definition->properties.contains("lechwe.codec.n"));
  }
}

TEST_F(SchemaChangeTest, WideningIsRecordedAndOldFilesReadAsTheNewType) {
  CreatePoints();
  Change({{Kind::kWiden, {"n"}, arrow::decimal128(12, 2)},
          {Kind::kWiden, {"points", "element", "x"}, arrow::int64()},
          {Kind::kAdd, {"m"}, arrow::map(arrow::utf8(), arrow::list(arrow::float32()))},
          {Kind::kWiden, {"m", "value", "element"}, arrow::float64()}});
  ExpectRows(0, R"([[1, "10.00", [[5, "a"]], null]])");
  EXPECT_THAT(Read(Entry(2)), HasSubstr(R"("readerFeatures":["deletionVectors","typeWidening"])"));
  EXPECT_THAT(head_->definition->physical->text,
              HasSubstr(R"("delta.typeChanges":[{"fromType":"float","toType":"double","fieldPath":"value.element"}])"));
}

TEST_F(SchemaChangeTest, ADefaultIsKeptAsItsText) {
  CreatePoints();
  Change({{Kind::kSetDefault, {"n"}, nullptr, "6 * 7"}});
  EXPECT_THAT(Reopen()->definition->physical->defaults, ElementsAre(Pair(1, "6 * 7")));
  EXPECT_THAT(Read(Entry(2)), HasSubstr("allowColumnDefaults"));
  Change({{Kind::kSetDefault, {"n"}}});
  EXPECT_THAT(Reopen()->definition->physical->defaults, testing::IsEmpty());
}

TEST_F(SchemaChangeTest, WhatCannotBeDoneIsRefusedWithItsCause) {
  CreatePoints();
  const std::vector<std::pair<SchemaChange, std::string>> cases = {
      {{Kind::kDrop, {"id"}}, "cannot drop 'id': it is part of the key"},
      {{Kind::kDrop, {"points", "element"}}, "not a field"},
      {{Kind::kDrop, {"n", "x"}}, "no field 'x'"},
      {{Kind::kAdd, {"N"}, arrow::int8()}, "exists already"},
      {{Kind::kAdd, {"points", "z"}, arrow::int8()}, "only a struct"},
      {{Kind::kAdd, {"a,b"}, arrow::int8()}, "comma"},
      {{Kind::kRename, {"n"}, nullptr, "ID"}, "exists already"},
      {{Kind::kWiden, {"n"}, arrow::float32()}, "int does not widen to float"},
      {{Kind::kWiden, {"points"}, arrow::int64()}, "does not widen"}};
  for (const auto& [change, cause] : cases)
    EXPECT_THAT(TryChange({change}), FailsWith(ErrorKind::kInvalidInput, cause));
  EXPECT_THAT(TrySet({{"delta.columnMapping.mode", "id"}}), FailsWith(ErrorKind::kUnsupported, "from none to name"));
}

TEST_F(SchemaChangeTest, OnlyAnAlterationRaisesTheProtocolOfATableThatOthersMayWrite) {
  CreatePoints({{"lechwe.log", "false"}});
  const SchemaChange zoneless{Kind::kAdd, {"at"}, arrow::timestamp(arrow::TimeUnit::MICRO)};
  EXPECT_THAT(TryChange({zoneless}, Operation::kUpsert), FailsWith(ErrorKind::kUnsupported, "timestampNtz"));
  Change({zoneless});
  EXPECT_THAT(Read(Entry(2)), HasSubstr("timestampNtz"));
}

TEST_F(SchemaChangeTest, AFileThatWasWrittenForOtherColumnsIsNotCommitted) {
  CreatePoints();
  const Segment stale = FileOf(*head_->definition, "[[2, 20, null]]");
  Set({{"delta.columnMapping.mode", "name"}});
  ExpectRows(0, R"([[1, 10, [[5, "a"]]]])");
  EXPECT_THAT(format_->TryCommit(head_, {.added = {stale}}), FailsWith(ErrorKind::kInvalidInput, "changed during"));
}

TEST_F(SchemaChangeTest, AChangeFileHasTheTablesPhysicalColumnsAndTheTypeOfChange) {
  CreatePoints({{"delta.columnMapping.mode", "name"}});
  const TableDefinition changes = WithChangeType(*head_->definition);
  const auto file = FileOf(changes, R"([[1, 10, null, "delete"]])").file;
  const std::string bytes = Read(file->path);
  EXPECT_THAT(bytes, testing::AllOf(HasSubstr("_change_type"), HasSubstr(FileSchema(changes).field(1)->name())));
  EXPECT_TRUE(Must(Must(SegmentReader::Open(*storage_, *file, changes.schema))->ValueAt(3, 0)) == Value("delete"));
}

}  // namespace
}  // namespace lechwe::delta
