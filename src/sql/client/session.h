// The inside of a Connection: one instance of DuckDB, and one connection to it. Calls throw as DuckDB does.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>

#include "base/error.h"
#include "lechwe/connection.h"
#include "table/exit.h"

namespace duckdb {
class Connection;
class QueryResult;
class SQLStatement;
}  // namespace duckdb

namespace lechwe {

class Instance;

inline Status ClosedConnection() { return InvalidInput("the connection is closed"); }

class Session : public std::enable_shared_from_this<Session> {
 public:
  // A forked child never destroys it.
  static std::shared_ptr<Session> Open(const std::optional<std::string>& lake);

  SqlResult Execute(const std::string& sql, const SqlOptions& options);
  std::shared_ptr<const PreparedStatement> Prepare(const std::string& sql);
  SqlResult Execute(const PreparedStatement& prepared, const SqlOptions& options);
  Status Register(const std::string& name, ArrowRows rows);
  Status Unregister(const std::string& name);
  bool InTransaction();
  Completions Complete(const std::string& sql);
  void Interrupt();
  void Close();

 private:
  class Turn;
  class Stream;

  explicit Session(const std::optional<std::string>& lake);
  ~Session();

  // These need a Turn.
  duckdb::Connection& StartAfresh();
  SqlResult RunAll(const PreparedStatement& prepared, const SqlOptions& options);
  SqlResult ResultOf(std::unique_ptr<duckdb::QueryResult> result);
  void EndStream();

  void StopAtExit();

  const uint64_t forks_;
  std::timed_mutex mutex_;
  std::atomic<std::thread::id> turn_holder_;
  std::unique_ptr<Instance> instance_;  // Null once closed.
  std::unique_ptr<duckdb::QueryResult> stream_;
  uint64_t streams_ended_ = 0;
  std::atomic<bool> exiting_{false};

  // Interrupt takes no lock. It counts itself in, and Close waits for it before it frees the flag.
  std::atomic<bool> interrupted_{false};
  std::atomic<std::atomic<bool>*> duckdb_interrupted_{nullptr};
  std::atomic<int> interrupting_{0};

  ClosesAtExit closer_{[this] { StopAtExit(); }};
};

}  // namespace lechwe
