// Carries a Status through DuckDB, which knows only exceptions.
#pragma once

#include <exception>
#include <utility>

#include "base/error.h"

namespace duckdb {
class ErrorData;
}  // namespace duckdb

namespace lechwe {

// Requires !status.ok(). Inside an open transaction, the failure aborts it.
[[noreturn]] void Throw(const Status& status);

inline void OrThrow(const Status& status) {
  if (!status.ok()) Throw(status);
}

template <typename T>
T OrThrow(Result<T> result) {
  OrThrow(result.status());
  return std::move(result).ValueUnsafe();
}

// What Throw was given, even by way of a failed COMMIT. DuckDB's own errors get the nearest kind.
Status StatusOf(const duckdb::ErrorData& error);
Status StatusOf(const std::exception& exception);

// Gives the Status or Result of work that calls DuckDB.
template <typename Work>
auto CatchingSql(const Work& work) -> decltype(work()) {
  try {
    return work();
  } catch (const std::exception& exception) {
    return StatusOf(exception);
  }
}

}  // namespace lechwe
