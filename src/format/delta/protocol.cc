#include "format/delta/protocol.h"

#include <arrow/type.h>

#include <algorithm>
#include <array>
#include <span>

#include "format/delta/properties.h"
#include "schema/field_names.h"

namespace lechwe::delta {
namespace {

constexpr int kReaderVersion = 3;
constexpr int kWriterVersion = 7;
constexpr const char* kZonelessTimestamps = "timestampNtz";
constexpr const char* kInvariants = "invariants";
constexpr const char* kChecks = "checkConstraints";
constexpr const char* kDefaults = "allowColumnDefaults";
constexpr const char* kVariants = "variantType";

// Features that Lechwe honours, or that ask nothing until a property or a column's metadata puts them to use.
constexpr auto kReaderFeatures =
    std::to_array<std::string_view>({kVectorsFeature, kZonelessTimestamps, kColumnMappingFeature, kV2CheckpointFeature,
                                     "vacuumProtocolCheck", kVariants, "variantType-preview", "variantShredding",
                                     "variantShredding-preview", kTypeWideningFeature, "typeWidening-preview"});
constexpr auto kWriterOnlyFeatures = std::to_array<std::string_view>(
    {kInvariants, kDefaults, kAppendOnlyFeature, kChangeFeedFeature, kCommitTimeFeature, kRowTrackingFeature, kChecks,
     "clustering", "domainMetadata", kGeneratedFeature, "identityColumns"});

// The features that came before lists of them, with the versions that brought each.
struct LegacyFeature {
  std::string_view name;
  int32_t reader_version;
  int32_t writer_version;
};
constexpr auto kLegacyFeatures = std::to_array<LegacyFeature>({{kAppendOnlyFeature, 1, 2},
                                                               {kInvariants, 1, 2},
                                                               {kChecks, 1, 3},
                                                               {kChangeFeedFeature, 1, 4},
                                                               {kGeneratedFeature, 1, 4},
                                                               {kColumnMappingFeature, 2, 5},
                                                               {"identityColumns", 1, 6}});

// How a column's notes start when they ask of a writer what Lechwe does not do.
constexpr auto kColumnRules =
    std::to_array<std::string_view>({kInvariantKey, kGenerationKey, "delta.identity.", kVoid});

// The change feed adds these.
constexpr auto kFeedColumns =
    std::to_array<std::string_view>({kChangeTypeColumn, "_commit_version", "_commit_timestamp"});

// Null if it is not one.
const LegacyFeature* AsLegacy(std::string_view name) {
  const auto* found = std::ranges::find(kLegacyFeatures, name, &LegacyFeature::name);
  return found == kLegacyFeatures.end() ? nullptr : found;
}

bool Contains(const auto& names, std::string_view name) { return std::ranges::find(names, name) != names.end(); }

template <typename Test>
bool AnyField(const arrow::FieldVector& fields, const Test& test) {
  return std::ranges::any_of(
      fields, [&](const auto& field) { return test(*field) || AnyField(field->type()->fields(), test); });
}

bool IsZoneless(const arrow::Field& field) {
  return field.type()->id() == arrow::Type::TIMESTAMP &&
         static_cast<const arrow::TimestampType&>(*field.type()).timezone().empty();
}

template <typename... Args>
Status Unsupported(fmt::format_string<Args...> format, const Args&... args) {
  return FormatError(ErrorKind::kUnsupported, format.str, fmt::make_format_args(args...));
}

}  // namespace

bool Supports(const Protocol& protocol, std::string_view feature) {
  if (protocol.writer_version >= kWriterVersion) {
    return protocol.writer_features && (Contains(*protocol.writer_features, feature) ||
                                        Contains(*protocol.writer_features, std::string(feature) + "-preview"));
  }
  const LegacyFeature* legacy = AsLegacy(feature);
  return legacy != nullptr && legacy->reader_version <= protocol.reader_version &&
         legacy->writer_version <= protocol.writer_version;
}

StringList FeaturesUsed(const Properties& properties, const ParsedSchema& schema) {
  StringList features = FeaturesTurnedOn(properties);
  const arrow::FieldVector& fields = schema.schema->fields();
  if (schema.physical.mapping != ColumnMapping::kNone) features.emplace_back(kColumnMappingFeature);
  if (AnyField(fields, IsZoneless)) features.emplace_back(kZonelessTimestamps);
  if (!schema.physical.defaults.empty()) features.emplace_back(kDefaults);
  if (std::ranges::count(schema.notes, kVariant, &ColumnNote::key) > 0) features.emplace_back(kVariants);
  // Spark takes NOT NULL for an invariant, and will not even read a table that has one without the feature.
  if (!schema.rules.invariants.empty() || AnyField(fields, [](const arrow::Field& field) { return !field.nullable(); }))
    features.emplace_back(kInvariants);
  if (!ChecksIn(properties).empty()) features.emplace_back(kChecks);
  if (!schema.rules.generated.empty()) features.emplace_back(kGeneratedFeature);
  return features;
}

Protocol WithFeatures(Protocol protocol, StringList features) {
  std::erase_if(features, [&](const std::string& feature) { return Supports(protocol, feature); });
  if (protocol.writer_version < kWriterVersion) {
    if (std::ranges::all_of(features, AsLegacy)) {
      for (const std::string& feature : features) {
        protocol.reader_version = std::max(protocol.reader_version, AsLegacy(feature)->reader_version);
        protocol.writer_version = std::max(protocol.writer_version, AsLegacy(feature)->writer_version);
      }
      return protocol;
    }
    // Any of them may have been used in an earlier version.
    StringList implied;
    for (const LegacyFeature& legacy : kLegacyFeatures) {
      if (Supports(protocol, legacy.name)) implied.emplace_back(legacy.name);
    }
    protocol.writer_version = kWriterVersion;
    protocol.writer_features = std::move(implied);
  }
  StringList for_readers = protocol.reader_features.value_or(StringList());
  StringList for_writers = protocol.writer_features.value_or(StringList());
  for (const std::string& feature : features) {
    if (Contains(kReaderFeatures, feature)) {
      if (protocol.reader_version == 2 && Supports(protocol, kColumnMappingFeature))
        for_readers = {kColumnMappingFeature};
      protocol.reader_version = kReaderVersion;
      for_readers.push_back(feature);
    }
    for_writers.push_back(feature);
  }
  if (protocol.reader_version == kReaderVersion) protocol.reader_features = std::move(for_readers);
  protocol.writer_features = std::move(for_writers);
  return protocol;
}

Status CheckReadable(const Protocol& protocol, const Metadata& metadata) {
  if (protocol.reader_version > kReaderVersion) {
    return Unsupported("Delta reader version {} is not supported", protocol.reader_version);
  }
  for (const std::string& feature : protocol.reader_features.value_or(StringList())) {
    if (!Contains(kReaderFeatures, feature)) {
      return Unsupported("reading the Delta feature '{}' is not supported", feature);
    }
  }
  if (metadata.format.provider != "parquet") {
    return Unsupported("data files in the format '{}' are not supported", metadata.format.provider);
  }
  return Status::OK();
}

Result<ColumnMapping> MappingOf(const Protocol& protocol, const Properties& properties) {
  const bool allowed =
      protocol.reader_version == 2 || Contains(protocol.reader_features.value_or(StringList()), kColumnMappingFeature);
  if (!allowed || !properties.contains(kColumnMappingMode) || HasValue(properties, kColumnMappingMode, "none")) {
    return ColumnMapping::kNone;
  }
  if (HasValue(properties, kColumnMappingMode, "name")) return ColumnMapping::kByName;
  if (HasValue(properties, kColumnMappingMode, "id")) return ColumnMapping::kById;
  return Unsupported("the property {}={} is not supported", kColumnMappingMode, properties.at(kColumnMappingMode));
}

Status CheckWritable(const Protocol& protocol, const Properties& properties, const ParsedSchema& schema) {
  if (protocol.writer_version > kWriterVersion) {
    return Unsupported("Delta writer version {} is not supported", protocol.writer_version);
  }
  const StringList features = protocol.writer_features.value_or(StringList());
  for (const std::string& feature : features) {
    if (!Contains(kReaderFeatures, feature) && !Contains(kWriterOnlyFeatures, feature)) {
      return Unsupported("writing with the Delta feature '{}' is not supported", feature);
    }
  }
  ARROW_RETURN_NOT_OK(CheckPropertiesWritable(properties));
  // Spark ignores them for now, but any rise of the protocol could make them count.
  if (!schema.rules.generated.empty() && !Supports(protocol, kGeneratedFeature)) {
    return Unsupported("writing is not supported, as column '{}' has {}, which the table's protocol does not allow",
                       schema.schema->field(schema.rules.generated.begin()->first)->name(), kGenerationKey);
  }
  for (const ColumnNote& note : schema.notes) {
    if (std::ranges::any_of(kColumnRules, [&](std::string_view rule) { return note.key.starts_with(rule); })) {
      return Unsupported("writing is not supported, as column '{}' has {}", note.column, note.key);
    }
  }
  for (const std::string_view name : kFeedColumns) {
    if (ReadSettings(protocol, properties).change_feed && FindColumn(*schema.schema, name).ok()) {
      return Unsupported("a table with the change feed turned on cannot have a column named '{}'", name);
    }
  }
  return Status::OK();
}

}  // namespace lechwe::delta
