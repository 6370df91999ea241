// Table::Tag and Table::DeleteTag. A tag is a commit, so a vacuum either sees it or has moved the horizon past it.
#include <algorithm>

#include "schema/exact.h"
#include "schema/names.h"
#include "table/handle.h"
#include "table/history/past.h"
#include "table/new_segments.h"

namespace lechwe {
namespace {

constexpr size_t kMaxTagBytes = 255;
// Each may cost a checkpoint, which every vacuum reads.
constexpr size_t kMaxTags = 1000;

int64_t Number(Version version) { return static_cast<int64_t>(version); }

Status CheckName(const std::string& name) {
  const auto is_control = [](unsigned char c) { return c < ' ' || c == 0x7f; };
  if (!name.empty() && name.size() <= kMaxTagBytes && IsUtf8(name) && std::ranges::none_of(name, is_control))
    return Status::OK();
  return InvalidInput("a tag's name must be text of 1 to {} bytes with no control characters, and {} is not",
                      kMaxTagBytes, Quote(name));
}

// Whether the tag is there already.
Result<bool> CheckTag(const TableView& view, const std::string& name, Version version) {
  const Snapshot& newest = *view.snapshot;
  const std::string& table = view.storage->location();
  ARROW_RETURN_NOT_OK(newest.writable);
  if (const auto tag = newest.tags.find(name); tag != newest.tags.end()) {
    if (tag->second == version) return true;
    return Error(ErrorKind::kAlreadyExists, "the tag {} already names version {} of {}; delete it first", Quote(name),
                 Number(tag->second), table);
  }
  if (Number(version) < 0 || version > newest.version) {
    return Error(ErrorKind::kNotFound, "{} has no version {}; the newest is {}", table, Number(version),
                 Number(newest.version));
  }
  if (version < newest.horizon &&
      std::ranges::none_of(newest.tags, [&](const auto& tag) { return tag.second == version; })) {
    return Error(ErrorKind::kNotFound, "version {} of {} is no longer available; the oldest is {}", Number(version),
                 table, Number(newest.horizon));
  }
  if (newest.tags.size() >= kMaxTags) return InvalidInput("{} has {} tags, which is the limit", table, kMaxTags);
  return false;
}

// Another engine's vacuum moves no horizon.
Status CheckFilesRemain(TableState& state, const Format::SnapshotPtr& newest, Version version) {
  ARROW_ASSIGN_OR_RAISE(const Format::SnapshotPtr snapshot, LoadRetained(state, newest, version));
  ARROW_ASSIGN_OR_RAISE(const Tombstones tombstones, state.TombstoneFiles(*snapshot).Load(snapshot->tombstones, {}));
  for (const auto& run : tombstones) ARROW_RETURN_NOT_OK(run->Get());
  return Status::OK();
}

// False if another writer was first.
Result<bool> TryCommit(TableState& state, const ViewPtr& base, const std::string& name,
                       std::optional<Version> version) {
  ARROW_ASSIGN_OR_RAISE(
      const ViewPtr committed,
      NewSegments(state, base).TryCommit(*base, {.operation = Operation::kTag, .tags = {{name, version}}}));
  return committed != nullptr;
}

Result<int64_t> AddTag(TableState& state, const std::string& name, std::optional<Version> wanted) {
  if (wanted) {
    ARROW_ASSIGN_OR_RAISE(const ViewPtr newest, state.Newest());
    ARROW_ASSIGN_OR_RAISE(const bool present, CheckTag(*newest, name, *wanted));
    if (!present) ARROW_RETURN_NOT_OK(CheckFilesRemain(state, newest->snapshot, *wanted));
  }
  ARROW_ASSIGN_OR_RAISE(const auto lock, state.LockWriters());
  while (true) {
    ARROW_ASSIGN_OR_RAISE(const ViewPtr newest, state.Newest());
    const Version version = wanted.value_or(newest->snapshot->version);
    ARROW_ASSIGN_OR_RAISE(bool present, CheckTag(*newest, name, version));
    if (!present) ARROW_RETURN_NOT_OK(TryCommit(state, newest, name, version).Value(&present));
    if (present) return Number(version);
  }
}

}  // namespace

Result<int64_t> Table::Tag(const std::string& name, std::optional<int64_t> version) {
  ARROW_RETURN_NOT_OK(CheckName(name));
  return WithHandle([&](Handle& handle) -> Result<int64_t> {
    if (version) return AddTag(*handle.state, name, Version{*version});
    ARROW_RETURN_NOT_OK(handle.flusher.FlushNow());
    return AddTag(*handle.state, name, std::nullopt);
  });
}

Status Table::DeleteTag(const std::string& name) {
  return WithHandle([&](const Handle& handle) -> Status {
    TableState& state = *handle.state;
    ARROW_RETURN_NOT_OK(state.Known()->snapshot->writable);
    ARROW_ASSIGN_OR_RAISE(const auto lock, state.LockWriters());
    while (true) {
      ARROW_ASSIGN_OR_RAISE(const ViewPtr newest, state.Newest());
      if (!newest->snapshot->tags.contains(name))
        return Error(ErrorKind::kNotFound, "{} has no tag {}", state.storage().location(), Quote(name));
      ARROW_ASSIGN_OR_RAISE(const bool done, TryCommit(state, newest, name, std::nullopt));
      if (done) return Status::OK();
    }
  });
}

}  // namespace lechwe
