#include "format/hudi/instant_content.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <utility>

#include "avro/container.h"
#include "format/hudi/instant_schemas.h"

namespace lechwe::hudi {
namespace {

using nlohmann::json;

// In version 1 of a compaction plan or a clean, files have whole paths and not names.
constexpr int kNamesOnlyVersion = 2;

json StatToJson(const WriteStat& file) {
  json stat = json::object();
  stat["fileId"] = file.file_id;
  stat["path"] = file.path;
  stat["partitionPath"] = file.partition;
  stat["prevCommit"] = file.previous_commit.empty() ? "null" : file.previous_commit;
  stat["fileSizeInBytes"] = file.file_bytes;
  stat["totalWriteBytes"] = file.written_bytes;
  stat["totalWriteErrors"] = 0;
  stat["numWrites"] = file.rows;
  stat["numInserts"] = file.inserts;
  stat["numUpdateWrites"] = file.updates;
  stat["numDeletes"] = file.deletes;
  if (file.log_version > 0) {
    stat["logVersion"] = file.log_version;
    stat["logOffset"] = file.log_offset;
    stat["baseFile"] = file.base_file;
    stat["logFiles"] = json::array({file.path.substr(file.path.rfind('/') + 1)});
  }
  return stat;
}

// The names of its files follow `prefix`.
json SliceToJson(const ListedSlice& slice, const std::string& prefix) {
  json entry = {{"fileId", slice.file_id}, {"partitionPath", slice.partition}, {"deltaFilePaths", json::array()}};
  if (!slice.base_file.empty()) entry["dataFilePath"] = prefix + slice.base_file;
  for (const std::string& log : slice.logs) entry["deltaFilePaths"].push_back(prefix + log);
  return entry;
}

// One group for each partition.
json ClusteringPlan(std::span<const ListedSlice> slices, const std::string& location) {
  std::map<std::string, json> partitions;
  for (const ListedSlice& slice : slices) {
    const std::string folder = fmt::format("{}{}{}{}", location, location.ends_with('/') ? "" : "/", slice.partition,
                                           slice.partition.empty() ? "" : "/");
    json entry = SliceToJson(slice, folder);
    entry.emplace("dataFilePath", "");
    entry["bootstrapFilePath"] = "";
    partitions[slice.partition].push_back(std::move(entry));
  }
  json groups = json::array();
  for (auto& [partition, entries] : partitions) {
    groups.push_back({{"slices", std::move(entries)}, {"metrics", json::object()}});
  }
  return {{"inputGroups", std::move(groups)},
          {"strategy",
           {{"strategyClassName", "org.apache.hudi.client.clustering.run.strategy.SparkSortAndSizeExecutionStrategy"},
            {"strategyParams", json::object()}}},
          {"extraMetadata", json::object()},
          {"preserveHoodieMetadata", true}};
}

}  // namespace

json CommitToJson(const CommitMetadata& commit, bool replaces) {
  json partitions = json::object();
  for (const WriteStat& file : commit.files) partitions[file.partition].push_back(StatToJson(file));
  json record = {{"compacted", commit.compacted},
                 {"extraMetadata", commit.extra},
                 {"operationType", commit.operation.empty() ? "UNKNOWN" : commit.operation}};
  record["partitionToWriteStats"] = std::move(partitions);
  if (replaces) record["partitionToReplaceFileIds"] = commit.replaced;
  return record;
}

Result<json> ReadAvroRecord(std::string_view file) {
  ARROW_ASSIGN_OR_RAISE(const std::string text, avro::ReadContainer(file));
  json records = json::parse(text, nullptr, /*allow_exceptions=*/false);
  if (records.is_discarded()) return Corrupt("the Avro file holds text that is not UTF-8");
  if (records.empty() || !records.front().is_object()) return Corrupt("the Avro file holds no record");
  return std::move(records.front());
}

Result<std::string> WriteCommitMetadata(const CommitMetadata& commit, bool replaces, Layout layout) {
  const json record = CommitToJson(commit, replaces);
  if (layout == Layout::kFlat) return Catching([&]() -> Result<std::string> { return record.dump(); });
  return avro::WriteContainer(replaces ? Schemas().replace_commit : Schemas().commit, record);
}

Result<std::string> WriteCompactionPlan(std::span<const ListedSlice> slices) {
  json operations = json::array();
  for (const ListedSlice& slice : slices) {
    json& operation = operations.emplace_back(SliceToJson(slice, ""));
    operation["baseInstantTime"] = slice.base_instant;
    // Hudi's compactor needs every one, should it run the plan of a writer that died.
    operation["metrics"] = {{"TOTAL_LOG_FILES", slice.logs.size()},
                            {"TOTAL_LOG_FILES_SIZE", 0},
                            {"TOTAL_IO_READ_MB", 0},
                            {"TOTAL_IO_WRITE_MB", 0},
                            {"TOTAL_IO_MB", 0}};
  }
  return avro::WriteContainer(
      Schemas().compaction_plan,
      {{"operations", std::move(operations)}, {"extraMetadata", json::object()}, {"version", kNamesOnlyVersion}});
}

Result<std::string> WriteReplaceRequest(const std::string& operation, std::span<const ListedSlice> slices,
                                        const std::string& location) {
  json request = {{"operationType", operation}, {"extraMetadata", json::object()}};
  if (operation == "CLUSTER") request["clusteringPlan"] = ClusteringPlan(slices, location);
  return avro::WriteContainer(Schemas().replace_request, request);
}

Result<std::string> WriteCleanPlan(const Clean& clean) {
  const json earliest = {
      {"timestamp", clean.earliest_retained}, {"action", clean.earliest_action}, {"state", "COMPLETED"}};
  return avro::WriteContainer(Schemas().clean_plan, {{"earliestInstantToRetain", earliest},
                                                     {"lastCompletedCommitTimestamp", clean.last_completed},
                                                     {"policy", "KEEP_LATEST_COMMITS"},
                                                     {"filesToBeDeletedPerPartition", json::object()},
                                                     {"version", kNamesOnlyVersion},
                                                     {"filePathsToBeDeletedPerPartition", json::object()},
                                                     {"partitionsToBeDeleted", json::array()}});
}

Result<std::string> WriteCleanMetadata(const Clean& clean) {
  return avro::WriteContainer(Schemas().clean, {{"startCleanTime", clean.instant},
                                                {"timeTakenInMillis", 0},
                                                {"totalFilesDeleted", 0},
                                                {"earliestCommitToRetain", clean.earliest_retained},
                                                {"lastCompletedCommitTimestamp", clean.last_completed},
                                                {"partitionMetadata", json::object()},
                                                {"version", kNamesOnlyVersion}});
}

Result<std::string> ReadEarliestRetained(std::string_view bytes) {
  if (bytes.empty()) return std::string();
  ARROW_ASSIGN_OR_RAISE(const json clean, ReadAvroRecord(bytes));
  const auto earliest = clean.find("earliestCommitToRetain");
  if (earliest == clean.end()) return std::string();
  if (!earliest->is_string()) return Corrupt("'earliestCommitToRetain' is not text");
  return earliest->get<std::string>();
}

Result<std::string> WriteSavepoint(const std::string& comment, int64_t unix_millis,
                                   std::span<const ListedSlice> slices) {
  json partitions = json::object();
  for (const ListedSlice& slice : slices) {
    json& partition = partitions[slice.partition];
    partition["partitionPath"] = slice.partition;
    json& names = *partition.emplace("savepointDataFile", json::array()).first;
    if (!slice.base_file.empty()) names.push_back(slice.base_file);
    for (const std::string& log : slice.logs) names.push_back(log);
  }
  return avro::WriteContainer(Schemas().savepoint, {{"savepointedBy", "lechwe"},
                                                    {"savepointedAt", unix_millis},
                                                    {"comments", comment},
                                                    {"partitionMetadata", std::move(partitions)}});
}

}  // namespace lechwe::hudi
