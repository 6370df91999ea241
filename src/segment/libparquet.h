// What the files that call libparquet share.
#pragma once

#include <parquet/exception.h>
#include <parquet/properties.h>

#include <string_view>

#include "base/error.h"

namespace lechwe {

// Parquet gives its footer no checksum, and a damaged name or scale in it would give wrong values. So just before the
// footer, where other readers never look, Lechwe puts its CRC-32 (little-endian) and then these bytes.
inline constexpr std::string_view kSealMagic = "LECHWCRC";
inline constexpr int64_t kSealBytes = 4 + kSealMagic.size();

// The settings that decide a file's schema and footer.
parquet::WriterProperties::Builder FileProperties(bool decimals_as_bytes = false);

// Like Catching, but keeps the Status that libparquet may have thrown.
template <typename Work>
auto CallingLibparquet(const Work& work) -> decltype(work()) {
  return Catching([&]() -> decltype(work()) {
    try {
      return work();
    } catch (const parquet::ParquetStatusException& error) {
      return error.status();
    }
  });
}

}  // namespace lechwe
