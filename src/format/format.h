// The seam between the engine and a table format. A back end loads a Snapshot, and commits a ChangeSet on one.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "base/ids.h"
#include "lechwe/options.h"
#include "schema/definition.h"
#include "segment/segment.h"

namespace lechwe {

// The names of the hidden columns in which a data file keeps the ids and commit versions that its rows had before.
struct RowTracking {
  bool operator==(const RowTracking&) const = default;

  std::string id_column;
  std::string version_column;
};

// The files of changes that other engines' readers must merge with a group's first file.
struct GroupLogs {
  int64_t files = 0;
  int64_t rows = 0;  // Deletes too.
  int64_t base_rows = 0;
  int64_t base_bytes = 0;
};

// One committed version. Immutable; a back end derives from it to keep what only it needs.
struct Snapshot {
  virtual ~Snapshot() = default;

  Version version{};
  std::shared_ptr<const TableDefinition> definition;  // The same object for as long as the definition is the same.
  std::vector<Segment> segments;                      // Each has a live row. Older files come first, where known.
  std::map<std::string, int64_t> writer_marks;
  ManifestId tombstones{};
  // The last file of the write-ahead log that this version holds. None if it never had a log, or has lost track.
  std::optional<LogFileNumber> flushed;
  std::map<std::string, Version> tags;
  Version horizon{};            // A vacuum may have removed the files of any earlier version that has no tag.
  Version erased{};             // Made by the last erase, which removed every file that was not committed by then.
  int64_t vacuumed_millis = 0;  // When the horizon last moved, or else when the table was made. Zero if unknown.
  Status writable;              // Why Lechwe must not write to this version, if it must not.
  std::optional<RowTracking> row_tracking;  // Set if rows are to keep their ids when they are updated or copied.

  std::vector<std::string> carried_columns;  // Hidden ones, of text, whose values a copy of a row is to keep.
  std::map<uint64_t, GroupLogs> logs;        // By SegmentFile::group, for the groups that have any.

  // A commit that breaks one of these is refused.
  bool copy_on_write = false;  // No file may gain dead rows, unless all its rows die. It may have some from before.
  bool append_only = false;    // No row may die, except by compaction.
  bool change_feed = false;    // Change files are needed, unless a commit only adds files or only removes whole ones.
};

enum class Operation : uint8_t {
  kInsert,
  kUpdate,
  kUpsert,
  kDelete,
  kOverwrite,
  kRestore,
  kCompact,  // Changes no row.
  kTag,
  kVacuum,
  kErase,  // Moves the horizon to its own version, and needs no change files.
  kAlter,  // The only one that may make the table need more of its readers and writers.
};

class Index;

// What one commit does to its base.
struct ChangeSet {
  struct Deaths {
    size_t segment;                        // Its place in the base.
    std::shared_ptr<const DeadRows> dead;  // All its dead rows, old and new. Perhaps every row.
  };

  Operation operation = Operation::kUpsert;
  WriteReport counts;
  std::vector<Segment> added;
  std::vector<Deaths> deaths;
  std::vector<WriterMark> marks;                      // One for a writer at most.
  std::optional<ManifestId> tombstones;               // Set if they changed.
  std::optional<LogFileNumber> flushed;               // Set by a flush.
  std::shared_ptr<const TableDefinition> definition;  // Set if it changed. The added files then follow it.
  // With a definition that gives the table its key: no key has two live rows. Otherwise every file becomes foreign.
  bool keys_are_unique = false;
  std::map<std::string, std::optional<Version>> tags;  // Those that change. One with no version is deleted.
  std::optional<Version> horizon;
  // Written as WithChangeType describes. If there are any, they hold all the commit's changes.
  std::vector<std::shared_ptr<const SegmentFile>> change_files;
  bool changes_rows = true;    // False if every row that dies is known to be added again, unchanged.
  bool keeps_row_ids = false;  // The added files keep what Snapshot::row_tracking asks for, if it is set.
  // Of a restore: the earlier version, and the places in it of the segments that return as they were there. One whose
  // file the base has too must also be among the deaths, with every row.
  std::shared_ptr<const Snapshot> restored;
  std::vector<size_t> returning;
  // Waits until the files that it names are durable. The commit must not be made unless this succeeds.
  std::function<Status()> await_files = [] { return Status::OK(); };
  std::vector<uint64_t> folds;   // Groups whose logs are to be merged into a new first file.
  std::shared_ptr<Index> index;  // Of the base, if the table has a key.
};

// The format's files that a copy of a version takes.
struct TableFiles {
  std::set<std::string> needed;
  std::set<std::string> history;   // Only earlier versions name these, so they may have been cleaned away.
  std::set<ManifestId> manifests;  // Of any of the versions.
  // To be written last, each whole, and in this order. The copy then opens at the version or not at all.
  std::vector<std::string> log;
};

// What the log says of one commit.
struct CommitRecord {
  Version version{};
  std::optional<int64_t> unix_millis;  // Some engines do not record it.
  std::string operation;
  std::string engine;
  std::map<std::string, std::string> parameters;
  std::map<std::string, std::string> metrics;
  bool restores = false;
};

// What the log says of the rows that one commit changed.
struct CommitChanges {
  std::optional<int64_t> unix_millis;
  bool changes_rows = false;          // False only if it is certain that none did.
  std::vector<Segment> change_files;  // As in ChangeSet.
  bool redefines = false;             // The columns may have changed.
  bool restores = false;
  // Set if it has no change files and only added files: their paths.
  std::optional<std::set<std::string>> appended;
};

// The SegmentFile::clustering of a file that is older than the table's key, and shared no key when that was set.
inline constexpr std::string_view kUnknownOrder = "unknown";

// Writer ids that start so are Lechwe's own.
inline constexpr std::string_view kReservedWriterPrefix = "lechwe.";

class Cleaner;

// Any number of threads may share one Format.
class Format {
 public:
  using SnapshotPtr = std::shared_ptr<const Snapshot>;

  virtual ~Format() = default;

  virtual std::string_view name() const = 0;

  // Folders for Lechwe's own files, ending in '/': one for what can be rebuilt, and one that vacuums leave alone.
  virtual std::string index_folder() const = 0;
  virtual std::string state_folder() const = 0;

  // Whether it lays rows out in files of its own as it commits. Added segments are then only its input: they need not
  // be durable or indexed, they are not in the result, and any of the base's may give way to others, in either mode.
  virtual bool stages() const { return false; }

  // The definition, new or not, of a table that is to be in that mode. `given` are the properties that the user sets.
  virtual Result<std::shared_ptr<const TableDefinition>> WithMode(const TableDefinition& table, Mode mode,
                                                                  const Properties& given) const = 0;

  // Refuses a key or an order column that a table of another engine's cannot be given.
  virtual Status CheckKey(const Snapshot& /*snapshot*/, const TableDefinition& /*keyed*/) const { return Status::OK(); }

  // For adoption: deals with what another engine has left that would keep Lechwe from writing, and gives a sentence for
  // each step. A dry run gives the newest version as it would then be.
  virtual Result<SnapshotPtr> Reclaim(bool /*dry_run*/, std::vector<std::string>& /*steps*/) { return Load(); }

  // Commits the first version. ErrorKind::kAlreadyExists if there is a table already.
  // It has the `existing` files, in their order.
  virtual Result<SnapshotPtr> Create(std::shared_ptr<const TableDefinition> definition,
                                     std::span<const Segment> existing = {}) = 0;

  // The newest version. ErrorKind::kNotFound if there is no table.
  virtual Result<SnapshotPtr> Load() = 0;

  // The newest version, which is `known` itself if nothing has been committed since. Every read calls this, so that
  // case costs one look at storage.
  virtual Result<SnapshotPtr> Refresh(const SnapshotPtr& known) = 0;

  // ErrorKind::kNotFound if it does not exist yet, or is no longer available. Its data files may be gone even so.
  // Given an `earlier` version that is close, it reads only the commits between, and shares what has not changed.
  virtual Result<SnapshotPtr> LoadVersion(Version version, const SnapshotPtr& earlier = nullptr) = 0;
  // The newest version that was committed at or before a time. ErrorKind::kNotFound if the log has none.
  virtual Result<Version> VersionAt(int64_t unix_millis) = 0;
  // The same for one of the format's own names for a point in its history.
  virtual Result<Version> VersionAtInstant(const std::string& instant) = 0;
  // The commits that the log still has, newest first, and `most` of them at most.
  virtual Result<std::vector<CommitRecord>> History(size_t most = SIZE_MAX) = 0;
  // Of the commit that made the snapshot. ErrorKind::kNotFound if they are no longer available.
  virtual Result<CommitChanges> ReadChanges(const Snapshot& snapshot) = 0;
  // The paths of the files that hold its rows and its dead rows.
  virtual Result<std::vector<std::string>> RowFiles(const Snapshot& snapshot) const = 0;
  // The segments of the read-optimized view, if they are not the snapshot's own. They may share keys.
  virtual std::optional<std::vector<Segment>> ReadOptimized(const Snapshot& /*snapshot*/) const { return std::nullopt; }
  // What is wrong with the files from which segments are derived. Reads them whole.
  virtual std::vector<Status> CheckSources(const Snapshot& /*snapshot*/) const { return {}; }
  // The columns, partitions and ranges of `past`, with the other settings of `newest`. That one's own definition if it
  // has no others.
  virtual Result<std::shared_ptr<const TableDefinition>> RestoreDefinition(const Snapshot& newest,
                                                                           const Snapshot& past) const = 0;

  // A name for a data file that no one else will choose.
  virtual std::string NewSegmentPath(const TableDefinition& table, const Place& place) const = 0;
  virtual std::string NewChangePath(const TableDefinition& table, const Place& place) const = 0;

  // The definition of a snapshot after these changes, in turn, for ChangeSet::definition. It gives new fields their
  // physical names and ids, and turns on what the changes need. Nothing is written.
  virtual Result<std::shared_ptr<const TableDefinition>> ChangeSchema(const TableDefinition& table,
                                                                      std::span<const SchemaChange> changes) const = 0;

  // Durably commits the version after `base`, and gives it. Null if another writer got there first.
  // Only after ErrorKind::kOutcomeUnknown can a failed commit be in the table.
  virtual Result<SnapshotPtr> TryCommit(const SnapshotPtr& base, const ChangeSet& changes) = 0;

  // A commit can be seen a moment before it is durable, or for longer if its writer died or failed just then.
  virtual Status MakeDurable(Version version) = 0;

  virtual Result<TableFiles> ListFiles(const SnapshotPtr& snapshot) = 0;

  // Lists the table's folder, for one vacuum or erase.
  virtual Result<std::unique_ptr<Cleaner>> NewCleaner() = 0;
};

}  // namespace lechwe
