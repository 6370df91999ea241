#include "format/delta/paths.h"

#include <arrow/util/string.h>
#include <arrow/util/uri.h>

#include <filesystem>

namespace lechwe::delta {
namespace {

Status Outside(std::string_view path) {
  return Error(ErrorKind::kUnsupported, "the log names {:?}, but only paths inside the table's folder are supported",
               path);
}

}  // namespace

std::string EncodeUri(std::string_view path) {
  std::string uri;
  for (const std::string_view part : arrow::internal::SplitString(path, '/')) {
    if (!uri.empty()) uri += '/';
    uri += arrow::util::UriEscape(part);
  }
  return uri;
}

std::string DecodeUri(std::string_view uri) {
  return uri.find('%') == std::string_view::npos ? std::string(uri) : arrow::util::UriUnescape(uri);
}

std::string CanonicalPath(std::string_view uri) {
  if (uri.starts_with("file:/"))
    uri.remove_prefix(std::string_view(uri.starts_with("file:///") ? "file://" : "file:").size());
  return DecodeUri(uri);
}

Status CheckInsideTable(std::string_view path) {
  const bool climbs =
      path == ".." || path.starts_with("../") || path.ends_with("/..") || path.find("/../") != std::string_view::npos;
  if (climbs || path.empty() || path.front() == '/' || path.find('\0') != std::string_view::npos) return Outside(path);
  return Status::OK();
}

Result<std::string> PathInTable(const Storage& storage, std::string_view uri) {
  std::string path = CanonicalPath(uri);
  const size_t colon = uri.find(':');
  if (uri.starts_with('/') ||
      (colon != std::string_view::npos && arrow::util::IsValidUriScheme(uri.substr(0, colon)))) {
    std::string root = storage.location();
    if (const Result<std::string> folder = LocalFolder(root); folder.ok()) {
      root = std::filesystem::path(*folder).lexically_normal();
    }
    if (!root.ends_with('/')) root += '/';
    if (!path.starts_with(root)) return Outside(uri);
    path.erase(0, root.size());
  }
  if (!CheckInsideTable(path).ok()) return Outside(uri);
  return path;
}

Status Damaged(const Storage& storage, std::string_view path, const Status& cause) {
  if (cause.ok() || cause.IsOutOfMemory()) return cause;
  return Corrupt("{}/{}: {}", storage.location(), path, cause.message());
}

}  // namespace lechwe::delta
