// One file of a write-ahead log: a header, and then frames, each of which was durable before the next was begun. Zeros
// are written ahead of them, so that a sync has no size or extent to record. Little-endian; parts start at multiples
// of eight bytes.
//
//   header = magic "LECHWLOG" | format u32 | crc32 u32 | Header | the table's id and '\n' | the schema, as Arrow IPC
//   frame  = mark u64 | payload bytes u32 | crc32 u32 | payload (memtable.h)
//
// The header's CRC covers all of it that follows, and a frame's its payload. A mark is a hash of the frame's offset
// and the file's random salt, so no row can pass for a frame. A frame that is not sound is a torn tail if no mark
// follows it and it was never published; otherwise it is damage.
#pragma once

#include <arrow/type_fwd.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "base/error.h"
#include "base/ids.h"
#include "base/vec.h"
#include "storage/storage.h"

namespace lechwe {

// Any number of threads may read it, while the holder of the log's lock changes it.
class LogFile {
 public:
  struct Name {
    std::string path;
    std::string table_id;
    LogFileNumber number;
  };

  // Durably. `previous_end` is where the frames of the file before it end.
  static Status Create(Storage& storage, const Name& name, const arrow::Schema& schema, uint32_t previous_end);
  static Result<std::shared_ptr<LogFile>> Open(Storage& storage, const Name& name);

  const std::string& name() const { return name_; }
  LogFileNumber number() const { return header_.number; }
  uint32_t start() const { return header_.bytes; }
  uint32_t previous_end() const { return header_.previous_end; }
  int64_t created_millis() const { return header_.created_millis; }
  // Of its rows.
  const std::shared_ptr<arrow::Schema>& schema() const { return schema_; }

  // Gives `take` the payload of each frame from `offset` to `end`, all of which have been published, and moves `offset`
  // past it.
  Status ReadFrames(uint32_t& offset, uint32_t end, const std::function<Status(std::string_view)>& take) const;

  // What lies past the published frames.
  struct Tail {
    uint32_t begin;
    uint32_t end;  // Of the sound frames in it.
    Bytes bytes;   // Empty if there are only zeros.
  };
  Result<Tail> ReadTail(uint32_t published) const;
  // Keeps the sound frames and erases the rest, durably. They are written again: after a failed sync, the system may
  // hold pages that it no longer means to write.
  Status Settle(Tail tail);

  // Gives the end of the frame, which is durable. After ErrorKind::kOutcomeUnknown, the tail must be settled.
  Result<uint32_t> Append(uint32_t offset, std::string_view payload);

 private:
  struct Header {
    uint32_t bytes;
    LogFileNumber number;
    uint32_t previous_end;
    uint32_t unused;
    uint64_t salt;
    int64_t created_millis;
  };

  Status ReadHeader(const Name& name);
  Status Read(int64_t offset, size_t count, Bytes& out) const;
  uint64_t MarkAt(uint64_t offset) const;
  // The payload of the frame that `bytes` start with, if it is sound. Moves `bytes` and `offset` past the frame.
  bool TakeFrame(std::string_view& bytes, uint32_t& offset, std::string_view& payload) const;
  Status DamagedAt(uint32_t offset) const;
  Status MakeRoom(int64_t end);

  std::unique_ptr<EditableFile> file_;
  std::string name_;
  Header header_{};
  std::shared_ptr<arrow::Schema> schema_;
  int64_t size_ = 0;  // At least.
  Bytes frame_;
};

}  // namespace lechwe
