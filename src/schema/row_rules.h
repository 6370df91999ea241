// What a table asks of each row, beyond the types of its columns. All of it is in Spark's SQL, as the format stores it.
#pragma once

#include <map>
#include <string>

namespace lechwe {

struct RowRules {
  std::map<std::string, std::string> checks;  // By name.
  std::map<int, std::string> generated;       // By column.
};

}  // namespace lechwe
