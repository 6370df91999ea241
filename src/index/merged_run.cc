#include "index/merged_run.h"

#include <arrow/buffer.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <tuple>

#include "base/ids.h"

namespace lechwe {
namespace {

constexpr std::string_view kMagic = "LECHWMRG";
constexpr uint32_t kFormat = 1;
constexpr size_t kCheckedFrom = 16;
constexpr size_t kListStart = 24;

constexpr size_t kTimeDigits = 12;
constexpr size_t kIdLength = kTimeDigits + 1 + 16;
constexpr std::string_view kSuffix = ".merged";

std::string MainPath(const RunFolder& folder, const MergedRunId& id) {
  return MergedRunFolder(folder) + id.file_name();
}

std::string PartName(const MergedRunId& id, uint32_t part) { return fmt::format("{}.{}.part", id.text(), part); }

bool TakeNumber(std::string_view& list, uint32_t& number) {
  if (list.size() < sizeof number) return false;
  number = Load<uint32_t>(list.data());
  list.remove_prefix(sizeof number);
  return true;
}

bool ReadList(std::string_view list, uint32_t& parts, std::vector<RunMember>& members) {
  uint32_t count = 0;
  if (!TakeNumber(list, parts) || !TakeNumber(list, count) || parts == 0 || count == 0) return false;
  while (members.size() < count) {
    RunMember& member = members.emplace_back();
    uint32_t path_bytes = 0;
    if (!TakeNumber(list, member.rows) || !TakeNumber(list, path_bytes) || path_bytes > list.size()) return false;
    member.path = list.substr(0, path_bytes);
    list.remove_prefix(path_bytes);
  }
  return true;
}

}  // namespace

MergedRunId MergedRunId::New(Maker maker, int64_t millis) {
  return MergedRunId(fmt::format("{:012x}{}{:016x}", millis, static_cast<char>(maker), RandomBits()));
}

std::optional<MergedRunId> MergedRunId::OfFile(std::string_view name) {
  if (name.find('.') != kIdLength || (name.substr(kIdLength) != kSuffix && !name.ends_with(".part"))) return {};
  return MergedRunId(std::string(name.substr(0, kIdLength)));
}

std::string MergedRunId::file_name() const { return text_ + std::string(kSuffix); }

int64_t MergedRunId::millis() const {
  int64_t millis = 0;
  std::from_chars(text_.data(), text_.data() + kTimeDigits, millis, 16);
  return millis;
}

MergedRunId::Maker MergedRunId::maker() const { return static_cast<Maker>(text_[kTimeDigits]); }

std::string MergedRunFolder(const RunFolder& folder) { return folder.folder + "merged/"; }

Result<MergedRunListing> ListMergedRuns(const RunFolder& folder) {
  ARROW_ASSIGN_OR_RAISE(const auto names, folder.storage->List(MergedRunFolder(folder), ""));
  MergedRunListing listing;
  for (const std::string& name : names) {
    const std::optional<MergedRunId> id = MergedRunId::OfFile(name);
    if (!id) continue;
    // A run's parts sort just before it.
    if (!listing.strays.empty() && listing.strays.back() == *id) listing.strays.pop_back();
    (name.ends_with(kSuffix) ? listing.runs : listing.strays).push_back(*id);
  }
  return listing;
}

Result<std::vector<std::string>> FilesOfMergedRun(const RunFolder& folder, const MergedRunId& id) {
  ARROW_ASSIGN_OR_RAISE(const auto names, folder.storage->List(MergedRunFolder(folder), id.text()));
  std::vector<std::string> paths;
  for (const std::string& name : names) {
    if (MergedRunId::OfFile(name) == id) paths.push_back(MergedRunFolder(folder) + name);
  }
  return paths;
}

Status RemoveMergedRun(const RunFolder& folder, const MergedRunId& id) {
  ARROW_RETURN_NOT_OK(folder.storage->Remove(MainPath(folder, id)));
  ARROW_ASSIGN_OR_RAISE(const auto paths, FilesOfMergedRun(folder, id));
  for (const std::string& path : paths) ARROW_RETURN_NOT_OK(folder.storage->Remove(path));
  return Status::OK();
}

std::string NameOfMergedRun(const RunFolder& folder, const MergedRunId& id) {
  return fmt::format("index file {}/{}", folder.storage->location(), MainPath(folder, id));
}

Result<MergedRun> MergedRun::Open(const RunFolder& folder, const MergedRunId& id) {
  const std::string name = NameOfMergedRun(folder, id);
  const auto damaged = [&](std::string_view why) { return Corrupt("{} is damaged: {}", name, why); };
  ARROW_ASSIGN_OR_RAISE(const auto file, folder.storage->Map(MainPath(folder, id)));
  const std::string_view bytes(*file);
  if (bytes.size() < kListStart || !bytes.starts_with(kMagic)) return damaged("it has no header");
  if (const auto format = Load<uint32_t>(&bytes[kMagic.size()]); format != kFormat) {
    return Error(ErrorKind::kUnsupported, "{} has format {}, and this version of Lechwe reads {}", name, format,
                 kFormat);
  }
  const auto list_bytes = Load<uint64_t>(&bytes[kCheckedFrom]);
  if (list_bytes > bytes.size() - kListStart || list_bytes % 8 != 0) return damaged("it has the wrong size");
  const size_t list_end = kListStart + list_bytes;
  MergedRun run;
  uint32_t parts = 0;
  if (Load<uint32_t>(&bytes[kCheckedFrom - 4]) != Crc32(bytes.substr(kCheckedFrom, list_end - kCheckedFrom)) ||
      !ReadList(bytes.substr(kListStart, list_bytes), parts, run.members_)) {
    return damaged("its list of data files does not match its checksum");
  }

  for (uint32_t number = 0; number < parts; ++number) {
    const std::string part_name = PartName(id, number);
    Result<std::shared_ptr<arrow::Buffer>> contents = arrow::SliceBuffer(file, static_cast<int64_t>(list_end));
    if (number + 1 < parts) contents = folder.storage->Map(MergedRunFolder(folder) + part_name);
    if (Is(contents.status(), ErrorKind::kNotFound)) {
      ARROW_ASSIGN_OR_RAISE(const bool remains, folder.storage->Exists(MainPath(folder, id)));
      if (remains) return damaged(fmt::format("its part {} is missing", number));
    }
    ARROW_RETURN_NOT_OK(contents);
    ARROW_ASSIGN_OR_RAISE(auto part, Run::Open(std::move(*contents), folder.OwnerOf(part_name),
                                               parts == 1 ? name : fmt::format("{} (part {})", name, number)));
    if (number > 0 && part->first() <= run.parts_.back()->last()) return damaged("its parts are out of order");
    run.entries_ += part->size();
    run.parts_.push_back(std::move(part));
  }
  size_t rows = 0;
  for (const RunMember& member : run.members_) rows += member.rows;
  if (rows != run.entries_) return damaged("it has the wrong number of keys");
  return run;
}

std::span<const std::unique_ptr<const Run>> MergedRun::PartsFrom(Key key) const {
  return {std::ranges::lower_bound(parts_, key, {}, &Run::last), parts_.end()};
}

MergedRunWriter::~MergedRunWriter() {
  if (!finished_ && parts_ > 1) std::ignore = RemoveMergedRun(folder_, id_);  // Or the next merge does.
}

Status MergedRunWriter::AddPart(const RunEntries& entries) {
  if (parts_ > 0) {
    const std::string_view bytes = BytesOf(last_part_);
    ARROW_RETURN_NOT_OK(folder_.storage->Replace(MergedRunFolder(folder_) + PartName(id_, parts_ - 1), {&bytes, 1}));
    last_part_ = Bytes();
  }
  last_part_ = EncodeRun(folder_.OwnerOf(PartName(id_, parts_++)), entries);
  return Status::OK();
}

Status MergedRunWriter::Finish(std::span<const RunMember> members) {
  LECHWE_CHECK(parts_ > 0);
  Bytes head;
  Append(head, kMagic);
  AppendRaw(head, kFormat);
  Extend(head, kListStart - head.size());
  AppendRaw(head, parts_);
  AppendRaw(head, static_cast<uint32_t>(members.size()));
  for (const RunMember& member : members) {
    AppendRaw(head, member.rows);
    AppendRaw(head, static_cast<uint32_t>(member.path.size()));
    Append(head, member.path);
  }
  while (head.size() % 8 != 0) head.push_back(0);
  Store<uint64_t>(&head[kCheckedFrom], head.size() - kListStart);
  Store(&head[kCheckedFrom - 4], Crc32(BytesOf(head).substr(kCheckedFrom)));
  ARROW_RETURN_NOT_OK(folder_.storage->Replace(MainPath(folder_, id_), std::array{BytesOf(head), BytesOf(last_part_)}));
  finished_ = true;
  return Status::OK();
}

}  // namespace lechwe
