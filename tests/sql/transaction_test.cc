#include <sys/stat.h>

#include <random>
#include <thread>

#include "sql/lake_fixture.h"

namespace lechwe::test {
namespace {

// With a key, and without.
class Transactions : public LakeTest, public testing::WithParamInterface<std::tuple<TableKind, const char*>> {
 protected:
  Transactions() : LakeTest(std::get<0>(GetParam())) {
    Sql(fmt::format("CREATE TABLE t (id INT {}, n INT)", std::get<1>(GetParam())));
    Sql("INSERT INTO t SELECT i, 0 FROM range(1000) r(i); INSERT INTO t VALUES (1000, 0), (1001, 0)");
  }
  std::string Other(const std::string& sql) const { return test::Sql(*other_, sql); }

  std::shared_ptr<Connection> other_ = Connect();
};

INSTANTIATE_TEST_SUITE_P(Tables, Transactions,
                         testing::Combine(testing::ValuesIn(kLakeKinds), testing::Values("PRIMARY KEY", "")));

TEST_P(Transactions, SeeTheirOwnChangesAndNoOthers) {
  const int before = std::stoi(Sql("CALL flush('t')"));
  Sql("BEGIN; UPDATE t SET n = 1 WHERE id < 600; INSERT INTO t VALUES (-1, 1); UPDATE t SET n = n + 1 WHERE n = 1");
  Sql("DELETE FROM t WHERE id = 0");
  EXPECT_EQ(Other("SELECT count(*), sum(n)::INT FROM t"), "1002|0");
  Other("UPDATE t SET n = 100 WHERE id = 700; CALL flush('t')");
  EXPECT_EQ(Sql("SELECT count(*), sum(n)::INT FROM t"), "1002|1200");
  Sql("COMMIT");
  EXPECT_EQ(Other("SELECT count(*), sum(n)::INT FROM t"), "1002|1300");
  EXPECT_EQ(
      Sql(fmt::format("SELECT count(*) FROM history('t') WHERE version > {} AND operation != 'OPTIMIZE'", before)),
      "2");
}

TEST_P(Transactions, LeaveNothingWhenRolledBack) {
  const auto count_files = [&] { return std::distance(std::filesystem::recursive_directory_iterator(lake_), {}); };
  Sql("CALL compact('t'); SELECT * FROM t WHERE id = 1");
  const auto files = count_files();
  Sql("BEGIN; INSERT INTO t SELECT -i, 1 FROM range(1, 50000) r(i); DELETE FROM t WHERE id > -5; ROLLBACK");
  EXPECT_EQ(Sql("SELECT count(*), sum(n)::INT FROM t"), "1002|0");
  EXPECT_EQ(count_files(), files);
}

TEST_P(Transactions, LoseToAnEarlierCommitOfTheSameRow) {
  for (const char* id : {"5", "1000"}) {
    for (const char* after : {"SELECT 1", "CALL flush('t')", "CALL compact('t')"}) {
      Sql(fmt::format("BEGIN; UPDATE t SET n = n + 100 WHERE id IN (7, {})", id));
      Other(fmt::format("UPDATE t SET n = n + 1 WHERE id = {}; {}", id, after));
      EXPECT_THAT(Try("COMMIT"), FailsWith(ErrorKind::kConflict, "same rows")) << id << after;
    }
  }
  Sql("BEGIN; DELETE FROM t WHERE id = 1");
  Other(kind_.is_delta() ? "ALTER TABLE t RENAME n TO m" : "ALTER TABLE t ALTER n TYPE BIGINT");
  EXPECT_THAT(Try("COMMIT"), FailsWith(ErrorKind::kConflict, "columns"));
  EXPECT_EQ(Sql("SELECT count(*), sum(#2)::INT FROM t"), "1002|6");
}

TEST_P(Transactions, AreNotFailedByFlushesAndCompactions) {
  for (const char* rows : {"id IN (5, 1000)", "id != 6"}) {
    Sql(fmt::format("BEGIN; UPDATE t SET n = n + 1 WHERE {}", rows));
    Other("UPDATE t SET n = n + 1 WHERE id = 6");
    ASSERT_TRUE(Other("SELECT rows_copied FROM compact('t')") != "0" || kind_.mode == Mode::kCopyOnWrite);
    Sql("COMMIT");
  }
  EXPECT_EQ(Sql("SELECT count(*), sum(n)::INT FROM t"), "1002|1005");
}

using KeyedTransactions = Transactions;
INSTANTIATE_TEST_SUITE_P(Tables, KeyedTransactions,
                         testing::Combine(testing::ValuesIn(kLakeKinds), testing::Values("PRIMARY KEY")));

TEST_P(KeyedTransactions, NeverDoubleAKey) {
  Sql("BEGIN; INSERT INTO t VALUES (-1, 1)");
  EXPECT_THAT(Try("INSERT INTO t VALUES (-1, 2)"), FailsWith(ErrorKind::kDuplicateKey, "id = -1"));
  Sql("ROLLBACK");
  for (const char* own : {"INSERT INTO t VALUES (-1, 1)", "INSERT OR REPLACE INTO t VALUES (-1, 1), (2, 1)",
                          "UPDATE t SET id = -1 WHERE id = 3; UPDATE t SET n = 1 WHERE id < 900"}) {
    Sql(fmt::format("DELETE FROM t WHERE id = -1; BEGIN; {}", own));
    Other("INSERT INTO t VALUES (-1, 2)");
    EXPECT_THAT(Try("COMMIT"), FailsWith(ErrorKind::kConflict, "same keys")) << own;
    EXPECT_EQ(Sql("SELECT count(*), sum(n)::INT FROM t"), "1003|2");
  }
}

TEST_P(Transactions, RefuseASecondTableAndWhatCannotBeUndone) {
  Sql("CREATE TABLE u (a INT)");
  for (const char* sql : {"INSERT INTO u VALUES (1)", "DROP TABLE u", "CREATE TABLE x AS FROM u",
                          "ALTER TABLE u ADD b INT", "CALL restore('t', 0)"}) {
    Sql("BEGIN; DELETE FROM t WHERE id NOT IN (FROM u)");
    EXPECT_THAT(Try(sql), FailsWith(ErrorKind::kUnsupported, "transaction")) << sql;
    Sql("ROLLBACK");
  }
  EXPECT_EQ(Sql("SELECT count(*) FROM t"), "1002");
}

TEST_P(Transactions, OfManyStatementsAgreeWithDuckDb) {
  Sql("CREATE TEMP TABLE model AS FROM t; BEGIN");
  std::mt19937 random(7);  // NOLINT(bugprone-random-generator-seed)
  for (int step = 0, next = 2000; step < 300; ++step) {
    const std::array statements{
        fmt::format("INSERT INTO {{}} VALUES ({}, 1)", next++),
        fmt::format("UPDATE {{}} SET n = n * 2 % 101 + 1 WHERE id % 97 = {}", random() % 97),
        fmt::format("UPDATE {{}} SET id = {} WHERE id = {}", next++, 2000 + random() % (2 * step + 1)),
        fmt::format("DELETE FROM {{}} WHERE id = {}", random() % 2500)};
    const auto sql = fmt::runtime(statements[random() % statements.size()]);
    ASSERT_EQ(Sql(fmt::format(sql, "t")), Sql(fmt::format(sql, "model"))) << step;
  }
  Sql("COMMIT");
  EXPECT_EQ(Other("FROM t ORDER BY id"), Sql("FROM model ORDER BY id"));
}

TEST_P(Transactions, OfOneStatementAreNotRedoneOnAPipeThatTheyHaveDrained) {
  const std::string pipe = folder_ / "pipe";
  ASSERT_EQ(mkfifo(pipe.c_str(), S_IRWXU), 0);
  const std::jthread writer([&] {
    std::ofstream out(pipe);  // Waits for the statement, which has its snapshot by then.
    Other("UPDATE t SET n = 1 WHERE id = 5");
    out << "5\n";
  });
  EXPECT_THAT(Try("UPDATE t SET n = 2 FROM read_csv('" + pipe +
                  "', columns = {k: 'INT'}, auto_detect = false, header = false) WHERE id = k"),
              FailsWith(ErrorKind::kConflict, "pipe"));
}

TEST_P(Transactions, OfOneStatementAreRedoneUntilTheyWin) {
  std::vector<std::jthread> threads;
  for (const char* rows : {"id = 1", "id = 1", "id < 3", "true"}) {
    threads.emplace_back([&, rows] {
      const auto connection = Connect();
      for (int i = 0; i < 25; ++i)
        EXPECT_EQ(connection->Execute(fmt::format("UPDATE t SET n = n + 1 WHERE {}", rows)).status(), Status::OK());
    });
  }
  threads.clear();
  EXPECT_EQ(Sql("SELECT n FROM t WHERE id < 4 ORDER BY id"), "50;100;50;25");
}

}  // namespace
}  // namespace lechwe::test
