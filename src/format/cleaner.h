// What a vacuum or an erase needs of a table format: which files its versions name, and which of its log can go.
#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <unordered_set>
#include <vector>

#include "base/error.h"
#include "base/ids.h"
#include "format/format.h"
#include "storage/storage.h"

namespace lechwe {

// A file that no commit names may belong to a write in progress, and is kept for this long whatever the retention.
inline constexpr int64_t kUncommittedFileMillis = int64_t{24} * 60 * 60 * 1000;

struct NamedFiles {
  std::unordered_set<std::string> paths;  // Of data files, change files and files of dead rows.
  std::set<ManifestId> manifests;
};

// Works from one listing of the table's folder, and removes nothing itself. For one thread. Every call fails if it
// cannot read a part of the log that it needs.
class Cleaner {
 public:
  virtual ~Cleaner() = default;

  // Every file in the table's folder, as of before any snapshot that is loaded afterwards.
  virtual const std::vector<StoredFile>& files() const = 0;

  // How long a version stays readable once it is no longer the newest. None if the table's setting makes no sense.
  virtual std::optional<int64_t> RetentionMillis(const Snapshot& snapshot) const = 0;
  // The version that was the newest at a time, or an earlier one if in doubt. Never below the oldest that is left.
  virtual Result<Version> OldestToKeep(const Snapshot& newest, int64_t unix_millis) = 0;
  // The log has no earlier one, apart from those with tags.
  virtual Version OldestInLog(const Snapshot& newest) const = 0;

  // Adds the files of one version.
  virtual Status NoteVersion(Version version, NamedFiles& files) = 0;
  // Adds the files that the commits after `base` brought in, up to and including `last`.
  virtual Status NoteCommits(Version base, Version last, NamedFiles& files) = 0;
  // Adds the files that the listed commits name, from `first` or from the first one after `unix_millis` if that is
  // earlier, up to and including `last`.
  virtual Status NoteCommitted(Version first, int64_t unix_millis, Version last, NamedFiles& files) = 0;

  // Whether the format could keep rows there. Never in its log, in what is hidden, or in a nested table.
  virtual bool IsDataPlace(const Snapshot& snapshot, std::string_view path) const = 0;
  // Whether the last part of the path is like that of a file in NamedFiles::paths.
  virtual bool IsDataName(std::string_view path) const = 0;
  // Whether it is also of the very form that Lechwe gives such files.
  virtual bool IsOwnDataName(std::string_view path) const = 0;

  // The files of the log that have expired, in the order in which to remove them. Versions from `horizon` on stay
  // readable, and so do tagged ones if `prepare`, which writes what they need.
  virtual Result<std::vector<StoredFile>> ExpiredLog(const Snapshot& newest, Version horizon, bool prepare) = 0;
  // Removes what ExpiredLog or RestartLog gave.
  virtual Status RemoveLog(std::span<const std::string> paths) = 0;
  // For a version that an erase has just made, with no other change. Makes the log start there, with no trace of
  // earlier files. Gives the rest of the log, in the order in which to remove it, once that may be done.
  // Adds the files of the version to `files`.
  virtual Result<std::vector<std::string>> RestartLog(const Snapshot& erased, NamedFiles& files) = 0;
};

}  // namespace lechwe
