// How Hudi spells a row's key and partition. Its readers merge on that text, and nothing in a key is escaped.
#pragma once

#include <arrow/type_fwd.h>

#include <array>
#include <charconv>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "base/vec.h"
#include "format/hudi/config.h"
#include "schema/physical.h"
#include "schema/placement.h"

namespace lechwe::hudi {

// The columns of text that come first in base files and log records.
enum MetaColumn : uint8_t { kCommitTimeColumn, kSequenceColumn, kKeyColumn, kPartitionColumn, kFileColumn };
inline constexpr std::array kMetaColumns{"_hoodie_commit_time", "_hoodie_commit_seqno", "_hoodie_record_key",
                                         "_hoodie_partition_path", "_hoodie_file_name"};
std::shared_ptr<arrow::Field> MetaField(MetaColumn column);

// Builds an array of strings, a piece at a time.
class TextColumn {
 public:
  void Append(std::string_view text) { lechwe::Append(bytes_, text); }
  void Append(int64_t number) {
    constexpr size_t kMostCharacters = 20;
    char* const start = Extend(bytes_, kMostCharacters);
    bytes_.resize(std::to_chars(start, start + kMostCharacters, number).ptr - bytes_.data());
  }
  void EndRow() { ends_.push_back(static_cast<int32_t>(bytes_.size())); }
  // Fails with a CapacityError if they are too long for one array.
  Result<std::shared_ptr<arrow::StringArray>> Finish();

 private:
  Bytes bytes_;
  Vec<int32_t> ends_{0};
};

struct KeySpelling {
  // `values` has an array for each of the columns.
  Result<std::shared_ptr<arrow::StringArray>> Spell(std::span<const std::shared_ptr<arrow::Array>> values) const;

  std::vector<int> columns;  // Of Hudi's record key. Empty if Hudi makes keys up.
  std::vector<std::string> names;
  bool named = false;  // "a:1,b:x", and not the bare value.
};
// Refuses a key that is no column, or has a type without a spelling. `name_lone_key` is for the complex generator.
Result<KeySpelling> SpellingOf(const Config& config, const arrow::Schema& schema, bool name_lone_key);

// With no slash at its end.
std::string PartitionPath(const Config& config, const TableDefinition& table, const Place& place);
// None unless it is a path that PartitionPath could give.
std::optional<std::vector<Value>> ParsePartitionPath(const Config& config, const TableDefinition& table,
                                                     std::string_view path);

// Refuses the text that would give two keys one spelling, or that a folder cannot be named by.
void AddVetoes(const Config& config, const TableDefinition& table, PhysicalSchema& physical);

}  // namespace lechwe::hudi
