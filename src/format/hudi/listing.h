// The data files in a table's folders. Hudi's versions come from their names, and not from what the commits say.
//
//   base file = FILEID_TOKEN_INSTANT.parquet
//   log       = .FILEID_INSTANT.log.VERSION_TOKEN
//
// A log's instant is that of its base file in the flat layout, and that of its writer in the other.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "format/hudi/ledger.h"
#include "storage/storage.h"

namespace lechwe::hudi {

// Without this, Hudi does not see a folder.
inline constexpr const char* kPartitionMarker = ".hoodie_partition_metadata";

struct GroupId {
  auto operator<=>(const GroupId&) const = default;
  std::string PathOf(std::string_view name) const {
    return partition + (partition.empty() ? "" : "/") + std::string(name);
  }

  std::string partition;
  std::string file_id;
};

struct DataFile {
  bool is_log() const { return log_version > 0; }
  std::string name() const { return path.substr(path.rfind('/') + 1); }

  std::string path;
  int64_t bytes = 0;
  GroupId group;
  std::string instant;
  int32_t log_version = 0;
};
// None for any other file.
std::optional<DataFile> ParseDataPath(const std::string& path, int64_t bytes = 0);
std::string BasePath(const GroupId& group, std::string_view token, std::string_view instant);
std::string LogPath(const GroupId& group, std::string_view token, std::string_view instant, int32_t version);

// The files of a group that one version may read. Which blocks of the logs count is for their headers to say.
struct SliceFiles {
  GroupId group;
  std::optional<DataFile> base;
  std::vector<DataFile> logs;  // In order.
};

// For each group that a replacecommit has ended, that instant.
using Replacements = std::map<GroupId, std::string>;
Result<Replacements> ReadReplacements(const Ledger& ledger);

class Listing {
 public:
  explicit Listing(std::span<const StoredFile> files);

  // By group, and then oldest first.
  const std::vector<DataFile>& files() const { return files_; }
  const std::set<std::string, std::less<>>& partitions() const { return partitions_; }

  // Of the version that ends with the commit `through`.
  std::vector<SliceFiles> SlicesAt(const Timeline& timeline, const Instant* through,
                                   const Replacements& replaced) const;

 private:
  std::vector<DataFile> files_;
  std::set<std::string, std::less<>> partitions_;
};

// With no slash at its end.
std::string_view FolderOf(std::string_view path);
// Where Hadoop keeps a local file's checksum.
std::string ChecksumPath(const std::string& path);

}  // namespace lechwe::hudi
