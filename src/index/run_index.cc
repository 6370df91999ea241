// Both kinds of index. The record index keeps every key, in a run of the segment's own or in a merged one. The bloom
// index keeps a sparse run for each segment wherever it can, and merges none.
#include <algorithm>
#include <array>
#include <tuple>
#include <vector>

#include "base/clock.h"
#include "base/parallel.h"
#include "index/catalog.h"
#include "index/index.h"
#include "index/merge.h"
#include "index/merged_check.h"
#include "index/run_view.h"
#include "index/sort.h"

namespace lechwe {
namespace {

class RunIndex final : public Index {
 public:
  explicit RunIndex(RunFolder folder)
      : catalog_(std::make_shared<RunCatalog>(std::move(folder))), folder_(*catalog_->folder()) {}

  std::shared_ptr<const IndexView> View(std::span<const Segment> segments) override {
    return MakeRunView(catalog_, segments);
  }

  Status Add(const NewEntries& entries) override {
    if (entries.paths.size() > 1) return folder_.is_bloom() ? AddEach(entries) : AddMerged(entries);
    Vec<uint64_t> rows(entries.addresses.size());
    std::ranges::transform(entries.addresses, rows.begin(), &RowAddress::row);
    return AddOwn(entries.paths.front(), {entries.keys, rows, entries.orders});
  }

  Status Remove(const std::string& segment_path) override {
    if (const auto unneeded = catalog_->Abandon(segment_path)) ARROW_RETURN_NOT_OK(catalog_->Remove({&*unneeded, 1}));
    return folder_.storage->Remove(folder_.PathOf(segment_path));
  }

  bool WantsMerge(std::span<const Segment> segments) override { return lechwe::WantsMerge(*catalog_, segments); }

  Result<bool> Merge(std::span<const Segment> segments, const MayGoOn& go_on) override {
    return MergeRuns(*catalog_, segments, go_on);
  }

  Result<std::vector<std::string>> ListFiles(std::span<const Segment> segments) override {
    std::vector<std::string> paths;
    for (const Segment& segment : segments) paths.push_back(folder_.PathOf(segment.file->path));
    ARROW_RETURN_NOT_OK(catalog_->Refresh());
    const std::vector<IndexedSegment> indexed = catalog_->Register(segments);
    for (const RunSource& source : catalog_->Choose(indexed).sources) {
      if (!source.merged) continue;
      ARROW_ASSIGN_OR_RAISE(const auto merged, FilesOfMergedRun(folder_, source.merged->id));
      paths.insert(paths.end(), merged.begin(), merged.end());
    }
    return paths;
  }

  void NoteCommitted(std::span<const Segment> segments) override {
    const std::vector<IndexedSegment> indexed = catalog_->Register(segments);
    catalog_->NoteCommitted(catalog_->Choose(indexed));
  }

  Result<std::vector<BadIndexFile>> VerifyShared(std::span<const Segment> segments) override {
    ARROW_RETURN_NOT_OK(CheckMergedRuns(*catalog_, segments));
    std::vector<BadIndexFile> bad;
    for (const auto& [id, damage] : catalog_->Damage()) bad.push_back({id.file_name(), damage});
    return bad;
  }

  Status Discard(const BadIndexFile& file) override {
    const std::optional<MergedRunId> id = MergedRunId::OfFile(file.name);
    LECHWE_CHECK(id);
    for (const auto& merged : catalog_->SoundRuns()) {
      if (merged->id == *id) catalog_->SetAside(*merged, file.problem);
    }
    return catalog_->Remove({&*id, 1});
  }

  Status Verify(const SegmentFile& file) const override {
    return folder_.Verify(file, [&]() -> Result<bool> {
      if (!catalog_->Covers(file)) ARROW_RETURN_NOT_OK(catalog_->Refresh());
      return catalog_->Covers(file);
    });
  }

  Status Repair(const std::shared_ptr<const SegmentFile>& file) override {
    ARROW_RETURN_NOT_OK(catalog_->Refresh());
    return catalog_->OwnRun(file)->Repair();
  }

 private:
  Status AddOwn(const std::string& path, const RunEntries& entries) {
    catalog_->ExpectOwnRun(path);
    // As EncodeFromFile would give. No rows stand for rows in order.
    const bool sorted = std::ranges::is_sorted(entries.payloads);
    return folder_.Save(path, sorted ? folder_.EncodeSorted(path, entries.keys, entries.orders, folder_.is_bloom())
                                     : EncodeRun(folder_.OwnerOf(path), entries));
  }

  Status AddEach(const NewEntries& entries) {
    std::vector<Vec<RowRef>> places(entries.paths.size());
    for (uint32_t i = 0; i < entries.addresses.size(); ++i) places[entries.addresses[i].segment].push_back({i, 0});
    return ParallelFor(places.size(), [&](size_t segment) {
      if (places[segment].empty()) return Status::OK();
      OwnedEntries own{.keys = GatherKeys(std::array{entries.keys}, places[segment])};
      if (entries.orders.size() > 0) own.orders = GatherKeys(std::array{entries.orders}, places[segment]);
      for (const RowRef place : places[segment]) own.payloads.push_back(entries.addresses[place.row].row);
      return AddOwn(entries.paths[segment], own.view());
    });
  }

  Status AddMerged(const NewEntries& entries) {
    std::vector<RunMember> members;
    members.reserve(entries.paths.size());
    for (const std::string& path : entries.paths) members.push_back({path});
    const MemberPayloads packing(members.size());
    Vec<uint64_t> payloads(entries.addresses.size());
    for (size_t i = 0; i < payloads.size(); ++i) {
      const auto [row, member] = entries.addresses[i];
      payloads[i] = packing.Of(member, row);
      ++members[member].rows;
    }
    const MergedRunId id = MergedRunId::New(MergedRunId::Maker::kWrite, UnixMillis());
    MergedRunWriter writer(folder_, id);
    ARROW_RETURN_NOT_OK(writer.AddPart({entries.keys, payloads, entries.orders}));
    ARROW_RETURN_NOT_OK(writer.Finish(members));
    Status adopted = catalog_->Adopt(id);
    if (!adopted.ok()) std::ignore = RemoveMergedRun(folder_, id);
    return adopted;
  }

  std::shared_ptr<RunCatalog> catalog_;
  const RunFolder& folder_;
};

}  // namespace

std::shared_ptr<Index> MakeIndex(std::shared_ptr<Storage> storage, std::string folder,
                                 std::shared_ptr<const TableDefinition> table) {
  return std::make_shared<RunIndex>(RunFolder{std::move(storage), std::move(folder), std::move(table)});
}

}  // namespace lechwe
