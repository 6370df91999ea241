// What the files of the timeline hold.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"

namespace lechwe::hudi {

// Of the timeline: the first is that of table version 6, and the second of 8 and 9.
enum class Layout : uint8_t { kFlat = 1, kByCompletion = 2 };

// One file that a commit wrote or, if it is a log, added to.
struct WriteStat {
  std::string partition;  // With no slash at its end. Empty at the root.
  std::string file_id;
  std::string path;             // From the table's folder.
  std::string previous_commit;  // Empty for a new file group.
  int64_t file_bytes = 0;
  int64_t written_bytes = 0;
  int64_t rows = 0;  // Copies too.
  int64_t inserts = 0;
  int64_t updates = 0;
  int64_t deletes = 0;
  // Of a log.
  int32_t log_version = 0;  // Zero for a base file.
  int64_t log_offset = 0;
  std::string base_file;  // Its name.
};

struct CommitMetadata {
  std::string operation;  // As Hudi's WriteOperationType spells it.
  bool compacted = false;
  std::vector<WriteStat> files;
  std::map<std::string, std::vector<std::string>> replaced;  // File ids, by partition.
  std::map<std::string, std::string> extra;
};

// Takes either layout's form, and an empty file. Damage is ErrorKind::kCorrupt, and the caller names the file.
Result<CommitMetadata> ReadCommitMetadata(std::string_view bytes);
// For a completed commit or deltacommit, or a replacecommit if it `replaces`. Also serves as an inflight file.
Result<std::string> WriteCommitMetadata(const CommitMetadata& commit, bool replaces, Layout layout);

// A file slice, as plans and savepoints list it.
struct ListedSlice {
  std::string partition;
  std::string file_id;
  std::string base_instant;
  std::string base_file;          // Its name. Empty if it has none.
  std::vector<std::string> logs;  // Their names.
};

// For T.compaction.requested.
Result<std::string> WriteCompactionPlan(std::span<const ListedSlice> slices);
// For the requested file of a replacecommit. With the operation CLUSTER, it holds a plan of the slices. `location` is
// the table's folder.
Result<std::string> WriteReplaceRequest(const std::string& operation, std::span<const ListedSlice> slices,
                                        const std::string& location);

// A clean that lists no files, and says that those of commits before `earliest_retained` may be gone.
struct Clean {
  std::string instant;
  std::string earliest_retained;
  std::string earliest_action;  // Of that instant.
  std::string last_completed;   // The newest commit.
};
Result<std::string> WriteCleanPlan(const Clean& clean);
Result<std::string> WriteCleanMetadata(const Clean& clean);
// Of a completed clean. Empty if it does not say.
Result<std::string> ReadEarliestRetained(std::string_view bytes);

Result<std::string> WriteSavepoint(const std::string& comment, int64_t unix_millis,
                                   std::span<const ListedSlice> slices);

}  // namespace lechwe::hudi
