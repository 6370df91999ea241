// DuckDB's transactions on a lake. Each is a Transaction on every table that it has named, and may change one of them.
#pragma once

#include <duckdb/main/client_context_state.hpp>
#include <duckdb/transaction/transaction.hpp>
#include <duckdb/transaction/transaction_manager.hpp>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "table/transaction/transaction.h"

namespace lechwe {

class LakeCatalog;
class TableEntry;

// What passes between a connection's commits and the code that redoes its statements.
struct Contest final : duckdb::ClientContextState {
  static Contest& Of(duckdb::ClientContext& context);

  // What the statement that is running has come to.
  struct Attempt {
    std::shared_ptr<Table> lost;  // Set by a commit that met a conflict there.
    bool read_pipe = false;       // Which a second run would find empty.
    bool took_effect = false;     // In a way that its failure does not undo.
  } attempt;
  const Table* held = nullptr;  // The connection holds its other writers back.
};

// Stops long work once the statement has been cancelled.
Transaction::GoOn UntilInterrupted(duckdb::ClientContext& context);
// For what takes effect at once, and so cannot be rolled back. Throws inside BEGIN and COMMIT.
void RequireLoneStatement(duckdb::ClientContext& context, std::string_view what);
// Once that has happened.
inline void NoteEffect(duckdb::ClientContext& context) { Contest::Of(context).attempt.took_effect = true; }

// Any number of threads may share one. Throws as DuckDB does.
class LakeTransaction final : public duckdb::Transaction {
 public:
  static LakeTransaction& Of(duckdb::ClientContext& context, duckdb::Catalog& catalog);

  LakeTransaction(duckdb::TransactionManager& manager, duckdb::ClientContext& context, LakeCatalog& catalog);
  ~LakeTransaction() override;

  // The table as it was when the transaction first named it, or as it was in the past. Null if there is none.
  TableEntry* Find(duckdb::ClientContext& context, const std::string& name, const OpenOptions* past = nullptr);
  lechwe::Transaction& On(const TableEntry& table);

  // Refuses a second table.
  std::unique_ptr<Statement> BeginStatement(const TableEntry& table);
  void EndStatement(duckdb::ClientContext& context, const TableEntry& table, std::unique_ptr<Statement> statement);
  Status Commit(duckdb::ClientContext& context);

  // DuckDB binds ON CONFLICT as a MERGE. Asking for the table's key is the only sign of it that it gives.
  void NoteOnConflict() { on_conflict_ = active_query.load(); }
  bool HasOnConflict() const { return on_conflict_ == active_query.load(); }

 private:
  struct Member {
    std::shared_ptr<TableEntry> entry;
    std::unique_ptr<lechwe::Transaction> transaction;
  };

  LakeCatalog& catalog_;
  std::mutex mutex_;
  std::map<std::string, TableEntry*> by_name_;
  std::map<const Table*, Member> members_;
  const TableEntry* changed_ = nullptr;
  std::atomic<duckdb::transaction_t> on_conflict_{0};
};

duckdb::unique_ptr<duckdb::TransactionManager> MakeTransactionManager(duckdb::AttachedDatabase& database,
                                                                      LakeCatalog& catalog);

}  // namespace lechwe
