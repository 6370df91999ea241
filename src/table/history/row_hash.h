// Hashes of whole values, of every stored type. They live only in memory, so the function may change.
#pragma once

#include <arrow/type_fwd.h>

#include <cstdint>
#include <memory>
#include <span>

#include "base/vec.h"

namespace lechwe {

// One for each row, of its values in the `chosen` columns. Floating-point values are the same if their bits are.
Vec<uint64_t> HashRows(std::span<const std::shared_ptr<arrow::Array>> columns, std::span<const int> chosen,
                       uint64_t seed);

}  // namespace lechwe
