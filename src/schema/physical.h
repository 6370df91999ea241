// A table's columns as its format stores them, which users never see.
#pragma once

#include <arrow/type_fwd.h>

#include <memory>

namespace lechwe {

struct PhysicalSchema {
  // The table's fields, nested ones too, in the same order but under the names that data files give them.
  std::shared_ptr<arrow::Schema> schema;
};

}  // namespace lechwe
