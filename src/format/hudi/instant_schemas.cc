#include "format/hudi/instant_schemas.h"

#include <fmt/format.h>

#include <string_view>
#include <utility>
#include <vector>

namespace lechwe::hudi {
namespace {

using Fields = std::vector<std::pair<std::string_view, std::string>>;

// Without the property, Java reads a string as its own Utf8 class, which Hudi's casts refuse.
constexpr const char* kText = R"({"type":"string","avro.java.string":"String"})";
constexpr const char* kBoolean = R"("boolean")";
constexpr const char* kInt = R"("int")";
constexpr const char* kLong = R"("long")";
constexpr const char* kDouble = R"("double")";

std::string Maybe(std::string_view type) { return fmt::format(R"(["null",{}])", type); }
std::string List(std::string_view type) { return fmt::format(R"({{"type":"array","items":{}}})", type); }

std::string Map(std::string_view type) {
  return fmt::format(R"({{"type":"map","values":{},"avro.java.string":"String"}})", type);
}

std::string Record(std::string_view name, const Fields& fields) {
  std::string list;
  for (const auto& [field, type] : fields) {
    list += fmt::format(R"({}{{"name":"{}","type":{}}})", list.empty() ? "" : ",", field, type);
  }
  return fmt::format(R"({{"type":"record","name":"{}","namespace":"org.apache.hudi.avro.model","fields":[{}]}})", name,
                     list);
}

std::string OptionalRecord(std::string_view name, Fields fields) {
  for (auto& field : fields) field.second = Maybe(field.second);
  return Record(name, fields);
}

std::string Stat() {
  return OptionalRecord("HoodieWriteStat", {{"fileId", kText},
                                            {"path", kText},
                                            {"prevCommit", kText},
                                            {"numWrites", kLong},
                                            {"numDeletes", kLong},
                                            {"numUpdateWrites", kLong},
                                            {"totalWriteBytes", kLong},
                                            {"totalWriteErrors", kLong},
                                            {"partitionPath", kText},
                                            {"numInserts", kLong},
                                            {"fileSizeInBytes", kLong},
                                            {"logVersion", kInt},
                                            {"logOffset", kLong},
                                            {"baseFile", kText},
                                            {"logFiles", List(kText)}});
}

std::string Commit(bool replaces, std::string_view stat) {
  Fields fields = {{"partitionToWriteStats", Map(List(stat))},
                   {"compacted", kBoolean},
                   {"extraMetadata", Map(kText)},
                   {"operationType", kText}};
  if (replaces) fields.emplace_back("partitionToReplaceFileIds", Map(List(kText)));
  return OptionalRecord(replaces ? "HoodieReplaceCommitMetadata" : "HoodieCommitMetadata", std::move(fields));
}

// What both kinds of plan say of a file slice.
std::string Slice(std::string_view name, Fields more) {
  more.insert(more.end(),
              {{"dataFilePath", kText}, {"deltaFilePaths", List(kText)}, {"fileId", kText}, {"partitionPath", kText}});
  return OptionalRecord(name, std::move(more));
}

std::string ReplaceRequest() {
  const std::string group = OptionalRecord(
      "HoodieClusteringGroup",
      {{"slices", List(Slice("HoodieSliceInfo", {{"bootstrapFilePath", kText}}))}, {"metrics", Map(kDouble)}});
  const std::string strategy =
      OptionalRecord("HoodieClusteringStrategy", {{"strategyClassName", kText}, {"strategyParams", Map(kText)}});
  const std::string plan = OptionalRecord("HoodieClusteringPlan", {{"inputGroups", List(group)},
                                                                   {"strategy", strategy},
                                                                   {"extraMetadata", Map(kText)},
                                                                   {"preserveHoodieMetadata", kBoolean}});
  return OptionalRecord("HoodieRequestedReplaceMetadata",
                        {{"operationType", kText}, {"clusteringPlan", plan}, {"extraMetadata", Map(kText)}});
}

std::string CompactionPlan() {
  const std::string operation =
      Slice("HoodieCompactionOperation", {{"baseInstantTime", kText}, {"metrics", Map(kDouble)}});
  return OptionalRecord("HoodieCompactionPlan",
                        {{"operations", List(operation)}, {"extraMetadata", Map(kText)}, {"version", kInt}});
}

std::string CleanPlan() {
  const std::string instant =
      Record("HoodieActionInstant", {{"timestamp", kText}, {"action", kText}, {"state", kText}});
  const std::string file = OptionalRecord("HoodieCleanFileInfo", {{"filePath", kText}});
  return Record("HoodieCleanerPlan", {{"earliestInstantToRetain", Maybe(instant)},
                                      {"lastCompletedCommitTimestamp", kText},
                                      {"policy", kText},
                                      {"filesToBeDeletedPerPartition", Maybe(Map(List(kText)))},
                                      {"version", Maybe(kInt)},
                                      {"filePathsToBeDeletedPerPartition", Maybe(Map(List(file)))},
                                      {"partitionsToBeDeleted", Maybe(List(kText))}});
}

std::string CleanMetadata() {
  const std::string partition = Record("HoodieCleanPartitionMetadata", {{"partitionPath", kText},
                                                                        {"policy", kText},
                                                                        {"deletePathPatterns", List(kText)},
                                                                        {"successDeleteFiles", List(kText)},
                                                                        {"failedDeleteFiles", List(kText)}});
  return Record("HoodieCleanMetadata", {{"startCleanTime", kText},
                                        {"timeTakenInMillis", kLong},
                                        {"totalFilesDeleted", kInt},
                                        {"earliestCommitToRetain", kText},
                                        {"lastCompletedCommitTimestamp", kText},
                                        {"partitionMetadata", Map(partition)},
                                        {"version", Maybe(kInt)}});
}

std::string Rollback() {
  const std::string partition =
      Record("HoodieRollbackPartitionMetadata",
             {{"partitionPath", kText}, {"successDeleteFiles", List(kText)}, {"failedDeleteFiles", List(kText)}});
  return Record("HoodieRollbackMetadata", {{"startRollbackTime", kText},
                                           {"timeTakenInMillis", kLong},
                                           {"totalFilesDeleted", kInt},
                                           {"commitsRollback", List(kText)},
                                           {"partitionMetadata", Map(partition)}});
}

std::string Savepoint() {
  const std::string partition =
      Record("HoodieSavepointPartitionMetadata", {{"partitionPath", kText}, {"savepointDataFile", List(kText)}});
  return Record(
      "HoodieSavepointMetadata",
      {{"savepointedBy", kText}, {"savepointedAt", kLong}, {"comments", kText}, {"partitionMetadata", Map(partition)}});
}

std::string ArchivedEntry() {
  return OptionalRecord("HoodieArchivedMetaEntry",
                        {{"hoodieCommitMetadata", Commit(false, Stat())},
                         {"hoodieCleanMetadata", CleanMetadata()},
                         {"hoodieRollbackMetadata", Rollback()},
                         {"hoodieSavePointMetadata", Savepoint()},
                         {"commitTime", kText},
                         {"actionType", kText},
                         {"actionState", kText},
                         {"hoodieReplaceCommitMetadata", Commit(true, R"("HoodieWriteStat")")},
                         {"stateTransitionTime", kText}});
}

}  // namespace

const InstantSchemas& Schemas() {
  static const InstantSchemas schemas = {.commit = Commit(false, Stat()),
                                         .replace_commit = Commit(true, Stat()),
                                         .replace_request = ReplaceRequest(),
                                         .compaction_plan = CompactionPlan(),
                                         .clean_plan = CleanPlan(),
                                         .clean = CleanMetadata(),
                                         .savepoint = Savepoint(),
                                         .archived_entry = ArchivedEntry()};
  return schemas;
}

}  // namespace lechwe::hudi
