// The log names files by URI, and Storage by plain path.
#pragma once

#include <string>
#include <string_view>

#include "base/error.h"
#include "storage/storage.h"

namespace lechwe::delta {

std::string EncodeUri(std::string_view path);
std::string DecodeUri(std::string_view uri);
// The same for the same file, though writers differ in what they escape and in whether they write "file:".
std::string CanonicalPath(std::string_view uri);
inline bool IsCanonical(std::string_view uri) {
  return uri.find('%') == std::string_view::npos && !uri.starts_with("file:/");
}

// Refuses a decoded path that could lead out of the table's folder.
Status CheckInsideTable(std::string_view path);

// The path of a file that the log names, unless it could lie outside the table's folder. So whoever can write a log
// cannot have Lechwe read, or remove, any other file. An absolute path will do if it spells out that folder.
Result<std::string> PathInTable(const Storage& storage, std::string_view uri);

// Names the file in a failure to decode it, whatever the decoder called that failure.
Status Damaged(const Storage& storage, std::string_view path, const Status& cause);

// A file that the log calls for is part of the table, so its absence is damage.
template <typename T>
Result<T> Needed(Result<T> opened) {
  if (Is(opened.status(), ErrorKind::kNotFound)) {
    return Corrupt("a file of the table is missing: {}", opened.status().message());
  }
  return opened;
}

}  // namespace lechwe::delta
