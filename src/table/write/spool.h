// Input as it came, kept to be read again. What does not fit in memory waits in a temporary file.
#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <string>

#include "base/error.h"
#include "lechwe/row_source.h"
#include "storage/storage.h"

namespace lechwe {

class Spool final : public RowSource {
 public:
  Spool(Storage& storage, const std::string& folder, bool resident);

  // Not after Next.
  Status Add(InputBatch batch);

  size_t size() const { return batches_.size(); }
  bool has_file() const { return out_ != nullptr; }
  // Any of the batches, any number of times, between Adds too. Not after Next.
  Result<InputBatch> At(size_t index);

  // Lets go of each batch that it gives.
  Result<std::optional<InputBatch>> Next() override;
  bool resident() const override { return resident_; }

 private:
  struct Kept {
    InputBatch batch;  // Without its arrays, if they are in the file.
    int64_t offset = 0;
    int64_t bytes = 0;
    uint32_t crc = 0;
  };

  Status WriteOut(Kept& kept);
  Status ReadBack(Kept& kept);

  Storage& storage_;
  std::string path_;
  bool resident_;
  std::deque<Kept> batches_;
  int64_t held_bytes_ = 0;
  std::unique_ptr<NewFile> out_;  // Never finished, so the file goes with it.
  std::unique_ptr<ReadableFile> in_;
  int64_t written_ = 0;
};

}  // namespace lechwe
