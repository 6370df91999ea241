// The seam between the engine and a kind of key index. An index can always be rebuilt from the segments.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>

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

// The index of one list of segments. Any number of threads may share it.
class IndexView {
 public:
  virtual ~IndexView() = default;

  // Sets the state of each key that has a live row. The keys are sorted, and may repeat.
  virtual Status FindAll(KeySpan keys, KeyStates& states) const = 0;
  virtual Result<std::optional<RowAddress>> Find(Key key) const = 0;
  // From `from`, up to but not including `to`. The view must outlive the stream.
  virtual Result<std::unique_ptr<AddressStream>> Range(OwnedKey from, std::optional<OwnedKey> to) const = 0;
};

// The rows of one or more new segments, in key order. No key repeats.
struct NewEntries {
  std::span<const std::string> paths;
  KeySpan keys;
  KeySpan orders;  // Empty without an order column.
  // For each key, its row and its segment's place in `paths`. Empty if there is one segment, whose row i has keys[i].
  std::span<const RowAddress> addresses;
};

// The index of one table. Any number of threads may share it.
class Index {
 public:
  virtual ~Index() = default;

  // Reads nothing until the view is used.
  virtual std::shared_ptr<const IndexView> View(std::span<const Segment> segments) = 0;

  virtual Status Add(const NewEntries& entries) = 0;
  // For a segment that was never committed.
  virtual Status Remove(const std::string& segment_path) = 0;

  // Fails unless the segment's index file is sound and agrees with its rows. Writes nothing. Another engine's segment
  // need not have one.
  virtual Status Verify(const SegmentFile& file) const = 0;
  // Replaces the segment's index file, for the views that have it open too.
  virtual Status Repair(const std::shared_ptr<const SegmentFile>& file) = 0;
};

// The kind of index that the definition names, with its files in `folder`.
std::shared_ptr<Index> MakeIndex(std::shared_ptr<Storage> storage, std::string folder,
                                 std::shared_ptr<const TableDefinition> table);

}  // namespace lechwe
