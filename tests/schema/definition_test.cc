#include "schema/definition.h"

#include <arrow/extension/json.h>
#include <arrow/extension/uuid.h>
#include <arrow/util/key_value_metadata.h>

#include "base/limits.h"
#include "schema/types.h"
#include "support/support.h"

namespace lechwe::test {
namespace {

using namespace arrow;  // NOLINT(google-build-using-namespace): the names of types are most of this file.

auto Refused(const char* text) { return FailsWith(ErrorKind::kInvalidInput, text); }

auto Define(const CreateOptions& options) {
  return DefineNewTable(Schema({field("Id", int64()), field("at", timestamp(TimeUnit::NANO, "Europe/Oslo")),
                                field("price", float64()), field("ok", boolean()), field("tags", list(utf8()))}),
                        options);
}

auto DefineWith(FieldVector fields) {
  fields.push_back(field("id", int64()));
  return DefineNewTable(Schema(fields), {.key = {"id"}});
}

auto DefineWithProperty(const std::string& name, const std::string& value) {
  return Define({.key = {"id"}, .properties = {{name, value}}});
}

TEST(StoredType, HoldsEveryValueOfTheArrowType) {
  const std::vector<std::pair<std::shared_ptr<DataType>, std::string>> cases{
      {uint8(), "smallint"},
      {uint16(), "int"},
      {uint32(), "bigint"},
      {uint64(), "decimal(20,0)"},
      {float16(), "float"},
      {decimal32(5, 2), "decimal(5,2)"},
      {decimal256(38, 2), "decimal(38,2)"},
      {decimal128(3, -2), "decimal(5,0)"},
      {decimal128(3, 5), "decimal(5,5)"},
      {large_utf8(), "string"},
      {binary_view(), "binary"},
      {fixed_size_binary(4), "binary"},
      {date64(), "date"},
      {timestamp(TimeUnit::SECOND), "timestamp"},
      {timestamp(TimeUnit::NANO, "+02:00"), "timestamptz"},
      {dictionary(int8(), utf8_view()), "string"},
      {run_end_encoded(int16(), uint8()), "smallint"},
      {extension::uuid(), "string"},
      {extension::json(), "string"},
      {fixed_size_list(large_list(uint8()), 2), "smallint[][]"},
      {map(large_utf8(), struct_({field("a", date64())})), "map(string, struct(a date))"},
  };
  for (const auto& [type, name] : cases) EXPECT_EQ(TypeName(*Must(StoredType(type))), name);
}

TEST(StoredType, IsRefusedWithARemedyWhereDeltaHasNone) {
  EXPECT_THAT(StoredType(time64(TimeUnit::MICRO)), Refused("since midnight"));
  EXPECT_THAT(StoredType(duration(TimeUnit::SECOND)), Refused("integer count"));
  EXPECT_THAT(StoredType(month_interval()), Refused("struct of its parts"));
  EXPECT_THAT(StoredType(sparse_union({field("a", int8())})), Refused("field for each member"));
  EXPECT_THAT(StoredType(list(null())), Refused("type of its own"));
  EXPECT_THAT(StoredType(decimal256(39, 0)), Refused("38 digits"));
  EXPECT_THAT(DefineWith({field("s", struct_({field("t", time32(TimeUnit::SECOND))}))}),
              Refused("column 's': field 't'"));
}

TEST(NewTable, RecordsItsKeyAndOrderColumnAndMakesThemNotNull) {
  const auto table = Must(Define({.key = {"ok", "id"}, .order_by = "AT"}));
  EXPECT_EQ(table->properties, (Properties{{"lechwe.key", "ok,Id"}, {"lechwe.log", "true"}, {"lechwe.orderBy", "at"}}));
  EXPECT_FALSE(table->schema->field(0)->nullable());
  EXPECT_FALSE(table->schema->field(1)->nullable());
  EXPECT_TRUE(table->schema->field(2)->nullable());

  const auto reopened = Must(DefineTable(table->id, table->schema, table->properties));
  EXPECT_EQ(reopened->key, (std::vector{3, 0}));
  EXPECT_EQ(reopened->order, 1);
}

TEST(NewTable, NeedsAUsableKeyAndOrderColumn) {
  EXPECT_THAT(Define({.buckets = 2}), Refused("needs a key"));
  EXPECT_THAT(Define({.key = {"nope"}}), Refused("no column 'nope'; its columns are Id, at, price"));
  EXPECT_THAT(Define({.key = {"price"}}), Refused("'price' is double"));
  EXPECT_THAT(Define({.key = {"tags"}}), Refused("'tags' is string[]"));
  EXPECT_THAT(Define({.key = {"id", "ID"}}), Refused("twice"));
  EXPECT_THAT(Define({.key = {"id"}, .order_by = "id"}), Refused("part of the key"));
  EXPECT_THAT(Define({.key = {"id"}, .order_by = "ok"}), Refused("'ok' is boolean"));
  EXPECT_EQ(Must(Define({.key = {"id"}, .order_by = "price"}))->order, 2);
}

TEST(NewTable, TakesTheKeyFromAPropertyUnlessTheyDisagree) {
  EXPECT_EQ(Must(Define({.properties = {{"lechwe.key", "id, ok"}}}))->key, (std::vector{0, 3}));
  EXPECT_EQ(Must(DefineWithProperty("lechwe.key", "ID"))->key, std::vector{0});
  EXPECT_THAT(DefineWithProperty("lechwe.key", "ok"), Refused("contradicts"));
}

TEST(NewTable, RefusesNamesThatOtherEnginesCannotRead) {
  EXPECT_THAT(DefineWith({field("ID", utf8())}), Refused("'ID' and 'id'"));
  EXPECT_THAT(DefineWith({field("s", list(struct_({field("a", utf8()), field("A", utf8())})))}),
              Refused("'s.element.a' and 's.element.A'"));
  EXPECT_THAT(DefineWith({field("", utf8())}), Refused("no name"));
  EXPECT_THAT(DefineWith({field("\xff", utf8())}), Refused("UTF-8"));
  for (const char* name : {"a b", "a\tb", "a\nb", "a,b", "a;b", "a{", "a}", "a(", "a)", "a=b"}) {
    EXPECT_THAT(DefineWith({field(name, utf8())}), Refused("rename"));
  }
  EXPECT_THAT(DefineWith({field("s", struct_(FieldVector{}))}), Refused("at least one field"));
}

TEST(NewTable, StaysWithinTheLimits) {
  auto deep = int8();
  for (int i = 0; i < kMaxNesting; ++i) deep = list(deep);
  EXPECT_TRUE(DefineWith({field("deep", deep)}).ok());
  EXPECT_THAT(DefineWith({field("deep", list(deep))}), Refused("nested at most"));
  FieldVector wide;
  for (int i = 0; i < kMaxColumns; ++i) wide.push_back(field("c" + std::to_string(i), int8()));
  EXPECT_THAT(DefineWith(wide), Refused("the limit is"));
}

TEST(NewTable, DropsFieldMetadata) {
  const auto tagged = field("a", utf8(), true, key_value_metadata({"k"}, {"v"}));
  const auto table = Must(DefineWith({tagged, field("s", struct_({tagged}))}));
  EXPECT_FALSE(table->schema->field(0)->HasMetadata());
  EXPECT_FALSE(table->schema->field(1)->type()->field(0)->HasMetadata());
}

TEST(Storage, AColumnsOwnSettingOverridesTheTables) {
  const auto table = Must(Define({.key = {"id"},
                                  .properties = {{"delta.parquet.compression.codec", "SNAPPY"},
                                                 {"lechwe.codec.price", "zstd"},
                                                 {"lechwe.encoding.PRICE", "byte_stream_split"}}}));
  EXPECT_EQ(table->storage[0].codec, Codec::kSnappy);
  EXPECT_EQ(table->storage[0].encoding, Encoding::kAuto);
  EXPECT_EQ(table->storage[2].codec, Codec::kZstd);
  EXPECT_EQ(table->storage[2].encoding, Encoding::kByteStreamSplit);
}

TEST(Storage, SettingsThatCannotBeHonouredAreRefusedAtCreation) {
  EXPECT_THAT(DefineWithProperty("lechwe.encoding.price", "delta"), Refused("double has no delta"));
  EXPECT_THAT(DefineWithProperty("lechwe.encoding.id", "byte_stream_split"), Refused("bigint has no"));
  EXPECT_THAT(DefineWithProperty("lechwe.encoding.ok", "dictionary"), Refused("boolean has no"));
  EXPECT_THAT(DefineWithProperty("lechwe.codec.id", "brotli"), Refused("not one of auto, none"));
  EXPECT_THAT(DefineWithProperty("lechwe.codec.nope", "zstd"), Refused("no column 'nope'"));
  EXPECT_THAT(DefineWithProperty("lechwe.orderby", "at"), Refused("no such property"));
  EXPECT_THAT(DefineWithProperty("delta.parquet.compression.codec", "lzo"), Refused("'lzo'"));
}

TEST(Settings, ChooseTheIndexAndWhetherCompactionIsAutomatic) {
  const auto usual = Must(DefineWithProperty("lechwe.key", "id"));
  EXPECT_EQ(usual->index, IndexKind::kRecord);
  EXPECT_TRUE(usual->auto_compact);
  EXPECT_EQ(Must(DefineWithProperty("lechwe.index", "bloom"))->index, IndexKind::kBloom);
  EXPECT_FALSE(Must(DefineWithProperty("lechwe.autoCompact", "false"))->auto_compact);
  EXPECT_THAT(DefineWithProperty("lechwe.index", "btree"), Refused("not one of record, bloom"));
  EXPECT_THAT(DefineWithProperty("lechwe.autoCompact", "1"), Refused("not one of false, true"));
}

TEST(ExistingTable, OpensDespiteUnknownSettingsButNotWithABrokenKey) {
  const auto columns = schema({field("id", int64())});
  const auto table = Must(DefineTable("t", columns, {{"lechwe.codec.gone", "zstd"}, {"lechwe.codec.id", "gzip"}}));
  EXPECT_TRUE(table->key.empty());
  EXPECT_EQ(table->storage[0].codec, Codec::kGzip);
  EXPECT_THAT(DefineTable("t", columns, {{"lechwe.key", "gone"}}), FailsWith(ErrorKind::kCorrupt, "'gone'"));
}

}  // namespace
}  // namespace lechwe::test
