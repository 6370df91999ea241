#include "format/delta/protocol.h"

#include <arrow/type.h>

#include <algorithm>
#include <array>
#include <span>

#include "format/delta/properties.h"

namespace lechwe::delta {
namespace {

constexpr int kReaderVersion = 3;
constexpr int kWriterVersion = 7;
constexpr const char* kVectors = "deletionVectors";
constexpr const char* kZonelessTimestamps = "timestampNtz";
constexpr const char* kInvariants = "invariants";

// Features that Lechwe honours, or that ask nothing until a property, a type or a column's metadata puts them to use.
constexpr auto kReaderFeatures = std::to_array<std::string_view>(
    {kVectors, kZonelessTimestamps, "columnMapping", "vacuumProtocolCheck", "variantType", "variantType-preview",
     "variantShredding", "variantShredding-preview", "typeWidening", "typeWidening-preview", "v2Checkpoint"});
constexpr auto kWriterOnlyFeatures = std::to_array<std::string_view>(
    {kInvariants, "allowColumnDefaults", "appendOnly", "changeDataFeed", "checkConstraints", "domainMetadata",
     "generatedColumns", "identityColumns", "inCommitTimestamp"});

// How the keys of a column's metadata start when they put a writer feature to use.
constexpr auto kColumnRules = std::to_array<std::string_view>(
    {"delta.invariants", "delta.generationExpression", "delta.identity.", "CURRENT_DEFAULT", kVoid, kVariant});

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

Protocol NewProtocol(const arrow::Schema& schema) {
  StringList reader_features = {kVectors};
  if (AnyField(schema.fields(), IsZoneless)) reader_features.emplace_back(kZonelessTimestamps);
  StringList writer_features = reader_features;
  // Spark takes NOT NULL for an invariant, and will not even read a table that has one without the feature.
  if (AnyField(schema.fields(), [](const arrow::Field& field) { return !field.nullable(); })) {
    writer_features.emplace_back(kInvariants);
  }
  return {kReaderVersion, kWriterVersion, std::move(reader_features), std::move(writer_features)};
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
      protocol.reader_version == 2 || Contains(protocol.reader_features.value_or(StringList()), "columnMapping");
  if (!allowed || !properties.contains(kColumnMappingMode) || HasValue(properties, kColumnMappingMode, "none")) {
    return ColumnMapping::kNone;
  }
  if (HasValue(properties, kColumnMappingMode, "name")) return ColumnMapping::kByName;
  if (HasValue(properties, kColumnMappingMode, "id")) return ColumnMapping::kById;
  return Unsupported("the property {}={} is not supported", kColumnMappingMode, properties.at(kColumnMappingMode));
}

Status CheckWritable(const Protocol& protocol, const Properties& properties, const std::vector<ColumnNote>& notes) {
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
  for (const ColumnNote& note : notes) {
    if (std::ranges::any_of(kColumnRules, [&](std::string_view rule) { return note.key.starts_with(rule); })) {
      return Unsupported("writing is not supported, as column '{}' has {}", note.column, note.key);
    }
  }
  if (!Contains(features, kVectors) || !Contains(protocol.reader_features.value_or(StringList()), kVectors) ||
      !HasValue(properties, kEnableVectors, "true")) {
    return Unsupported("writing needs the Delta feature '{}' and the property {}=true", kVectors, kEnableVectors);
  }
  return Status::OK();
}

}  // namespace lechwe::delta
