// In the flat layout, the archive is log files named .commits_.archive.<n>_1-0-1, whose rows are
// HoodieArchivedMetaEntry. Lechwe gives each instant one entry, for its completed state.
#include "format/hudi/archive.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <nlohmann/json.hpp>
#include <vector>

#include "avro/container.h"
#include "format/hudi/archive_tree.h"
#include "format/hudi/instant_schemas.h"
#include "format/hudi/log_block.h"

namespace lechwe::hudi {
namespace {

constexpr std::string_view kLogPrefix = ".commits_.archive.";

// The field of an entry that holds an action's completed file. Null if it has none.
const char* ContentField(std::string_view action) {
  if (action == "commit" || action == "deltacommit") return "hoodieCommitMetadata";
  if (action == "replacecommit") return "hoodieReplaceCommitMetadata";
  if (action == "clean") return "hoodieCleanMetadata";
  if (action == "rollback") return "hoodieRollbackMetadata";
  if (action == "savepoint") return "hoodieSavePointMetadata";
  return nullptr;
}

Result<nlohmann::json> ContentOf(const ArchivedInstant& instant) {
  if (instant.action.ends_with("commit")) {
    ARROW_ASSIGN_OR_RAISE(const CommitMetadata commit, ReadCommitMetadata(instant.completed));
    return CommitToJson(commit, instant.action == "replacecommit");
  }
  ARROW_ASSIGN_OR_RAISE(nlohmann::json record, ReadAvroRecord(instant.completed));
  if (instant.action == "clean") record.emplace("lastCompletedCommitTimestamp", "");  // Older releases lack it.
  return record;
}

Status AppendEntry(const avro::Schema& schema, const ArchivedInstant& instant, Bytes& out) {
  // When Hudi upgrades the table, the last of these becomes the completion time, which its readers require.
  nlohmann::json entry = {{"commitTime", instant.time},
                          {"actionType", instant.action},
                          {"actionState", "COMPLETED"},
                          {"stateTransitionTime", instant.completion.empty() ? instant.time : instant.completion}};
  if (const char* field = ContentField(instant.action); field != nullptr && !instant.completed.empty()) {
    ARROW_ASSIGN_OR_RAISE(entry[field], ContentOf(instant));
  }
  return avro::AppendDatum(schema, entry, out);
}

Result<Bytes> EntriesBlock(std::span<const ArchivedInstant> instants) {
  ARROW_ASSIGN_OR_RAISE(const avro::SchemaPtr schema, avro::ParseSchema(Schemas().archived_entry));
  Bytes file;
  BlockWriter block(LogBlock::Kind::kAvro, instants.back().time, Schemas().archived_entry, file);
  AppendBigEndian(file, kContentVersion);
  AppendBigEndian(file, static_cast<uint32_t>(instants.size()));
  for (const ArchivedInstant& instant : instants) {
    Bytes entry;
    const Status status = AppendEntry(*schema, instant, entry);
    if (!status.ok()) return Corrupt("cannot archive the {} {}: {}", instant.action, instant.time, status.message());
    AppendBigEndian(file, static_cast<uint32_t>(entry.size()));
    Append(file, BytesOf(entry));
  }
  block.Finish();
  return file;
}

Status ArchiveInLog(Storage& storage, const std::string& folder, std::span<const ArchivedInstant> instants) {
  ARROW_ASSIGN_OR_RAISE(const Bytes file, EntriesBlock(instants));
  ARROW_ASSIGN_OR_RAISE(const std::vector<std::string> names, storage.List(folder, ""));
  int64_t newest = 0;
  for (const std::string& name : names) {
    if (!name.starts_with(kLogPrefix)) continue;
    int32_t number = 0;
    std::from_chars(name.data() + kLogPrefix.size(), name.data() + name.size(), number);
    newest = std::max<int64_t>(newest, number);
  }
  for (bool put = false; !put;) {
    const std::string path = fmt::format("{}{}{}_1-0-1", folder, kLogPrefix, ++newest);
    ARROW_ASSIGN_OR_RAISE(put, storage.PutIfAbsent(path, BytesOf(file)));
  }
  return Status::OK();
}

}  // namespace

Status Archive(Storage& storage, const std::string& folder, Layout layout, std::span<const ArchivedInstant> instants) {
  if (instants.empty()) return Status::OK();
  return layout == Layout::kFlat ? ArchiveInLog(storage, folder, instants) : ArchiveInTree(storage, folder, instants);
}

}  // namespace lechwe::hudi
