#include "format/hudi/log_file.h"

#include <fmt/format.h>

#include <charconv>
#include <optional>

#include "format/hudi/log_block.h"
#include "schema/names.h"

namespace lechwe::hudi {
namespace {

using arrow::bit_util::ToBigEndian;
using Kind = LogBlock::Kind;

constexpr std::string_view kMagic = "#HUDI#";
constexpr uint32_t kFrameVersion = 1;
constexpr std::string_view kRollback = "0";
constexpr std::string_view kChecksumMark = "lechwe-crc32:";
constexpr size_t kChecksumDigits = 8;

enum class Key : uint8_t { kInstant = 0, kTarget = 1, kSchema = 2, kCommand = 3, kCompacted = 4, kPartial = 7 };

std::string ChecksumText(uint32_t header, uint32_t content) {
  return fmt::format("{}{:08x},{:08x}", kChecksumMark, header, content);
}

// The checksum of the content, if the text has that of this header.
std::optional<uint32_t> ParseChecksum(std::string_view text, std::string_view header) {
  uint32_t content = 0;
  std::from_chars(text.data() + text.size() - kChecksumDigits, text.data() + text.size(), content, 16);
  return text == ChecksumText(Crc32(header), content) ? std::optional(content) : std::nullopt;
}

// False if the header is damaged. The block then has what could be read, unless that is known to be wrong.
bool ReadHeader(avro::Reader& reader, LogBlock& block) {
  if (reader.ReadFixed(kMagic.size()) != kMagic) return false;
  ReadBigEndian<uint64_t>(reader);
  const auto version = ReadBigEndian<uint32_t>(reader);
  const auto kind = ReadBigEndian<uint32_t>(reader);
  std::string_view command;
  for (auto left = ReadBigEndian<uint32_t>(reader); left > 0; --left) {
    const std::string_view before = block.bytes.substr(0, block.bytes.size() - reader.left());
    const auto key = ReadBigEndian<uint32_t>(reader);
    const std::string_view text = reader.ReadFixed(ReadBigEndian<uint32_t>(reader));
    if (!reader.ok()) return false;
    const auto is = [&](Key known) { return key == static_cast<uint32_t>(known); };
    if (text.starts_with(kChecksumMark) && !block.own) {
      const std::optional<uint32_t> checksum = ParseChecksum(text, before);
      if (!checksum) {
        block.instant = {};
        return false;
      }
      block.own = true;
      block.checksum = *checksum;
      continue;
    }
    if (is(Key::kInstant)) block.instant = text;
    if (is(Key::kTarget)) block.target = text;
    if (is(Key::kSchema)) block.schema = text;
    if (is(Key::kCommand)) command = text;
    if (is(Key::kCompacted)) block.compacted = true;
    if (is(Key::kPartial)) block.partial = SameName(text, "true");
  }
  if (!reader.ok() || version != kFrameVersion || kind > static_cast<uint32_t>(Kind::kChangeData)) return false;
  block.kind = static_cast<Kind>(kind);
  return !block.instant.empty() && (block.kind != Kind::kCommand || (command == kRollback && !block.target.empty()));
}

// Fills in a block from its bytes. False if they are damaged.
bool ReadBlock(LogBlock& block) {
  avro::Reader reader(block.bytes);
  if (!ReadHeader(reader, block)) return false;
  block.content = reader.ReadFixed(ReadBigEndian<uint64_t>(reader));
  for (auto left = ReadBigEndian<uint32_t>(reader); left > 0 && reader.ok(); --left) {
    ReadBigEndian<uint32_t>(reader);
    reader.ReadFixed(ReadBigEndian<uint32_t>(reader));
  }
  return reader.left() == sizeof(uint64_t);
}

// The size of the block at the start of `bytes`, if the lengths at its two ends agree.
std::optional<size_t> FramedSize(std::string_view bytes) {
  avro::Reader reader(bytes);
  if (reader.ReadFixed(kMagic.size()) != kMagic) return std::nullopt;
  const auto following = ReadBigEndian<uint64_t>(reader);
  reader.ReadFixed(following - sizeof(uint64_t));
  if (ReadBigEndian<uint64_t>(reader) != following + kMagic.size() || !reader.ok()) return std::nullopt;
  return bytes.size() - reader.left();
}

void AppendStart(Kind kind, uint32_t entries, Bytes& file) {
  Append(file, kMagic);
  AppendBigEndian<uint64_t>(file, 0);
  AppendBigEndian(file, kFrameVersion);
  AppendBigEndian(file, static_cast<uint32_t>(kind));
  AppendBigEndian(file, entries);
}

void AppendEntry(Key key, std::string_view text, Bytes& file) {
  AppendBigEndian(file, static_cast<uint32_t>(key));
  AppendBigEndian(file, static_cast<uint32_t>(text.size()));
  Append(file, text);
}

void AppendEnd(size_t begin, Bytes& file) {
  AppendBigEndian<uint32_t>(file, 0);
  const uint64_t preceding = file.size() - begin;
  AppendBigEndian(file, preceding);
  Store(&file[begin + kMagic.size()], ToBigEndian<uint64_t>(preceding - kMagic.size()));
}

}  // namespace

LogBlocks FindBlocks(std::string_view file) {
  LogBlocks found;
  for (size_t begin = 0; begin < file.size();) {
    const std::string_view rest = file.substr(begin);
    const std::optional<size_t> size = FramedSize(rest);
    LogBlock block{.bytes = rest.substr(0, size ? *size : rest.find(kMagic, 1))};
    const size_t end = begin + block.bytes.size();
    if (ReadBlock(block) && size) {
      found.blocks.push_back(block);
    } else {
      found.damage.push_back({static_cast<int64_t>(begin), static_cast<int64_t>(end), block.instant});
    }
    begin = end;
  }
  return found;
}

BlockWriter::BlockWriter(Kind kind, std::string_view instant, std::string_view schema, Bytes& file)
    : file_(file), begin_(file.size()) {
  AppendStart(kind, 3, file);
  AppendEntry(Key::kInstant, instant, file);
  AppendEntry(Key::kSchema, schema, file);
  checksum_entry_ = file.size();
  AppendEntry(Key::kCommand, ChecksumText(0, 0), file);
  AppendBigEndian<uint64_t>(file, 0);
  content_ = file.size();
}

void BlockWriter::Finish() {
  const size_t size = content_size();
  Store(&file_[content_ - sizeof(uint64_t)], ToBigEndian<uint64_t>(size));
  AppendEnd(begin_, file_);
  const std::string_view bytes = BytesOf(file_);
  const std::string text =
      ChecksumText(Crc32(bytes.substr(begin_, checksum_entry_ - begin_)), Crc32(bytes.substr(content_, size)));
  std::ranges::copy(text, &file_[content_ - sizeof(uint64_t) - text.size()]);
}

void AppendRollbackBlock(std::string_view instant, std::string_view target, Bytes& file) {
  const size_t begin = file.size();
  AppendStart(Kind::kCommand, 3, file);
  AppendEntry(Key::kInstant, instant, file);
  AppendEntry(Key::kCommand, kRollback, file);
  AppendEntry(Key::kTarget, target, file);
  AppendBigEndian<uint64_t>(file, 0);
  AppendEnd(begin, file);
}

Status VerifyContent(const LogBlock& block) {
  return block.own && Crc32(block.content) != block.checksum ? Corrupt("its checksum does not match") : Status::OK();
}

Status InBlock(const LogBlock& block, const Status& status) {
  const bool damage = Is(status, ErrorKind::kInvalidInput);
  return At("the log block of instant " + Quote(block.instant), damage ? Corrupt("{}", status.message()) : status);
}

}  // namespace lechwe::hudi
