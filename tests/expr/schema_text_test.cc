#include "expr/schema_text.h"

#include "support/support.h"

namespace lechwe::test {
namespace {

std::string Parsed(const std::string& text) { return Must(ParseSchema(text))->ToString(); }

TEST(SchemaText, TakesSqlTypeNamesAndNotNull) {
  EXPECT_EQ(Parsed("Id bigint, \"full name\" string not null, price decimal(10,2), raw binary"),
            "Id: int64\nfull name: string not null\nprice: decimal128(10, 2)\nraw: binary");
}

TEST(SchemaText, OnlyTimestamptzIsAnInstant) {
  EXPECT_EQ(Parsed("a timestamptz, b timestamp"), "a: timestamp[us, tz=UTC]\nb: timestamp[us]");
}

TEST(SchemaText, NestsTypes) {
  EXPECT_EQ(Parsed("a struct(x int, y string[]), m map(string, double)"),
            "a: struct<x: int32, y: list<element: string>>\nm: map<string, double>");
}

TEST(SchemaText, GivesChecksDefaultsAndGeneratedColumnsAsOptions) {
  CreateOptions options;
  Must(ParseSchema(R"(a int default -1 check (a > 0), b boolean default true, "check" date default date '2024-03-01',
                      g int generated always as (a + 1), constraint "Both" check (b and g < 9))",
                   &options));
  using Texts = std::map<std::string, std::string>;
  EXPECT_EQ(options.checks, (Texts{{"check_1", "(a > 0)"}, {"Both", "(b AND (g < 9))"}}));
  EXPECT_EQ(options.defaults, (Texts{{"a", "-1"}, {"b", "true"}, {"check", "DATE '2024-03-01'"}}));
  EXPECT_EQ(options.generated, (Texts{{"g", "(a + 1)"}}));
}

TEST(SchemaText, RefusesByNameWhatItCannotHonour) {
  const std::pair<const char*, const char*> cases[] = {
      {"id int primary key", "PRIMARY KEY"},
      {"id int unique", "UNIQUE"},
      {"id int check (id > 0)", "only for a new table"},
      {"id int references other (id)", "FOREIGN KEY"},
      {"id int, twice as (id * 2)", "needs a type"},
      {"s varchar collate nocase", "COLLATE"},
      {"t interval", "column 't': a table cannot store the type INTERVAL"},
      {"t timestamp_ns", "TIMESTAMP_NS"},
      {"id bigintt", "bigintt"},
      {"id int, ID int", "ID"},
      {"id int); create table u (a int", "list of columns"},
      {"id int) partitioned by (id", "list of columns"},
      {"id", "schema"},
      {"", "schema"},
  };
  for (const auto& [text, message] : cases) {
    EXPECT_THAT(ParseSchema(text), FailsWith(ErrorKind::kInvalidInput, message)) << text;
  }
}

}  // namespace
}  // namespace lechwe::test
