// What a table is, apart from its rows: columns, key, order column and settings.
#pragma once

#include <arrow/type_fwd.h>

#include <chrono>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "lechwe/options.h"

namespace lechwe {

// kAuto chooses from the data, each time the column is written.
enum class Encoding : uint8_t { kAuto, kPlain, kDictionary, kDelta, kByteStreamSplit };
enum class Codec : uint8_t { kAuto, kNone, kSnappy, kGzip, kLz4Raw, kZstd };

enum class IndexKind : uint8_t { kRecord, kBloom };

struct ColumnStorage {
  Encoding encoding = Encoding::kAuto;
  Codec codec = Codec::kAuto;
  bool decimals_as_bytes = false;  // Even short ones, as Avro has them.
};

using Properties = std::map<std::string, std::string>;

struct Tablets {
  struct Range {
    Value from;  // In the column's own form, or NULL if open.
    Value to;
    std::string name;  // Follows from the bounds.
  };

  uint32_t buckets = 0;  // Zero for none.
  std::vector<int> bucket_by;
  std::optional<int> range_by;  // Set if the table has ranges, even once they have all been dropped.
  std::vector<Range> ranges;    // Ascending, and without overlap.
};

// The order of rows that compaction leaves.
struct Clustering {
  bool operator==(const Clustering&) const = default;

  std::vector<int> columns;  // Empty for the order of the key.
  bool z_order = false;
};

struct LogSettings {
  bool enabled = false;  // Whether the table has a write-ahead log, where its storage allows one.
  int64_t flush_bytes = 64 << 20;
  std::optional<std::chrono::milliseconds> flush_interval;  // None leaves the choice to the flush.
};

struct PhysicalSchema;
struct RowRules;

struct TableDefinition {
  std::string id;
  std::shared_ptr<arrow::Schema> schema;  // Holds stored types only: see types.h.
  Properties properties;
  std::vector<int> partition;                      // The format stores these columns' values once for each file.
  std::shared_ptr<const PhysicalSchema> physical;  // Set by the format. If null, files name columns as the table does.
  std::shared_ptr<const RowRules> rules;           // Checks and generated columns. Null if there are none.

  // Read from the properties.
  std::vector<int> key;  // Empty only in a table that another engine made.
  std::optional<int> order;
  std::vector<ColumnStorage> storage;  // One for each column.
  IndexKind index = IndexKind::kRecord;
  bool auto_compact = true;
  Tablets tablets;
  Clustering clustering;
  LogSettings log;
  std::optional<std::chrono::milliseconds> tombstone_retention;  // None keeps them until they are purged.
};

// Checks a new table: maps its types to stored ones, makes the key and order columns NOT NULL, and records them in
// the properties.
Result<std::shared_ptr<const TableDefinition>> DefineNewTable(const arrow::Schema& schema,
                                                              const CreateOptions& options);

// The definition of an existing table, from what its format stores.
Result<std::shared_ptr<const TableDefinition>> DefineTable(std::string id, std::shared_ptr<arrow::Schema> schema,
                                                           Properties properties,
                                                           const std::vector<std::string>& partition_by = {});

// The definition after a change that a user asks for, checked as a new one is.
Result<std::shared_ptr<const TableDefinition>> AlterDefinition(const TableDefinition& table, const Alteration& change);

bool IsGenerated(const TableDefinition& table, int column);

// Without regard to case. The error names the column and lists those that exist.
Result<int> FindColumn(const arrow::Schema& schema, std::string_view name);

}  // namespace lechwe
