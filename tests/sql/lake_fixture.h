#pragma once

#include <arrow/array/array_base.h>
#include <arrow/scalar.h>
#include <fmt/format.h>

#include "lechwe/connection.h"
#include "lechwe/table.h"
#include "support/support.h"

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

class LakeTest : public testing::Test {
 protected:
  std::shared_ptr<Connection> Connect() const { return Must(Connection::Open(lake_)); }
  std::string Sql(const std::string& sql) const { return test::Sql(*connection_, sql); }
  Status Try(const std::string& sql) const { return connection_->Execute(sql).status(); }
  std::shared_ptr<Table> Open(const std::string& name) const { return Must(Table::Open(lake_ + "/" + name)); }

  const TempFolder folder_;
  const std::string lake_ = folder_ / "lake";
  std::shared_ptr<Connection> connection_ = Connect();
};

}  // namespace lechwe::test
