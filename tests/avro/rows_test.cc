#include "avro/rows.h"

#include <arrow/array/array_nested.h>
#include <arrow/table.h>
#include <arrow/util/decimal.h>
#include <fmt/format.h>

#include "avro/binary.h"
#include "support/random_arrays.h"

namespace lechwe::avro {
namespace {

using namespace std::string_literals;
using arrow::field;
using test::FailsWith;
using test::Must;
using test::Shape;
using BatchPtr = std::shared_ptr<arrow::RecordBatch>;

RowCodec CodecFor(const arrow::FieldVector& fields) { return Must(RowCodec::Make(Must(WriteSchema(fields, "r", "")))); }

RowCodec CodecOf(std::string_view type) {
  return Must(
      RowCodec::Make(fmt::format(R"({{"type":"record","name":"r","fields":[{{"name":"c","type":{}}}]}})", type)));
}

std::vector<std::string> Encode(const RowCodec& codec, const arrow::RecordBatch& rows) {
  Bytes bytes;
  Must(codec.Encode(rows, Framing::kBigEndianLength32, bytes));
  std::vector<std::string> datums;
  for (Reader reader(BytesOf(bytes)); reader.left() != 0;) {
    datums.emplace_back(reader.ReadFixed(__builtin_bswap32(reader.ReadRaw<uint32_t>())));
  }
  return datums;
}

Result<BatchPtr> Decode(const RowCodec& codec, const std::vector<std::string>& datums) {
  // Each in memory of just its size, so that the sanitizer sees a read past the end.
  std::vector<std::vector<char>> copies;
  std::vector<std::string_view> views;
  views.reserve(datums.size());
  for (const std::string& datum : datums) views.push_back(BytesOf(copies.emplace_back(datum.begin(), datum.end())));
  ARROW_ASSIGN_OR_RAISE(const auto table, codec.Decode(views));
  Must(table->ValidateFull());
  return table->CombineChunksToBatch();
}

BatchPtr RandomRows(uint64_t seed, int64_t rows, Shape shape, double null_share) {
  test::RandomArrays random(seed);
  arrow::FieldVector fields;
  arrow::ArrayVector columns;
  for (const auto& type : test::StoredTypes()) {
    if (type->id() == arrow::Type::INT8 || type->id() == arrow::Type::INT16) continue;
    fields.push_back(field(fmt::format("c{}", fields.size()), type, null_share > 0));
    columns.push_back(random.Make(type, rows, shape, null_share));
  }
  return arrow::RecordBatch::Make(arrow::schema(fields), rows, columns);
}

void ExpectSame(const arrow::RecordBatch& found, const arrow::RecordBatch& expected) {
  ASSERT_EQ(found.schema()->ToString(), expected.schema()->ToString());
  const auto options = arrow::EqualOptions().nans_equal(true).signed_zeros_equal(false);
  for (int i = 0; i < found.num_columns(); ++i) {
    EXPECT_TRUE(found.column(i)->Equals(expected.column(i), options)) << expected.column(i)->Diff(*found.column(i));
  }
}

void ExpectRoundTrip(const arrow::RecordBatch& rows) {
  const RowCodec codec = CodecFor(rows.schema()->fields());
  ExpectSame(*Must(Decode(codec, Encode(codec, rows))), rows);
}

void ExpectColumn(std::string_view type, const std::vector<std::string>& datums, std::string_view json) {
  const RowCodec codec = CodecOf(type);
  const auto expected = test::ArrayOf(codec.schema()->field(0)->type(), json);
  EXPECT_EQ(expected->Diff(*Must(Decode(codec, datums))->column(0)), "") << type;
}

TEST(AvroRows, RoundTripsEveryStoredType) {
  uint64_t seed = 0;
  for (const Shape shape : {Shape::kNoise, Shape::kFewValues, Shape::kExtremes}) {
    for (const double null_share : {0.0, 0.3, 1.0}) {
      for (const int64_t rows : {0, 1, 8, 300}) ExpectRoundTrip(*RandomRows(++seed, rows, shape, null_share));
    }
  }
}

TEST(AvroRows, RoundTripsManyRowsInOrder) {
  constexpr int64_t kRows = 70'000;
  const auto text = test::RandomArrays(1).Make(arrow::utf8(), kRows, Shape::kNoise, 0.1);
  ExpectRoundTrip(*arrow::RecordBatch::Make(arrow::schema({field("c", text->type())}), kRows, {text}));
}

TEST(AvroRows, FillsRequiredFieldsBeneathANull) {
  const auto inner = arrow::struct_({field("s", arrow::utf8(), false), field("l", arrow::int64(), false)});
  const auto rows = test::BatchOf({field("c", arrow::struct_({field("inner", inner, false)}))},
                                  R"([[[["a", 1]]], [null], [[["b", 2]]]])");
  ExpectRoundTrip(*rows);
  ExpectRoundTrip(*rows->Slice(1));
}

TEST(AvroRows, WritesTheBytesOfTheSpecification) {
  const arrow::FieldVector fields = {
      field("a", arrow::int8(), false),    field("b", arrow::int16()),
      field("s", arrow::utf8()),           field("d", arrow::decimal128(5, 2), false),
      field("f", arrow::float32(), false), field("m", arrow::map(arrow::utf8(), arrow::boolean()))};
  const auto rows =
      test::BatchOf(fields, R"([[-64, 64, "foo", "-1.00", 1.0, [["k", true]]], [1, null, null, "2.56", 0, []]])");
  Bytes bytes;
  Must(CodecFor(fields).Encode(*rows, Framing::kNone, bytes));
  EXPECT_EQ(BytesOf(bytes),
            "\x7f\2\x80\1\2\6foo\xff\xff\x9c\0\0\x80\x3f\2\2\2k\2\1\0"
            "\2\0\0\0\1\0\0\0\0\0\2\0"s);
}

TEST(AvroRows, ReadsWhatOnlyOthersWrite) {
  ExpectColumn(R"(["int","null"])", {"\0\5"s, "\2"}, "[-3, null]");
  ExpectColumn(R"(["int"])", {"\0\4"s}, "[2]");
  ExpectColumn(R"("null")", {"", ""}, "[null, null]");
  ExpectColumn(R"({"type":"enum","name":"e","symbols":["A","BC"]})", {"\2", "\0"s}, R"(["BC", "A"])");
  ExpectColumn(R"({"type":"fixed","name":"f","size":2})", {"ab"}, R"(["ab"])");
  ExpectColumn(R"({"type":"fixed","name":"f","size":16,"logicalType":"uuid"})", {"0123456789abcdef"},
               R"(["30313233-3435-3637-3839-616263646566"])");
  ExpectColumn(R"({"type":"long","logicalType":"timestamp-millis"})", {"\3"}, "[-2000]");
  ExpectColumn(R"({"type":"bytes","logicalType":"decimal","precision":4,"scale":1})",
               {"\2\x85", "\4\0\x85"s, '\x28' + std::string(20, '\xff')}, R"(["-12.3", "13.3", "-0.1"])");
  // A block with its size in bytes, and then one without.
  ExpectColumn(R"({"type":"array","items":"int"})", {"\3\4\2\4\2\6\0"s}, "[[1, 2, 3]]");
}

TEST(AvroRows, RefusesValuesOutsideTheirType) {
  const std::string largest = "\xfe" + std::string(8, '\xff') + "\1";
  for (const auto& [type, datum] : std::vector<std::pair<std::string, std::string>>{
           {R"("boolean")", "\2"},
           {R"("int")", largest},
           {R"("long")", std::string(11, '\x80') + '\1'},
           {R"("bytes")", "\1"},
           {R"("bytes")", largest},
           {R"(["null","int"])", "\4\2"},
           {R"({"type":"enum","name":"e","symbols":["A"]})", "\2"},
           {R"({"type":"array","items":"int"})", largest},
           {R"({"type":"long","logicalType":"timestamp-millis"})", largest},
           {R"({"type":"bytes","logicalType":"decimal","precision":2})", "\2\x64"},
           {R"({"type":"bytes","logicalType":"decimal","precision":2})", "\x22\1" + std::string(16, '\0')}}) {
    EXPECT_THAT(Decode(CodecOf(type), {datum}), FailsWith(ErrorKind::kInvalidInput, "row 1, column 'c'")) << type;
  }
  EXPECT_THAT(Decode(CodecOf(R"("int")"), {"\2", "\2\2"}),
              FailsWith(ErrorKind::kInvalidInput, "row 2 has bytes after"));
  // The two halves of one character.
  EXPECT_THAT(Decode(CodecOf(R"("string")"), {"\2\xc3", "\2\xa9"}),
              FailsWith(ErrorKind::kInvalidInput, "column 'c': a string is not valid UTF-8"));
}

TEST(AvroRows, RefusesRowsThatDoNotFitTheSchema) {
  const auto point = [](bool nullable) { return field("p", arrow::struct_({field("x", arrow::int32(), nullable)})); };
  const auto rows = test::BatchOf({point(true)}, "[[[1]], [[null]]]");
  Bytes bytes;
  EXPECT_THAT(CodecFor({point(false)}).Encode(*rows, Framing::kNone, bytes),
              FailsWith(ErrorKind::kInvalidInput, "row 2, column 'p.x': NULL is not allowed"));
  EXPECT_THAT(CodecFor({field("p", arrow::utf8())}).Encode(*rows, Framing::kNone, bytes),
              FailsWith(ErrorKind::kInvalidInput, "column 'p': struct(x int) cannot be written"));
  EXPECT_THAT(CodecFor({}).Encode(*rows, Framing::kNone, bytes), FailsWith(ErrorKind::kInvalidInput, "1 columns"));
  EXPECT_TRUE(bytes.empty());
}

TEST(AvroRows, SurvivesDamage) {
  const BatchPtr rows = RandomRows(7, 6, Shape::kNoise, 0.2);
  const RowCodec codec = CodecFor(rows->schema()->fields());
  std::mt19937_64 random(7);
  for (const std::string& datum : Encode(codec, *rows)) {
    for (size_t size = 0; size < datum.size(); ++size) {
      EXPECT_THAT(Decode(codec, {datum.substr(0, size)}), FailsWith(ErrorKind::kInvalidInput, "row 1"));
    }
    for (int trial = 0; trial < 500; ++trial) {
      std::string changed = datum;
      changed[random() % changed.size()] = static_cast<char>(random());
      const auto read = Decode(codec, {datum, changed});
      EXPECT_TRUE(read.ok() ? (*read)->num_rows() == 2 : Is(read.status(), ErrorKind::kInvalidInput));
    }
  }
}

}  // namespace
}  // namespace lechwe::avro
