// Tombstones are runs without rows: the key and order value of each delete, with a payload of 1 if it wins ties.
// A live row overrides a tombstone, and a newer tombstone an older one. Unlike the index they cannot be rebuilt, so
// they are synced before the commit that names their manifest, and damage is an error. Little-endian:
//
//   manifest = magic "LECHWMAN" | format u32 | crc32 u32 | id i64 | the table's id and '\n' | run ids u64, oldest first
//
// The CRC covers all that follows it.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/ids.h"
#include "base/lazy.h"
#include "index/probe.h"
#include "index/run.h"
#include "storage/storage.h"

namespace lechwe {

class TombstoneRun {
 public:
  TombstoneRun(uint64_t id, Lazy<std::unique_ptr<const Run>>::Loader open) : id_(id), run_(std::move(open)) {}

  uint64_t id() const { return id_; }
  Result<const Run*> Get() const;

 private:
  uint64_t id_;
  Lazy<std::unique_ptr<const Run>> run_;
};

// Oldest first.
using Tombstones = std::vector<std::shared_ptr<const TombstoneRun>>;

// Sets the state of each key that is absent so far and has a tombstone. The keys are sorted, and may repeat.
Status FindTombstones(const Tombstones& tombstones, KeySpan keys, KeyStates& states);

// The files that hold one table's tombstones. Any number of threads may share one.
class TombstoneStore {
 public:
  TombstoneStore(std::shared_ptr<Storage> storage, std::string folder, std::string table_id)
      : storage_(std::move(storage)), folder_(std::move(folder)), table_id_(std::move(table_id)) {}

  // Takes from `known` the runs that it has, which may be open already.
  Result<Tombstones> Load(ManifestId manifest, const Tombstones& known) const;

  Result<std::shared_ptr<const TombstoneRun>> WriteRun(const RunEntries& entries) const;
  // Writes the tombstones of `run` whose keys are not among `keys`, which are sorted. Gives `run` itself if that is all
  // of them, and null if it is none.
  Result<std::shared_ptr<const TombstoneRun>> WriteWithout(const std::shared_ptr<const TombstoneRun>& run,
                                                           KeySpan keys) const;
  // Keeps the list short: once its newest runs are several of like size, writes one in their place and gives it.
  Result<std::shared_ptr<const TombstoneRun>> MergeNewest(Tombstones& tombstones) const;
  // The id is greater than `previous`.
  Result<ManifestId> WriteManifest(const Tombstones& tombstones, ManifestId previous) const;

  // For files that were never committed.
  Status Remove(const TombstoneRun& run) const { return storage_->Remove(RunPath(run.id())); }
  Status Remove(ManifestId manifest) const { return storage_->Remove(ManifestPath(manifest)); }

 private:
  std::string RunPath(uint64_t id) const;
  std::string RunOwner(uint64_t id) const;
  std::string ManifestPath(ManifestId manifest) const;
  std::shared_ptr<const TombstoneRun> OpenLazily(uint64_t id) const;

  std::shared_ptr<Storage> storage_;
  std::string folder_;
  std::string table_id_;
};

}  // namespace lechwe
