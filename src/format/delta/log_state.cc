#include "format/delta/log_state.h"

#include <algorithm>
#include <bit>
#include <ranges>
#include <unordered_set>
#include <utility>

#include "format/delta/paths.h"

namespace lechwe::delta {
namespace {

uint32_t HashOfPath(std::string_view uri) {
  const std::hash<std::string_view> hash;
  return static_cast<uint32_t>(IsCanonical(uri) ? hash(uri) : hash(CanonicalPath(uri)));
}

struct LogicalFileHash {
  size_t operator()(const RemoveFile* file) const {
    const std::hash<std::string> hash;
    return hash(file->path) ^ (file->vector ? hash(file->vector->place) : 0);
  }
};

struct SameLogicalFile {
  bool operator()(const RemoveFile* a, const RemoveFile* b) const {
    return SameVector(a->vector, b->vector) && a->path == b->path;
  }
};

}  // namespace

LogState::LogState(TableActions table, std::vector<AddFilePtr> files) : table_(std::move(table)) {
  Apply(std::move(files));
}

void LogState::Apply(Protocol protocol) { table_.protocol = std::make_shared<Protocol>(std::move(protocol)); }

void LogState::Apply(Metadata metadata) { table_.metadata = std::make_shared<Metadata>(std::move(metadata)); }

void LogState::Apply(Transaction transaction) {
  Transaction& latest = table_.transactions[transaction.app_id];
  latest = std::move(transaction);
}

void LogState::Apply(Domain domain) {
  if (domain.removed) {
    table_.domains.erase(domain.name);
  } else {
    Domain& latest = table_.domains[domain.name];
    latest = std::move(domain);
  }
}

void LogState::Apply(AddFile add) { Place(std::make_shared<AddFile>(std::move(add))); }

void LogState::Apply(std::vector<AddFilePtr> adds) {
  Reserve(files_.size() + adds.size());
  for (AddFilePtr& add : adds) Place(std::move(add));
}

void LogState::Apply(RemoveFile remove) {
  if (const std::optional<size_t> place = Find(remove)) files_[*place].live = false;
  if (keep_ == Removes::kKeep) removes_.push_back(std::move(remove));
}

void LogState::Reserve(size_t files) {
  if (2 * files <= slots_.size()) return;
  for (const Slot& slot : std::exchange(slots_, std::vector<Slot>(std::bit_ceil(2 * files)))) {
    if (slot.file == 0) continue;
    size_t place = slot.hash & (slots_.size() - 1);
    while (slots_[place].file != 0) place = (place + 1) & (slots_.size() - 1);
    slots_[place] = slot;
  }
}

size_t LogState::SlotOf(std::string_view uri, uint32_t hash) const {
  for (size_t place = hash & (slots_.size() - 1);; place = (place + 1) & (slots_.size() - 1)) {
    const Slot& slot = slots_[place];
    if (slot.file == 0) return place;
    if (slot.hash != hash) continue;
    const std::string& other = files_[slot.file - 1].add->path;
    if (other == uri || CanonicalPath(other) == CanonicalPath(uri)) return place;
  }
}

void LogState::Place(AddFilePtr add) {
  Reserve(files_.size() + 1);
  const uint32_t hash = HashOfPath(add->path);
  Slot& slot = slots_[SlotOf(add->path, hash)];
  if (slot.file == 0) {
    files_.emplace_back();
    slot = {hash, static_cast<uint32_t>(files_.size())};
  }
  files_[slot.file - 1] = {std::move(add)};
}

std::optional<size_t> LogState::Find(const RemoveFile& remove) const {
  const Slot& slot = slots_[SlotOf(remove.path, HashOfPath(remove.path))];
  if (slot.file == 0) return std::nullopt;
  const File& file = files_[slot.file - 1];
  if (!file.live || !SameVector(file.add->vector, remove.vector)) return std::nullopt;
  return slot.file - 1;
}

std::vector<AddFilePtr> LogState::LiveFiles() const {
  std::vector<AddFilePtr> live;
  live.reserve(files_.size());
  for (const File& file : files_) {
    if (file.live) live.push_back(file.add);
  }
  return live;
}

std::vector<const RemoveFile*> LogState::RemovesSince(int64_t since) const {
  std::unordered_set<const RemoveFile*, LogicalFileHash, SameLogicalFile> seen(removes_.size());
  std::vector<const RemoveFile*> kept;
  for (const RemoveFile& remove : std::views::reverse(removes_)) {
    if (remove.deleted.value_or(0) >= since && !Find(remove) && seen.insert(&remove).second) kept.push_back(&remove);
  }
  std::ranges::reverse(kept);
  return kept;
}

}  // namespace lechwe::delta
