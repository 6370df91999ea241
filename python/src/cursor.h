// Rows on their way to Python.
#pragma once

#include <arrow/type_fwd.h>

#include <memory>
#include <optional>

#include "errors.h"

namespace lechwe::python {

using Reader = std::shared_ptr<arrow::RecordBatchReader>;

// Rows in memory, which can be read any number of times.
struct Batches {
  Reader Open() const;
  nb::list ToTuples() const;
  // Of each column, its name, its type and its cells, as text for people.
  nb::list Describe() const;

  std::shared_ptr<arrow::Table> table;
};

// Rows that can be read once, by one thread.
class Cursor {
 public:
  explicit Cursor(Reader reader);

  const arrow::Schema& schema() const { return *schema_; }

  Reader Take();
  std::optional<Batches> ReadBatch();
  Batches ReadAll();
  // The first rows, which are still to be read afterwards.
  Batches Peek(int64_t rows);

 private:
  Reader reader_;
  std::shared_ptr<arrow::Schema> schema_;
};

void DefineCursors(nb::module_& module);

}  // namespace lechwe::python
