// What each expression means is judged by DuckDB in tests/engines, and by Spark in tests/spark.
#include "expr/dialects/translate.h"

#include "expr/schema_text.h"
#include "support/support.h"

namespace lechwe::test {
namespace {

Result<Translation> Check(const std::string& sql, Dialect from = Dialect::kDuckDb) {
  static const auto schema = Must(ParseSchema(
      R"(i int, f float, x double, money decimal(10,2), fine decimal(38,18), s string, d date, wall timestamp,
         ts timestamptz, "order" int, "a`b" int, nest struct(n int), tags string[])"));
  return Translate(sql, from, *schema, nullptr);
}

TEST(Translate, WritesWhatAUserOfSparkWould) {
  const std::pair<const char*, const char*> cases[] = {
      {"(I > 0)", "i > 0"},
      {"(i + 1) * 2 != i // 2 or not (s = 'a' and i is null)", "(i + 1) * 2 <> i DIV 2 OR NOT (s = 'a' AND i IS NULL)"},
      {R"("order" = "a`b" + nest.N)", "`order` = `a``b` + nest.n"},
      {R"(s in ('it''s', 'a\b'))", R"(s IN ('it\'s', 'a\\b'))"},
      {R"(s like 'a\%')", R"(s LIKE 'a\\\\%')"},
      {"money / 3 > 1", "CAST(money AS DOUBLE) / 3 > 1"},
      {"concat(s, s) = s", "concat_ws('', s, s) = s"},
      {"ts > '2024-03-01'", "ts > TIMESTAMP '2024-03-01 00:00:00+00:00'"},
      {"wall > '2024-03-01'", "wall > TIMESTAMP_NTZ '2024-03-01 00:00:00'"},
  };
  for (const auto& [given, stored] : cases) EXPECT_EQ(Must(Check(given)).sql, stored);
}

TEST(Translate, ListsTheFieldsThatAreRead) {
  EXPECT_EQ(Must(Check("NEST.`n` > year(CAST(ts AS DATE)) AND s <> 'i'", Dialect::kSpark)).paths,
            (std::vector<std::vector<std::string>>{{"nest", "n"}, {"ts"}, {"s"}}));
}

TEST(Translate, RefusesByNameWhatSparkMayReadDifferently) {
  const std::pair<const char*, const char*> cases[] = {
      {"random() > 0.5", "function random"},
      {"d < current_date", "current_date"},
      {"regexp_matches(s, 'a')", "function regexp_matches"},
      {"s ilike 'a'", "ILIKE"},
      {"s like s", "LIKE"},
      {"s like 'a!b' escape '!'", "'a!b'"},
      {"i ^ 2 > 0", "'^'"},
      {"x::int > 0", "fraction to an integer"},
      {"s::int > 0", "from string to int"},
      {"x::string = s", "from double to string"},
      {"try_cast(i as tinyint) > 0", "TRY_CAST"},
      {"i::utinyint > 0", "type"},
      {"i = '1'", "'=' on (int, string)"},
      {"x // 2 > 0", "'//' on (double, int)"},
      {"f / f > 0", "'/' on (float, float)"},
      {"fine * fine > 0", "'*' on (decimal(38,18), decimal(38,18))"},
      {"round(x) > 0", "function round on (double)"},
      {"x in (0.0, 1.0)", "IN on (double)"},
      {"ts > wall", "time zone"},
      {"wall > '2024-03-01 00:00:00+01:00'", "as a timestamp"},
      {"d > '1-2-3'", "'1-2-3'"},
      {"dayofweek(d) = 1", "function dayofweek"},
      {"date_trunc('hour', wall) = wall", "date_trunc to 'hour'"},
      {"strftime(wall, '%H') = s", "'%H'"},
      {"substring(s, 0, 2) = s", "substring"},
      {"s = '${env:HOME}'", "${"},
      {"s collate nocase = 'a'", "COLLATE"},
      {"tags[1] = s", "tags[1]"},
      {"i in (select 1)", "subquery"},
      {"sum(i) > 0", "function sum"},
  };
  for (const auto& [sql, name] : cases) EXPECT_THAT(Check(sql), FailsWith(ErrorKind::kUnsupported, name)) << sql;
}

TEST(Translate, RefusesByNameWhatDuckDbMayReadDifferently) {
  const std::pair<const char*, const char*> cases[] = {
      {"s RLIKE 'a'", "RLIKE"},
      {"s = 'it''s'", "one string right after another"},
      {R"(s = '\u0041')", "escape"},
      {"s = 'open", "not closed"},
      {"i > 0 -- why", "comment"},
      {"i > 1.5L", "1.5"},
      {"money / 3 > 1", "'/' on (decimal(10,2), int)"},
      {"f = i", "'=' on (float, int)"},
      {"d - d > 0", "'-' on (date, date)"},
      {"extract(second from ts) > 0", "date_part"},
      {"date_format(ts, 'MMM') = s", "'MMM'"},
      {"i > 0; select 1", "; select 1"},
  };
  for (const auto& [sql, name] : cases) {
    EXPECT_THAT(Check(sql, Dialect::kSpark), FailsWith(ErrorKind::kUnsupported, name)) << sql;
  }
}

TEST(Translate, SaysWhatIsWrongWithBadSql) {
  const std::pair<const char*, const char*> cases[] = {
      {"j > 0", "no column 'j'"}, {"nest.m > 0", "no field 'm'"},       {"i + 1", "true or false"},
      {"i >", "syntax error"},    {"order > 0", "needs double quotes"}, {"i > 0 limit 1", "nothing after it"}};
  for (const auto& [sql, message] : cases) EXPECT_THAT(Check(sql), FailsWith(ErrorKind::kInvalidInput, message)) << sql;
}

TEST(Translate, RefusesWhatIsTooLongOrTooDeep) {
  const auto nested = [](int depth) {
    std::string sql;
    for (int i = 0; i < depth; ++i) sql += "upper(";
    return sql + 's' + std::string(depth, ')') + " = s";
  };
  EXPECT_THAT(Check(nested(60), Dialect::kSpark), FailsWith(ErrorKind::kInvalidInput, "too long"));
  EXPECT_THAT(Check(nested(200)), FailsWith(ErrorKind::kInvalidInput, "nested more than 100"));
  EXPECT_THAT(Check("s = '" + std::string(1 << 16, 'a') + "'"), FailsWith(ErrorKind::kInvalidInput, "limit"));
}

}  // namespace
}  // namespace lechwe::test
