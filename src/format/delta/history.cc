#include "format/delta/history.h"

#include <arrow/buffer.h>
#include <simdjson.h>

#include <algorithm>
#include <functional>

#include "format/commits.h"
#include "format/delta/actions.h"
#include "format/delta/log_folder.h"
#include "format/delta/paths.h"

namespace lechwe::delta {
namespace {

using simdjson::SUCCESS;

std::string TextOf(simdjson::dom::element json) {
  std::string_view text;
  return json.get(text) == SUCCESS ? std::string(text) : simdjson::minify(json);
}

void ReadInfo(simdjson::dom::object info, CommitRecord& record) {
  for (const char* key : {"timestamp", "inCommitTimestamp"}) {
    if (int64_t time = 0; info[key].get(time) == SUCCESS) record.unix_millis = time;
  }
  for (const auto& [key, out] : {std::pair("operation", &record.operation), {"engineInfo", &record.engine}}) {
    if (std::string_view text; info[key].get(text) == SUCCESS) *out = text;
  }
  record.restores = record.operation == "RESTORE";
  for (const auto& [key, out] :
       {std::pair("operationParameters", &record.parameters), {"operationMetrics", &record.metrics}}) {
    if (simdjson::dom::object members; info[key].get(members) == SUCCESS) {
      for (const auto [name, value] : members) out->emplace(name, TextOf(value));
    }
  }
}

Result<LogListing> ListWholeLog(Storage& storage) {
  ARROW_ASSIGN_OR_RAISE(LogListing listing, ListLog(storage, Version{0}));
  if (!listing.newest) return Error(ErrorKind::kNotFound, "there is no table at {}", storage.location());
  return listing;
}

// Newest first, until `visit` gives false or an entry is gone.
Status VisitCommits(Storage& storage, const std::function<bool(CommitRecord)>& visit) {
  ARROW_ASSIGN_OR_RAISE(const LogListing listing, ListWholeLog(storage));
  for (int64_t number = Number(listing.newest.value_or(Version{})); number >= 0; --number) {
    Result<CommitRecord> record = ReadCommit(storage, Version{number});
    if (Is(record.status(), ErrorKind::kNotFound)) break;
    ARROW_RETURN_NOT_OK(record);
    if (!visit(*std::move(record))) break;
  }
  return Status::OK();
}

}  // namespace

Result<CommitRecord> ReadCommit(Storage& storage, Version version) {
  const std::string path = EntryPath(version);
  ARROW_ASSIGN_OR_RAISE(const auto buffer, storage.Map(path));
  const std::string_view entry(*buffer);
  CommitRecord record{version};
  simdjson::dom::parser parser;
  // Only the lines that hold the word are parsed.
  for (size_t at = entry.find(CommitInfo::kName); at != std::string_view::npos;) {
    const size_t start = entry.rfind('\n', at) + 1;
    const size_t end = std::min(entry.find('\n', at), entry.size());
    simdjson::dom::element line;
    if (const auto error = parser.parse(entry.data() + start, end - start).get(line)) {
      return Damaged(storage, path, Corrupt("a line is cut off or damaged: {}", simdjson::error_message(error)));
    }
    if (simdjson::dom::object info; line[CommitInfo::kName].get(info) == SUCCESS) {
      ReadInfo(info, record);
      break;
    }
    at = entry.find(CommitInfo::kName, end);
  }
  return record;
}

Result<std::vector<CommitRecord>> ReadHistory(Storage& storage, size_t most) {
  std::vector<CommitRecord> records;
  ARROW_RETURN_NOT_OK(VisitCommits(storage, [&](CommitRecord record) {
    if (most > 0) records.push_back(std::move(record));
    return records.size() < most;
  }));
  return records;
}

Result<Version> FindVersionAt(Storage& storage, int64_t unix_millis) {
  std::optional<CommitRecord> last;
  ARROW_RETURN_NOT_OK(VisitCommits(storage, [&](CommitRecord record) {
    return last.emplace(std::move(record)).unix_millis.value_or(unix_millis) > unix_millis;
  }));
  if (!last)
    return Error(ErrorKind::kNotFound, "the times of the versions of {} are no longer available", storage.location());
  if (!last->unix_millis) {
    return Error(ErrorKind::kUnsupported, "version {} of {} does not record its time; ask for a version by number",
                 Number(last->version), storage.location());
  }
  if (*last->unix_millis <= unix_millis) return last->version;
  if (last->version == Version{0}) {
    return Error(ErrorKind::kNotFound, "{} did not exist at {}; it was made at {}", storage.location(),
                 DescribeTime(unix_millis), DescribeTime(*last->unix_millis));
  }
  return Error(ErrorKind::kNotFound, "the version of {} at {} is no longer available; its history starts at {}",
               storage.location(), DescribeTime(unix_millis), DescribeTime(*last->unix_millis));
}

Status CheckAvailable(Storage& storage, Version version) {
  ARROW_ASSIGN_OR_RAISE(const LogListing listing, ListWholeLog(storage));
  const Version newest = listing.newest.value_or(Version{});
  if (version < Version{0} || version > newest) {
    return Error(ErrorKind::kNotFound, "{} has no version {}; the newest is {}", storage.location(), Number(version),
                 Number(newest));
  }
  // Clean-up removes the oldest entries. A gap after those is damage, which reading reports.
  Version oldest = listing.oldest_entry == Version{0} ? Version{0} : newest;
  for (const CheckpointFiles& checkpoint : listing.checkpoints) {
    if (checkpoint.version == version) return Status::OK();
    if (listing.oldest_entry && After(checkpoint.version) >= *listing.oldest_entry) {
      oldest = std::min(oldest, checkpoint.version);
    }
  }
  if (version >= oldest) return Status::OK();
  return Error(ErrorKind::kNotFound, "version {} of {} is no longer available; the oldest is {}", Number(version),
               storage.location(), Number(oldest));
}

}  // namespace lechwe::delta
