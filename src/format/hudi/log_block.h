// The frame of a log block, for the files that implement log_file.h. Numbers are big-endian.
//
//   "#HUDI#"
//   u64   how many bytes of the block follow this number
//   u32   1, the version of the frame
//   u32   LogBlock::Kind
//   map   the header: a u32 count, and for each entry a u32 key, a u32 length and that much text
//   u64   the length of the content, and then the content
//   map   the footer, which is empty
//   u64   how many bytes of the block precede this number
//
// Hudi gives a block no checksum. Lechwe ends the header of its rows and deletes with "lechwe-crc32:H,C", in
// hexadecimal: H is the CRC-32 of the block before that entry, and C that of the content. The entry has the key of a
// command's type, which Hudi's readers look at only in commands. Nowhere else will do: they refuse keys that they do
// not know, Hudi 1.x knows none in a footer, and 0.14 parses a block identifier as numbers.
#pragma once

#include <arrow/util/endian.h>

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "avro/binary.h"
#include "format/hudi/log_file.h"

namespace lechwe::hudi {

// The version that starts the content of rows and of deletes.
inline constexpr uint32_t kContentVersion = 3;

// As Hudi's default. Its reader holds a block in one array, of under 2 GiB.
inline constexpr size_t kTargetBlockBytes = 256 << 20;

template <typename T>
T ReadBigEndian(avro::Reader& reader) {
  return arrow::bit_util::FromBigEndian(reader.ReadRaw<T>());
}

template <typename T>
void AppendBigEndian(Bytes& file, T value) {
  AppendRaw(file, arrow::bit_util::ToBigEndian(value));
}

// Appends the frame of a block of rows or deletes, around what is appended to the file before Finish.
class BlockWriter {
 public:
  BlockWriter(LogBlock::Kind kind, std::string_view instant, std::string_view schema, Bytes& file);

  size_t content_size() const { return file_.size() - content_; }
  void Finish();

 private:
  Bytes& file_;
  size_t begin_;
  size_t checksum_entry_ = 0;
  size_t content_ = 0;
};

Status VerifyContent(const LogBlock& block);

// Puts the block before the message of a failure. What would be bad input elsewhere is damage here.
Status InBlock(const LogBlock& block, const Status& status);

}  // namespace lechwe::hudi
