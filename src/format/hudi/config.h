// What hoodie.properties says of a table. The file has no history, and changes outside any commit.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/error.h"
#include "format/hudi/instant_content.h"
#include "schema/definition.h"
#include "storage/storage.h"

namespace lechwe::hudi {

inline constexpr const char* kMetaFolder = ".hoodie/";
inline constexpr const char* kStateFolder = ".hoodie/.lechwe/";
inline constexpr const char* kIndexFolder = ".hoodie/.lechwe/index/";
inline constexpr const char* kConfigPath = ".hoodie/hoodie.properties";
inline constexpr const char* kConfigBackupPath = ".hoodie/hoodie.properties.backup";

// These appear among the properties of a definition too.
inline constexpr const char* kNameProperty = "hoodie.table.name";
inline constexpr const char* kTypeProperty = "hoodie.table.type";
inline constexpr const char* kVersionProperty = "hoodie.table.version";
inline constexpr const char* kCopyOnWrite = "COPY_ON_WRITE";
inline constexpr const char* kMergeOnRead = "MERGE_ON_READ";

inline constexpr const char* kIdProperty = "lechwe.id";  // Of a table that Lechwe made.
inline constexpr const char* kCreateSchemaProperty = "hoodie.table.create.schema";

struct Config {
  // Empty if it is not set.
  std::string Get(const std::string& name) const;

  std::string text;
  Properties properties;
  std::string id;
  Layout layout = Layout::kFlat;
  std::string timeline_folder;
  std::string archive_folder;
  bool local_time = false;  // Whether instants are, and not UTC.
  bool merge_on_read = false;
  bool meta_columns = true;
  bool metadata_table = false;

  std::vector<std::string> key;
  bool complex_keys = false;  // The generator that may put its name before a lone key column.
  std::vector<std::string> ordering;
  bool by_event_time = false;  // Otherwise the later record wins.

  std::vector<std::string> partition;  // Empty unless the folders spell the columns' own values.
  bool hive_style = false;
  bool url_encode = false;
  bool drops_partition = false;  // Only the folders have the values.

  Status mergeable;  // Why logs cannot be merged, if they cannot.
  Status writable;
};
using ConfigPtr = std::shared_ptr<const Config>;

// Gives `known` if it still holds. ErrorKind::kNotFound if there is no table. Refuses by name what cannot be read.
Result<ConfigPtr> ReadConfig(Storage& storage, const ConfigPtr& known = nullptr);
Result<ConfigPtr> ParseConfig(std::string text);

// Of a new table, whose properties hold its name, type and version.
std::string WriteNewConfig(const TableDefinition& table, const std::string& schema);

// Durably, and so that a reader always finds the old file or the new one.
Status RemoveMetadataTableFromConfig(Storage& storage, const Config& config);

}  // namespace lechwe::hudi
