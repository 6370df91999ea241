#include "format/hudi/config.h"

#include <arrow/buffer.h>
#include <arrow/type.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "base/bytes.h"
#include "format/hudi/java_properties.h"
#include "schema/names.h"
#include "schema/settings.h"

namespace lechwe::hudi {
namespace {

constexpr const char* kKeyFields = "hoodie.table.recordkey.fields";
constexpr const char* kPartitionFields = "hoodie.table.partition.fields";
constexpr const char* kPrecombineField = "hoodie.table.precombine.field";
constexpr const char* kOrderingFields = "hoodie.table.ordering.fields";
constexpr const char* kGeneratorClass = "hoodie.table.keygenerator.class";
constexpr const char* kGeneratorType = "hoodie.table.keygenerator.type";
constexpr const char* kPayloadClass = "hoodie.compaction.payload.class";
constexpr const char* kMergeMode = "hoodie.record.merge.mode";
constexpr const char* kTimeZone = "hoodie.table.timeline.timezone";
constexpr const char* kHiveStyle = "hoodie.datasource.write.hive_style_partitioning";
constexpr const char* kUrlEncode = "hoodie.datasource.write.partitionpath.urlencode";
constexpr const char* kDropsPartition = "hoodie.datasource.write.drop.partition.columns";
constexpr const char* kChecksum = "hoodie.table.checksum";
constexpr const char* kMetadataPartitions = "hoodie.table.metadata.partitions";
constexpr const char* kMetadataInflight = "hoodie.table.metadata.partitions.inflight";
constexpr const char* kEventTime = "EVENT_TIME_ORDERING";
constexpr const char* kCommitTime = "COMMIT_TIME_ORDERING";
constexpr std::string_view kEventTimePayload = "DefaultHoodieRecordPayload";
constexpr std::string_view kCommitTimePayload = "OverwriteWithLatestAvroPayload";

bool IsTrue(const Config& config, const char* name) { return SameName(config.Get(name), "true"); }

std::string Or(const std::string& text, std::string_view otherwise) {
  return text.empty() ? std::string(otherwise) : text;
}

std::string ClassName(const Config& config, const char* name) {
  const std::string full = config.Get(name);
  return full.substr(full.rfind('.') + 1);
}

std::vector<std::string> Names(const Config& config, const char* name) {
  std::vector<std::string> names = NamesIn(config.properties, name);
  std::erase(names, "");
  return names;
}

Status Refuse(const Config& config, std::string_view doing, const std::string& name) {
  return Error(ErrorKind::kUnsupported, "{} a Hudi table with {}={} is not supported", doing, name, config.Get(name));
}

Status CheckReadable(const Config& config) {
  if (const std::string version = config.Get(kVersionProperty); version != "6" && version != "8" && version != "9") {
    return Error(ErrorKind::kUnsupported, "Hudi table version {} is not supported; 6, 8 and 9 are", Or(version, "0"));
  }
  const auto expect = [&](const char* name, std::string_view usual) {
    return SameName(Or(config.Get(name), usual), usual) ? Status::OK() : Refuse(config, "reading", name);
  };
  return expect("hoodie.table.base.file.format", "PARQUET") & expect("hoodie.table.format", "native") &
         expect("hoodie.table.multiple.base.file.formats.enable", "false") & expect("hoodie.bootstrap.base.path", "") &
         (config.merge_on_read ? Status::OK() : expect(kTypeProperty, kCopyOnWrite));
}

void ReadMergeMode(Config& config) {
  config.ordering = Names(config, config.properties.contains(kOrderingFields) ? kOrderingFields : kPrecombineField);
  const std::string mode = config.Get(kMergeMode);
  const std::string payload = ClassName(config, kPayloadClass);
  const bool known_payload = payload.empty() || payload == kEventTimePayload || payload == kCommitTimePayload ||
                             payload == "EventTimeAvroPayload";
  const bool known_mode = mode == kEventTime || mode == kCommitTime;
  config.by_event_time = !config.ordering.empty() && (known_mode ? mode == kEventTime : payload != kCommitTimePayload);
  if (!known_mode && (!known_payload || !mode.empty()))
    config.mergeable = Refuse(config, "merging the logs of", known_payload ? kMergeMode : kPayloadClass);
  for (const char* name :
       {"hoodie.table.partial.update.mode", "hoodie.record.merge.property.hoodie.payload.delete.field"}) {
    if (Or(config.Get(name), "NONE") != "NONE") config.mergeable &= Refuse(config, "merging the logs of", name);
  }
  if (!config.mergeable.ok()) {
    config.writable &=
        Error(ErrorKind::kUnsupported, "the table has a merge rule of its own: {}", config.mergeable.message());
  }
  if (config.ordering.size() > 1) config.writable &= Refuse(config, "writing to", kOrderingFields);
}

Status ReadGenerator(Config& config) {
  config.key = Names(config, kKeyFields);
  config.partition = Names(config, kPartitionFields);
  const char* const named_by = config.properties.contains(kGeneratorType) ? kGeneratorType : kGeneratorClass;
  const std::string generator = FoldCase(ClassName(config, named_by));
  const auto is = [&](std::string_view start) { return generator.starts_with(start); };
  config.complex_keys = is("complex");
  if (is("non")) config.partition.clear();
  if (!generator.empty() && !is("simple") && !is("complex") && !is("non")) {
    config.partition.clear();
    config.writable &= Refuse(config, "writing to", named_by);
  }
  config.hive_style = IsTrue(config, kHiveStyle);
  config.url_encode = IsTrue(config, kUrlEncode);
  config.drops_partition = IsTrue(config, kDropsPartition);
  if (config.drops_partition && config.partition != Names(config, kPartitionFields))
    return Refuse(config, "reading", kDropsPartition);
  return Status::OK();
}

std::string JoinNames(const TableDefinition& table, const std::vector<int>& columns) {
  std::vector<std::string_view> names;
  names.reserve(columns.size());
  for (const int column : columns) names.push_back(table.schema->field(column)->name());
  return fmt::to_string(fmt::join(names, ","));
}

}  // namespace

std::string Config::Get(const std::string& name) const {
  const auto found = properties.find(name);
  return found == properties.end() ? std::string() : found->second;
}

Result<ConfigPtr> ParseConfig(std::string text) {
  auto made = std::make_shared<Config>(std::move(text));
  Config& config = *made;
  config.properties = ParseJavaProperties(config.text);
  if (config.Get(kNameProperty).empty()) return Corrupt("{} lacks the table's name", kConfigPath);
  config.id = Or(config.Get(kIdProperty), config.Get(kNameProperty));
  config.merge_on_read = config.Get(kTypeProperty) == kMergeOnRead;
  ARROW_RETURN_NOT_OK(CheckReadable(config));

  if (config.Get(kVersionProperty) == "6") {
    config.timeline_folder = kMetaFolder;
    config.archive_folder = kMetaFolder + Or(config.Get("hoodie.archivelog.folder"), "archived") + "/";
  } else {
    config.layout = Layout::kByCompletion;
    config.timeline_folder = kMetaFolder + Or(config.Get("hoodie.timeline.path"), "timeline") + "/";
    config.archive_folder = config.timeline_folder + Or(config.Get("hoodie.timeline.history.path"), "history") + "/";
  }
  if (config.archive_folder.find("..") != std::string::npos)
    return Corrupt("{} puts the timeline outside {}", kConfigPath, kMetaFolder);
  config.local_time = config.Get(kTimeZone) != "UTC";
  config.meta_columns = !SameName(config.Get("hoodie.populate.meta.fields"), "false");
  config.metadata_table = !config.Get(kMetadataPartitions).empty() || !config.Get(kMetadataInflight).empty();
  ReadMergeMode(config);
  ARROW_RETURN_NOT_OK(ReadGenerator(config));
  for (const char* name : {kDropsPartition, "hoodie.table.cdc.enabled", "hoodie.partition.metafile.use.base.format",
                           "hoodie.datasource.write.slash.separated.date.partitioning"}) {
    if (IsTrue(config, name)) config.writable &= Refuse(config, "writing to", name);
  }
  if (config.Get("hoodie.index.type") == "BUCKET") config.writable &= Refuse(config, "writing to", "hoodie.index.type");
  return made;
}

Result<ConfigPtr> ReadConfig(Storage& storage, const ConfigPtr& known) {
  // While a writer replaces the file, one of the two is whole.
  Status failure = Error(ErrorKind::kNotFound, "there is no table at {}", storage.location());
  for (const char* path : {kConfigPath, kConfigBackupPath, kConfigPath}) {
    const auto bytes = storage.Read(path);
    if (Is(bytes.status(), ErrorKind::kNotFound)) continue;
    ARROW_RETURN_NOT_OK(bytes);
    if (known && known->text == std::string_view(**bytes)) return known;
    Result<ConfigPtr> config = ParseConfig((*bytes)->ToString());
    if (config.ok()) return config;
    failure = At(storage.location(), config.status());
  }
  return failure;
}

std::string WriteNewConfig(const TableDefinition& table, const std::string& schema) {
  Properties properties{{kIdProperty, table.id},
                        {kCreateSchemaProperty, schema},
                        {kTimeZone, "UTC"},
                        {kHiveStyle, "true"},
                        {kUrlEncode, "true"},
                        {kDropsPartition, "false"},
                        {"hoodie.populate.meta.fields", "true"}};
  for (const char* name : {kNameProperty, kTypeProperty, kVersionProperty})
    properties[name] = table.properties.at(name);
  properties[kChecksum] = std::to_string(Crc32("." + properties[kNameProperty]));
  if (!table.key.empty()) properties[kKeyFields] = JoinNames(table, table.key);
  if (!table.partition.empty()) properties[kPartitionFields] = JoinNames(table, table.partition);

  const std::string version = properties[kVersionProperty];
  if (table.order) properties[version == "9" ? kOrderingFields : kPrecombineField] = JoinNames(table, {*table.order});
  if (version != "9") {
    properties[kPayloadClass] =
        fmt::format("org.apache.hudi.common.model.{}", table.order ? kEventTimePayload : kCommitTimePayload);
  }
  const size_t generator = table.partition.empty() ? 0 : table.key.size() <= 1 && table.partition.size() == 1 ? 1 : 2;
  if (version == "6") {
    constexpr std::array kClasses{"Nonpartitioned", "Simple", "Complex"};
    properties[kGeneratorClass] = fmt::format("org.apache.hudi.keygen.{}KeyGenerator", kClasses.at(generator));
    properties.insert({{"hoodie.timeline.layout.version", "1"}, {"hoodie.archivelog.folder", "archived"}});
    return WriteJavaProperties(properties);
  }
  constexpr std::array kTypes{"NON_PARTITION", "SIMPLE", "COMPLEX"};
  // The ids of Hudi's two standard mergers.
  const char* const merger =
      table.order ? "eeb8d96f-b1e4-49fd-bbf8-28ac514178e5" : "ce9acb64-bde0-424c-9b91-f6ebba25356d";
  properties.insert({{kGeneratorType, kTypes.at(generator)},
                     {kMergeMode, table.order ? kEventTime : kCommitTime},
                     {"hoodie.record.merge.strategy.id", merger},
                     {"hoodie.table.initial.version", version},
                     {"hoodie.timeline.layout.version", "2"},
                     {"hoodie.timeline.path", "timeline"},
                     {"hoodie.timeline.history.path", "history"},
                     {"hoodie.archivelog.folder", "history"}});
  return WriteJavaProperties(properties);
}

Status RemoveMetadataTableFromConfig(Storage& storage, const Config& config) {
  Properties properties = config.properties;
  for (const char* name : {kMetadataPartitions, kMetadataInflight, "hoodie.table.index.defs.path"})
    properties.erase(name);
  ARROW_RETURN_NOT_OK(storage.PutIfAbsent(kConfigBackupPath, config.text));
  // Hadoop would hold the new file against the checksum of the old.
  ARROW_RETURN_NOT_OK(storage.RemoveAll(std::array<std::string, 2>{".hoodie/.hoodie.properties.crc", kConfigPath}));
  ARROW_ASSIGN_OR_RAISE(const bool put, storage.PutIfAbsent(kConfigPath, WriteJavaProperties(properties)));
  if (!put) return Error(ErrorKind::kIo, "another engine is changing {}/{}", storage.location(), kConfigPath);
  return storage.RemoveAll(std::array<std::string, 1>{kConfigBackupPath});
}

}  // namespace lechwe::hudi
