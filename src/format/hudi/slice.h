// A file slice as segments: its base file, and the rows of its logs, each with the rows that later logs have killed.
//
// A log of Lechwe's is a segment of its own, "PATH#rows", so that a write costs only its batch. Logs that come with no
// account of what they kill are merged, together with all before them, into one segment, "PATH#all-HASH".
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/error.h"
#include "format/hudi/definition.h"
#include "format/hudi/listing.h"
#include "format/hudi/log_file.h"
#include "format/hudi/resolved.h"
#include "segment/segment.h"

namespace lechwe::hudi {

// In the footer of a base file of Lechwe's.
inline constexpr const char* kOwnNote = "lechwe.written";
inline constexpr const char* kForeignNote = "lechwe.foreign";  // The instant of its newest unchecked row, if any.
inline constexpr const char* kTabletNote = "lechwe.tablet";
inline constexpr const char* kClusteringNote = "lechwe.clustering";

struct Slice {
  bool has_base() const { return files.base.has_value(); }
  uint64_t id() const;  // As SegmentFile::group.

  SliceFiles files;  // Only the logs that count.
  std::set<std::string> log_instants;
  bool settled = true;                                    // Every block of those logs counts.
  int32_t last_log_version = 0;                           // Of any log, whether it counts or not.
  std::vector<std::pair<std::string, LogDamage>> damage;  // By path, and without the instants.

  std::vector<Segment> segments;  // The base file's first. Those with no live row too.
  std::vector<std::string> ages;  // For each, the instant by which it is older or newer than others.
  uint64_t chain = 0;             // As in ResolvedLog.
  int64_t log_records = 0;
  bool own_base = false;
  bool foreign_logs = false;
  Place place;             // That holds all its rows.
  bool has_place = false;  // False if its folder does not spell one.
};
using SlicePtr = std::shared_ptr<const Slice>;

std::string SegmentPathOfLog(const std::string& log_path);
uint64_t ChainAfter(uint64_t chain, const std::string& path, int64_t bytes);
// What is kept of the rows of a log of Lechwe's.
Result<std::shared_ptr<arrow::Buffer>> LogRowsAsParquet(std::shared_ptr<arrow::Table> rows);

struct SliceLoader {
  // Null if none of the files count. It shares what it can with `known`, which has the same definition.
  Result<SlicePtr> Load(const SliceFiles& files, const SlicePtr& known) const;

  std::shared_ptr<Storage> storage;
  ConfigPtr config;
  DefinitionPtr table;
  const State& state;
  const Timeline& timeline;
  const Instant* through;
  bool saves;  // Whether what it works out may be kept in the table's folder.
};

}  // namespace lechwe::hudi
