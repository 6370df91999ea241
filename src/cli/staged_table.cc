#include "cli/staged_table.h"

#include <algorithm>
#include <ranges>
#include <system_error>

#include "base/ids.h"
#include "storage/posix.h"

namespace lechwe::cli {
namespace {

namespace fs = std::filesystem;

// The table exists once this folder does, and it names the other files by relative paths.
constexpr const char* kLogFolder = "_delta_log";

// A lock that another writer may hold is not ours to replace or remove.
bool IsLock(const fs::directory_entry& entry) { return !entry.is_directory() && entry.file_size() == 0; }

}  // namespace

StagedTable::StagedTable(std::string location, const std::string& folder)
    : location_(std::move(location)), folder_(folder), staging_(folder_ / (".new-" + Uuid::Random().ToString())) {
  // A link to a folder that is missing is still the user's.
  for (fs::path path = staging_.parent_path(); !fs::exists(fs::symlink_status(path)); path = path.parent_path()) {
    made_.insert(made_.begin(), path);
  }
}

StagedTable::~StagedTable() {
  std::error_code ignored;
  fs::remove_all(staging_, ignored);
  // A folder that holds another writer's files stays.
  for (const fs::path& path : made_ | std::views::reverse) fs::remove(path, ignored);
}

// A folder moves whole where it can, which saves a sync for each partition in it.
Status StagedTable::MoveContents(const fs::path& from, const fs::path& to, std::set<fs::path>& to_sync) {
  fs::path moved;
  for (const fs::directory_entry& entry : std::vector(fs::directory_iterator(from), {})) {
    if (entry.path() == staging_ / kLogFolder || IsLock(entry)) continue;
    const fs::path target = to / entry.path().filename();
    std::vector<fs::path> paths{target};
    if (entry.is_directory()) {
      for (const fs::directory_entry& inner : fs::recursive_directory_iterator(entry)) {
        if (!IsLock(inner)) paths.push_back(to / inner.path().lexically_relative(from));
      }
    }
    std::error_code error;
    if (!fs::is_directory(target)) {
      fs::rename(entry.path(), target, error);  // The name of a file is unique.
      if (!error) {
        made_.insert(made_.end(), paths.begin(), paths.end());
        moved = target;
        continue;
      }
      if (!fs::is_directory(target)) return Error(ErrorKind::kIo, "cannot create {}: {}", location_, error.message());
    }
    moved = target;  // Whoever made it may not have synced it.
    ARROW_RETURN_NOT_OK(MoveContents(entry.path(), target, to_sync));
  }
  if (!moved.empty()) to_sync.insert(moved);
  return Status::OK();
}

Result<bool> StagedTable::Publish() {
  std::set<fs::path> to_sync;
  ARROW_RETURN_NOT_OK(MoveContents(staging_, folder_, to_sync));
  for (const fs::path& name : to_sync) ARROW_RETURN_NOT_OK(posix::SyncName(name));

  std::error_code error;
  fs::rename(staging_ / kLogFolder, folder_ / kLogFolder, error);
  if (error == std::errc::directory_not_empty || error == std::errc::file_exists) return false;
  if (error) return Error(ErrorKind::kIo, "cannot create {}: {}", location_, error.message());
  made_.clear();
  if (const Status synced = posix::SyncName(folder_ / kLogFolder); !synced.ok()) {
    return Error(ErrorKind::kOutcomeUnknown, "{} was created, but may not survive a power cut: {}", location_,
                 synced.message());
  }
  return true;
}

Status StagedTable::Reword(const Status& status) const {
  if (status.ok()) return status;
  const std::string hidden = staging_;
  std::string message = status.message();
  for (size_t at = message.find(hidden); at != std::string::npos; at = message.find(hidden, at + location_.size())) {
    message.replace(at, hidden.size(), location_);
  }
  return status.WithMessage(message);
}

}  // namespace lechwe::cli
