#include "table/upkeep/copies.h"

#include <algorithm>
#include <utility>

#include "index/sort.h"

namespace lechwe {

Status Inconsistent(const Storage& storage) {
  return Corrupt("the index of table {} does not agree with its files, so nothing was compacted; check the table",
                 storage.location());
}

Status Copies::Write(const SegmentRows& rows, RowKeys keys) {
  std::string path = files_.Name(rows.place);
  ARROW_ASSIGN_OR_RAISE(auto file, files_.Write(path, rows));
  const std::scoped_lock lock(mutex_);
  segments_.push_back({std::move(file)});
  if (keys.keys.size() == 0) return Status::OK();  // The table has no key.
  unindexed_paths_.push_back(std::move(path));
  unindexed_.push_back(std::move(keys));
  return Status::OK();
}

Status Copies::Index() {
  std::unique_lock lock(mutex_);
  const std::vector<std::string> paths = std::exchange(unindexed_paths_, {});
  std::vector<RowKeys> files = std::exchange(unindexed_, {});
  lock.unlock();
  if (files.empty()) return Status::OK();
  if (files.size() == 1 && files[0].keys.view().StrictlyAscending())
    return files_.Index({paths, files[0].keys.view(), files[0].orders.view()});

  std::vector<KeySpan> keys;
  std::vector<KeySpan> orders;
  for (const RowKeys& file : files) {
    keys.push_back(file.keys.view());
    orders.push_back(file.orders.view());
  }
  ARROW_ASSIGN_OR_RAISE(const Vec<RowRef> refs, SortKeys(keys));
  const RowKeys sorted{GatherKeys(keys, refs), orders[0].size() == 0 ? Keys() : GatherKeys(orders, refs)};
  files.clear();
  if (!sorted.keys.view().StrictlyAscending()) return Inconsistent(storage_);
  Vec<RowAddress> addresses(refs.size());
  std::ranges::transform(refs, addresses.begin(), [](RowRef ref) { return RowAddress{ref.row, ref.batch}; });
  return files_.Index({paths, sorted.keys.view(), sorted.orders.view(), addresses});
}

}  // namespace lechwe
