#pragma once

#include <arrow/buffer.h>

#include <memory>
#include <utility>

#include "base/vec.h"

namespace lechwe {

template <typename T>
std::shared_ptr<arrow::Buffer> ToBuffer(Vec<T> values) {
  struct Owner : arrow::Buffer {
    explicit Owner(Vec<T> owned) : Buffer(BytesOf(owned)), values(std::move(owned)) {}
    Vec<T> values;
  };
  values.reserve(1);  // Arrow wants an address even for no bytes.
  return std::make_shared<Owner>(std::move(values));
}

}  // namespace lechwe
