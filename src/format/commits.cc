#include "format/commits.h"

#include <arrow/buffer.h>
#include <arrow/type.h>

#include <algorithm>

#include "schema/value.h"

namespace lechwe {

Result<bool> PutCommit(Storage& storage, const std::string& path, std::string_view bytes, const Storage::Ready& ready) {
  Result<bool> put = storage.PutIfAbsent(path, bytes, ready);
  if (!Is(put.status(), ErrorKind::kOutcomeUnknown)) return put;
  const auto stored = storage.Read(path);
  if (stored.ok() && std::string_view(**stored) != bytes) return false;
  return At("the commit may or may not be in the table", put.status());
}

std::vector<std::pair<const char*, int64_t>> MetricsOf(const WriteReport& counts) {
  return {{"numTargetRowsInserted", counts.inserted},
          {"numTargetRowsUpdated", counts.updated},
          {"numTargetRowsDeleted", counts.deleted},
          {"numSourceRowsStale", counts.stale},
          {"numSourceRowsMissing", counts.missing}};
}

std::string DescribeTime(int64_t unix_millis) {
  constexpr int64_t kEndOfYear9999 = 253'402'300'799'999;
  return DescribeValue(std::clamp<int64_t>(unix_millis, 0, kEndOfYear9999) * 1000,
                       arrow::timestamp(arrow::TimeUnit::MICRO, "UTC"));
}

}  // namespace lechwe
