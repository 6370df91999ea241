// The files of _delta_log/: their names, which of them exist, and the hint to the newest checkpoint.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "base/ids.h"
#include "storage/storage.h"

namespace lechwe::delta {

inline int64_t Number(Version version) { return static_cast<int64_t>(version); }
inline Version After(Version version) { return Version{Number(version) + 1}; }

inline constexpr const char* kLogFolder = "_delta_log/";
inline constexpr const char* kSidecarFolder = "_delta_log/_sidecars/";
inline constexpr const char* kHintPath = "_delta_log/_last_checkpoint";

std::string EntryPath(Version version);
std::string CheckpointPath(Version version);
// Sidecars are all in one folder, whatever their URIs say.
std::string SidecarPath(std::string_view uri);

// A file that belongs to one version, or for a log compaction file starts at it.
struct LogFileName {
  enum class Kind : uint8_t { kCheckpoint, kCompacted, kChecksum, kEntry };

  Version version{};
  Kind kind = Kind::kEntry;
};
// None for any other path.
std::optional<LogFileName> ParseLogPath(std::string_view path);

struct CheckpointFiles {
  Version version{};
  std::vector<std::string> paths;
};

// Holds what the entries from `first` to `last` add up to.
struct CompactedEntries {
  Version first{};
  Version last{};
  std::string path;
};

struct LogListing {
  std::optional<Version> newest;  // Of any entry or whole checkpoint. Empty if there is no table.
  std::optional<Version> oldest_entry;
  std::vector<CheckpointFiles> checkpoints;  // Those that have all their parts, oldest first.
  std::vector<CompactedEntries> compacted;
};

// Covers `from` and later versions. It may lack an entry that was committed while the folder was being read.
Result<LogListing> ListLog(Storage& storage, Version from);

// _last_checkpoint. It may be stale, or name a checkpoint that does not exist.
struct CheckpointHint {
  Version version{};
  int64_t bytes = 0;  // Zero if unknown.
};

std::optional<CheckpointHint> ReadHint(Storage& storage);
Status WriteHint(Storage& storage, const CheckpointHint& hint, int64_t actions, int64_t files);

// Tells the log that a version came from apart from one that has since taken its place, by the size and start of the
// version's own file. Entries start with a UUID or a time, so two tables do not share one.
class LogAnchor {
 public:
  LogAnchor() = default;
  LogAnchor(std::string path, std::string_view contents);
  static Result<LogAnchor> Read(Storage& storage, const std::string& path);

  const std::string& path() const { return path_; }
  // Whether the file is still there, and the same.
  Result<bool> Holds(Storage& storage) const;

  bool operator==(const LogAnchor&) const = default;

 private:
  std::string path_;
  int64_t size_ = 0;
  uint32_t start_crc_ = 0;
};

}  // namespace lechwe::delta
