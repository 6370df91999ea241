// What a Connection does whatever its catalog. These tests use no lake.
#include "lechwe/connection.h"

#include <arrow/scalar.h>
#include <arrow/table.h>

#include <thread>

#include "sql/errors.h"
#include "support/support.h"

namespace lechwe::test {
namespace {

using testing::Contains;
using testing::ElementsAre;

class ConnectionTest : public testing::Test {
 protected:
  std::string Cell(const std::string& sql, const SqlOptions& options = {}) {
    const auto rows = Must(Must(connection_->Execute(sql, options)).rows->ToTable());
    return Must(rows->column(0)->GetScalar(0))->ToString();
  }

  static std::shared_ptr<arrow::RecordBatchReader> StreamOf(int batches) {
    return Must(arrow::RecordBatchReader::Make(
        arrow::RecordBatchVector(batches, BatchOf({arrow::field("n", arrow::int64())}, "[[1], [2]]"))));
  }

  std::shared_ptr<Connection> connection_ = Must(Connection::Open());
};

TEST_F(ConnectionTest, ParametersStayValues) {
  EXPECT_EQ(Cell("SELECT ? || ?", {.parameters = {"'; --", int64_t{7}}}), "'; --7");
  const auto price = std::make_shared<arrow::Decimal128Scalar>(1234, arrow::decimal128(10, 2));
  EXPECT_EQ(Cell("SELECT $price * 2", {.named_parameters = {{"price", price}}}), "24.68");
  EXPECT_THAT(connection_->Execute("SELECT ?"), FailsWith(ErrorKind::kInvalidInput, "no value was given for"));
  EXPECT_THAT(connection_->Execute("SELECT 1", {.parameters = {true}}), FailsWith(ErrorKind::kInvalidInput, "$1"));
}

TEST_F(ConnectionTest, APreparedStatementRunsManyTimesAndCountsItsRows) {
  Must(connection_->Execute("CREATE TEMP TABLE t (n BIGINT)"));
  const auto insert = Must(connection_->Prepare("INSERT INTO t FROM range(?)"));
  EXPECT_EQ(Must(connection_->Execute(*insert, {.parameters = {int64_t{3}}})).rows_changed, 3);
  EXPECT_EQ(Must(connection_->Execute(*insert, {.parameters = {int64_t{4}}})).rows_changed, 4);
  EXPECT_EQ(Cell("DELETE FROM t WHERE n = 0; SELECT count(*) FROM t"), "5");
}

TEST_F(ConnectionTest, AResultOutlivesLaterStatementsAndTheConnection) {
  const SqlResult result = Must(connection_->Execute("FROM range(300000)"));
  Must(connection_->Execute("SELECT 1"));
  connection_.reset();
  const auto rows = Must(result.rows->ToTable());
  EXPECT_EQ(rows->num_rows(), 300000);
  EXPECT_EQ(Must(rows->column(0)->GetScalar(299999))->ToString(), "299999");
}

TEST_F(ConnectionTest, AStreamGivesAllItsRowsOrSaysThatALaterStatementEndedIt) {
  EXPECT_EQ(Must(Must(connection_->Execute("FROM range(300000)", {.stream = true})).rows->ToTable())->num_rows(),
            300000);
  const SqlResult endless = Must(connection_->Execute("FROM range(1000000000000)", {.stream = true}));
  EXPECT_GT(Must(endless.rows->Next())->num_rows(), 0);
  EXPECT_EQ(Cell("SELECT 1"), "1");
  EXPECT_THAT(endless.rows->Next(), FailsWith(ErrorKind::kInvalidInput, "a later statement"));
}

TEST_F(ConnectionTest, ValuesThatArrowHasNoTypeForComeAsText) {
  EXPECT_EQ(Cell("SELECT '12:00:00+02'::TIMETZ"), "12:00:00+02");
  EXPECT_EQ(Cell("SELECT '340282366920938463463374607431768211455'::UHUGEINT"),
            "340282366920938463463374607431768211455");
  Must(Must(Must(connection_->Execute("FROM test_all_types()")).rows->ToTable())->Validate());
}

TEST_F(ConnectionTest, AStreamOfInputIsReadAgainOnlyIfItWasSmallEnoughToKeep) {
  Must(connection_->Register("small", StreamOf(3)));
  EXPECT_EQ(Cell("SELECT count(*) FROM small a, small b"), "36");
  const BudgetOverride budget(1 << 20);
  Must(connection_->Register("large", StreamOf(50000)));
  EXPECT_EQ(Cell("SELECT sum(n) FROM large"), "150000");
  EXPECT_THAT(connection_->Execute("FROM large"),
              FailsWith(ErrorKind::kInvalidInput, "large: the stream has been read"));
}

TEST_F(ConnectionTest, RowsCannotTakeTheNameOfATable) {
  Must(connection_->Execute("CREATE TEMP TABLE t (n BIGINT)"));
  EXPECT_THAT(connection_->Register("T", StreamOf(1)), FailsWith(ErrorKind::kAlreadyExists, "a table has that name"));
}

TEST_F(ConnectionTest, TheRowsOfACallHideRegisteredOnesForThatCallAlone) {
  Must(connection_->Register("rows", StreamOf(1)));
  EXPECT_EQ(Cell("SELECT count(*) FROM rows", {.inputs = {{"rows", StreamOf(2)}}}), "4");
  EXPECT_EQ(Cell("SELECT count(*) FROM rows"), "2");
}

TEST_F(ConnectionTest, ACommitAfterAFailedStatementFails) {
  EXPECT_THAT(connection_->Execute("BEGIN; SELECT error('no')"), FailsWith(ErrorKind::kInvalidInput, "no"));
  EXPECT_THAT(connection_->Execute("COMMIT"), FailsWith(ErrorKind::kInvalidInput, "rolled back"));
  EXPECT_FALSE(Must(connection_->InTransaction()));
}

TEST_F(ConnectionTest, InterruptCancelsTheStatementAndNotTheConnection) {
  std::jthread other;
  const auto interrupt_once = [&] {
    if (!other.joinable()) other = std::jthread([&] { connection_->Interrupt(); });
    return true;
  };
  EXPECT_THAT(connection_->Execute("SELECT sum(hash(range)) FROM range(1000000000000)", {.keep_going = interrupt_once}),
              FailsWith(ErrorKind::kCancelled, ""));
  other.join();
  EXPECT_EQ(Cell("SELECT 1"), "1");
}

TEST_F(ConnectionTest, ErrorsHaveKinds) {
  EXPECT_THAT(CatchingSql([]() -> Status { Throw(Corrupt("{{a \"file\"")); }),
              FailsWith(ErrorKind::kCorrupt, "{a \"file\""));
  EXPECT_THAT(connection_->Execute("FROM nowhere"), FailsWith(ErrorKind::kNotFound, "nowhere"));
  EXPECT_THAT(connection_->Execute("SELEC 1"), FailsWith(ErrorKind::kInvalidInput, "syntax error"));
  EXPECT_THAT(connection_->Execute(std::string("SELECT 1\0+1", 11)), FailsWith(ErrorKind::kInvalidInput, "NUL"));
  EXPECT_THAT(connection_->Execute("LOAD json"), FailsWith(ErrorKind::kUnsupported, "built in"));
  Must(connection_->Close());
  EXPECT_THAT(connection_->Execute("SELECT 1"), FailsWith(ErrorKind::kInvalidInput, "closed"));
}

TEST_F(ConnectionTest, SpillsPastTheBudgetIntoAPrivateFolder) {
  const BudgetOverride budget(16 << 20);
  EXPECT_EQ(Cell("SELECT current_setting('memory_limit')"), "128.0 MiB");
  const std::string folder = Cell("SELECT current_setting('temp_directory')");
  Must(connection_->Execute("CREATE TEMP TABLE t AS SELECT hash(range) FROM range(20000000)"));
  EXPECT_EQ(std::filesystem::status(folder).permissions(), std::filesystem::perms::owner_all);
  Must(connection_->Close());
  EXPECT_FALSE(std::filesystem::exists(folder));
}

TEST_F(ConnectionTest, CompletesKeywordsTablesAndColumns) {
  Must(connection_->Execute("CREATE TEMP TABLE orders (quantity INT)"));
  EXPECT_THAT(Must(connection_->Complete("SEL")).words, ElementsAre("SELECT"));
  EXPECT_THAT(Must(connection_->Complete("SELECT quantit")).words, Contains("quantity"));
  const Completions table = Must(connection_->Complete("SELECT * FROM orde"));
  EXPECT_THAT(table.words, Contains("orders"));
  EXPECT_EQ(table.start, 14);
}

TEST(TakeStatementsTest, SemicolonsInQuotesAndCommentsEndNothing) {
  std::string text = "SELECT ';' /* ; */;; -- ;\nSELECT \";\"; SELECT 'open;";
  EXPECT_THAT(TakeStatements(text), ElementsAre("SELECT ';' /* ; */;", "SELECT \";\";"));
  EXPECT_EQ(text, "SELECT 'open;");
  text = "SELECT 1; -- done";
  EXPECT_THAT(TakeStatements(text), ElementsAre("SELECT 1;"));
  EXPECT_EQ(text, "");
  text = "/* open ;";
  EXPECT_THAT(TakeStatements(text), ElementsAre());
  EXPECT_EQ(text, "/* open ;");
}

}  // namespace
}  // namespace lechwe::test
