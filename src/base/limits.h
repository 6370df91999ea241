// What Lechwe refuses, and why. docs/writes.md lists these for users.
#pragma once

#include <cstddef>
#include <cstdint>

namespace lechwe {

// Each column costs buffers in every read and write. A wider schema is refused.
inline constexpr int kMaxColumns = 10'000;

// Types are walked by recursion. A deeper schema is refused.
inline constexpr int kMaxNesting = 32;

// Keys and order values are copied into the index. A row with a longer one, once encoded, is refused.
inline constexpr int64_t kMaxKeyBytes = 16 << 10;

// A value cannot span Parquet pages, whose sizes are 32-bit. A row with a longer one is refused.
inline constexpr int64_t kMaxValueBytes = 256 << 20;

// Each is a folder within the last, and a path has a limit. A new table with more is refused.
inline constexpr size_t kMaxPartitionColumns = 10;

// Of one folder's name, as file systems have it. A row whose partition value needs a longer one is refused.
inline constexpr size_t kMaxFolderNameBytes = 255;

// A write makes a file in each tablet that it touches. A table with more is refused.
inline constexpr int64_t kMaxBuckets = 10'000;
inline constexpr size_t kMaxRanges = 10'000;

}  // namespace lechwe
