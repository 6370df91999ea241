// How the memory budget is shared out, and the cache that takes one share of it.
#pragma once

#include <cstdint>
#include <memory>

#include "base/ids.h"

namespace lechwe {

void SetMemoryBudget(int64_t bytes);
int64_t MemoryBudget();

inline int64_t CacheBudget() { return MemoryBudget() / 4; }

// Names something derived from an immutable file, so an entry is never out of date.
struct CacheKey {
  enum class Kind : uint8_t { kReader, kPageDirectory, kDecodedPages, kStretch, kRow, kPinned, kFlatPage };

  CacheId file;
  Kind kind;  // Also fixes the type of the entry.
  uint64_t part = 0;

  bool operator==(const CacheKey&) const = default;
};

// One cache serves the process. When it is full, entries that have not been used lately go first.
std::shared_ptr<const void> FindInCache(const CacheKey& key);
void AddToCache(const CacheKey& key, std::shared_ptr<const void> entry, int64_t bytes);
void RemoveFromCache(const CacheKey& key);

template <typename T>
std::shared_ptr<const T> FindInCache(const CacheKey& key) {
  return std::static_pointer_cast<const T>(FindInCache(key));
}

}  // namespace lechwe
