// A checkpoint may hold the statistics of its files as a struct, `stats_parsed`, instead of text.
#pragma once

#include <arrow/type_fwd.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace lechwe::delta {

class ParsedStatistics {
 public:
  // Takes the column, or null if there is none.
  explicit ParsedStatistics(const std::shared_ptr<arrow::Array>& column);

  // As an add action holds them. What cannot be put safely as text is left out.
  std::optional<std::string> ToText(int64_t row) const;

 private:
  struct Node {
    std::string name;
    std::shared_ptr<arrow::Array> values;  // Of a stored type, in a leaf. Null if it is to be left out.
    std::vector<Node> children;
  };

  static Node Bind(std::string name, const std::shared_ptr<arrow::Array>& values);
  static std::string TextOf(const Node& node, int64_t row, bool maximum);

  Node root_;
};

}  // namespace lechwe::delta
