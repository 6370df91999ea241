// Reads commit metadata, which opening a table does for every active commit.
#include <simdjson.h>

#include <charconv>
#include <utility>

#include "avro/container.h"
#include "format/hudi/instant_content.h"

namespace lechwe::hudi {
namespace {

using simdjson::dom::element;

// Each Read gives false on a value of the wrong shape. A null member counts as absent.
class CommitReader {
 public:
  // The innermost member of the wrong shape.
  std::string_view bad_member() const { return bad_member_; }

  bool Read(element json, CommitMetadata& commit) {
    return Members(json, [&](std::string_view key, element value) {
      if (key == "partitionToWriteStats") return ReadFiles(value, commit.files);
      if (key == "partitionToReplaceFileIds") return Read(value, commit.replaced);
      if (key == "extraMetadata") return Read(value, commit.extra);
      if (key == "operationType") return Read(value, commit.operation);
      if (key == "compacted") return Read(value, commit.compacted);
      return true;
    });
  }

 private:
  template <typename Visit>
  bool Members(element json, const Visit& visit) {
    simdjson::dom::object object;
    if (!Read(json, object)) return false;
    for (const auto [key, value] : object) {
      if (value.is_null() || visit(key, value)) continue;
      if (bad_member_.empty()) bad_member_ = key;
      return false;
    }
    return true;
  }

  template <typename T>
  bool Read(element json, T& out) {
    return json.get(out) == simdjson::SUCCESS;
  }

  bool Read(element json, std::string& out) {
    std::string_view text;
    if (!Read(json, text)) return false;
    out = text;
    return true;
  }

  bool Read(element json, int32_t& out) {
    int64_t wide = 0;
    if (!Read(json, wide) || !std::in_range<int32_t>(wide)) return false;
    out = static_cast<int32_t>(wide);
    return true;
  }

  // Appends.
  template <typename T>
  bool Read(element json, std::vector<T>& out) {
    simdjson::dom::array items;
    if (!Read(json, items)) return false;
    for (const element item : items) {
      if (!Read(item, out.emplace_back())) return false;
    }
    return true;
  }

  template <typename T>
  bool Read(element json, std::map<std::string, T>& out) {
    return Members(json, [&](std::string_view key, element value) { return Read(value, out[std::string(key)]); });
  }

  bool Read(element json, WriteStat& file) {
    return Members(json, [&](std::string_view key, element value) {
      if (key == "fileId") return Read(value, file.file_id);
      if (key == "path") return Read(value, file.path);
      if (key == "prevCommit") return Read(value, file.previous_commit);
      if (key == "fileSizeInBytes") return Read(value, file.file_bytes);
      if (key == "totalWriteBytes") return Read(value, file.written_bytes);
      if (key == "numWrites") return Read(value, file.rows);
      if (key == "numInserts") return Read(value, file.inserts);
      if (key == "numUpdateWrites") return Read(value, file.updates);
      if (key == "numDeletes") return Read(value, file.deletes);
      if (key == "logVersion") return Read(value, file.log_version);
      if (key == "logOffset") return Read(value, file.log_offset);
      if (key == "baseFile") return Read(value, file.base_file);
      return true;
    });
  }

  bool ReadFiles(element json, std::vector<WriteStat>& files) {
    return Members(json, [&](std::string_view partition, element list) {
      const size_t first = files.size();
      if (!Read(list, files)) return false;
      while (partition.ends_with('/')) partition.remove_suffix(1);
      for (WriteStat& file : std::span(files).subspan(first)) {
        file.partition = partition;
        if (file.previous_commit == "null") file.previous_commit.clear();
        if (file.log_version == 0) file.log_version = LogVersionIn(file.path);
      }
      return true;
    });
  }

  // When Java upgrades a table it rewrites the commits, and leaves out their fields for logs.
  static int32_t LogVersionIn(std::string_view path) {
    constexpr std::string_view kExtension = ".log.";
    const std::string_view name = path.substr(path.rfind('/') + 1);
    const size_t at = name.starts_with('.') ? name.rfind(kExtension) : std::string_view::npos;
    int32_t version = 0;
    if (at != std::string_view::npos) {
      std::from_chars(name.data() + at + kExtension.size(), name.data() + name.size(), version);
    }
    return version;
  }

  std::string_view bad_member_;
};

}  // namespace

Result<CommitMetadata> ReadCommitMetadata(std::string_view bytes) {
  CommitMetadata commit;
  if (bytes.empty()) return commit;
  const bool in_avro = avro::IsContainer(bytes);
  std::string converted;
  if (in_avro) {
    ARROW_ASSIGN_OR_RAISE(converted, avro::ReadContainer(bytes));
    bytes = converted;
  }
  simdjson::dom::parser parser;
  element json;
  if (const auto error = parser.parse(bytes.data(), bytes.size()).get(json)) {
    return Corrupt("the commit metadata cannot be parsed: {}", simdjson::error_message(error));
  }
  if (in_avro && json.at(0).get(json) != simdjson::SUCCESS) return Corrupt("the Avro file holds no record");
  CommitReader reader;
  if (reader.Read(json, commit)) return commit;
  if (reader.bad_member().empty()) return Corrupt("the commit metadata is not a record");
  return Corrupt("'{}' in the commit metadata has the wrong type", reader.bad_member());
}

}  // namespace lechwe::hudi
