// Each kind of number has its own type, so that swapped arguments do not compile.
#pragma once

#include <array>
#include <cstdint>
#include <string>

namespace lechwe {

enum class Version : int64_t {};     // A commit in the table's log.
enum class ManifestId : int64_t {};  // An immutable list of tombstone runs. Zero is the empty list, and has no file.
enum class LogFileNumber : uint32_t {};  // The files of a write-ahead log count up from 1.
enum class CacheId : uint64_t {};        // Names an immutable file within this process.

CacheId NewCacheId();

// From the system's generator, so that a forked child does not repeat its parent.
uint64_t RandomBits();

struct Uuid {
  static Uuid Random();
  std::string ToString() const;

  std::array<uint8_t, 16> bytes{};
};

}  // namespace lechwe
