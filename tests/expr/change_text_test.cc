#include "expr/change_text.h"

#include "support/support.h"

namespace lechwe::test {
namespace {

using Kind = SchemaChange::Kind;
using ::testing::ElementsAre;

std::vector<SchemaChange> Parsed(Kind kind, std::string_view text) {
  std::vector<SchemaChange> changes;
  Must(ParseSchemaChange(kind, text, changes));
  return changes;
}

TEST(ChangeText, DotsPartAPathUnlessQuoted) {
  EXPECT_THAT(Parsed(Kind::kDrop, R"(a."b.c ""d""".full name)")[0].path, ElementsAre("a", R"(b.c "d")", "full name"));
}

TEST(ChangeText, ADefaultKeepsItsSpelling) {
  const auto changes = Parsed(Kind::kAdd, R"("by default" struct("default" int) DEFAULT {'default': 1})");
  ASSERT_EQ(changes.size(), 2);
  EXPECT_EQ(changes[0].type->ToString(), "struct<default: int32>");
  EXPECT_THAT(changes[1].path, ElementsAre("by default"));
  EXPECT_EQ(changes[1].text, "{'default': 1}");
  EXPECT_EQ(Parsed(Kind::kSetDefault, R"("a=b"='c=d')")[0].text, "'c=d'");
}

TEST(ChangeText, ANewNameMayRepeatItsParents) {
  EXPECT_EQ(Parsed(Kind::kRename, "s.a=b")[0].text, "b");
  EXPECT_EQ(Parsed(Kind::kRename, "s.a = S.b")[0].text, "b");
  EXPECT_EQ(Parsed(Kind::kRename, R"(a="s.b")")[0].text, "s.b");
}

TEST(ChangeText, RefusesWhatIsMalformed) {
  const std::tuple<Kind, const char*, const char*> cases[] = {
      {Kind::kAdd, "c", "needs a type"},
      {Kind::kAdd, "c intt", "intt"},
      {Kind::kAdd, "c int, d int", "one column"},
      {Kind::kAdd, "c int); drop table t; select (1", "one column"},
      {Kind::kAdd, "c int default 5 not null", "NOT NULL"},
      {Kind::kDrop, "a..b", "a name is missing"},
      {Kind::kDrop, R"("a)", "quotes"},
      {Kind::kDrop, R"("a"b")", "quotes"},
      {Kind::kRename, "a", "OLD=NEW"},
      {Kind::kRename, "a=", "a name is missing"},
      {Kind::kRename, "s.a=t.b", "cannot move"},
      {Kind::kSetDefault, "a", "COL=SQL"},
  };
  for (const auto& [kind, text, message] : cases) {
    std::vector<SchemaChange> changes;
    EXPECT_THAT(ParseSchemaChange(kind, text, changes), FailsWith(ErrorKind::kInvalidInput, message)) << text;
  }
}

}  // namespace
}  // namespace lechwe::test
