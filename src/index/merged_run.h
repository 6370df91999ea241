// A merged run indexes several segments, its members. It holds every row of each, dead ones too, so it serves any
// snapshot, and a key may repeat. It is made of parts: runs (run.h) that follow one another by key and share none.
// Little-endian, in the subfolder merged/:
//
//   ID.merged  = magic "LECHWMRG" | format u32 | crc32 u32 | list_bytes u64 | list | the last part
//   list       = parts u32 | members u32 | for each member: rows u32, path_bytes u32, path | zeros up to eight bytes
//   ID.N.part  = part N, if it is not the last
//   payload    = row << b | member, where b is the fewest bits that can number the members
//   ID         = when it was made, in milliseconds | 'w' if by a write, or else 'm' | random bits; in hexadecimal
//
// The CRC covers list_bytes and the list. ID.merged is written last and removed first.
#pragma once

#include <bit>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "index/run.h"
#include "index/segment_run.h"

namespace lechwe {

struct RunMember {
  std::string path;
  uint32_t rows = 0;
};

// The member is in the low bits because neighbouring keys have like rows in all members, which packs well.
class MemberPayloads {
 public:
  explicit MemberPayloads(size_t members) : bits_(std::bit_width(members - 1)) {}

  // No payload gives a member that is not below this.
  size_t member_limit() const { return size_t{1} << bits_; }
  uint64_t Of(uint32_t member, uint64_t row) const { return row << bits_ | member; }
  size_t MemberOf(uint64_t payload) const { return payload & (member_limit() - 1); }
  uint64_t RowOf(uint64_t payload) const { return payload >> bits_; }

 private:
  int bits_;
};

// Later ones sort later.
class MergedRunId {
 public:
  enum class Maker : char { kWrite = 'w', kMerge = 'm' };

  static MergedRunId New(Maker maker, int64_t millis);
  // Of the merged run that a file of the subfolder belongs to. None for any other file.
  static std::optional<MergedRunId> OfFile(std::string_view name);

  const std::string& text() const { return text_; }
  std::string file_name() const;
  int64_t millis() const;
  Maker maker() const;
  auto operator<=>(const MergedRunId&) const = default;

 private:
  explicit MergedRunId(std::string text) : text_(std::move(text)) {}

  std::string text_;
};

std::string MergedRunFolder(const RunFolder& folder);

struct MergedRunListing {
  std::vector<MergedRunId> runs;
  std::vector<MergedRunId> strays;  // Of parts whose run is still being written, or was abandoned.
};
Result<MergedRunListing> ListMergedRuns(const RunFolder& folder);
Result<std::vector<std::string>> FilesOfMergedRun(const RunFolder& folder, const MergedRunId& id);
Status RemoveMergedRun(const RunFolder& folder, const MergedRunId& id);
// For messages.
std::string NameOfMergedRun(const RunFolder& folder, const MergedRunId& id);

// Any number of threads may share one. It stays readable when its files are removed.
class MergedRun {
 public:
  // ErrorKind::kNotFound if it has been removed, and kCorrupt, here or later, if it is damaged.
  static Result<MergedRun> Open(const RunFolder& folder, const MergedRunId& id);

  const std::vector<RunMember>& members() const { return members_; }
  MemberPayloads payloads() const { return MemberPayloads(members_.size()); }
  size_t size() const { return entries_; }
  std::span<const std::unique_ptr<const Run>> parts() const { return parts_; }
  // The parts from the first that has a key not below `key`.
  std::span<const std::unique_ptr<const Run>> PartsFrom(Key key) const;

 private:
  std::vector<RunMember> members_;
  std::vector<std::unique_ptr<const Run>> parts_;
  size_t entries_ = 0;
};

// Destroying it before Finish() succeeds removes what it wrote. Nothing is synced.
class MergedRunWriter {
 public:
  MergedRunWriter(const RunFolder& folder, MergedRunId id) : folder_(folder), id_(std::move(id)) {}
  MergedRunWriter(const MergedRunWriter&) = delete;
  MergedRunWriter& operator=(const MergedRunWriter&) = delete;
  ~MergedRunWriter();

  // Its keys are above those of the part before.
  Status AddPart(const RunEntries& entries);
  // Requires a part.
  Status Finish(std::span<const RunMember> members);

 private:
  const RunFolder& folder_;
  MergedRunId id_;
  Bytes last_part_;
  uint32_t parts_ = 0;
  bool finished_ = false;
};

}  // namespace lechwe
