#include "avro/schema.h"

#include <arrow/util/decimal.h>
#include <fmt/format.h>

#include "support/random_arrays.h"

namespace lechwe::avro {
namespace {

using arrow::field;
using test::FailsWith;
using test::Must;

std::string RecordOf(std::string_view type) {
  return fmt::format(R"({{"type":"record","name":"row","namespace":"a.b","fields":[{{"name":"c","type":{}}}]}})", type);
}

Result<std::shared_ptr<arrow::Schema>> Fields(std::string_view json) {
  ARROW_ASSIGN_OR_RAISE(const SchemaPtr schema, ParseSchema(json));
  return ToArrow(*schema);
}

std::string Column(std::string_view type) { return Must(Fields(RecordOf(type)))->field(0)->ToString(); }

TEST(AvroSchema, GivesStoredTypes) {
  EXPECT_EQ(Column(R"(["null","long"])"), "c: int64");
  EXPECT_EQ(Column(R"([{"type":"string","avro.java.string":"String"},"null"])"), "c: string");
  EXPECT_EQ(Column(R"(["float"])"), "c: float not null");
  EXPECT_EQ(Column(R"("null")"), "c: null");
  EXPECT_EQ(Column(R"({"type":"int","logicalType":"date"})"), "c: date32[day] not null");
  EXPECT_EQ(Column(R"({"type":"long","logicalType":"timestamp-millis"})"), "c: timestamp[us, tz=UTC] not null");
  EXPECT_EQ(Column(R"({"type":"long","logicalType":"local-timestamp-millis"})"), "c: timestamp[us] not null");
  EXPECT_EQ(Column(R"({"type":"bytes","logicalType":"decimal","precision":5})"), "c: decimal128(5, 0) not null");
  EXPECT_EQ(Column(R"({"type":"string","logicalType":"uuid"})"), "c: string not null");
  EXPECT_EQ(Column(R"({"type":"enum","name":"e","symbols":["A"]})"), "c: string not null");
  EXPECT_EQ(Column(R"({"type":"fixed","name":"f","size":3})"), "c: binary not null");
  EXPECT_EQ(Column(R"({"type":"array","items":"int"})"), "c: list<element: int32 not null> not null");
}

TEST(AvroSchema, IgnoresLogicalTypesThatAreUnknownOrInvalid) {
  EXPECT_EQ(Column(R"({"type":"long","logicalType":"time-micros"})"), "c: int64 not null");
  EXPECT_EQ(Column(R"({"type":"string","logicalType":"date"})"), "c: string not null");
  EXPECT_EQ(Column(R"({"type":"bytes","logicalType":"decimal","precision":2,"scale":3})"), "c: binary not null");
}

TEST(AvroSchema, ResolvesNamesInTheirNamespaces) {
  const SchemaPtr row = Must(ParseSchema(R"({"type":"record","name":"row","namespace":"a","fields":[
    {"name":"near","type":{"type":"fixed","name":"f","size":1}},
    {"name":"far","type":{"type":"record","name":"b.inner","namespace":"ignored","fields":[
      {"name":"own","type":{"type":"fixed","name":"f","size":2}},
      {"name":"short","type":"f"},
      {"name":"full","type":{"type":"a.f"}}]}},
    {"name":"again","type":"f"}]})"));
  const Schema& inner = *row->children[1];
  EXPECT_EQ(inner.name, "b.inner");
  EXPECT_EQ(inner.children[1]->name, "b.f");
  EXPECT_EQ(inner.children[2]->size, 1);
  EXPECT_EQ(row->children[2], row->children[0]);
}

TEST(AvroSchema, RefusesWhatIsNotASchema) {
  EXPECT_THAT(ParseSchema("{"), FailsWith(ErrorKind::kInvalidInput, "not JSON"));
  for (const auto& [type, problem] : std::vector<std::pair<std::string, std::string>>{
           {"7", "a number is no type"},
           {"{}", "does not say what it is"},
           {"[]", "no branches"},
           {R"([["int"]])", "another union"},
           {R"("decimal")", "no type 'decimal'"},
           {R"({"type":"array"})", "has no 'items'"},
           {R"({"type":"fixed","name":"f","size":-1})", "has no size"},
           {R"({"type":"enum","name":"e","symbols":[]})", "has no symbols"},
           {R"({"type":"record","name":"row","fields":[]})", "'a.b.row' is defined twice"},
           {R"({"type":"record","name":"r","fields":[3]})", "has no name"},
           {R"({"type":"record","name":"r","fields":[{"name":"x","type":"int"},{"name":"x"}]})", "two fields 'x'"}}) {
    EXPECT_THAT(ParseSchema(RecordOf(type)), FailsWith(ErrorKind::kInvalidInput, problem));
  }
}

TEST(AvroSchema, NamesTheColumnThatHasNoStoredType) {
  for (const auto& [type, problem] : std::vector<std::pair<std::string, std::string>>{
           {R"({"type":"record","name":"r","fields":[{"name":"x","type":["int","string"]}]})", "'c.x': a table cannot"},
           {R"({"type":"record","name":"r","fields":[]})", "'c': a table cannot store a record with no fields"},
           {R"({"type":"bytes","logicalType":"decimal","precision":39})", "'c': a decimal may have at most 38"},
           {R"({"type":"array","items":"null"})", "'c': the Avro schema has an array whose items can hold nothing"},
           {R"(["null","row"])", "'c': the Avro schema has a type that contains itself"}}) {
    EXPECT_THAT(Fields(RecordOf(type)), FailsWith(ErrorKind::kUnsupported, problem));
  }
}

// Records r1 to r`count`, each with `width` fields of the one before.
std::string Tower(int count, int width) {
  std::string types = R"({"type":"fixed","name":"r0","size":1})";
  for (int level = 1; level <= count; ++level) {
    types += fmt::format(R"(,{{"type":"record","name":"r{}","fields":[)", level);
    for (int i = 0; i < width; ++i)
      types += fmt::format(R"({}{{"name":"f{}","type":"r{}"}})", i ? "," : "", i, level - 1);
    types += "]}";
  }
  return "[" + types + "]";
}

TEST(AvroSchema, LimitsDepthAndSize) {
  std::string deep;
  for (int level = 0; level < 100'000; ++level) deep += R"({"type":"array","items":)";
  deep += R"("int")" + std::string(100'000, '}');
  EXPECT_THAT(ParseSchema(deep), FailsWith(ErrorKind::kUnsupported, "nested more than"));
  EXPECT_THAT(ParseSchema(Tower(100, 1)), FailsWith(ErrorKind::kUnsupported, "nested more than"));
  EXPECT_THAT(ParseSchema(Tower(60, 2)), FailsWith(ErrorKind::kUnsupported, "too large"));
  EXPECT_TRUE(ParseSchema(Tower(8, 2)).ok());
}

TEST(AvroSchema, WritesWhatSparkDoes) {
  const auto inner = arrow::struct_({field("d", arrow::decimal128(10, 2), false)});
  EXPECT_EQ(Must(WriteSchema({field("id", arrow::int16(), false), field("s", inner)}, "t_record", "hoodie.t")),
            R"({"type":"record","name":"t_record","namespace":"hoodie.t","fields":[{"name":"id","type":"int"},)"
            R"({"name":"s","type":["null",{"type":"record","name":"s","namespace":"hoodie.t.t_record","fields":[)"
            R"({"name":"d","type":{"type":"fixed","name":"fixed","namespace":"hoodie.t.t_record.s.d","size":5,)"
            R"("logicalType":"decimal","precision":10,"scale":2}}]}],"default":null}]})");
}

TEST(AvroSchema, ReadsBackEveryStoredType) {
  arrow::FieldVector fields;
  for (const auto& type : test::StoredTypes()) {
    if (type->id() == arrow::Type::INT8 || type->id() == arrow::Type::INT16) continue;
    for (const bool nullable : {false, true})
      fields.push_back(field(fmt::format("c{}", fields.size()), type, nullable));
  }
  EXPECT_EQ(Must(Fields(Must(WriteSchema(fields, "row", ""))))->ToString(), arrow::schema(fields)->ToString());
}

TEST(AvroSchema, NamesTheColumnThatItCannotWrite) {
  const auto write = [](const std::string& name, const std::shared_ptr<arrow::DataType>& type) {
    return WriteSchema({field("outer", arrow::list(arrow::struct_({field(name, type)})))}, "row", "");
  };
  for (const std::string name : {"a b", "1st", "é", "a-b", ""}) {
    EXPECT_THAT(write(name, arrow::int32()), FailsWith(ErrorKind::kInvalidInput, "column 'outer." + name + "'"));
  }
  EXPECT_THAT(write("m", arrow::map(arrow::int32(), arrow::utf8())),
              FailsWith(ErrorKind::kUnsupported, "column 'outer.m': the keys of a map in Avro are strings"));
  EXPECT_THAT(write("n", arrow::null()), FailsWith(ErrorKind::kUnsupported, "column 'outer.n'"));
  EXPECT_THAT(WriteSchema({}, "row", "a..b"), FailsWith(ErrorKind::kInvalidInput, "'a..b.row'"));
}

}  // namespace
}  // namespace lechwe::avro
