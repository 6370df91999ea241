#pragma once

#include <arrow/array/array_base.h>
#include <arrow/scalar.h>
#include <fmt/format.h>

#include "lechwe/connection.h"
#include "lechwe/table.h"
#include "support/support.h"
#include "support/table_kinds.h"

namespace lechwe::test {

// Gives "1|a;2|NULL", or how many rows the statement changed.
inline std::string Sql(Connection& connection, const std::string& sql) {
  const Result<SqlResult> result = connection.Execute(sql);
  Must(At(sql, result.status()));
  if (!result->rows) return result->rows_changed ? std::to_string(*result->rows_changed) : "";
  std::string text;
  for (const auto& batch : Must(result->rows->ToRecordBatches())) {
    for (int64_t row = 0; row < batch->num_rows(); ++row) {
      for (const auto& column : batch->columns()) {
        text += column->IsNull(row) ? "NULL" : Must(column->GetScalar(row))->ToString();
        text += '|';
      }
      text.back() = ';';
    }
  }
  return text.substr(0, text.size() - 1);
}

// Gives each CREATE TABLE of a lake the kind's format and mode, unless it names a format or a mode itself.
inline std::string ForKind(std::string sql, const TableKind& kind) {
  if (kind.is_delta() && kind.mode == Mode::kMergeOnRead) return sql;
  for (size_t start = 0; (start = sql.find("CREATE ", start)) != std::string::npos; ++start) {
    if (sql.compare(start, 12, "CREATE TABLE") != 0 && sql.compare(start, 17, "CREATE OR REPLACE") != 0) continue;
    const std::string statement = sql.substr(start, sql.find(';', start) - start);
    if (statement.find("format =") != std::string::npos) continue;
    std::string options = kind.is_delta() ? "format = 'delta'" : "format = 'hudi'";
    if (statement.find("mode =") == std::string::npos)
      options += kind.mode == Mode::kMergeOnRead ? ", mode = 'mor'" : ", mode = 'cow'";
    if (const size_t with = statement.find("WITH ("); with != std::string::npos) {
      sql.insert(start + with + 6, options + ", ");
    } else {
      const size_t query = std::min({statement.find(" AS SELECT"), statement.find(" AS FROM"), statement.size()});
      sql.insert(start + query, " WITH (" + options + ")");
    }
  }
  return sql;
}

inline constexpr std::array kLakeKinds{kDeltaMor, kHudiMor, kHudiCow};

class LakeTest : public testing::Test {
 protected:
  explicit LakeTest(const TableKind& kind) : kind_(kind) {}

  std::shared_ptr<Connection> Connect() const { return Must(Connection::Open(lake_)); }
  std::string Sql(const std::string& sql) const { return test::Sql(*connection_, ForKind(sql, kind_)); }
  Status Try(const std::string& sql) const { return connection_->Execute(ForKind(sql, kind_)).status(); }
  std::shared_ptr<Table> Open(const std::string& name) const { return Must(Table::Open(lake_ + "/" + name)); }

  const TableKind kind_;
  const TempFolder folder_;
  const std::string lake_ = folder_ / "lake";
  std::shared_ptr<Connection> connection_ = Connect();
};

}  // namespace lechwe::test
