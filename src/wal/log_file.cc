#include "wal/log_file.h"

#include <arrow/buffer.h>
#include <arrow/io/memory.h>
#include <arrow/ipc/dictionary.h>
#include <arrow/ipc/reader.h>
#include <arrow/ipc/writer.h>
#include <arrow/type.h>

#include <algorithm>
#include <utility>

#include "base/bytes.h"
#include "base/clock.h"

namespace lechwe {
namespace {

constexpr std::string_view kMagic = "LECHWLOG";
constexpr uint32_t kFormat = 1;
constexpr size_t kPreambleBytes = 16;  // Magic, format and CRC.
constexpr size_t kFrameHeaderBytes = 16;

// A file starts small, as most hold few rows, and doubles up to steps that make one write in thousands slower.
constexpr size_t kFirstRoomBytes = 32 << 10;
constexpr int64_t kMostStepBytes = 1 << 20;
// Larger writes get larger pages of the cache, and each append then dirties the whole of one.
constexpr int64_t kZerosAtOnce = 16 << 10;
constexpr size_t kReadAtOnce = 4 << 20;

size_t Padded(size_t bytes) { return (bytes + 7) / 8 * 8; }

void PadWithZeros(Bytes& bytes, size_t size) {
  const size_t count = size - bytes.size();
  std::fill_n(Extend(bytes, count), count, '\0');
}

}  // namespace

Status LogFile::Create(Storage& storage, const Name& name, const arrow::Schema& schema, uint32_t previous_end) {
  ARROW_ASSIGN_OR_RAISE(const auto columns, arrow::ipc::SerializeSchema(schema));
  Bytes bytes;
  lechwe::Append(bytes, kMagic);
  AppendRaw(bytes, kFormat);
  PadWithZeros(bytes, kPreambleBytes + sizeof(Header));
  lechwe::Append(bytes, name.table_id + "\n");
  PadWithZeros(bytes, Padded(bytes.size()));
  lechwe::Append(bytes, std::string_view(*columns));
  PadWithZeros(bytes, Padded(bytes.size()));
  Store(&bytes[kPreambleBytes], Header{.bytes = static_cast<uint32_t>(bytes.size()),
                                       .number = name.number,
                                       .previous_end = previous_end,
                                       .salt = RandomBits(),
                                       .created_millis = UnixMillis()});
  Store(&bytes[kPreambleBytes - 4], Crc32(BytesOf(bytes).substr(kPreambleBytes)));
  PadWithZeros(bytes, bytes.size() + kFirstRoomBytes);

  const Result<bool> created = storage.PutIfAbsent(name.path, BytesOf(bytes));
  // It holds no write yet, so there is no doubt about the outcome of one.
  if (!created.ok()) return Error(ErrorKind::kIo, "{}", created.status().message());
  return *created ? Status::OK()
                  : Error(ErrorKind::kIo, "cannot create {}/{}: it exists", storage.location(), name.path);
}

Result<std::shared_ptr<LogFile>> LogFile::Open(Storage& storage, const Name& name) {
  auto file = std::make_shared<LogFile>();
  file->name_ = storage.location() + "/" + name.path;
  ARROW_ASSIGN_OR_RAISE(file->file_, storage.Edit(name.path));
  ARROW_ASSIGN_OR_RAISE(file->size_, file->file_->Size());
  ARROW_RETURN_NOT_OK(file->ReadHeader(name));
  return file;
}

Status LogFile::ReadHeader(const Name& name) {
  const auto damaged = [&] { return Corrupt("log file {} is damaged: its header is not sound", name_); };
  Bytes bytes;
  ARROW_RETURN_NOT_OK(Read(0, kPreambleBytes + sizeof(Header), bytes));
  if (!BytesOf(bytes).starts_with(kMagic)) return damaged();
  if (const auto format = Load<uint32_t>(&bytes[kMagic.size()]); format != kFormat) {
    return Error(ErrorKind::kUnsupported, "{} has format {}, and this version of Lechwe reads {}", name_, format,
                 kFormat);
  }
  header_ = Load<Header>(&bytes[kPreambleBytes]);
  if (header_.bytes < bytes.size() || header_.bytes > size_) return damaged();
  ARROW_RETURN_NOT_OK(Read(0, header_.bytes, bytes));
  if (Load<uint32_t>(&bytes[kPreambleBytes - 4]) != Crc32(BytesOf(bytes).substr(kPreambleBytes))) return damaged();

  const std::string_view rest = BytesOf(bytes).substr(kPreambleBytes + sizeof(Header));
  if (header_.number != name.number || !rest.starts_with(name.table_id + "\n")) {
    return Corrupt("log file {} belongs to another table, or to another place in the log", name_);
  }
  arrow::io::BufferReader columns(std::make_shared<arrow::Buffer>(rest.substr(Padded(name.table_id.size() + 1))));
  arrow::ipc::DictionaryMemo no_dictionaries;
  return arrow::ipc::ReadSchema(&columns, &no_dictionaries).Value(&schema_).ok() ? Status::OK() : damaged();
}

Status LogFile::Read(int64_t offset, size_t count, Bytes& out) const {
  out.clear();
  return file_->Read(offset, {reinterpret_cast<uint8_t*>(Extend(out, count)), count});
}

uint64_t LogFile::MarkAt(uint64_t offset) const { return Mix(header_.salt + offset) | 1; }

bool LogFile::TakeFrame(std::string_view& bytes, uint32_t& offset, std::string_view& payload) const {
  if (bytes.size() < kFrameHeaderBytes || Load<uint64_t>(bytes.data()) != MarkAt(offset)) return false;
  const auto size = Load<uint32_t>(&bytes[8]);
  const size_t frame_bytes = kFrameHeaderBytes + Padded(size);
  if (size == 0 || frame_bytes > bytes.size()) return false;
  payload = bytes.substr(kFrameHeaderBytes, size);
  if (Load<uint32_t>(&bytes[12]) != Crc32(payload)) return false;
  bytes.remove_prefix(frame_bytes);
  offset += static_cast<uint32_t>(frame_bytes);
  return true;
}

Status LogFile::DamagedAt(uint32_t offset) const {
  return Corrupt("log file {} is damaged at byte {}, where it holds writes that were acknowledged", name_, offset);
}

Status LogFile::ReadFrames(uint32_t& offset, uint32_t end, const std::function<Status(std::string_view)>& take) const {
  Bytes buffer;
  for (size_t most = kReadAtOnce; offset < end;) {
    const size_t count = std::min<size_t>(most, end - offset);
    ARROW_RETURN_NOT_OK(Read(offset, count, buffer));
    std::string_view rest = BytesOf(buffer);
    std::string_view payload;
    for (uint32_t next = offset; TakeFrame(rest, next, payload); offset = next) ARROW_RETURN_NOT_OK(take(payload));
    if (rest.size() < count) continue;
    if (count == end - offset) return DamagedAt(offset);
    most *= 2;  // One frame is larger than that.
  }
  return Status::OK();
}

Result<LogFile::Tail> LogFile::ReadTail(uint32_t published) const {
  ARROW_ASSIGN_OR_RAISE(const int64_t size, file_->Size());
  if (size < published) return DamagedAt(static_cast<uint32_t>(size));
  Tail tail{published, published};
  ARROW_RETURN_NOT_OK(Read(published, size - published, tail.bytes));
  std::string_view rest = BytesOf(tail.bytes);
  if (rest.empty() || (rest[0] == 0 && rest.starts_with(rest.substr(1)))) return Tail{published, published};
  for (std::string_view payload; TakeFrame(rest, tail.end, payload);) {
  }
  for (size_t i = 8; i + 8 <= rest.size(); i += 8) {
    if (Load<uint64_t>(&rest[i]) == MarkAt(tail.end + i)) return DamagedAt(tail.end);
  }
  return tail;
}

Status LogFile::Settle(Tail tail) {
  if (tail.bytes.empty()) {
    // The disk may hold a frame that has been erased only in memory. Without its mark, it is a torn tail.
    ARROW_RETURN_NOT_OK(MakeRoom(tail.begin + kFrameHeaderBytes));
    PadWithZeros(tail.bytes, kFrameHeaderBytes);
  }
  std::fill(tail.bytes.begin() + (tail.end - tail.begin), tail.bytes.end(), '\0');
  ARROW_RETURN_NOT_OK(file_->Write(tail.begin, BytesOf(tail.bytes)));
  return file_->Sync();
}

Status LogFile::MakeRoom(int64_t end) {
  if (end <= size_) return Status::OK();
  ARROW_ASSIGN_OR_RAISE(size_, file_->Size());
  if (end <= size_) return Status::OK();
  const std::string zeros(kZerosAtOnce, '\0');
  for (const int64_t wanted = end + std::min(size_, kMostStepBytes); size_ < wanted;) {
    const int64_t count = kZerosAtOnce - size_ % kZerosAtOnce;
    const Status written = file_->Write(size_, std::string_view(zeros).substr(0, count));
    if (!written.ok()) return size_ >= end ? Status::OK() : written;
    size_ += count;
  }
  return Status::OK();
}

Result<uint32_t> LogFile::Append(uint32_t offset, std::string_view payload) {
  frame_.clear();
  AppendRaw(frame_, MarkAt(offset));
  AppendRaw(frame_, static_cast<uint32_t>(payload.size()));
  AppendRaw(frame_, Crc32(payload));
  lechwe::Append(frame_, payload);
  PadWithZeros(frame_, Padded(frame_.size()));
  ARROW_RETURN_NOT_OK(MakeRoom(offset + std::ssize(frame_)));

  const auto write = [&] {
    ARROW_RETURN_NOT_OK(file_->Write(offset, BytesOf(frame_)));
    return file_->Sync();
  };
  const Status written = write();
  if (written.ok()) return static_cast<uint32_t>(offset + frame_.size());
  std::ranges::fill(frame_, '\0');
  if (write().ok()) return written;
  return Error(ErrorKind::kOutcomeUnknown, "the write may or may not be in the table: {}", written.message());
}

}  // namespace lechwe
