#include <fmt/format.h>

#include <iterator>

#include "base/bytes.h"
#include "segment/libparquet.h"
#include "segment/writer.h"
#include "support/random_arrays.h"
#include "table/fixture.h"

namespace lechwe {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::StartsWith;
using testing::UnorderedElementsAre;

std::string ReadFile(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

int64_t SizeOf(const std::string& path) { return static_cast<int64_t>(std::filesystem::file_size(path)); }

// For each kind of index: two data files, a deletion vector and a tombstone, in versions 1 to 3.
class CheckTest : public TableTest, public testing::WithParamInterface<std::string> {
 protected:
  void SetUp() override {
    Create({arrow::field("id", arrow::int64()), arrow::field("ts", arrow::int64()), arrow::field("a", arrow::utf8())},
           {{"id"}, "ts", Settings()});
    Upsert(R"([[1, 5, "kob"], [2, 5, "puku"], [3, 5, null], [4, 5, "topi"]])");
    first_ = *Files(".parquet").begin();
    first_index_ = *Files(".run").begin();
    Upsert(R"([[7, 5, "eland"], [8, 5, "oribi"]])");
    for (const std::string& path : Files(".parquet")) second_ = path == first_ ? second_ : path;
    Delete("id,ts", "[[2, 6]]");
    // Whatever the handle has cached must not stand in for the files.
    Scan();
    Get({1});
    Upsert(R"([[2, 1, "stale"]])");
  }

  static std::map<std::string, std::string> Settings() {
    return {{"lechwe.index", GetParam()}, {"lechwe.autoCompact", "false"}};
  }

  Lines Problems(const CheckOptions& options = {}) {
    Lines lines;
    for (const auto& problem : Must(table_->Check(options)).problems) {
      lines.push_back((problem.repaired ? "repaired: " : "") + problem.message);
    }
    return lines;
  }

  std::string Entry(int64_t version) const { return folder_ / fmt::format("_delta_log/{:020}.json", version); }

  void EditEntry(int64_t version, const std::string& from, const std::string& to) const {
    std::string text = ReadFile(Entry(version));
    std::ofstream(Entry(version)) << text.replace(text.find(from), from.size(), to);
  }

  // As another engine would: in the order given, and without looking for the keys.
  void AppendForeign(const std::string& json) {
    const auto batch = Batch("", json);
    const auto table = Must(DefineTable("other", table_->schema(), {}));
    const auto fetch = [&](int column, int64_t begin, int64_t end) {
      return arrow::ArrayVector{batch->column(column)->Slice(begin, end - begin)};
    };
    const auto out = Must(storage_->Create("foreign.parquet"));
    const auto file = Must(WriteSegment(*out, "foreign.parquet", *table, {batch->num_rows(), 32, fetch}));
    Must(out->Finish());
    const std::string entry = Entry(Version() + 1);
    std::ofstream(entry)
        << fmt::format(
               R"({{"add":{{"path":"foreign.parquet","partitionValues":{{}},"size":{},"modificationTime":1,"dataChange":true}}}})",
               file->bytes)
        << '\n';
  }

  std::string first_;
  std::string second_;
  std::string first_index_;
};

TEST_P(CheckTest, ASoundTableHasNoProblems) {
  const CheckReport report = Must(table_->Check());
  EXPECT_EQ(report.version, Version());
  EXPECT_EQ(report.files, 2);
  EXPECT_EQ(report.rows, 5);
  EXPECT_THAT(Problems(), IsEmpty());
}

TEST_P(CheckTest, NorHasOneWithExtremeValuesOfEveryTypeUnderASmallBudget) {
  const test::BudgetOverride budget(128 << 10);
  test::RandomArrays arrays(3);
  arrow::FieldVector fields{arrow::field("id", arrow::utf8())};
  auto types = test::KeyTypes();
  types.insert(types.end(), {arrow::float32(), arrow::float64(), arrow::list(arrow::utf8())});
  for (const auto& type : types) fields.push_back(arrow::field(fmt::format("c{}", fields.size()), type));
  const auto schema = arrow::schema(fields);
  table_ = Must(Table::Create(folder_ / "wide", schema, {{"id"}, "", Settings()}));
  for (const test::Shape shape : {test::Shape::kNoise, test::Shape::kExtremes, test::Shape::kFewValues}) {
    arrow::ArrayVector columns{arrays.Make(arrow::utf8(), 300, test::Shape::kNoise, 0)};
    for (const auto& type : types) columns.push_back(arrays.Make(type, 300, shape, 0.2));
    Must(table_->Upsert(arrow::RecordBatch::Make(schema, 300, columns)));
  }
  EXPECT_THAT(Problems(), IsEmpty());
}

TEST_P(CheckTest, DamageToAnyPartOfADataFileIsNamed) {
  const std::string sound = ReadFile(first_);
  const int64_t size = std::ssize(sound);
  const int64_t footer = size - 8 - Load<uint32_t>(&sound[size - 8]);
  const auto offset_index = footer - kSealBytes - 3;  // The first row of the last page.
  for (const int64_t offset :
       {int64_t{0}, static_cast<int64_t>(sound.find("puku")), offset_index, footer + 9, size - 1}) {
    test::FlipByte(first_, offset);
    EXPECT_THAT(Problems({.repair = true}), ElementsAre(StartsWith("data file " + first_))) << offset;
    test::FlipByte(first_, offset);
  }
  EXPECT_THAT(Problems(), IsEmpty());
}

TEST_P(CheckTest, OneDamagedFileDoesNotHideTheOthers) {
  const std::string vector = *Files(".bin").begin();
  const std::string tombstones = *Files(".tombstones").begin();
  std::filesystem::resize_file(first_, 100);
  std::filesystem::remove(second_);
  test::FlipByte(vector, SizeOf(vector) - 6);
  test::FlipByte(tombstones, SizeOf(tombstones) - 20);
  test::FlipByte(first_index_, 30);
  EXPECT_THAT(Problems(), UnorderedElementsAre(HasSubstr(first_), HasSubstr(second_ + " is missing"), HasSubstr(vector),
                                               HasSubstr(tombstones), HasSubstr(first_index_)));
  EXPECT_THAT(Problems({.repair = true}),
              testing::Contains(AllOf(StartsWith("index file"), HasSubstr("cannot be rebuilt"))));
}

TEST_P(CheckTest, ALostManifestIsAProblem) {
  const std::string manifest = *Files(".manifest").begin();
  std::filesystem::remove(manifest);
  EXPECT_THAT(Problems({.repair = true}), ElementsAre(StartsWith(manifest + " is missing")));
}

TEST_P(CheckTest, TheLogMustTellTheTruthAboutAFile) {
  const auto expect = [&](const std::string& from, const std::string& to, const std::string& problem) {
    const std::string sound = ReadFile(Entry(2));
    EditEntry(2, from, to);
    Reopen();
    EXPECT_THAT(Problems(), ElementsAre(AllOf(HasSubstr(second_), HasSubstr(problem))));
    std::ofstream(Entry(2)) << sound;
  };
  expect(R"("size":)", R"("size":1)", "bytes, and the table's log says");
  expect(R"(numRecords\":2)", R"(numRecords\":3)", "it has 2 rows");
  expect("eland", "gnu", "'eland' in column 'a', which the statistics in the table's log rule out");
  expect(R"(\"id\":8)", R"(\"id\":7)", "8 in column 'id'");
}

TEST_P(CheckTest, ALogThatNoLongerLoadsIsAProblemAndTheFilesAreStillRead) {
  std::ofstream(Entry(1)) << "{";
  test::FlipByte(second_, SizeOf(second_) - 20);
  EXPECT_THAT(Problems(), ElementsAre(HasSubstr("00001.json"), HasSubstr(second_)));
}

TEST_P(CheckTest, SoIsOneThatHasLostItsEnd) {
  std::filesystem::remove(Entry(Version()));
  EXPECT_THAT(Problems(), ElementsAre(HasSubstr("has changed")));
}

TEST_P(CheckTest, SoIsATableThatCannotBeWrittenTo) {
  EditEntry(0, R"("configuration":{)", R"("configuration":{"delta.constraints.positive":"sqrt(id) > 0",)");
  Reopen();
  EXPECT_THAT(Problems(), ElementsAre(HasSubstr("cannot apply the check 'positive'")));
}

TEST_P(CheckTest, BadIndexFilesAreLeftAloneUnlessRepairIsAskedFor) {
  const auto paths = Files(".run");
  std::filesystem::remove(*paths.begin());
  test::FlipByte(*paths.rbegin(), SizeOf(*paths.rbegin()) - 20);
  Reopen();
  storage_->calls.clear();
  EXPECT_THAT(Problems(),
              UnorderedElementsAre(AllOf(StartsWith("index file " + *paths.begin()), HasSubstr("missing")),
                                   AllOf(StartsWith("index file " + *paths.rbegin()), HasSubstr("checksum"))));
  EXPECT_THAT(storage_->calls, testing::Each(testing::AnyOf("Open", "Read", "Map", "Exists", "List")));

  storage_->before = [](const std::string& call, const std::string&) {
    return call == "Replace" ? Error(ErrorKind::kIo, "read-only") : Status::OK();
  };
  EXPECT_THAT(Problems({.repair = true}), ElementsAre(HasSubstr("cannot be rebuilt: read-only"), StartsWith("index")));
  storage_->before = nullptr;
  EXPECT_THAT(Problems({.repair = true}), ElementsAre(StartsWith("repaired: "), StartsWith("repaired: ")));
  EXPECT_THAT(Problems(), IsEmpty());
}

TEST_P(CheckTest, AKeyWithTwoLiveRowsIsNamedUntilItIsWritten) {
  AppendForeign(R"([[9, 1, "new"], [4, 4, "older"], [2, 9, "was deleted"], [1, 6, "newer"]])");
  EXPECT_THAT(Problems(), UnorderedElementsAre(AllOf(HasSubstr("id = 1 has more"), HasSubstr("foreign.parquet")),
                                               HasSubstr("id = 4 has more")));
  EXPECT_EQ(Files(".run").size(), 2);
  EXPECT_EQ(Get({1}), "1,6,'newer'");
  EXPECT_EQ(Get({4}), "4,5,'topi'");
  EXPECT_EQ(Upsert(R"([[1, 7, "newest"], [4, 0, "stale"]])"), "updated 1, stale 1");
  EXPECT_THAT(Problems(), IsEmpty());
  EXPECT_EQ(Scan({.where = "id in (1, 4)"}), (Lines{"1,7,'newest'", "4,5,'topi'"}));
}

TEST_P(CheckTest, DuplicatesAreFoundInKeysThatOutgrowTheBudgetAndOnlySomeAreListed) {
  std::string rows;
  for (int id = 100; id < 5000; ++id) rows += fmt::format("[{}, 1, null],", id);
  AppendForeign("[" + rows + "[100, 1, null], [2500, 1, null], [4999, 1, null], [7, 1, null]]");
  const test::BudgetOverride budget(64 << 10);
  EXPECT_THAT(Problems(), UnorderedElementsAre(HasSubstr("id = 100 "), HasSubstr("id = 2500 "), HasSubstr("id = 4999 "),
                                               HasSubstr("id = 7 ")));
  const std::string entry = ReadFile(Entry(Version()));
  std::filesystem::copy(folder_ / "foreign.parquet", folder_ / "again.parquet");
  const int64_t next = Version() + 1;
  std::ofstream(Entry(next)) << entry;
  EditEntry(next, "foreign", "again");
  const Lines problems = Problems();
  ASSERT_EQ(problems.size(), 21);
  EXPECT_EQ(problems.back(), "and more keys have several live rows");
}

INSTANTIATE_TEST_SUITE_P(Index, CheckTest, testing::Values("record", "bloom"));

}  // namespace
}  // namespace lechwe
