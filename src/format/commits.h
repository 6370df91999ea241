// What the back ends share in making commits and in telling of them.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/error.h"
#include "lechwe/options.h"
#include "storage/storage.h"

namespace lechwe {

// PutIfAbsent, for the file that decides a commit. Finding another writer's file settles an unknown outcome. Finding
// ours does not, as it may not be durable; nor does finding none, as it may yet appear.
Result<bool> PutCommit(Storage& storage, const std::string& path, std::string_view bytes,
                       const Storage::Ready& ready = {});

// For CommitRecord::metrics, under the names that Spark gives them.
std::vector<std::pair<const char*, int64_t>> MetricsOf(const WriteReport& counts);

// For messages.
std::string DescribeTime(int64_t unix_millis);

}  // namespace lechwe
