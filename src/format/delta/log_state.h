// What the actions so far add up to (PROTOCOL.md, "Action Reconciliation").
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "format/delta/actions.h"

namespace lechwe::delta {

// Only a checkpoint needs the remove actions themselves, and there can be far more of them than of live files.
enum class Removes : uint8_t { kSkip, kKeep };

using AddFilePtr = std::shared_ptr<const AddFile>;

// The state apart from the files.
struct TableActions {
  std::shared_ptr<const Protocol> protocol;
  std::shared_ptr<const Metadata> metadata;
  std::map<std::string, Transaction> transactions;
  std::map<std::string, Domain> domains;
};

class LogState {
 public:
  explicit LogState(Removes removes) : keep_(removes) {}
  // Continues from an earlier version.
  LogState(TableActions table, std::vector<AddFilePtr> files);

  void Apply(Protocol protocol);
  void Apply(Metadata metadata);
  void Apply(Transaction transaction);
  void Apply(Domain domain);
  void Apply(AddFile add);
  void Apply(std::vector<AddFilePtr> adds);
  void Apply(RemoveFile remove);
  void Apply(Sidecar sidecar) { sidecars_.push_back(std::move(sidecar)); }
  void Apply(ChangeFile file) { change_files_.push_back(std::move(file)); }

  // Those that have been named since the last call. Reading them is left to the caller.
  std::vector<Sidecar> TakeSidecars() { return std::exchange(sidecars_, {}); }

  // Those that the entries so far have named.
  const std::vector<ChangeFile>& change_files() const { return change_files_; }
  Removes keeps() const { return keep_; }
  const TableActions& table() const { return table_; }

  // Oldest first. A file keeps its place when its deletion vector changes.
  std::vector<AddFilePtr> LiveFiles() const;

  // The newest remove of each logical file that is not live again, if it came at or after `since`.
  std::vector<const RemoveFile*> RemovesSince(int64_t since) const;

 private:
  struct File {
    AddFilePtr add;  // The last with its path.
    bool live = true;
  };
  struct Slot {
    uint32_t hash = 0;
    uint32_t file = 0;  // Counts from 1, and is zero in a free slot.
  };

  void Reserve(size_t files);
  // The slot of the file with that path, or else the free one that it would take.
  size_t SlotOf(std::string_view uri, uint32_t hash) const;
  void Place(AddFilePtr add);
  // The place of the live file that `remove` names.
  std::optional<size_t> Find(const RemoveFile& remove) const;

  Removes keep_ = Removes::kSkip;
  TableActions table_;
  std::vector<File> files_;
  // Open addressing by canonical path. A node and a string for each file would make large tables slow to open.
  std::vector<Slot> slots_ = std::vector<Slot>(16);
  std::vector<RemoveFile> removes_;
  std::vector<Sidecar> sidecars_;
  std::vector<ChangeFile> change_files_;
};

}  // namespace lechwe::delta
