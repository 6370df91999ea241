// The actions of the log (PROTOCOL.md, "Actions"). Each lists its fields once, in Fields(), and the codecs for log
// entries and checkpoints both work from that list. A string, number or struct that is not optional is required.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

namespace lechwe::delta {

using StringList = std::vector<std::string>;
using StringMap = std::vector<std::pair<std::string, std::optional<std::string>>>;

template <typename Owner, typename T>
struct Field {
  using Type = T;
  static constexpr bool kRequired = std::is_same_v<T, std::string> || std::is_same_v<T, int32_t> ||
                                    std::is_same_v<T, int64_t> || requires { T::Fields(); };

  constexpr Field(std::string_view name, T Owner::* member) : name(name), member(member) {}

  std::string_view name;
  T Owner::* member;
};

template <typename T>
concept Record = requires { T::Fields(); };

// Calls visit(field, its place) for each field in turn, until one call gives false.
template <Record T, typename Visit>
bool AllFields(Visit&& visit) {
  static constexpr auto kFields = T::Fields();
  return [&]<size_t... kPlace>(std::index_sequence<kPlace...>) {
    return (visit(std::get<kPlace>(kFields), std::integral_constant<size_t, kPlace>()) && ...);
  }(std::make_index_sequence<std::tuple_size_v<decltype(kFields)>>());
}

struct Protocol {
  static constexpr std::string_view kName = "protocol";

  int32_t reader_version = 0;
  int32_t writer_version = 0;
  std::optional<StringList> reader_features;
  std::optional<StringList> writer_features;

  static constexpr auto Fields() {
    using T = Protocol;
    return std::tuple(Field("minReaderVersion", &T::reader_version), Field("minWriterVersion", &T::writer_version),
                      Field("readerFeatures", &T::reader_features), Field("writerFeatures", &T::writer_features));
  }
};

struct FileFormat {
  std::string provider = "parquet";
  StringMap options;

  static constexpr auto Fields() {
    return std::tuple(Field("provider", &FileFormat::provider), Field("options", &FileFormat::options));
  }
};

struct Metadata {
  static constexpr std::string_view kName = "metaData";

  std::string id;
  std::optional<std::string> name;
  std::optional<std::string> description;
  FileFormat format;
  std::optional<std::string> schema;  // Early writers left it out of a first version that a later one corrected.
  StringList partition_columns;
  std::optional<int64_t> created;
  StringMap configuration;

  static constexpr auto Fields() {
    using T = Metadata;
    return std::tuple(Field("id", &T::id), Field("name", &T::name), Field("description", &T::description),
                      Field("format", &T::format), Field("schemaString", &T::schema),
                      Field("partitionColumns", &T::partition_columns), Field("createdTime", &T::created),
                      Field("configuration", &T::configuration));
  }
};

struct VectorDescriptor {
  std::string storage_type;
  std::string place;
  std::optional<int32_t> offset;
  int32_t bytes = 0;
  int64_t cardinality = 0;

  static constexpr auto Fields() {
    using T = VectorDescriptor;
    return std::tuple(Field("storageType", &T::storage_type), Field("pathOrInlineDv", &T::place),
                      Field("offset", &T::offset), Field("sizeInBytes", &T::bytes),
                      Field("cardinality", &T::cardinality));
  }
};

// Compares what the protocol calls the unique id, which with the path identifies a logical file.
inline bool SameVector(const std::optional<VectorDescriptor>& a, const std::optional<VectorDescriptor>& b) {
  if (!a || !b) return !a && !b;
  return a->offset == b->offset && a->place == b->place && a->storage_type == b->storage_type;
}

struct AddFile {
  static constexpr std::string_view kName = "add";

  std::string path;  // A URI.
  StringMap partition_values;
  int64_t size = 0;
  int64_t modified = 0;
  bool data_change = true;
  std::optional<std::string> stats;
  std::optional<StringMap> tags;
  std::optional<VectorDescriptor> vector;
  std::optional<int64_t> base_row_id;
  std::optional<int64_t> default_row_commit_version;
  std::optional<std::string> clustering_provider;

  static constexpr auto Fields() {
    using T = AddFile;
    return std::tuple(Field("path", &T::path), Field("partitionValues", &T::partition_values), Field("size", &T::size),
                      Field("modificationTime", &T::modified), Field("dataChange", &T::data_change),
                      Field("stats", &T::stats), Field("tags", &T::tags), Field("deletionVector", &T::vector),
                      Field("baseRowId", &T::base_row_id),
                      Field("defaultRowCommitVersion", &T::default_row_commit_version),
                      Field("clusteringProvider", &T::clustering_provider));
  }
};

struct RemoveFile {
  static constexpr std::string_view kName = "remove";

  std::string path;  // A URI.
  std::optional<int64_t> deleted;
  bool data_change = true;
  std::optional<bool> extended;
  std::optional<StringMap> partition_values;
  std::optional<int64_t> size;
  std::optional<VectorDescriptor> vector;
  std::optional<int64_t> base_row_id;
  std::optional<int64_t> default_row_commit_version;

  static constexpr auto Fields() {
    using T = RemoveFile;
    return std::tuple(Field("path", &T::path), Field("deletionTimestamp", &T::deleted),
                      Field("dataChange", &T::data_change), Field("extendedFileMetadata", &T::extended),
                      Field("partitionValues", &T::partition_values), Field("size", &T::size),
                      Field("deletionVector", &T::vector), Field("baseRowId", &T::base_row_id),
                      Field("defaultRowCommitVersion", &T::default_row_commit_version));
  }
};

struct Transaction {
  static constexpr std::string_view kName = "txn";

  std::string app_id;
  int64_t version = 0;
  std::optional<int64_t> updated;

  static constexpr auto Fields() {
    using T = Transaction;
    return std::tuple(Field("appId", &T::app_id), Field("version", &T::version), Field("lastUpdated", &T::updated));
  }
};

struct Domain {
  static constexpr std::string_view kName = "domainMetadata";

  std::string name;
  std::string configuration;
  bool removed = false;

  static constexpr auto Fields() {
    using T = Domain;
    return std::tuple(Field("domain", &T::name), Field("configuration", &T::configuration),
                      Field("removed", &T::removed));
  }
};

// PROTOCOL.md, "Add CDC File".
struct ChangeFile {
  static constexpr std::string_view kName = "cdc";

  std::string path;  // A URI.
  StringMap partition_values;
  int64_t size = 0;
  bool data_change = false;

  static constexpr auto Fields() {
    using T = ChangeFile;
    return std::tuple(Field("path", &T::path), Field("partitionValues", &T::partition_values), Field("size", &T::size),
                      Field("dataChange", &T::data_change));
  }
};

// In a V2 checkpoint: a Parquet file that holds some of its adds and removes.
struct Sidecar {
  static constexpr std::string_view kName = "sidecar";

  std::string path;  // A URI.

  static constexpr auto Fields() { return std::tuple(Field("path", &Sidecar::path)); }
};

// Calls visit(an empty action) for each kind that is read, until one call gives false.
template <typename Visit>
bool AllActionKinds(Visit&& visit) {
  return visit(AddFile()) && visit(RemoveFile()) && visit(Transaction()) && visit(Metadata()) && visit(Protocol()) &&
         visit(Domain()) && visit(Sidecar()) && visit(ChangeFile());
}

// Marks a V2 checkpoint.
struct CheckpointMetadata {
  static constexpr std::string_view kName = "checkpointMetadata";

  int64_t version = 0;
  std::optional<StringMap> tags;

  static constexpr auto Fields() {
    return std::tuple(Field("version", &CheckpointMetadata::version), Field("tags", &CheckpointMetadata::tags));
  }
};

// Only written: what other engines put here has no fixed form.
struct CommitInfo {
  static constexpr std::string_view kName = "commitInfo";
  static constexpr std::string_view kActionCount = "lechweActions";

  std::optional<int64_t> in_commit_timestamp;
  int64_t timestamp = 0;
  std::string id;
  std::string operation;
  StringMap parameters;
  std::optional<int64_t> read_version;
  StringMap metrics;
  std::optional<StringMap> tags;
  std::string engine = "Lechwe";
  int64_t actions = 0;  // The lines that follow, by which an entry cut off between two lines is noticed.

  static constexpr auto Fields() {
    using T = CommitInfo;
    return std::tuple(Field("inCommitTimestamp", &T::in_commit_timestamp), Field("timestamp", &T::timestamp),
                      Field("txnId", &T::id), Field("operation", &T::operation),
                      Field("operationParameters", &T::parameters), Field("readVersion", &T::read_version),
                      Field("operationMetrics", &T::metrics), Field("tags", &T::tags), Field("engineInfo", &T::engine),
                      Field(kActionCount, &T::actions));
  }
};

}  // namespace lechwe::delta
