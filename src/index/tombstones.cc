#include "index/tombstones.h"

#include <arrow/buffer.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <ranges>
#include <unordered_map>
#include <utility>

#include "base/memory.h"
#include "index/sort.h"

namespace lechwe {
namespace {

constexpr std::string_view kMagic = "LECHWMAN";
constexpr uint32_t kUndatedFormat = 1;
constexpr uint32_t kFormat = 2;
constexpr size_t kPreambleBytes = 16;  // Magic, format and CRC.

// A manifest's id counts up in its high bits. The low ones are random, so that racing writers choose different names.
constexpr int kRandomIdBits = 20;

constexpr size_t kLeastMergedRuns = 6;
constexpr size_t kSmallRunEntries = 256;  // A run this small costs less to copy than to keep.
constexpr size_t kMergeBytesPerEntry = 32;

Status MissingIsCorrupt(const Status& status, const std::string& name) {
  if (!Is(status, ErrorKind::kNotFound)) return status;
  return Corrupt(
      "{} is missing. It holds the table's tombstones, without which a late event could revive a deleted "
      "row; restore it from a backup",
      name);
}

// Until its commit a file is no part of the table, so there is no doubt about the outcome of the write.
Result<bool> PutUncommitted(Storage& storage, const std::string& path, std::string_view bytes) {
  Result<bool> put = storage.PutIfAbsent(path, bytes);
  if (Is(put.status(), ErrorKind::kOutcomeUnknown)) return Error(ErrorKind::kIo, "{}", put.status().message());
  return put;
}

}  // namespace

Result<const Run*> TombstoneRun::Get() const {
  ARROW_ASSIGN_OR_RAISE(const auto* run, run_.Get());
  return run->get();
}

Status FindTombstones(const Tombstones& tombstones, KeySpan keys, KeyStates& states) {
  if (tombstones.empty()) return Status::OK();
  return ProbeInParallel(keys, states, [&](Probe& probe) -> Status {
    for (const auto& lazy_run : tombstones | std::views::reverse) {
      if (probe.done()) break;
      ARROW_ASSIGN_OR_RAISE(const Run* run, lazy_run->Get());
      ARROW_RETURN_NOT_OK(probe.Search(*run, [](uint64_t wins_ties) {
        return std::optional(RowAddress{static_cast<uint32_t>(wins_ties), KeyStates::kTombstone});
      }));
    }
    return Status::OK();
  });
}

std::string TombstoneStore::RunPath(uint64_t id) const { return fmt::format("{}{:016x}.tombstones", folder_, id); }

std::string TombstoneStore::RunOwner(uint64_t id) const { return fmt::format("{} tombstones {:016x}", table_id_, id); }

std::string TombstoneStore::ManifestPath(ManifestId manifest) const {
  return fmt::format("{}{:016x}.manifest", folder_, static_cast<int64_t>(manifest));
}

std::shared_ptr<const TombstoneRun> TombstoneStore::OpenLazily(uint64_t id, std::optional<Dates> dates) const {
  return std::make_shared<const TombstoneRun>(
      id, dates,
      [storage = storage_, path = RunPath(id), owner = RunOwner(id)]() -> Result<std::unique_ptr<const Run>> {
        std::string name = storage->location() + "/" + path;
        auto bytes = storage->Map(path);
        ARROW_RETURN_NOT_OK(MissingIsCorrupt(bytes.status(), name));
        return Run::Open(std::move(*bytes), owner, std::move(name));
      });
}

Result<Tombstones> TombstoneStore::Load(ManifestId manifest, const Tombstones& known) const {
  if (manifest == ManifestId{}) return Tombstones();
  const std::string name = storage_->location() + "/" + ManifestPath(manifest);
  const auto file = storage_->Read(ManifestPath(manifest));
  ARROW_RETURN_NOT_OK(MissingIsCorrupt(file.status(), name));
  std::string_view bytes(**file);
  if (bytes.size() < kPreambleBytes + 8 || !bytes.starts_with(kMagic))
    return Corrupt("{} is damaged: it has no header", name);
  const auto format = lechwe::Load<uint32_t>(&bytes[kMagic.size()]);
  if (format != kFormat && format != kUndatedFormat) {
    return Error(ErrorKind::kUnsupported, "{} has format {}, and this version of Lechwe reads up to {}", name, format,
                 kFormat);
  }
  if (lechwe::Load<uint32_t>(&bytes[kPreambleBytes - 4]) != Crc32(bytes.substr(kPreambleBytes))) {
    return Corrupt("{} is damaged: it does not match its checksum", name);
  }
  const bool same_id = lechwe::Load<ManifestId>(&bytes[kPreambleBytes]) == manifest;
  bytes.remove_prefix(kPreambleBytes + 8);
  if (!same_id || !bytes.starts_with(table_id_ + "\n")) return Corrupt("{} belongs to another table or version", name);
  bytes.remove_prefix(table_id_.size() + 1);

  std::unordered_map<uint64_t, std::shared_ptr<const TombstoneRun>> open;
  for (const auto& run : known) open.emplace(run->id(), run);
  Tombstones tombstones;
  const size_t entry_bytes = sizeof(uint64_t) + (format == kFormat ? sizeof(Dates) : 0);
  if (bytes.size() % entry_bytes != 0) return Corrupt("{} is damaged: its length does not fit its format", name);
  for (; !bytes.empty(); bytes.remove_prefix(entry_bytes)) {
    const auto id = lechwe::Load<uint64_t>(bytes.data());
    std::optional<Dates> dates;
    if (format == kFormat) dates = lechwe::Load<Dates>(bytes.data() + sizeof id);
    const auto found = open.find(id);
    const bool same = found != open.end() && found->second->dates() == dates;
    tombstones.push_back(same ? found->second : OpenLazily(id, dates));
  }
  return tombstones;
}

Result<std::shared_ptr<const TombstoneRun>> TombstoneStore::WriteRun(const RunEntries& entries,
                                                                     std::optional<Dates> dates) const {
  const uint64_t id = RandomBits();
  const Bytes run = EncodeRun(RunOwner(id), entries);
  const std::string_view bytes = BytesOf(run);
  ARROW_ASSIGN_OR_RAISE(const auto file, storage_->Create(RunPath(id)));
  ARROW_RETURN_NOT_OK(file->Append({&bytes, 1}));
  ARROW_RETURN_NOT_OK(file->Finish());
  return OpenLazily(id, dates);
}

Result<std::shared_ptr<const TombstoneRun>> TombstoneStore::WriteWithout(const std::shared_ptr<const TombstoneRun>& run,
                                                                         KeySpan keys) const {
  ARROW_ASSIGN_OR_RAISE(const Run* opened, run->Get());
  if (keys.LowerBound(opened->first()) == keys.UpperBound(opened->last())) return run;
  OwnedEntries all;
  ARROW_RETURN_NOT_OK(ReadEntries(*opened, all));
  OwnedEntries kept;
  size_t next = 0;
  for (size_t i = 0; i < all.keys.size(); ++i) {
    while (next < keys.size() && keys[next] < all.keys[i]) ++next;
    if (next < keys.size() && keys[next] == all.keys[i]) continue;
    kept.keys.push_back(all.keys[i]);
    kept.payloads.push_back(all.payloads[i]);
    kept.orders.push_back(all.orders[i]);
  }
  if (kept.keys.size() == all.keys.size()) return run;
  if (kept.keys.size() == 0) return nullptr;
  return WriteRun(kept.view(), run->dates());
}

Result<std::shared_ptr<const TombstoneRun>> TombstoneStore::MergeNewest(Tombstones& tombstones) const {
  // A run joins a merge if it is no larger than those after it together, so each tombstone is copied a few times.
  std::vector<const Run*> runs;
  size_t entries = 0;
  size_t bytes = 0;
  const int64_t now = clock_();
  std::optional<Dates> dates;
  for (const auto& lazy_run : tombstones | std::views::reverse) {
    Dates wider = lazy_run->dates().value_or(Dates{now, now});
    if (dates) wider = {std::min(wider.first, dates->first), std::max(wider.last, dates->last)};
    if (retention_ && wider.last - wider.first > retention_->count() / 2) break;
    ARROW_ASSIGN_OR_RAISE(const Run* run, lazy_run->Get());
    bytes += run->bytes() + kMergeBytesPerEntry * run->size();
    if (!runs.empty() &&
        (run->size() > std::max(entries, kSmallRunEntries) || std::cmp_greater(bytes, MemoryBudget() / 16)))
      break;
    entries += run->size();
    dates = wider;
    runs.insert(runs.begin(), run);
  }
  if (runs.size() < kLeastMergedRuns) return nullptr;

  OwnedEntries all;
  for (const Run* run : runs) ARROW_RETURN_NOT_OK(ReadEntries(*run, all));
  const auto& [keys, wins_ties, orders] = all;
  ARROW_ASSIGN_OR_RAISE(const Vec<RowRef> sorted, SortKeys(std::array{keys.view()}));
  Vec<RowRef> newest;
  Vec<uint64_t> payloads;
  for (size_t i = 0; i < sorted.size(); ++i) {
    if (i + 1 < sorted.size() && keys[sorted[i].row] == keys[sorted[i + 1].row]) continue;
    newest.push_back(sorted[i]);
    payloads.push_back(wins_ties[sorted[i].row]);
  }
  ARROW_ASSIGN_OR_RAISE(auto merged, WriteRun({GatherKeys(std::array{keys.view()}, newest).view(), payloads,
                                               GatherKeys(std::array{orders.view()}, newest).view()},
                                              dates));
  tombstones.resize(tombstones.size() - runs.size());
  tombstones.push_back(merged);
  return merged;
}

std::optional<Tombstones> TombstoneStore::Expire(const Tombstones& tombstones, bool eager) const {
  if (!retention_ || tombstones.empty()) return std::nullopt;
  const int64_t now = clock_();
  const auto outstays = [&](const auto& run, int64_t by) {
    return run->dates() && now - run->dates()->last - by >= retention_->count();
  };
  const bool undated = std::ranges::any_of(tombstones, [](const auto& run) { return !run->dates(); });
  if (!undated && !outstays(tombstones.front(), eager ? 0 : retention_->count() / 4)) return std::nullopt;
  // Only from the front, whatever clocks have done: a run that went early would uncover the tombstones behind it.
  const auto kept = std::ranges::find_if_not(tombstones, [&](const auto& run) { return outstays(run, 0); });
  return Tombstones(kept, tombstones.end());
}

Result<ManifestId> TombstoneStore::WriteManifest(const Tombstones& tombstones, ManifestId previous) const {
  const int64_t now = clock_();
  for (int64_t count = (static_cast<int64_t>(previous) >> kRandomIdBits) + 1;; ++count) {
    const ManifestId id{count << kRandomIdBits | static_cast<int64_t>(RandomBits() >> (64 - kRandomIdBits))};
    Bytes bytes;
    Append(bytes, kMagic);
    AppendRaw(bytes, kFormat);
    Extend(bytes, 4);
    AppendRaw(bytes, id);
    Append(bytes, table_id_ + "\n");
    for (const auto& run : tombstones) {
      AppendRaw(bytes, run->id());
      AppendRaw(bytes, run->dates().value_or(Dates{now, now}));
    }
    Store(&bytes[kPreambleBytes - 4], Crc32(BytesOf(bytes).substr(kPreambleBytes)));
    ARROW_ASSIGN_OR_RAISE(const bool written, PutUncommitted(*storage_, ManifestPath(id), BytesOf(bytes)));
    if (written) return id;
  }
}

}  // namespace lechwe
