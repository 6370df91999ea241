// The seam between the engine and a kind of key index. An index can always be rebuilt from the segments.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/error.h"
#include "index/probe.h"
#include "schema/definition.h"
#include "schema/keys.h"
#include "segment/segment.h"
#include "segment/stored_rows.h"
#include "storage/storage.h"

namespace lechwe {

// The addresses of live rows, in key order.
class AddressStream {
 public:
  virtual ~AddressStream() = default;
  // Gives at most `most`, and none at the end.
  virtual Result<Vec<RowAddress>> Next(size_t most) = 0;
};

// What else is known of a key, by which segments can be passed over.
struct KeyHints {
  std::span<const Value> values;  // One for each key column, or none.
  std::optional<uint32_t> bucket;
};

// The index of one list of segments. Any number of threads may share it.
class IndexView {
 public:
  virtual ~IndexView() = default;

  // Sets the state of each key that has a live row. The keys are sorted, and may repeat.
  virtual Status FindAll(KeySpan keys, KeyStates& states) const = 0;
  virtual Result<std::optional<RowAddress>> Find(Key key, const KeyHints& hints = {}) const = 0;
  // From `from`, up to but not including `to`. The view must outlive the stream.
  virtual Result<std::unique_ptr<AddressStream>> Range(OwnedKey from, std::optional<OwnedKey> to) const = 0;
};

// All the rows of one or more new segments, in key order. No key repeats.
struct NewEntries {
  std::span<const std::string> paths;
  KeySpan keys;
  KeySpan orders;  // Empty without an order column.
  // For each key, its row and its segment's place in `paths`. Empty if there is one segment, whose row i has keys[i].
  std::span<const RowAddress> addresses;
};

// An index file that serves several segments, and is damaged or disagrees with one of them.
struct BadIndexFile {
  std::string name;
  Status problem;
};

// Asked from time to time during a merge of so many keys.
using MayGoOn = std::function<bool(int64_t keys)>;

// The index of one table. Any number of threads may share it.
class Index {
 public:
  virtual ~Index() = default;

  // Reads nothing until the view is used.
  virtual std::shared_ptr<const IndexView> View(std::span<const Segment> segments) = 0;

  virtual Status Add(const NewEntries& entries) = 0;
  // For a segment that was never committed.
  virtual Status Remove(const std::string& segment_path) = 0;

  // Quick. Whether Merge has work, given all the segments of a committed version.
  virtual bool WantsMerge(std::span<const Segment> segments) = 0;
  // These two are for all the segments of the newest version, under the compaction lock.
  // Merges index files until a lookup meets few, and removes those that no longer serve. Views follow. False if there
  // was nothing to do. A merge that may not go on gives way to smaller ones, and then to ErrorKind::kCancelled.
  virtual Result<bool> Merge(std::span<const Segment> segments, const MayGoOn& go_on = {}) = 0;
  // Tells their index files from those of a write under way, so that Merge can remove them once the segments have gone.
  virtual void NoteCommitted(std::span<const Segment> segments) = 0;

  // The paths of the files that serve the segments. Some may not exist.
  virtual Result<std::vector<std::string>> ListFiles(std::span<const Segment> segments) = 0;

  // Checks the files that serve several segments. This object then does without the bad ones. Writes nothing.
  virtual Result<std::vector<BadIndexFile>> VerifyShared(std::span<const Segment> segments) = 0;
  // Removes the file, from the views that have it open too.
  virtual Status Discard(const BadIndexFile& file) = 0;
  // Fails unless the segment's own index file is sound and agrees with its rows. Writes nothing. A segment that a
  // shared file serves need not have one, and neither need another engine's.
  virtual Status Verify(const SegmentFile& file) const = 0;
  // Replaces the segment's own index file, for the views that have it open too.
  virtual Status Repair(const std::shared_ptr<const SegmentFile>& file) = 0;
};

// The kind of index that the definition names, with its files in `folder`.
std::shared_ptr<Index> MakeIndex(std::shared_ptr<Storage> storage, std::string folder,
                                 std::shared_ptr<const TableDefinition> table);

}  // namespace lechwe
