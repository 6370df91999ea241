// A checkpoint may hold the statistics of its files as a struct, `stats_parsed`, instead of text.
#pragma once

#include <arrow/type_fwd.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/error.h"
#include "format/delta/actions.h"
#include "schema/definition.h"

namespace lechwe::delta {

inline constexpr const char* kParsedStatistics = "stats_parsed";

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

// The column for these files, with the statistics of those `columns` of the table.
Result<std::shared_ptr<arrow::Array>> MakeParsedStatistics(std::span<const AddFile* const> adds,
                                                           const TableDefinition& table,
                                                           const std::vector<int>& columns);

// The column `partitionValues_parsed`, which goes with it if the table has partition columns.
Result<std::shared_ptr<arrow::Array>> MakeParsedPartitions(std::span<const AddFile* const> adds,
                                                           const TableDefinition& table);

}  // namespace lechwe::delta
