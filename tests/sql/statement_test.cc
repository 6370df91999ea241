#include <filesystem>

#include "sql/lake_fixture.h"

namespace lechwe::test {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using testing::HasSubstr;

class Statements : public LakeTest, public testing::WithParamInterface<TableKind> {
 protected:
  Statements() : LakeTest(GetParam()) {
    Sql("CREATE TABLE t (id INT PRIMARY KEY, v TEXT, n INT DEFAULT 7); INSERT INTO t VALUES (1, 'a', 1), (2, 'b', 2)");
  }
  std::string All() const { return Sql("FROM t ORDER BY id"); }
};

INSTANTIATE_TEST_SUITE_P(Tables, Statements, testing::ValuesIn(kLakeKinds), NameOfKind);

TEST_P(Statements, InsertIsAllOrNothing) {
  EXPECT_EQ(Sql("INSERT INTO t (id) VALUES (3)"), "1");
  EXPECT_THAT(Try("INSERT INTO t (id) VALUES (4), (2)"), FailsWith(ErrorKind::kDuplicateKey, "id = 2"));
  EXPECT_THAT(Try("INSERT INTO t (id) VALUES (4), (4)"), FailsWith(ErrorKind::kDuplicateKey, "id = 4"));
  EXPECT_THAT(Try("INSERT INTO t (id) VALUES (4), (NULL)"), FailsWith(ErrorKind::kInvalidInput, "row 2"));
  EXPECT_FALSE(Try("INSERT INTO t VALUES (4, 'x', 0) RETURNING v::INT").ok());
  EXPECT_EQ(All(), "1|a|1;2|b|2;3|NULL|7");
}

TEST_P(Statements, OnConflictDropsNoRowUnseen) {
  Sql("INSERT OR REPLACE INTO t VALUES (1, 'x', 0), (3, 'c', 3), (1, 'y', 0), (3, 'd', 4)");
  EXPECT_EQ(All(), "1|y|0;2|b|2;3|d|4");
  Sql("INSERT OR REPLACE INTO t (id, v) VALUES (2, 'z'), (4, 'e')");
  Sql("INSERT INTO t VALUES (3, 'f', 10), (5, 'g', 5) ON CONFLICT DO UPDATE SET n = n + excluded.n");
  Sql("INSERT INTO t VALUES (1, 'h', 1), (6, 'i', 6), (6, 'j', 6) ON CONFLICT DO NOTHING");
  EXPECT_THAT(Try("INSERT INTO t VALUES (3, '', 1), (3, '', 2) ON CONFLICT DO UPDATE SET n = n + excluded.n"),
              FailsWith(ErrorKind::kInvalidInput, "only once"));
  EXPECT_EQ(All(), "1|y|0;2|z|2;3|d|14;4|e|7;5|g|5;6|i|6");
  Sql("INSERT OR REPLACE INTO t SELECT i % 1000, 'many', i FROM range(300000) r(i)");
  EXPECT_EQ(Sql("SELECT count(*), min(n) FROM t"), "1000|299000");
}

TEST_P(Statements, UpdateCanChangeKeys) {
  EXPECT_EQ(Sql("UPDATE t SET id = id + 1, n = DEFAULT"), "2");
  EXPECT_THAT(Try("UPDATE t SET id = 3"), FailsWith(ErrorKind::kDuplicateKey, "id = 3"));
  EXPECT_EQ(Sql("UPDATE t SET v = v || '!' WHERE id = 2 RETURNING *"), "2|a!|7");
  EXPECT_EQ(Sql("UPDATE t SET n = n + 1 FROM (VALUES (3), (3)) s(k) WHERE id = k"), "1");
  EXPECT_EQ(Sql("DELETE FROM t USING (VALUES (2), (2)) s(k) WHERE id = k RETURNING v"), "a!");
  EXPECT_EQ(All(), "3|b|8");
}

TEST_P(Statements, MergeIsOneWrite) {
  Sql("INSERT INTO t VALUES (3, 'c', 3)");
  EXPECT_EQ(Sql(R"(MERGE INTO t USING (VALUES (1, 'x'), (2, NULL), (4, 'y')) s(id, v) USING (id)
                   WHEN MATCHED AND s.v IS NULL THEN DELETE WHEN MATCHED THEN UPDATE SET v = s.v
                   WHEN NOT MATCHED THEN INSERT (id, v) VALUES (s.id, s.v)
                   WHEN NOT MATCHED BY SOURCE THEN UPDATE SET n = 0)"),
            "4");
  EXPECT_THAT(
      Try("MERGE INTO t USING (VALUES (1, 'p'), (1, 'q')) s(id, v) USING (id) WHEN MATCHED THEN UPDATE SET v = s.v"),
      FailsWith(ErrorKind::kInvalidInput, "only once"));
  EXPECT_THAT(Try("MERGE INTO t USING (VALUES (1), (9)) s(id) USING (id) WHEN MATCHED THEN UPDATE SET v = 'no' "
                  "WHEN NOT MATCHED THEN INSERT (id) VALUES (3)"),
              FailsWith(ErrorKind::kDuplicateKey, "id = 3"));
  EXPECT_EQ(All(), "1|x|1;3|c|0;4|y|7");
}

TEST_P(Statements, MergeOnTheKeyReadsOnlyItsRows) {
  Sql("INSERT INTO t SELECT i, 'old', 0 FROM range(3, 100000) r(i)");
  EXPECT_THAT(Sql("EXPLAIN (ANALYZE, FORMAT json) MERGE INTO t USING (SELECT (i * 200)::INT AS id, 'new' AS v, 1 AS n "
                  "FROM range(1000) r(i)) USING (id) WHEN MATCHED THEN UPDATE WHEN NOT MATCHED THEN INSERT"),
              HasSubstr(R"("Found by key": "499")"));
  EXPECT_EQ(Sql("SELECT count(*), count(*) FILTER (v = 'new') FROM t"), "100500|1000");
}

TEST_P(Statements, IgnoreOrderValuesAndTombstones) {
  Sql("CREATE TABLE o (id BIGINT PRIMARY KEY, ts BIGINT) WITH (order_by = ts)");
  const auto table = Open("o");
  for (const int rows : {1, 2000}) {
    Sql(fmt::format("INSERT INTO o SELECT i, 10 FROM range({}) r(i); UPDATE o SET ts = 5", rows));
    Sql("INSERT OR REPLACE INTO o SELECT id, ts - 1 FROM o; CALL flush('o')");
    EXPECT_EQ(Sql("SELECT count(*), max(ts) FROM o"), fmt::format("{}|4", rows));
    Sql("DELETE FROM o");
    EXPECT_EQ(Must(table->Upsert(BatchOf(table->schema()->fields(), "[[0, 4]]"))).stale, 1);
    Sql("INSERT INTO o VALUES (0, 1)");
    EXPECT_EQ(Sql("DELETE FROM o RETURNING *"), "0|1");
  }
  EXPECT_THAT(Must(table->Check()).problems, testing::IsEmpty());
}

TEST_P(Statements, WorkWithoutAKey) {
  Sql("CREATE TABLE k AS SELECT i % 3 AS a FROM range(6) r(i)");
  EXPECT_EQ(Sql("FROM k"), "0;1;2;0;1;2");
  EXPECT_EQ(Sql("UPDATE k SET a = 5 WHERE a = 1"), "2");
  EXPECT_EQ(Sql("DELETE FROM k WHERE rowid = (SELECT min(rowid) FROM k WHERE a = 0)"), "1");
  EXPECT_EQ(Sql("FROM k ORDER BY a"), "0;2;2;5;5");
}

TEST_P(Statements, TakeMoreRowsThanMemory) {
  const BudgetOverride budget(16 << 20);
  Sql("INSERT INTO t SELECT (i * 7919) % 300007 + 10, md5(i::TEXT), 0 FROM range(300000) r(i)");
  Sql("BEGIN; UPDATE t SET id = -id, n = 1; UPDATE t SET v = v || 'x'; COMMIT");
  EXPECT_EQ(Sql("SELECT count(DISTINCT id), max(id), sum(n)::INT, count(*) FILTER (v LIKE '%x') FROM t"),
            "300002|-1|300002|300002");
}

TEST_P(Statements, CopyAndPrepare) {
  Sql(fmt::format("COPY t TO '{0}'; TRUNCATE t; COPY t FROM '{0}'", folder_ / "t.csv"));
  Sql("PREPARE bump AS UPDATE t SET n = n + $2 WHERE id = $1; PREPARE total AS SELECT count(*), max(n) FROM t");
  Sql("EXECUTE bump(1, 100); EXECUTE bump(1, 100); INSERT INTO t (id) VALUES (9); EXPLAIN DELETE FROM t");
  EXPECT_EQ(Sql("EXECUTE total"), "3|201");
}

TEST_P(Statements, CreateTakesLayoutAndOptions) {
  Sql("CREATE TABLE u (a TEXT, b INT, c DATE NOT NULL DEFAULT '2024-05-06', d INT, PRIMARY KEY (b, a)) "
      "PARTITIONED BY (c) WITH (order_by = 'd', mode = 'cow', buckets = 4, bucket_by = ['b'], 'lechwe.index' = "
      "'bloom')");
  const TableInfo info = Must(Open("u")->Info());
  EXPECT_THAT(info.key, ElementsAre("b", "a"));
  EXPECT_THAT(info.partition_by, ElementsAre("c"));
  EXPECT_THAT(info.bucket_by, ElementsAre("b"));
  EXPECT_EQ(info.order_by, "d");
  EXPECT_EQ(info.format, kind_.is_delta() ? "delta" : "hudi");
  EXPECT_EQ(info.mode, Mode::kCopyOnWrite);
  EXPECT_EQ(info.properties.at("lechwe.index"), "bloom");
  EXPECT_EQ(Sql("INSERT INTO U (a, b, d) VALUES ('x', 1, 1) RETURNING c"), "2024-05-06");
  EXPECT_EQ(Sql(R"(SELECT column_name, "null", key FROM (DESCRIBE u))"), "a|NO|PRI;b|NO|PRI;c|NO|NULL;d|NO|NULL");
  EXPECT_THAT(Try("CREATE TABLE T (a INT)"), FailsWith(ErrorKind::kAlreadyExists, "already exists"));
  EXPECT_THAT(Try("CREATE TABLE x (a INT) WITH (colour = 'red')"), FailsWith(ErrorKind::kInvalidInput, "'colour'"));
  EXPECT_THAT(Try("CREATE TABLE x (a INT) WITH (format = 'orc')"), FailsWith(ErrorKind::kUnsupported, "'orc'"));
  EXPECT_THAT(Try("CREATE TABLE x (a INT UNIQUE)"), FailsWith(ErrorKind::kUnsupported, "UNIQUE"));
  EXPECT_THAT(Try("CREATE TABLE x (a INTERVAL)"), FailsWith(ErrorKind::kInvalidInput, "column 'a'"));
  EXPECT_THAT(Try("CREATE VIEW x AS FROM t"), FailsWith(ErrorKind::kUnsupported, "TEMP"));
  EXPECT_THAT(Try("CREATE INDEX x ON t (v)"), FailsWith(ErrorKind::kUnsupported, "indexes"));
  EXPECT_EQ(Sql("CREATE TABLE IF NOT EXISTS t (z INT); SHOW TABLES"), "t;u");
}

TEST_P(Statements, KeepChecksAndGeneratedColumns) {
  Sql("CREATE TABLE g (twice BIGINT AS (n * 2), id INT PRIMARY KEY, n BIGINT CONSTRAINT positive CHECK (n > 0), "
      "ts TIMESTAMPTZ) PARTITIONED BY (day(ts))" +
      std::string(kind_.is_delta() ? " WITH ('delta.enableChangeDataFeed' = true)" : ""));
  EXPECT_EQ(Must(Open("g")->Info()).properties.contains("delta.enableChangeDataFeed"), kind_.is_delta());
  Sql("SET TimeZone = 'Asia/Tokyo'; INSERT INTO g SELECT i, 1, TIMESTAMPTZ '2024-01-01 23:00:00+00' + to_days(i::INT) "
      "FROM "
      "range(10) r(i)");
  EXPECT_EQ(Sql("UPDATE g SET n = 4 WHERE id = 1 RETURNING twice, ts_day"), "8|2024-01-02");
  Sql("INSERT OR REPLACE INTO g VALUES (2, 5, '2025-05-05 23:00:00+00'); UPDATE g SET n = twice + 1 WHERE id = 3");
  Sql("INSERT INTO g VALUES (4, 7, NULL) ON CONFLICT DO UPDATE SET n = excluded.n");
  EXPECT_THAT(Try("UPDATE g SET n = 0"), FailsWith(ErrorKind::kInvalidInput, "positive"));
  EXPECT_THAT(Try("UPDATE g SET twice = 0"), FailsWith(ErrorKind::kInvalidInput, "generated"));
  EXPECT_EQ(Sql("DELETE FROM g WHERE ts_day = '2025-05-05' RETURNING twice"), "10");
  EXPECT_EQ(Sql("SELECT sum(twice)::INT, count(DISTINCT ts_day) FROM g"), "40|9");
  Sql("CALL compact('g')");
  for (const std::string filter :
       {"ts_day = '2024-01-08'", "ts BETWEEN '2024-01-08 12:00:00+00' AND '2024-01-09 12:00:00+00'"})
    EXPECT_THAT(Sql("EXPLAIN ANALYZE SELECT sum(n) FROM g WHERE " + filter), HasSubstr("1 of 9")) << filter;
  Sql("CALL drop_check('g', 'positive'); UPDATE g SET n = 0");
  EXPECT_THAT(Try("CALL add_check('g', 'big', 'n > 5')"), FailsWith(ErrorKind::kInvalidInput, "big"));
}

TEST_P(Statements, CreateAsAppearsWholeOrNotAtAll) {
  EXPECT_THAT(Try("CREATE TABLE x WITH (key = a) AS FROM (VALUES (1), (1)) s(a)"),
              FailsWith(ErrorKind::kDuplicateKey, "a = 1"));
  EXPECT_FALSE(Try("CREATE OR REPLACE TABLE t AS SELECT v::INT AS a FROM t").ok());
  EXPECT_EQ(All(), "1|a|1;2|b|2");
  Sql("CREATE OR REPLACE TABLE t AS SELECT sum(n) AS total FROM t");
  EXPECT_EQ(Sql("FROM t"), "3");
  EXPECT_EQ(std::distance(fs::directory_iterator(lake_), {}), 1);
}

TEST_P(Statements, AlterChangesColumnsAndNames) {
  // Hudi keeps a column's name and a table's mode.
  const auto where_allowed = [&](const std::string& sql) { EXPECT_EQ(Try(sql).ok(), kind_.is_delta()) << sql; };
  Sql("ALTER TABLE t ADD COLUMN s STRUCT(a INT); ALTER TABLE t ADD COLUMN s.b TEXT");
  where_allowed("ALTER TABLE t RENAME v TO w");
  Sql("ALTER TABLE t DROP COLUMN IF EXISTS gone; ALTER TABLE t ALTER n TYPE BIGINT; ALTER TABLE t ALTER n SET DEFAULT "
      "-1");
  Sql("ALTER TABLE t ADD COLUMN IF NOT EXISTS flag BOOL DEFAULT true; UPDATE t SET flag = false WHERE id = 1");
  Sql("ALTER TABLE t ADD COLUMN IF NOT EXISTS flag BOOL DEFAULT true; ALTER TABLE t ADD COLUMN five INT DEFAULT 5");
  where_allowed(kind_.mode == Mode::kMergeOnRead ? "ALTER TABLE t SET (mode = 'cow')"
                                                 : "ALTER TABLE t SET (mode = 'mor')");
  Sql("ALTER TABLE t RENAME TO u; INSERT INTO u (id, s) VALUES (3, {a: 1, b: 'x'})");
  EXPECT_EQ(Sql(fmt::format("SELECT id, {}, n, s.b, flag, five FROM u ORDER BY id", kind_.is_delta() ? "w" : "v")),
            "1|a|1|NULL|false|5;2|b|2|NULL|true|5;3|NULL|-1|x|true|5");
  EXPECT_THAT(Try("FROM t"), FailsWith(ErrorKind::kNotFound, "t"));
  EXPECT_THAT(Try("ALTER TABLE u ALTER n TYPE INT USING n + 1"), FailsWith(ErrorKind::kUnsupported, "USING"));
}

TEST_P(Statements, ReachNothingOutsideTheLake) {
  const auto schema = Open("t")->schema();
  Must(Table::Create(folder_ / "outside", schema, kind_.Of({})));
  fs::create_directory_symlink(folder_ / "outside", lake_ + "/link");
  fs::create_directories(lake_ + "/notes/kept");
  for (const std::string& name :
       {std::string("../outside"), folder_ / "outside", std::string(".."), std::string("."), std::string("notes")}) {
    EXPECT_THAT(Try(fmt::format(R"(DROP TABLE "{}")", name)), FailsWith(ErrorKind::kNotFound, name));
    EXPECT_FALSE(Try(fmt::format(R"(CREATE OR REPLACE TABLE "{}" (a INT))", name)).ok()) << name;
    EXPECT_FALSE(Try(fmt::format(R"(ALTER TABLE t RENAME TO "{}")", name)).ok()) << name;
  }
  EXPECT_THAT(Try("DROP TABLE link"), FailsWith(ErrorKind::kInvalidInput, "link"));
  EXPECT_THAT(Try("DROP VIEW t"), FailsWith(ErrorKind::kInvalidInput, "is a table"));
  fs::rename(folder_ / "outside", lake_ + "/t/inner");
  for (const char* sql : {"DROP TABLE t", "CREATE OR REPLACE TABLE t (a INT)"})
    EXPECT_THAT(Try(sql), FailsWith(ErrorKind::kInvalidInput, "t/inner"));
  fs::rename(lake_ + "/t/inner", folder_ / "outside");
  Sql("DROP TABLE t; DROP TABLE IF EXISTS t");
  EXPECT_TRUE(Table::Open(folder_ / "outside").ok());
  EXPECT_TRUE(fs::exists(lake_ + "/notes/kept"));
  EXPECT_EQ(std::distance(fs::directory_iterator(lake_), {}), 2);
  EXPECT_THAT(Connection::Open(folder_ / "outside"), FailsWith(ErrorKind::kInvalidInput, "is a table"));
}

TEST_P(Statements, TakeANameUnderWhichOnlyALockIsLeft) {
  const std::string locks = lake_ + (kind_.is_delta() ? "/u/_lechwe" : "/u/.hoodie/.lechwe/index");
  fs::create_directories(locks);
  ASSERT_TRUE(std::ofstream(locks + "/writers.lock").good());
  EXPECT_EQ(Sql("CREATE TABLE u AS SELECT 1 AS a; FROM u"), "1");
}

TEST_P(Statements, AHandleOnADroppedTableWritesNothing) {
  const auto other = Connect();
  for (const bool commit : {false, true}) {
    for (const std::string sql : {"CREATE OR REPLACE TABLE d (a INT PRIMARY KEY)", "DROP TABLE d"}) {
      Sql("CREATE OR REPLACE TABLE d (a INT PRIMARY KEY); INSERT INTO d FROM range(1000)");
      ASSERT_EQ(test::Sql(*other, "SELECT count(*) FROM d"), "1000");
      const auto stale = Open("d");
      Sql(sql);
      const bool written = stale->Upsert(BatchOf(stale->schema()->fields(), "[[5]]"), {.commit = commit}).ok();
      if (sql.starts_with("DROP")) {
        EXPECT_FALSE(written);
        EXPECT_THAT(other->Execute("FROM d"), FailsWith(ErrorKind::kNotFound, "d"));
        EXPECT_FALSE(fs::exists(lake_ + "/d"));
      } else {
        EXPECT_EQ(test::Sql(*other, "SELECT count(*) FROM d"), written ? "1" : "0");
        EXPECT_THAT(Must(Open("d")->Check()).problems, testing::IsEmpty());
      }
    }
  }
}

}  // namespace
}  // namespace lechwe::test
