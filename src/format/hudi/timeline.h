// The active timeline, as the names of its files give it. An instant's time is yyyyMMddHHmmssSSS, and compares as text.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "format/hudi/config.h"
#include "storage/storage.h"

namespace lechwe::hudi {

inline constexpr const char* kCommit = "commit";
inline constexpr const char* kDeltaCommit = "deltacommit";
inline constexpr const char* kReplaceCommit = "replacecommit";
inline constexpr const char* kCompaction = "compaction";  // Completes as a commit.
inline constexpr const char* kClustering = "clustering";  // Completes as a replacecommit.
inline constexpr const char* kClean = "clean";
inline constexpr const char* kSavepoint = "savepoint";

std::string TimeOfInstant(int64_t unix_millis, const Config& config);
// Zero for one of Hudi's own that is no time.
int64_t MillisOfInstant(std::string_view time, const Config& config);
// The present, or else just after `latest`.
std::string NextInstant(const std::string& latest, const Config& config);

struct Instant {
  bool completed() const { return !completed_name.empty(); }
  // In the flat layout instants are known only by when they began.
  const std::string& order() const { return completion.empty() || began_flat ? time : completion; }
  bool Precedes(const Instant& other) const { return std::tie(order(), time) < std::tie(other.order(), other.time); }

  std::string time;
  std::string completion;
  std::string action;
  bool began_flat = false;  // An upgrade has since made its completion up, from the time of its file.
  // Of its files. Each is empty if there is none.
  std::string requested_name;
  std::string inflight_name;
  std::string completed_name;
};

// With the names of all three files. `completion` is ignored in the flat layout.
Instant NameInstant(const std::string& time, const std::string& completion, const std::string& action, Layout layout);

class Timeline {
 public:
  static Result<Timeline> Read(Storage& storage, const Config& config);
  explicit Timeline(const std::vector<std::string>& names = {});

  // The instants that write data files, completed or not, by time.
  const std::map<std::string, Instant, std::less<>>& writes() const { return writes_; }
  const Instant* FindWrite(std::string_view time) const;
  // Those that are completed, in order.
  std::vector<const Instant*> Commits() const;
  // Cleans, savepoints, rollbacks and the like, by action and then time.
  const std::map<std::pair<std::string, std::string>, Instant>& others() const { return others_; }
  std::vector<const Instant*> Completed(std::string_view action) const;

  // A write that is older than all the commits, and so must have been committed and archived.
  bool IsArchived(std::string_view time) const { return time < start_ && !writes_.contains(time); }
  // Whether the version that ends with the commit `through`, which may be null, holds what an instant wrote.
  bool Shows(std::string_view time, const Instant* through) const;
  // No instant began or completed later.
  const std::string& latest() const { return latest_; }
  // Of the names.
  uint64_t digest() const { return digest_; }

  // Notes that the writes up to this one were made in the flat layout.
  void SetFlatThrough(const std::string& time);
  // How many completed writes from `first` on the version that ends with `through` holds.
  int64_t CountShown(const std::string& first, const Instant* through) const;

  // Notes a file of the timeline. Any other name is ignored.
  void Add(const std::string& name);

 private:
  void Note(const std::string& name);
  void FindStart();

  std::map<std::string, Instant, std::less<>> writes_;
  std::map<std::pair<std::string, std::string>, Instant> others_;
  std::string start_;
  std::string latest_;
  uint64_t digest_ = 0;
};

// As Timeline::digest, without the parsing.
uint64_t DigestOfTimeline(const std::vector<std::string>& names);

}  // namespace lechwe::hudi
