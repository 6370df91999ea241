// Dead rows as Delta stores them (PROTOCOL.md, "Deletion Vector Format").
//
//   file    version u8 = 1 | frame...
//   frame   size of data, u32 big-endian | data | CRC-32 of data, u32 big-endian
//   data    magic u32 | buckets u64 | for each bucket: high half of its row numbers u32 | portable Roaring bitmap
//
// Data is little-endian. A descriptor's offset points at a frame, and its size counts only the data.
// An older form of data, in either byte order, is only read:
//
//   data    magic - 1, u32 | buckets u32 | for each bucket, from the first: size u32 | portable Roaring bitmap
#pragma once

#include <cstdint>
#include <roaring/roaring.hh>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/ids.h"
#include "format/delta/actions.h"
#include "storage/storage.h"

namespace lechwe::delta {

// Gathers the vectors of one commit into one file.
class VectorFileWriter {
 public:
  VectorFileWriter();

  Result<VectorDescriptor> Add(const roaring::Roaring& dead);

  bool empty() const { return frames_.empty(); }
  std::string path() const;

  // Durable once it succeeds.
  Status Write(Storage& storage) const;

 private:
  Uuid id_ = Uuid::Random();
  std::string place_;
  std::vector<std::string> frames_;
  int64_t bytes_ = 1;
};

// The file of a vector that is not inline.
Result<std::string> VectorFilePath(const Storage& storage, const VectorDescriptor& vector);

// Refuses a vector that could lie outside the table, or that a file of `rows` rows cannot have.
Status CheckVector(const Storage& storage, const VectorDescriptor& vector, int64_t rows);

// Takes a descriptor that passed CheckVector.
Result<roaring::Roaring> ReadVector(Storage& storage, const VectorDescriptor& vector, int64_t rows);

}  // namespace lechwe::delta
