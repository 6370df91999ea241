#include "sql/client/session.h"

#include <arrow/record_batch.h>

#include <chrono>
#include <duckdb/main/client_context.hpp>
#include <duckdb/main/connection.hpp>
#include <duckdb/main/valid_checker.hpp>
#include <duckdb/parser/statement/transaction_statement.hpp>
#include <utility>

#include "base/parallel.h"
#include "sql/client/inputs.h"
#include "sql/client/instance.h"
#include "sql/client/parameters.h"
#include "sql/client/results.h"
#include "sql/errors.h"
#include "sql/lake.h"

namespace lechwe {

struct PreparedStatement {
  duckdb::vector<duckdb::unique_ptr<duckdb::SQLStatement>> statements;
};

namespace {

using duckdb::PendingExecutionResult;
using duckdb::StatementType;

PreparedStatement Parse(duckdb::Connection& connection, const std::string& sql) {
  // The parser would stop there, and run what came before: a DELETE without its WHERE.
  if (sql.find('\0') != std::string::npos) Throw(InvalidInput("the SQL text holds a NUL character"));
  PreparedStatement parsed{connection.ExtractStatements(sql)};
  JoinAddedDefaults(parsed.statements);
  for (const auto& statement : parsed.statements) {
    if (statement->type == StatementType::LOAD_STATEMENT ||
        statement->type == StatementType::UPDATE_EXTENSIONS_STATEMENT) {
      Throw(Error(ErrorKind::kUnsupported,
                  "extensions cannot be installed or loaded; parquet, json and icu are built in"));
    }
  }
  return parsed;
}

std::shared_ptr<ArrowInput> InputNamed(duckdb::Connection& connection, const std::string& name, ArrowRows rows) {
  // Statements would read the table, and ignore the rows.
  if (connection.TableInfo(name)) {
    Throw(Error(ErrorKind::kAlreadyExists, "rows cannot be named '{}': a table has that name", name));
  }
  return std::visit([](auto& given) { return std::make_shared<ArrowInput>(std::move(given)); }, rows);
}

// Adds to the registered rows for as long as it lives.
class InputsOfCall {
 public:
  InputsOfCall(Instance& instance, const SqlOptions& options) : inputs_(&instance.inputs()) {
    if (options.inputs.empty()) return;
    auto all = inputs_->by_name;
    for (const auto& [name, rows] : options.inputs) all[name] = InputNamed(instance.connection(), name, rows);
    before_ = std::exchange(inputs_->by_name, std::move(all));
  }
  InputsOfCall(const InputsOfCall&) = delete;
  InputsOfCall& operator=(const InputsOfCall&) = delete;
  ~InputsOfCall() {
    if (before_) inputs_->by_name = *std::move(before_);
  }

 private:
  Inputs* inputs_;
  std::optional<decltype(Inputs::by_name)> before_;
};

// DuckDB would roll back instead, and report success.
bool CommitsAbortedTransaction(duckdb::Connection& connection, const duckdb::SQLStatement& statement) {
  return statement.type == StatementType::TRANSACTION_STATEMENT &&
         statement.Cast<duckdb::TransactionStatement>().info->type == duckdb::TransactionType::COMMIT &&
         connection.HasActiveTransaction() &&
         duckdb::ValidChecker::IsInvalidated(connection.context->ActiveTransaction());
}

// Works on the statement beside DuckDB's own threads, and looks for a cancellation between tasks.
duckdb::unique_ptr<duckdb::QueryResult> Finish(duckdb::Connection& connection, duckdb::PendingQueryResult& pending,
                                               const std::function<bool()>& keep_going) {
  while (!pending.HasError()) {
    if (!keep_going()) connection.Interrupt();
    const PendingExecutionResult progress = pending.ExecuteTask();
    if (progress == PendingExecutionResult::EXECUTION_ERROR) break;
    if (duckdb::PendingQueryResult::IsResultReady(progress)) return pending.Execute();
    if (progress == PendingExecutionResult::BLOCKED) pending.WaitForTask();
  }
  return duckdb::make_uniq<duckdb::MaterializedQueryResult>(pending.GetErrorObject());
}

}  // namespace

// One call's hold on the session.
class Session::Turn {
 public:
  explicit Turn(Session& session) : session_(session) {
    if (session.turn_holder_ == std::this_thread::get_id() || ArrowInput::IsReadingFor(&session)) {
      Throw(InvalidInput("the connection is in use by the statement that led to this call"));
    }
    lock_ = std::unique_lock(session.mutex_);
    session.turn_holder_ = std::this_thread::get_id();
  }
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;
  ~Turn() { session_.turn_holder_ = std::thread::id(); }

  Instance& instance() const {
    if (!session_.instance_ || session_.exiting_) Throw(ClosedConnection());
    return *session_.instance_;
  }

 private:
  Session& session_;
  std::unique_lock<std::timed_mutex> lock_;
};

// The rows of the session's open SELECT.
class Session::Stream final : public arrow::RecordBatchReader {
 public:
  explicit Stream(std::shared_ptr<Session> session)
      : session_(std::move(session)), number_(session_->streams_ended_), form_(*session_->stream_) {}
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;
  ~Stream() override { std::ignore = Stream::Close(); }

  std::shared_ptr<arrow::Schema> schema() const override { return form_.schema(); }

  Status ReadNext(std::shared_ptr<arrow::RecordBatch>* batch) override {
    *batch = nullptr;
    if (end_) return *end_;
    const Status status = CatchingSql([&] {
      if (session_->forks_ != CountForks()) return InvalidInput("a stream of rows cannot be read in a forked child");
      const Turn turn(*session_);
      duckdb::ClientContext& context = *turn.instance().connection().context;
      if (number_ != session_->streams_ended_) return InvalidInput("a later statement has ended this stream of rows");
      *batch = form_.NextBatch(context, *session_->stream_);
      return Status::OK();
    });
    if (*batch == nullptr) end_ = status;
    return status;
  }

  Status Close() override {
    if (end_ || session_->forks_ != CountForks()) return Status::OK();
    end_ = InvalidInput("this stream of rows is closed");
    return CatchingSql([&] {
      const Turn turn(*session_);
      if (number_ == session_->streams_ended_ && !session_->exiting_) session_->EndStream();
      return Status::OK();
    });
  }

 private:
  const std::shared_ptr<Session> session_;
  const uint64_t number_;
  const ArrowForm form_;
  std::optional<Status> end_;
};

std::shared_ptr<Session> Session::Open(const std::optional<std::string>& lake) {
  return {new Session(lake), [](const Session* session) {
            if (session->forks_ == CountForks()) delete session;
          }};
}

Session::Session(const std::optional<std::string>& lake)
    : forks_(CountForks()),
      instance_(std::make_unique<Instance>(lake, this)),
      duckdb_interrupted_(&instance_->connection().context->interrupted) {}

Session::~Session() = default;

void Session::EndStream() {
  if (!stream_) return;
  ++streams_ended_;
  stream_.reset();
  instance_->connection().context->CancelTransaction();  // Only that of a lone statement.
}

duckdb::Connection& Session::StartAfresh() {
  if (!instance_ || exiting_) Throw(ClosedConnection());
  EndStream();
  interrupted_ = false;
  instance_->FollowMemoryBudget();
  return instance_->connection();
}

SqlResult Session::Execute(const std::string& sql, const SqlOptions& options) {
  const Turn turn(*this);
  return RunAll(Parse(StartAfresh(), sql), options);
}

std::shared_ptr<const PreparedStatement> Session::Prepare(const std::string& sql) {
  const Turn turn(*this);
  return std::make_shared<PreparedStatement>(Parse(StartAfresh(), sql));
}

SqlResult Session::Execute(const PreparedStatement& prepared, const SqlOptions& options) {
  const Turn turn(*this);
  StartAfresh();
  return RunAll(prepared, options);
}

SqlResult Session::RunAll(const PreparedStatement& prepared, const SqlOptions& options) {
  duckdb::Connection& connection = instance_->connection();
  auto parameters = ShareOutParameters(*connection.context, options, prepared.statements);
  const InputsOfCall inputs(*instance_, options);
  // DuckDB clears its own flag whenever a statement starts, so it alone would lose some interruptions.
  const std::function<bool()> keep_going = [&] {
    if (options.keep_going && !interrupted_ && !options.keep_going()) interrupted_ = true;
    return !interrupted_;
  };

  duckdb::unique_ptr<duckdb::QueryResult> result;
  for (size_t i = 0; i < prepared.statements.size(); ++i) {
    const duckdb::SQLStatement& statement = *prepared.statements[i];
    const bool stream =
        options.stream && i + 1 == prepared.statements.size() && statement.type == StatementType::SELECT_STATEMENT;
    if (CommitsAbortedTransaction(connection, statement)) {
      connection.Rollback();
      Throw(InvalidInput("the transaction was rolled back, since a statement in it had failed"));
    }
    result = RunRedoing(connection, [&] {
      return Finish(connection, *connection.PendingQuery(statement.Copy(), parameters[i], stream), keep_going);
    });
    if (result->HasError()) Throw(StatusOf(result->GetErrorObject()));
  }
  return result ? ResultOf(std::move(result)) : SqlResult{};
}

SqlResult Session::ResultOf(std::unique_ptr<duckdb::QueryResult> result) {
  if (result->type == duckdb::QueryResultType::STREAM_RESULT) {
    stream_ = std::move(result);
    return {.rows = std::make_shared<Stream>(shared_from_this())};
  }
  return WholeResult(*instance_->connection().context, result->Cast<duckdb::MaterializedQueryResult>());
}

Status Session::Register(const std::string& name, ArrowRows rows) {
  const Turn turn(*this);
  auto input = InputNamed(StartAfresh(), name, std::move(rows));
  instance_->inputs().by_name[name] = std::move(input);
  return Status::OK();
}

Status Session::Unregister(const std::string& name) {
  const Turn turn(*this);
  if (turn.instance().inputs().by_name.erase(name) == 0) {
    return Error(ErrorKind::kNotFound, "no rows are registered as '{}'", name);
  }
  return Status::OK();
}

bool Session::InTransaction() {
  const Turn turn(*this);
  return !turn.instance().connection().IsAutoCommit();
}

Completions Session::Complete(const std::string& sql) {
  const Turn turn(*this);
  duckdb::vector<duckdb::Value> arguments{duckdb::Value(sql)};
  const auto pending = StartAfresh().PendingQuery(
      "SELECT suggestion, suggestion_start FROM sql_auto_complete($1, max_suggestion_count := 200, "
      "max_exact_suggestion_count := 200, max_file_suggestion_count := 200)",
      arguments, false);
  const auto result = Finish(instance_->connection(), *pending, [] { return true; });
  if (result->HasError()) result->ThrowError();

  // DuckDB also offers words that are merely alike.
  Completions completions;
  for (const auto& row : *result) {
    auto word = row.GetValue<std::string>(0);
    duckdb::StringUtil::RTrim(word);
    const size_t start = std::min<size_t>(row.GetValue<int64_t>(1), sql.size());
    const std::string typed = sql.substr(start);
    const bool fits =
        duckdb::StringUtil::CIStartsWith(word, typed) || duckdb::StringUtil::CIStartsWith(word, '"' + typed);
    if (!fits || (!completions.words.empty() && start != completions.start)) continue;
    completions.start = start;
    completions.words.push_back(std::move(word));
  }
  return completions;
}

void Session::Interrupt() {
  interrupted_ = true;
  ++interrupting_;
  if (std::atomic<bool>* const flag = duckdb_interrupted_) *flag = true;
  --interrupting_;
}

void Session::Close() {
  const Turn turn(*this);
  if (exiting_) return;
  EndStream();
  duckdb_interrupted_ = nullptr;
  while (interrupting_ > 0) std::this_thread::yield();
  instance_.reset();
}

// Tables cannot be destroyed from here, and close by themselves. It is enough that DuckDB's threads fall idle.
void Session::StopAtExit() {
  exiting_ = true;
  Interrupt();
  if (turn_holder_ == std::this_thread::get_id()) return;
  const std::unique_lock lock(mutex_, std::chrono::seconds(5));
  if (lock && instance_) instance_->RemoveSpillFolder();
}

}  // namespace lechwe
