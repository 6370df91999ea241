#include "table/cleanup_fixture.h"

namespace lechwe {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using testing::Pair;

class TagsTest : public OfEachKind<CleanupFixture> {};
INSTANTIATE_TEST_SUITE_P(, TagsTest, test::DeltaAndHudi(), test::NameOfKind);

TEST_P(TagsTest, ATagNamesEveryWriteSoFarAndChangesNoMetadata) {
  logs_ = true;
  CreateOrdered();
  Upsert(R"([[1, 1, "a"]])");
  const int64_t version = Must(table_->Tag("end of \"März\""));
  EXPECT_THAT(Must(RowsAt(version)), ElementsAre("1,1,'a'"));
  const TableInfo info = Must(OtherHandle()->Info());
  EXPECT_THAT(info.tags, ElementsAre(Pair("end of \"März\"", version)));
  EXPECT_THAT(info.writers, IsEmpty());
  EXPECT_THAT(Contents(folder_ / CommitPath(info.version)), testing::Not(testing::HasSubstr("metaData")));
}

TEST_P(TagsTest, ANameKeepsItsVersionUntilItIsDeleted) {
  CreateOrdered({{"delta.checkpointInterval", "2"}});
  Upsert(R"([[1, 1, "a"]])");
  Must(table_->Tag("t", 1));
  EXPECT_EQ(Must(table_->Tag("t", 1)), 1);
  EXPECT_EQ(Version(), 2);
  EXPECT_THAT(OtherHandle()->Tag("t", 0), FailsWith(ErrorKind::kAlreadyExists, "'t' already names version 1"));
  Must(table_->DeleteTag("t"));
  EXPECT_THAT(OtherHandle()->DeleteTag("t"), FailsWith(ErrorKind::kNotFound, "has no tag 't'"));
  Upsert(R"([[2, 1, "a"]])");
  EXPECT_THAT(Must(OtherHandle()->Info()).tags, IsEmpty());
  EXPECT_THAT(Contents(folder_ / Checkpoint(4)), testing::Not(testing::HasSubstr("tag.t")));
  Must(table_->Tag("t", 0));
  EXPECT_THAT(Must(OtherHandle()->Info()).tags, ElementsAre(Pair("t", 0)));
}

TEST_P(TagsTest, BadNamesAndVersionsAreRefused) {
  CreateOrdered();
  for (const std::string& name : Lines{"", "a\nb", "\xff", std::string(256, 'x')})
    EXPECT_THAT(table_->Tag(name), FailsWith(ErrorKind::kInvalidInput, "1 to 255 bytes"));
  EXPECT_THAT(table_->Tag("t", 1), FailsWith(ErrorKind::kNotFound, "has no version 1"));
  EXPECT_THAT(table_->Tag("t", -1), FailsWith(ErrorKind::kNotFound, "has no version -1"));
  EXPECT_EQ(Version(), 0);
}

TEST_P(TagsTest, TheirCountIsLimited) {
  CreateOrdered();
  const auto state = Must(TableState::Open(storage_));
  ChangeSet many{.operation = Operation::kTag};
  for (int i = 0; i < 999; ++i) many.tags[std::to_string(i)] = lechwe::Version{0};
  Must(state->format().TryCommit(state->Known()->snapshot, many));
  Must(table_->Tag("last"));
  EXPECT_THAT(table_->Tag("more"), FailsWith(ErrorKind::kInvalidInput, "1000 tags"));
}

TEST_P(TagsTest, AVersionThatIsGoneCannotBeTagged) {
  CreateOrdered();
  Upsert(R"([[1, 1, "a"]])");
  const std::string first_file = *Files(".parquet").begin();
  for (const char* rows : {R"([[1, 2, "b"]])", R"([[1, 3, "c"]])"}) Must(Try(WriteKind::kOverwrite, "", rows));
  std::filesystem::remove(first_file);
  EXPECT_THAT(table_->Tag("t", 1),
              FailsWith(ErrorKind::kNotFound, IsDelta() ? ".parquet has gone" : ".parquet is missing"));
  Must(table_->Vacuum(kAtOnce));
  EXPECT_THAT(table_->Tag("t", 0), FailsWith(ErrorKind::kNotFound, "the oldest is 3"));
  EXPECT_EQ(Must(table_->Tag("t", 3)), 3);
}

}  // namespace
}  // namespace lechwe
