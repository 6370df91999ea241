#include "format/delta/deletion_vector.h"

#include <arrow/util/endian.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/bytes.h"
#include "format/delta/paths.h"
#include "format/delta/z85.h"

namespace lechwe::delta {
namespace {

using arrow::bit_util::FromBigEndian;
using arrow::bit_util::ToBigEndian;

constexpr std::string_view kFileVersion = "\x01";
constexpr uint32_t kMagic = 1681511377;
constexpr uint32_t kOlderMagic = kMagic - 1;
constexpr size_t kDataHeaderBytes = 16;  // With one bucket.
constexpr size_t kFramingBytes = 8;
constexpr size_t kIdCharacters = 20;

template <typename T>
char* Put(T value, char* out) {
  std::memcpy(out, &value, sizeof value);
  return out + sizeof value;
}

template <typename T>
bool Take(std::string_view& bytes, T& value) {
  if (bytes.size() < sizeof value) return false;
  std::memcpy(&value, bytes.data(), sizeof value);
  bytes.remove_prefix(sizeof value);
  return true;
}

std::string FileName(const Uuid& id) { return "deletion_vector_" + id.ToString() + ".bin"; }

Result<roaring::Roaring> TakeBitmap(std::string_view& data) {
  const size_t bytes = roaring::api::roaring_bitmap_portable_deserialize_size(data.data(), data.size());
  auto* raw = bytes == 0 ? nullptr : roaring::api::roaring_bitmap_portable_deserialize_safe(data.data(), bytes);
  if (raw == nullptr) return Corrupt("a deletion vector's bitmap is malformed");
  roaring::Roaring bitmap(raw);
  if (const char* reason = nullptr; !roaring::api::roaring_bitmap_internal_validate(&bitmap.roaring, &reason)) {
    return Corrupt("a deletion vector's bitmap is malformed: {}", reason);
  }
  data.remove_prefix(bytes);
  return bitmap;
}

Result<roaring::Roaring> DecodeData(std::string_view data, int64_t cardinality, int64_t rows) {
  uint32_t magic = 0;
  uint64_t buckets = 0;
  if (!Take(data, magic)) return Corrupt("a deletion vector is cut off");
  const bool older = magic != kMagic;
  if (uint32_t count = 0; (magic == kOlderMagic || FromBigEndian(magic) == kOlderMagic) && Take(data, count)) {
    buckets = magic == kOlderMagic ? count : FromBigEndian(count);
  } else if (older || !Take(data, buckets)) {
    return Corrupt("a deletion vector does not start as one should");
  }
  roaring::Roaring dead;
  for (uint64_t place = 0; place < buckets; ++place) {
    uint32_t high = 0;
    if (!Take(data, high)) return Corrupt("a deletion vector is cut off");
    if (older) high = static_cast<uint32_t>(place);
    ARROW_ASSIGN_OR_RAISE(roaring::Roaring bucket, TakeBitmap(data));
    if (bucket.isEmpty()) continue;
    if (high != 0 || bucket.maximum() >= rows) {
      return Corrupt("a deletion vector names a row beyond the {} of its data file", rows);
    }
    dead = std::move(bucket);
  }
  if (std::cmp_not_equal(dead.cardinality(), cardinality)) {
    return Corrupt("a deletion vector holds {} rows, but the log says {}", dead.cardinality(), cardinality);
  }
  return dead;
}

Result<roaring::Roaring> DecodeFrame(std::string_view frame, int64_t cardinality, int64_t rows) {
  const std::string_view data = frame.substr(sizeof(uint32_t), frame.size() - kFramingBytes);
  std::string_view end = frame.substr(sizeof(uint32_t) + data.size());
  uint32_t size = 0;
  uint32_t crc = 0;
  if (!Take(frame, size) || FromBigEndian(size) != data.size() || !Take(end, crc) ||
      FromBigEndian(crc) != Crc32(data)) {
    return Corrupt("a deletion vector fails its checksum");
  }
  return DecodeData(data, cardinality, rows);
}

Result<roaring::Roaring> ReadInline(const VectorDescriptor& vector, int64_t rows) {
  const std::optional<std::string> padded = DecodeZ85(vector.place);
  if (!padded) return Corrupt("an inline deletion vector is not Z85 text");
  return DecodeData(std::string_view(*padded).substr(0, vector.bytes), vector.cardinality, rows);
}

}  // namespace

VectorFileWriter::VectorFileWriter()
    : place_(EncodeZ85({reinterpret_cast<const char*>(id_.bytes.data()), id_.bytes.size()})) {}

Result<VectorDescriptor> VectorFileWriter::Add(const roaring::Roaring& dead) {
  const size_t size = kDataHeaderBytes + dead.getSizeInBytes();
  const int64_t offset = bytes_;
  bytes_ += static_cast<int64_t>(size + kFramingBytes);
  if (!std::in_range<int32_t>(bytes_)) {
    return InvalidInput("the deletion vectors of one write cannot pass 2 GiB; split the write");
  }

  std::string& frame = frames_.emplace_back(size + kFramingBytes, '\0');
  char* const data = Put(ToBigEndian(static_cast<uint32_t>(size)), frame.data());
  dead.write(Put(uint32_t{0}, Put(uint64_t{1}, Put(kMagic, data))));
  Put(ToBigEndian(Crc32({data, size})), data + size);
  return VectorDescriptor{.storage_type = "u",
                          .place = place_,
                          .offset = static_cast<int32_t>(offset),
                          .bytes = static_cast<int32_t>(size),
                          .cardinality = static_cast<int64_t>(dead.cardinality())};
}

std::string VectorFileWriter::path() const { return FileName(id_); }

Status VectorFileWriter::Write(Storage& storage) const {
  std::vector<std::string_view> pieces = {kFileVersion};
  pieces.insert(pieces.end(), frames_.begin(), frames_.end());
  ARROW_ASSIGN_OR_RAISE(const auto file, storage.Create(path()));
  ARROW_RETURN_NOT_OK(file->Append(pieces));
  return file->Finish();
}

// From a URI, or from "<optional folder><Z85 of a UUID>".
Result<std::string> VectorFilePath(const Storage& storage, const VectorDescriptor& vector) {
  if (vector.storage_type == "p") return PathInTable(storage, vector.place);
  const std::string_view place = vector.place;
  const size_t folder = place.size() - std::min(place.size(), kIdCharacters);
  const std::optional<std::string> bytes = DecodeZ85(place.substr(folder));
  Uuid id;
  if (!bytes || bytes->size() != id.bytes.size()) return Corrupt("{:?} does not name a deletion vector", place);
  std::ranges::copy(*bytes, id.bytes.begin());
  if (folder == 0) return FileName(id);
  ARROW_RETURN_NOT_OK(CheckInsideTable(place.substr(0, folder)));
  return std::string(place.substr(0, folder)) + '/' + FileName(id);
}

Status CheckVector(const Storage& storage, const VectorDescriptor& vector, int64_t rows) {
  if (vector.cardinality < 0 || vector.cardinality > rows || vector.bytes < 0 || vector.offset.value_or(0) < 0) {
    return Corrupt("its deletion vector, of {} rows out of {}, has an impossible descriptor", vector.cardinality, rows);
  }
  if (vector.storage_type == "u" || vector.storage_type == "p") return VectorFilePath(storage, vector).status();
  if (vector.storage_type == "i") return Status::OK();
  return Error(ErrorKind::kUnsupported, "its deletion vector {:?} has storage type '{}', which is not supported",
               vector.place, vector.storage_type);
}

Result<roaring::Roaring> ReadVector(Storage& storage, const VectorDescriptor& vector, int64_t rows) {
  if (vector.storage_type == "i") {
    Result<roaring::Roaring> dead = ReadInline(vector, rows);
    ARROW_RETURN_NOT_OK(Damaged(storage, "_delta_log", dead.status()));
    return dead;
  }
  ARROW_ASSIGN_OR_RAISE(const std::string path, VectorFilePath(storage, vector));
  ARROW_ASSIGN_OR_RAISE(const auto file, Needed(storage.Open(path)));
  if (vector.bytes > file->size()) return Damaged(storage, path, Corrupt("the file is cut off"));
  std::string frame(vector.bytes + kFramingBytes, '\0');
  ARROW_RETURN_NOT_OK(file->Read(vector.offset.value_or(0), {reinterpret_cast<uint8_t*>(frame.data()), frame.size()}));
  Result<roaring::Roaring> dead = DecodeFrame(frame, vector.cardinality, rows);
  ARROW_RETURN_NOT_OK(Damaged(storage, path, dead.status()));
  return dead;
}

}  // namespace lechwe::delta
