// Hudi has no next entry to race for, and no version numbers. So each commit is a put-if-absent of a numbered record of
// Lechwe's own, which any writer can then publish as the files of an instant. Another engine's commits get records too,
// from the next of Lechwe's writers.
//
//   commits/NUMBER = magic "LECHWHRC" | format u32 | crc32 u32 | the record, in CBOR
//
// The numbers are little-endian, and the CRC covers the record. NUMBER has twenty digits.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/ids.h"
#include "schema/definition.h"
#include "storage/storage.h"

namespace lechwe::hudi {

inline constexpr const char* kRecordFolder = ".hoodie/.lechwe/commits/";

inline int64_t Number(Version version) { return static_cast<int64_t>(version); }
inline Version After(Version version) { return Version{Number(version) + 1}; }

// All that Hudi has no place for. Each record has the whole of it, so that there is nothing to replay.
struct State {
  std::string schema;  // Avro, without the meta columns. Empty if no commit has given one.
  Properties properties;
  Properties births;     // As kBirthKey has them, by dotted path.
  Properties defaults;   // By column.
  Properties generated;  // Likewise.
  bool names_lone_key = true;
  std::string unique_through;  // Other engines' files up to this instant have been found to share no key.
  std::string flat_through;    // The last instant that was committed in the flat layout.
  // So many commits the version has from that one on. Another engine's commit that sorts among them shows by the count.
  std::string counted_from;
  int64_t counted = 0;

  std::map<std::string, int64_t> marks;
  int64_t tombstones = 0;
  int64_t flushed = -1;  // If it never had a write-ahead log.
  std::map<std::string, int64_t> tags;
  Properties savepoints;  // The instant of each tag that has one.
  int64_t horizon = 0;
  int64_t erased = 0;
  int64_t vacuumed_millis = 0;
};

struct Record {
  std::string table_id;
  Version version{};
  int64_t millis = 0;
  bool foreign = false;
  std::string through;  // The newest instant that wrote data, if any has.
  std::string action;   // Of that instant, if this commit made it.

  std::string operation;
  Properties parameters;
  Properties metrics;
  bool changes_rows = false;
  bool redefines = false;
  State state;

  // Only Lechwe's own commits have the rest.
  std::map<std::string, int64_t> files;                       // The data files that it wrote, and their sizes.
  std::vector<std::pair<std::string, std::string>> replaced;  // File groups, by partition and id.
  uint64_t digest = 0;                                        // Of all the data files of the version.
  // Paths in the timeline: those to put, in order and with their contents, and those to remove.
  std::vector<std::pair<std::string, std::string>> publish;
  std::vector<std::string> withdraw;
};
using RecordPtr = std::shared_ptr<const Record>;

std::string RecordPath(Version version);
// None for any other name.
std::optional<Version> VersionOfRecord(std::string_view name);

std::string EncodeRecord(const Record& record);
// ErrorKind::kNotFound if there is none.
Result<RecordPtr> ReadRecord(Storage& storage, Version version);

}  // namespace lechwe::hudi
