// A member is compared with its data file by the sum of a hash of each row's key, order value and number. A sum is the
// same in any order, so neither side is sorted or held in memory.
#include "index/merged_check.h"

#include <string_view>
#include <unordered_map>
#include <vector>

#include "base/parallel.h"

namespace lechwe {
namespace {

uint64_t HashOfRow(Key key, Key order, uint64_t row) { return Mix(Mix(HashOf(key) + row) + HashOf(order)); }

// Adds to the sum of each member.
Status SumEntries(const Run& part, MemberPayloads payloads, std::span<uint64_t> sums) {
  ARROW_RETURN_NOT_OK(part.Verify());
  RunCursor cursor(part);
  ARROW_RETURN_NOT_OK(cursor.Seek({}));
  for (OwnedKey key, previous, order; !cursor.done(); std::swap(key, previous)) {
    cursor.CopyKey(key);
    if (key.view() < previous.view() || !part.MayHold(HashOf(key.view()))) {
      return Corrupt("{} is damaged: a key is out of order, or not in its filter", part.name());
    }
    if (part.has_orders()) ARROW_RETURN_NOT_OK(cursor.CopyOrder(order.head, &order.tail));
    sums[payloads.MemberOf(cursor.payload())] += HashOfRow(key.view(), order.view(), payloads.RowOf(cursor.payload()));
    ARROW_RETURN_NOT_OK(cursor.Next());
  }
  return Status::OK();
}

Result<uint64_t> SumRows(const RunFolder& folder, const SegmentFile& file) {
  uint64_t sum = 0;
  uint64_t row = 0;
  ARROW_RETURN_NOT_OK(folder.ReadKeys(file, [&](KeySpan keys, KeySpan orders) {
    for (size_t i = 0; i < keys.size(); ++i) sum += HashOfRow(keys[i], orders.size() > 0 ? orders[i] : Key{}, row++);
  }));
  return sum;
}

using FilesByPath = std::unordered_map<std::string_view, const SegmentFile*>;

Status Check(const RunFolder& folder, const KnownRun& merged, const FilesByPath& files) {
  const std::vector<RunMember>& members = merged.run.members();
  std::vector<uint64_t> sums(merged.run.payloads().member_limit());
  for (const auto& part : merged.run.parts()) ARROW_RETURN_NOT_OK(SumEntries(*part, merged.run.payloads(), sums));
  return ParallelFor(members.size(), [&](size_t i) {
    const auto file = files.find(members[i].path);
    if (file == files.end()) return Status::OK();
    const Result<uint64_t> sum = SumRows(folder, *file->second);
    // A data file that cannot be read is no fault of the index.
    if (!sum.ok()) return sum.status().IsOutOfMemory() ? sum.status() : Status::OK();
    if (*sum == sums[i]) return Status::OK();
    return Corrupt("{} does not agree with data file {}", NameOfMergedRun(folder, merged.id), members[i].path);
  });
}

}  // namespace

Status CheckMergedRuns(RunCatalog& catalog, std::span<const Segment> segments) {
  ARROW_RETURN_NOT_OK(catalog.Refresh());
  const std::vector<std::shared_ptr<KnownRun>> runs = catalog.SoundRuns();
  if (runs.empty()) return Status::OK();
  FilesByPath files;
  for (const Segment& segment : segments) files.emplace(segment.file->path, segment.file.get());
  return ParallelFor(runs.size(), [&](size_t i) {
    Status verdict = Check(*catalog.folder(), *runs[i], files);
    if (!Is(verdict, ErrorKind::kCorrupt)) return verdict;
    catalog.SetAside(*runs[i], verdict);
    return Status::OK();
  });
}

}  // namespace lechwe
