#include "format/hudi/listing.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <mutex>
#include <tuple>

#include "base/parallel.h"

namespace lechwe::hudi {
namespace {

constexpr std::string_view kBaseEnding = ".parquet";
constexpr std::string_view kLogMiddle = ".log.";

bool HasOnly(std::string_view text, std::string_view characters) {
  return !text.empty() && text.find_first_not_of(characters) == std::string_view::npos;
}

bool HasAncestorAmong(std::string_view folder, const std::set<std::string, std::less<>>& folders) {
  while (!folder.empty()) {
    folder = FolderOf(folder);
    if (folders.contains(folder)) return true;
  }
  return false;
}

}  // namespace

std::string_view FolderOf(std::string_view path) {
  const size_t slash = path.rfind('/');
  return path.substr(0, slash == std::string_view::npos ? 0 : slash);
}

std::string ChecksumPath(const std::string& path) {
  const size_t name = path.rfind('/') + 1;
  return path.substr(0, name) + "." + path.substr(name) + ".crc";
}

std::optional<DataFile> ParseDataPath(const std::string& path, int64_t bytes) {
  std::string_view name = std::string_view(path).substr(path.rfind('/') + 1);
  int32_t version = 0;
  if (const size_t middle = name.rfind(kLogMiddle);
      name.starts_with('.') && middle != std::string_view::npos && middle > 0) {
    const std::string_view rest = name.substr(middle + kLogMiddle.size());
    std::from_chars(rest.data(), rest.data() + rest.size(), version);
    if (version <= 0 || !HasOnly(rest, "0123456789_-")) return std::nullopt;
    name = name.substr(1, middle - 1);
  } else if (name.ends_with(kBaseEnding) && !name.starts_with('.')) {
    name.remove_suffix(kBaseEnding.size());
  } else {
    return std::nullopt;
  }
  const size_t last = name.rfind('_');
  if (last == std::string_view::npos || !HasOnly(name.substr(last + 1), "0123456789")) return std::nullopt;
  const std::string_view file_id = name.substr(0, version > 0 ? last : name.find('_'));
  return DataFile{
      path, bytes, {std::string(FolderOf(path)), std::string(file_id)}, std::string(name.substr(last + 1)), version};
}

std::string BasePath(const GroupId& group, std::string_view token, std::string_view instant) {
  return group.PathOf(fmt::format("{}_{}_{}{}", group.file_id, token, instant, kBaseEnding));
}

std::string LogPath(const GroupId& group, std::string_view token, std::string_view instant, int32_t version) {
  return group.PathOf(fmt::format(".{}_{}{}{}_{}", group.file_id, instant, kLogMiddle, version, token));
}

Result<Replacements> ReadReplacements(const Ledger& ledger) {
  std::vector<const Instant*> instants = ledger.timeline().Commits();
  std::erase_if(instants, [](const Instant* instant) { return instant->action != kReplaceCommit; });
  constexpr size_t kLeastParallel = 64;
  std::vector<CommitMetadata> commits(instants.size());
  const auto read = [&](size_t i) { return ledger.ReadCommit(*instants[i]).Value(&commits[i]); };
  ARROW_RETURN_NOT_OK(ParallelFor(instants.size(), read, instants.size() >= kLeastParallel));
  Replacements replaced;
  for (size_t i = 0; i < instants.size(); ++i) {
    for (const auto& [partition, ids] : commits[i].replaced) {
      for (const std::string& id : ids) replaced.try_emplace({partition, id}, instants[i]->time);
    }
  }
  return replaced;
}

Listing::Listing(std::span<const StoredFile> files) {
  std::set<std::string, std::less<>> marked;
  std::set<std::string, std::less<>> other_tables;
  for (const StoredFile& file : files) {
    const std::string_view folder = FolderOf(file.path);
    if (file.path.starts_with(kMetaFolder)) continue;
    if (const size_t nested = file.path.find("/.hoodie/"); nested != std::string::npos) {
      other_tables.emplace(file.path.substr(0, nested));
    } else if (std::string_view(file.path).substr(file.path.rfind('/') + 1).starts_with(kPartitionMarker)) {
      marked.emplace(folder);
    } else if (std::optional<DataFile> data = ParseDataPath(file.path, file.bytes)) {
      files_.push_back(*std::move(data));
    }
  }
  // Hudi looks no further once it has found a partition.
  for (const std::string& folder : marked) {
    if (!other_tables.contains(folder) && !HasAncestorAmong(folder, other_tables) && !HasAncestorAmong(folder, marked))
      partitions_.insert(folder);
  }
  std::erase_if(files_, [&](const DataFile& file) { return !partitions_.contains(file.group.partition); });
  std::ranges::sort(
      files_, {}, [](const DataFile& file) { return std::tie(file.group, file.instant, file.log_version, file.path); });
}

std::vector<SliceFiles> Listing::SlicesAt(const Timeline& timeline, const Instant* through,
                                          const Replacements& replaced) const {
  std::vector<SliceFiles> slices;
  if (through == nullptr) return slices;
  for (auto begin = files_.begin(), end = begin; begin != files_.end(); begin = end) {
    end = std::find_if(begin, files_.end(), [&](const DataFile& file) { return file.group != begin->group; });
    if (const auto by = replaced.find(begin->group); by != replaced.end() && timeline.Shows(by->second, through))
      continue;
    SliceFiles slice{begin->group};
    const std::span files(begin, end);
    std::set<std::string_view> bases;
    for (const DataFile& file : files) {
      if (!file.is_log()) bases.insert(file.instant);
      if (!file.is_log() && timeline.Shows(file.instant, through)) slice.base = file;
    }
    for (const DataFile& file : files) {
      // A log belongs to the newest base file that was begun before it was completed. One that is named for a pending
      // compaction still belongs to the slice before, and one that is named for a base file, to that.
      const Instant* const instant = timeline.FindWrite(file.instant);
      const bool by_name = instant == nullptr || bases.contains(file.instant);
      const std::string& completed = by_name ? file.instant : instant->order();
      if (file.is_log() && file.instant <= through->order() && (!slice.base || completed >= slice.base->instant))
        slice.logs.push_back(file);
    }
    if (slice.base || !slice.logs.empty()) slices.push_back(std::move(slice));
  }
  return slices;
}

}  // namespace lechwe::hudi
