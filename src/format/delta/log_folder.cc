#include "format/delta/log_folder.h"

#include <arrow/buffer.h>
#include <fmt/format.h>
#include <simdjson.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <limits>
#include <map>
#include <utility>

#include "base/bytes.h"
#include "format/delta/paths.h"

namespace lechwe::delta {
namespace {

constexpr size_t kVersionDigits = 20;
constexpr size_t kPartDigits = 10;
constexpr size_t kAnchorBytes = 4096;

bool Take(std::string_view& name, std::string_view prefix) {
  if (!name.starts_with(prefix)) return false;
  name.remove_prefix(prefix.size());
  return true;
}

bool TakeNumber(std::string_view& name, size_t digits, int64_t& number) {
  if (name.size() < digits) return false;
  const auto [end, error] = std::from_chars(name.data(), name.data() + digits, number);
  if (error != std::errc() || end != name.data() + digits) return false;
  if (number < 0 || number == std::numeric_limits<int64_t>::max()) return false;  // A version needs a successor.
  name.remove_prefix(digits);
  return true;
}

// How many parts a classic checkpoint has, from what follows "<version>.checkpoint." in the name of one.
std::optional<int64_t> PartCount(std::string_view rest) {
  if (rest == "parquet") return 1;
  int64_t part = 0;
  int64_t parts = 0;
  const bool multi_part = TakeNumber(rest, kPartDigits, part) && Take(rest, ".") &&
                          TakeNumber(rest, kPartDigits, parts) && rest == ".parquet" && 1 <= part && part <= parts;
  return multi_part ? std::optional(parts) : std::nullopt;
}

// From the same part of the name.
bool IsUuidNamed(std::string_view rest) {
  const std::string_view extension = rest.substr(std::min(rest.find('.'), rest.size()));
  return extension == ".json" || extension == ".parquet";
}

}  // namespace

std::string EntryPath(Version version) { return fmt::format("{}{:020}.json", kLogFolder, Number(version)); }

std::string CheckpointPath(Version version) {
  return fmt::format("{}{:020}.checkpoint.parquet", kLogFolder, Number(version));
}

std::string SidecarPath(std::string_view uri) {
  const std::string path = DecodeUri(uri);
  return kSidecarFolder + path.substr(path.rfind('/') + 1);
}

std::optional<LogFileName> ParseLogPath(std::string_view path) {
  using enum LogFileName::Kind;
  int64_t number = 0;
  if (!Take(path, kLogFolder) || !TakeNumber(path, kVersionDigits, number) || !Take(path, ".")) return std::nullopt;
  if (path.find('/') != std::string_view::npos) return std::nullopt;
  const Version version{number};
  if (path == "json") return LogFileName{version, kEntry};
  if (path == "crc") return LogFileName{version, kChecksum};
  if (Take(path, "checkpoint.")) {
    return PartCount(path) || IsUuidNamed(path) ? std::optional(LogFileName{version, kCheckpoint}) : std::nullopt;
  }
  if (TakeNumber(path, kVersionDigits, number) && path == ".compacted.json") return LogFileName{version, kCompacted};
  return std::nullopt;
}

Result<LogListing> ListLog(Storage& storage, Version from) {
  ARROW_ASSIGN_OR_RAISE(const auto names, storage.List(kLogFolder, fmt::format("{:020}", Number(from))));
  LogListing listing;
  std::map<std::pair<int64_t, int64_t>, std::vector<std::string>> unfinished;  // By version and count of parts.
  for (const std::string& name : names) {
    std::string_view rest = name;
    int64_t number = 0;
    if (!TakeNumber(rest, kVersionDigits, number)) continue;
    if (!Take(rest, ".")) continue;
    if (rest == "json") {
      listing.newest = Version{number};
      if (!listing.oldest_entry) listing.oldest_entry = listing.newest;
    }
    if (int64_t last = 0; TakeNumber(rest, kVersionDigits, last) && rest == ".compacted.json") {
      listing.compacted.push_back({Version{number}, Version{last}, kLogFolder + name});
    }
    if (!Take(rest, "checkpoint.")) continue;
    if (const std::optional<int64_t> parts = PartCount(rest)) {
      std::vector<std::string>& paths = unfinished[{number, *parts}];
      paths.push_back(kLogFolder + name);
      if (std::ssize(paths) < *parts) continue;
      listing.checkpoints.push_back({Version{number}, std::exchange(paths, {})});
      listing.newest = Version{number};
    } else if (IsUuidNamed(rest)) {
      listing.checkpoints.push_back({Version{number}, {kLogFolder + name}});
      listing.newest = Version{number};
    }
  }
  for (const CompactedEntries& entries : listing.compacted) listing.newest = std::max(listing.newest, {entries.last});
  return listing;
}

std::optional<CheckpointHint> ReadHint(Storage& storage) {
  const auto text = storage.Read(kHintPath);
  if (!text.ok()) return std::nullopt;
  simdjson::dom::parser parser;
  const auto json = parser.parse((*text)->data(), (*text)->size());
  int64_t version = 0;
  int64_t bytes = 0;
  if (json["version"].get(version) != simdjson::SUCCESS || version < 0) return std::nullopt;
  if (json["sizeInBytes"].get(bytes) != simdjson::SUCCESS) bytes = 0;
  return CheckpointHint{Version{version}, bytes};
}

Status WriteHint(Storage& storage, const CheckpointHint& hint, int64_t actions, int64_t files) {
  const std::string text = fmt::format(R"({{"version":{},"size":{},"sizeInBytes":{},"numOfAddFiles":{}}})",
                                       Number(hint.version), actions, hint.bytes, files);
  return storage.Replace(kHintPath, std::array{std::string_view(text)});
}

LogAnchor::LogAnchor(std::string path, std::string_view contents)
    : path_(std::move(path)), size_(std::ssize(contents)), start_crc_(Crc32(contents.substr(0, kAnchorBytes))) {}

Result<LogAnchor> LogAnchor::Read(Storage& storage, const std::string& path) {
  ARROW_ASSIGN_OR_RAISE(const auto file, storage.Open(path));
  std::array<uint8_t, kAnchorBytes> start;
  const size_t count = std::min<size_t>(file->size(), start.size());
  ARROW_RETURN_NOT_OK(file->Read(0, {start.data(), count}));
  LogAnchor anchor(path, {reinterpret_cast<const char*>(start.data()), count});
  anchor.size_ = file->size();
  return anchor;
}

Result<bool> LogAnchor::Holds(Storage& storage) const {
  const Result<LogAnchor> now = Read(storage, path_);
  if (Is(now.status(), ErrorKind::kNotFound)) return false;
  ARROW_RETURN_NOT_OK(now);
  return *now == *this;
}

}  // namespace lechwe::delta
