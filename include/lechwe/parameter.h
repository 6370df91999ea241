// Values that SQL refers to, and that are never read as SQL themselves.
#pragma once

#include <arrow/type_fwd.h>

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <variant>
#include <vector>

namespace lechwe {

// NULL, a plain value (a string is text), or a value of any Arrow type.
using Parameter = std::variant<std::monostate, bool, int64_t, double, std::string, std::shared_ptr<arrow::Scalar>>;

// Of a condition. It must use each of them.
struct Parameters {
  std::vector<Parameter> positional;       // For ? and $1.
  std::map<std::string, Parameter> named;  // For $name.
};

}  // namespace lechwe
