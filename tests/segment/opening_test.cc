// Where a reader finds its file, and the columns that are not in it.
#include <arrow/array/array_primitive.h>
#include <parquet/file_reader.h>
#include <parquet/metadata.h>
#include <sys/resource.h>

#include "segment/reader.h"
#include "segment/writer.h"
#include "support/support.h"
#include "support/watched_storage.h"

namespace lechwe {
namespace {

using arrow::field;
using test::ArrayOf;
using test::Must;

class OpeningTest : public testing::Test {
 protected:
  // Of the rows 1, 2 and 3, in every column that is stored.
  std::shared_ptr<SegmentFile> Write(Place place = {}) {
    table_.storage.resize(table_.schema->num_fields());
    const SegmentRows rows{
        3, 8, [](int, int64_t, int64_t) { return arrow::ArrayVector{ArrayOf(arrow::int64(), "[1, 2, 3]")}; },
        std::move(place)};
    const std::string path = Uuid::Random().ToString();
    const auto out = Must(storage_.Create(path));
    auto file = Must(WriteSegment(*out, path, table_, rows));
    Must(out->Finish());
    return file;
  }
  auto Open(const SegmentFile& file) { return Must(SegmentReader::Open(storage_, file, table_.schema)); }

  test::TempFolder folder_;
  test::WatchedStorage storage_{Must(OpenStorage(folder_.path()))};
  TableDefinition table_{.schema = arrow::schema({field("id", arrow::int64())})};
};

TEST_F(OpeningTest, APartitionColumnIsNotStoredAndReadsAsItsValue) {
  const std::vector<std::tuple<std::shared_ptr<arrow::DataType>, Value, std::string>> cases = {
      {arrow::utf8(), std::string("eu"), R"("eu")"},
      {arrow::utf8(), Value(), "null"},
      {arrow::int8(), int64_t{-3}, "-3"},
      {arrow::date32(), int64_t{19'000}, "19000"},
      {arrow::boolean(), true, "true"},
      {arrow::float32(), 0.5, "0.5"},
      {arrow::timestamp(arrow::TimeUnit::MICRO, "UTC"), int64_t{7}, "7"},
      {arrow::decimal128(5, 2), arrow::Decimal128(150), R"("1.50")"}};
  for (const auto& [type, value, json] : cases) {
    SCOPED_TRACE(type->ToString());
    table_ = {.schema = arrow::schema({field("part", type), field("id", arrow::int64())}), .partition = {0}};
    const auto file = Write({.partition = {value}});
    EXPECT_EQ(parquet::ParquetFileReader::OpenFile(folder_ / file->path)->metadata()->num_columns(), 1);

    const auto reader = Open(*file);
    const std::array columns{0, 1};
    const auto two = ArrayOf(type, "[" + json + "," + json + "]");
    const auto selection =
        std::static_pointer_cast<arrow::BooleanArray>(ArrayOf(arrow::boolean(), "[true, false, true]"));
    const arrow::ArrayVector group = Must(reader->ReadGroup(0, columns, selection));
    EXPECT_TRUE(group[0]->Equals(two));
    EXPECT_TRUE(group[1]->Equals(ArrayOf(arrow::int64(), "[1, 3]")));
    EXPECT_TRUE(Must(reader->Take(0, std::array{0U, 2U}))->Equals(two));
    EXPECT_TRUE(Must(reader->ValueAt(0, 1)) == value);
    for (const Statistics& statistics : {reader->GroupStatistics(0, columns), *Must(file->statistics.Get())}) {
      EXPECT_TRUE(statistics.columns[0].min == value && statistics.columns[0].max == value);
      EXPECT_EQ(statistics.columns[0].nulls, json == "null" ? 3 : 0);
      EXPECT_TRUE(statistics.columns[1].max == Value(int64_t{3}));
    }
  }
}

TEST_F(OpeningTest, ACopyOfAPartitionColumnInTheFileIsIgnored) {
  const auto file = Write();
  file->partition_columns = {0};
  file->place.partition = {int64_t{9}};
  EXPECT_TRUE(Must(Open(*file)->ReadGroup(0, std::array{0}))[0]->Equals(ArrayOf(arrow::int64(), "[9, 9, 9]")));
}

TEST_F(OpeningTest, ASegmentInMemoryIsReadWithoutStorage) {
  const auto file = Write();
  file->contents = Must(storage_.Read(file->path));
  storage_.calls.clear();
  EXPECT_TRUE(Must(Open(*file)->ValueAt(0, 2)) == Value(int64_t{3}));
  EXPECT_THAT(storage_.calls, testing::IsEmpty());
}

TEST_F(OpeningTest, FootersStayCachedWhileFilesAreClosedToKeepWithinTheLimit) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");  // A new process, since the limit is read once.
  const auto read_twice = [&] {
    const rlimit limit{64, 64};
    ASSERT_EQ(setrlimit(RLIMIT_NOFILE, &limit), 0);
    std::vector<std::shared_ptr<SegmentFile>> files(100);
    for (auto& file : files) Open(*(file = Write()));
    for (const auto& file : files) {
      test::FlipByte(folder_ / file->path, file->bytes - 1);  // Reading the footer again would fail.
      ASSERT_TRUE(Must(Open(*file)->ValueAt(0, 0)) == Value(int64_t{1}));
    }
    std::filesystem::remove_all(folder_.path());
    std::_Exit(0);
  };
  EXPECT_EXIT(read_twice(), testing::ExitedWithCode(0), "");
}

}  // namespace
}  // namespace lechwe
