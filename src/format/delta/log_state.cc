#include "format/delta/log_state.h"

#include <algorithm>
#include <iterator>
#include <ranges>
#include <unordered_set>
#include <utility>

#include "format/delta/paths.h"

namespace lechwe::delta {
namespace {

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

LogState::LogState(TableActions table, const std::vector<AddFilePtr>& files) : table_(std::move(table)) {
  for (const AddFilePtr& add : files) Place(add);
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

void LogState::Apply(RemoveFile remove) {
  if (const std::optional<size_t> place = Find(remove)) files_[*place] = nullptr;
  if (keep_ == Removes::kKeep) removes_.push_back(std::move(remove));
}

void LogState::Place(AddFilePtr add) {
  const auto [place, is_new] = places_.try_emplace(CanonicalPath(add->path), files_.size());
  if (is_new) files_.emplace_back();
  files_[place->second] = std::move(add);
}

std::optional<size_t> LogState::Find(const RemoveFile& remove) const {
  const auto place = places_.find(CanonicalPath(remove.path));
  if (place == places_.end()) return std::nullopt;
  const AddFilePtr& live = files_[place->second];
  if (!live || !SameVector(live->vector, remove.vector)) return std::nullopt;
  return place->second;
}

std::vector<AddFilePtr> LogState::LiveFiles() const {
  std::vector<AddFilePtr> live;
  std::ranges::copy_if(files_, std::back_inserter(live), [](const AddFilePtr& add) { return add != nullptr; });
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
