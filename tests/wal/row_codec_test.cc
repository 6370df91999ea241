#include "wal/row_codec.h"

#include <arrow/array/array_base.h>

#include "schema/value.h"
#include "support/random_arrays.h"

namespace lechwe {
namespace {

using test::Must;
using test::Shape;

TEST(RowCodecTest, EveryTypeComesBackAsArraysAndAsValues) {
  const auto same = arrow::EqualOptions::Defaults().nans_equal(true).signed_zeros_equal(false);
  test::RandomArrays random(3);
  for (const auto& type : test::StoredTypes()) {
    for (const Shape shape : {Shape::kNoise, Shape::kExtremes}) {
      SCOPED_TRACE(type->ToString());
      const auto values = random.Make(type, 60, shape, 0.2);
      std::vector<Bytes> rows(values->length());
      std::vector<std::string_view> views;
      for (int64_t i = 0; i < values->length(); ++i) {
        AppendCell(rows[i], *values, i);
        AppendCell(rows[i], Must(ValueAt(*values, i)), *type);
        Reserve(rows[i], rows[i].size() + kBitPackedSlack);
        const Value decoded = Must(DecodeCell(TakeCell(views.emplace_back(BytesOf(rows[i]))), type));
        AppendCell(rows[i], decoded, *type);
        Reserve(rows[i], rows[i].size() + kBitPackedSlack);
        views.back() = BytesOf(rows[i]);
      }
      for (const auto& decoded : Must(DecodeRows(views, arrow::FieldVector(3, arrow::field("x", type))))) {
        Must(decoded->ValidateFull());
        EXPECT_TRUE(decoded->Equals(*values, same)) << decoded->Diff(*values);
      }
    }
  }
}

TEST(RowCodecTest, EmptyTextNullAndAbsentAreThreeThings) {
  Bytes row;
  AppendCell(row, Value(""), *arrow::utf8());
  AppendCell(row, Value(), *arrow::utf8());
  AppendAbsentCell(row);
  AppendCell(row, Value(int64_t{-2}), *arrow::int16());
  EXPECT_EQ(BytesOf(row), std::string_view("\x02\x00\x01\x06\xfe\xff\xff\xff", 8));
  std::string_view rest = BytesOf(row);
  EXPECT_EQ(Must(DecodeCell(TakeCell(rest), arrow::utf8())), Value(""));
  EXPECT_TRUE(IsNull(TakeCell(rest)));
  EXPECT_TRUE(IsAbsent(TakeCell(rest)));
}

}  // namespace
}  // namespace lechwe
