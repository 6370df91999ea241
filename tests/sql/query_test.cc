#include <filesystem>
#include <thread>

#include "sql/lake_fixture.h"

namespace lechwe::test {
namespace {

using testing::HasSubstr;
using testing::Not;

class Query : public LakeTest, public testing::WithParamInterface<TableKind> {
 protected:
  Query() : LakeTest(GetParam()) {}

  // Both `t` and DuckDB's own `model` get the rows.
  void MakeBoth(const std::string& options, const std::string& rows) {
    Sql("CREATE TEMP TABLE model AS " + rows + "; CREATE TABLE t " + options + " AS FROM model");
  }
  void OnBoth(const std::string& statement) {
    ASSERT_EQ(Sql(fmt::format(fmt::runtime(statement), "t")), Sql(fmt::format(fmt::runtime(statement), "model")));
  }
  // Three times: as the pages are decoded, as they are cached, and from the cache.
  void ExpectSame(const std::string& query) {
    const std::string expected = Sql(fmt::format(fmt::runtime(query), "model"));
    for (int run = 0; run < 3; ++run) EXPECT_EQ(Sql(fmt::format(fmt::runtime(query), "t")), expected) << query;
  }
  std::string Profile(const std::string& statement) { return Sql("EXPLAIN (ANALYZE, FORMAT json) " + statement); }
  void RemoveDataFiles() {
    for (const auto& file : std::filesystem::recursive_directory_iterator(lake_)) {
      if (file.path().extension() == ".parquet") std::filesystem::remove(file);
    }
  }
};

INSTANTIATE_TEST_SUITE_P(Tables, Query, testing::ValuesIn(kLakeKinds), NameOfKind);

constexpr const char* kEveryForm = R"(
  SELECT i AS id, (i % 200 - 100)::TINYINT AS tiny, nullif(i % 7, 3)::SMALLINT AS small, (hash(i) >> 34)::INT AS wide,
    CASE WHEN i > 280000 THEN i * 1000003 - 300000000000 END AS late, nullif(i % 3, 0) = 1 AS flag, i / 7 AS ratio,
    CASE WHEN i % 1000 = 0 THEN 'NaN' ELSE (i % 50)::VARCHAR END::FLOAT AS few, (i % 999 / 10)::DECIMAL(4, 1) AS short,
    (i / 100)::DECIMAL(18, 2) AS price, (i * 1e10)::DECIMAL(30, 3) AS huge, DATE '1960-01-01' + (i % 9000)::INT AS day,
    TIMESTAMP '2024-01-01' + to_seconds(i) AS ts, nullif('status ' || i % 5, 'status 2') AS status,
    CASE WHEN i % 11 > 0 THEN md5(i::VARCHAR)[:i % 30] END AS note, NULL::VARCHAR AS none, (i % 9)::VARCHAR::BLOB AS bytes,
    CASE WHEN i % 5 > 0 THEN struct_pack(a := i % 10, b := [i, NULL]) END AS nested
  FROM range(300000) r(i))";

TEST_P(Query, GivesWhatDuckDbDoesForEveryFormOfColumn) {
  MakeBoth("WITH (key = 'id')", kEveryForm);
  for (int round = 0; round < 2; ++round) {
    for (const char* column : {"id", "tiny", "small", "wide", "late", "flag", "ratio", "few", "short", "price", "huge",
                               "day", "ts", "status", "note", "none", "bytes", "nested"}) {
      ExpectSame(fmt::format("SELECT sum(hash(id, {0})), count({0}) FROM {{}}", column));
    }
    for (const char* filter :
         {"status = 'status 1'", "status > 'status 1' AND small < 4", "status IS NULL", "note LIKE '%ab%'", "few > 48",
          "few = 'NaN'", "nested.a = 3", "nested IS NULL", "flag AND tiny < 0", "late < 0", "huge > 2e15", "none = ''",
          "id IN (5, 299999, 140000, 7, 400000, 31)", "id BETWEEN 131000 AND 132000", "id > 131000 AND id < 150000",
          "day < '1961-01-01' OR day > '1984-01-01'", "ts >= '2024-01-04' AND price < 2800.5", "id = 4.5"}) {
      ExpectSame(fmt::format("SELECT count(*), sum(hash(r)) FROM {{}} r WHERE {}", filter));
    }
    ExpectSame("SELECT id, note FROM {} ORDER BY wide DESC, id LIMIT 5");
    ExpectSame("SELECT id FROM {} ORDER BY late NULLS FIRST, id DESC LIMIT 5");
    ExpectSame("SELECT status, count(*), sum(price) FROM {} GROUP BY 1 ORDER BY 1");
    OnBoth("UPDATE {} SET status = 'new', small = small + 1 WHERE hash(id) % 10 = 0");
    OnBoth("DELETE FROM {} WHERE id % 17 = 0 OR id BETWEEN 20000 AND 30000");
    OnBoth("UPDATE {} SET note = 'unflushed' WHERE id IN (1, 140000)");
  }
}

TEST_P(Query, SeesUnflushedRowsAndJoinsWithPlainFiles) {
  Sql("CREATE TABLE t (id INT PRIMARY KEY, v TEXT)");
  const auto table = Open("t");
  const Row row{table->schema(), {int64_t{1}, std::string("a")}};
  ASSERT_FALSE(Must(table->Write(WriteKind::kUpsert, row)).version);
  Sql(fmt::format("COPY (SELECT 1 AS id, 'b' AS w) TO '{}'", folder_ / "side.parquet"));
  EXPECT_EQ(Sql(fmt::format("SELECT v, w FROM t JOIN '{}' USING (id)", folder_ / "side.parquet")), "a|b");
}

TEST_P(Query, CountsWithoutReadingData) {
  Sql("CREATE TABLE t WITH (key = id) AS SELECT i AS id FROM range(5000) r(i); DELETE FROM t WHERE id < 1000");
  if (kind_.is_delta()) RemoveDataFiles();
  connection_ = Connect();
  Sql("FROM t LIMIT 0");  // Hudi has its counts of rows in the files' footers.
  RemoveDataFiles();
  EXPECT_EQ(Sql("SELECT count(*) FROM t"), "4000");
  if (kind_.is_delta()) {
    EXPECT_THAT(Try("SELECT sum(id) FROM t").message(), HasSubstr(".parquet"));
  }
}

TEST_P(Query, LooksKeysUpInTheIndex) {
  MakeBoth("WITH (key = 'a, b')", "SELECT 'k' || i // 10 AS a, i % 10 AS b, i AS v FROM range(100000) r(i)");
  const auto expect_found = [&](const std::string& query, int rows) {
    ExpectSame(query);
    EXPECT_THAT(Profile(fmt::format(fmt::runtime(query), "t")), HasSubstr(fmt::format(R"("Found by key": "{}")", rows)))
        << query;
  };
  expect_found("SELECT v FROM {} WHERE a = 'k77' AND b = 3", 1);
  expect_found("SELECT sum(v) FROM {} WHERE a IN ('k1', 'k20', 'none') AND b IN (1, 4)", 4);
  expect_found("SELECT sum(v) FROM {} WHERE a = 'k77'", 10);
  expect_found("SELECT sum(v) FROM {} WHERE a = 'k77' AND b >= 8", 2);
  Sql("CREATE TEMP TABLE wanted AS SELECT 'k' || i % 300 * 50 AS a, nullif(i % 3, 2) AS b FROM range(900) r(i)");
  expect_found("SELECT count(*), count(v), sum(hash(a, b, v)) FROM wanted LEFT JOIN {} USING (a, b)", 134);
  EXPECT_THAT(Profile("SELECT sum(x.v) FROM t x JOIN t y USING (a, b)"), Not(HasSubstr("Found by key")));
  ExpectSame("SELECT count(*), sum(v) FROM {} x WHERE NOT EXISTS (FROM wanted w WHERE w.a = x.a AND w.b = x.b)");
  ExpectSame("SELECT count(*), sum(v) FROM {} LEFT JOIN wanted USING (a, b)");
}

TEST_P(Query, SkipsFilesByFilterJoinAndLimit) {
  Sql("CREATE TABLE t PARTITIONED BY (part) AS SELECT i // 5000 AS part, i AS v FROM range(100000) r(i)");
  Sql("SET threads = 1; CREATE TEMP TABLE d AS SELECT i AS part, i % 10 AS x FROM range(20) r(i)");
  EXPECT_THAT(Profile("SELECT sum(v) FROM t WHERE part = 3"), HasSubstr("1 of 20"));
  EXPECT_THAT(Profile("SELECT sum(v) FROM t WHERE v > 90000"), HasSubstr("2 of 20"));
  EXPECT_THAT(Profile("SELECT sum(v) FROM t JOIN d USING (part) WHERE x = 4"), HasSubstr("2 of 20"));
  EXPECT_THAT(Profile("SELECT v FROM t LIMIT 3"), HasSubstr(R"("operator_cardinality": 2048,)"));
}

TEST_P(Query, LetsALimitPickItsRowsBeforeThoseAboveItChoose) {
  Sql("CREATE TABLE t WITH (key = id) AS SELECT i AS id, i * 7919 % 100003 AS v FROM range(100000) r(i)");
  EXPECT_EQ(Sql("SELECT v FROM (FROM t LIMIT 5000) ORDER BY v DESC LIMIT 3"), "99984;99965;99946");
  EXPECT_EQ(Sql("SELECT v FROM (FROM t LIMIT 10000 OFFSET 20000) ORDER BY v LIMIT 3"), "9;11;28");
  for (const std::string picked :
       {"FROM t LIMIT 100", "FROM t ORDER BY v LIMIT 100", "SELECT DISTINCT ON (id % 9) * FROM t ORDER BY id"})
    EXPECT_EQ(Sql("SELECT count(*) FROM (" + picked + ") JOIN (SELECT 500::BIGINT AS a FROM range(2)) ON id = a"), "0")
        << picked;
}

TEST_P(Query, IsNotFailedByADeadRow) {
  Sql("CREATE TABLE t WITH (key = id) AS SELECT i AS id, if(i = 7, 'x', i::TEXT) AS s FROM range(2000) r(i)");
  Sql("DELETE FROM t WHERE id = 7");
  EXPECT_EQ(Sql("SELECT count(*) FROM t WHERE s::INT < 10"), "9");
}

TEST_P(Query, ReadsThePast) {
  Sql("CREATE TABLE t (id INT PRIMARY KEY, v TEXT); INSERT INTO t VALUES (1, 'a'), (2, 'b'); CALL flush('t')");
  Must(Open("t")->Tag("first"));
  Sql("UPDATE t SET v = 'c' WHERE id = 1; DELETE FROM t WHERE id = 2");
  const std::string changed = Sql("CALL flush('t')");
  Sql("ALTER TABLE t ADD COLUMN w INT");
  EXPECT_EQ(Sql("FROM t AT (VERSION => 1) ORDER BY id"), "1|a;2|b");
  EXPECT_EQ(Sql("SELECT old.v, t.v FROM t AS old AT (VERSION => 'first') JOIN t USING (id)"), "a|c");
  EXPECT_EQ(Sql("FROM t AT (TIMESTAMP => now() + INTERVAL 1 SECOND)"), "1|c|NULL");
  EXPECT_THAT(Try("FROM t AT (TIMESTAMP => '2001-01-01')"), FailsWith(ErrorKind::kNotFound, "2001"));
  EXPECT_THAT(Try("FROM t AT (VERSION => 99)"), FailsWith(ErrorKind::kNotFound, "99"));
  EXPECT_THAT(Try("FROM t AT (VERSION => 1.5)"), FailsWith(ErrorKind::kInvalidInput, "whole number"));
  EXPECT_EQ(Sql(fmt::format("SELECT id, v, _change_type FROM changes('t', {0}, {0}) ORDER BY ALL", changed)),
            "1|a|update_preimage;1|c|update_postimage;2|b|delete");
  EXPECT_EQ(Sql("SELECT tags[1] FROM history('lake.t') WHERE version = 1"), "first");
  EXPECT_EQ(Sql("SELECT sum(rows)::INT FROM files('t')"), "1");

  EXPECT_EQ(Sql("SELECT rows FROM restore('t', 1)"), "2");
  if (!kind_.is_delta()) Must(Open("t")->DeleteTag("first"));  // It keeps the later logs of its files too.
  Sql("CALL compact('t')");
  EXPECT_THAT(Try("CALL vacuum('t', retain = INTERVAL 0 SECONDS)").message(), HasSubstr("force"));
  EXPECT_EQ(Sql("SELECT files > 0 FROM vacuum('t', retain = INTERVAL 0 SECONDS, force = true)"), "true");
  EXPECT_EQ(Sql("FROM t ORDER BY id"), "1|a;2|b");
}

TEST_P(Query, ReadsTheViewsByVersionTimeOrInstant) {
  Sql("CREATE TABLE t WITH (key = id) AS SELECT i AS id, 'a' AS v FROM range(1000) r(i)");
  for (const char* change : {"UPDATE t SET v = 'b' WHERE id = 1", "INSERT INTO t VALUES (-1, 'c')"}) {
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
    Sql(fmt::format("{}; CALL flush('t')", change));
  }
  for (const std::string column : {"version", "timestamp", "timestamp::TEXT", "instant"}) {
    if (column == "instant" && kind_.is_delta()) continue;
    Sql("SET VARIABLE second = (SELECT " + column + " FROM history('t') WHERE version = 2)");
    EXPECT_EQ(Sql("FROM incremental('t', getvariable('second'))"), "-1|c") << column;
    EXPECT_EQ(Sql("FROM incremental('t', 1, getvariable('second'))"), "1|b") << column;
    EXPECT_EQ(Sql("SELECT count(*) FROM changes('t', getvariable('second'))"), "3") << column;
    EXPECT_EQ(Try("FROM t AT (TIMESTAMP => getvariable('second'))").ok(), column != "version") << column;
  }
  Sql("CALL compact('t'); DELETE FROM t WHERE id = 1");
  EXPECT_EQ(Sql("SELECT v FROM read_optimized('t') WHERE id = 1"), "b");
  EXPECT_THAT(Try("FROM incremental('t', 99)"), FailsWith(ErrorKind::kNotFound, "99"));
}

TEST_P(Query, NamesADamagedFile) {
  Sql("CREATE TABLE t AS SELECT hash(i)::DOUBLE AS v FROM range(10000) r(i)");
  const std::string file = Sql("SELECT path FROM files('t')");
  const std::string path = lake_ + "/t/" + file;
  FlipByte(path, static_cast<int64_t>(std::filesystem::file_size(path)) - 40000);  // The column is the file's last.
  EXPECT_THAT(Try("SELECT sum(v) FROM t"), FailsWith(ErrorKind::kCorrupt, file));
}

}  // namespace
}  // namespace lechwe::test
