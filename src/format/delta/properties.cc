#include "format/delta/properties.h"

#include <arrow/util/string.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <sstream>
#include <utility>

namespace lechwe::delta {
namespace {

using arrow::internal::AsciiEqualsCaseInsensitive;
using arrow::internal::AsciiToLower;

constexpr const char* kCheckpointInterval = "delta.checkpointInterval";
constexpr const char* kIndexedColumns = "delta.dataSkippingNumIndexedCols";
constexpr const char* kRemoveRetention = "delta.deletedFileRetentionDuration";
constexpr const char* kLogRetention = "delta.logRetentionDuration";
constexpr const char* kCodec = "delta.parquet.compression.codec";  // DefineTable reads and checks it.

// Switches, each with the one value that Lechwe can write under.
constexpr auto kSwitches = std::to_array<std::pair<std::string_view, std::string_view>>({
    {kEnableVectors, "true"},
    {kColumnMappingMode, "none"},
    {"delta.appendOnly", "false"},
    {"delta.checkpoint.writeStatsAsJson", "true"},
    {"delta.checkpoint.writeStatsAsStruct", "false"},
    {"delta.checkpointPolicy", "classic"},
    {"delta.enableChangeDataFeed", "false"},
    {"delta.enableIcebergCompatV1", "false"},
    {"delta.enableIcebergCompatV2", "false"},
    {"delta.enableInCommitTimestamps", "false"},
    {"delta.enableRowTracking", "false"},
    {"delta.enableTypeWidening", "false"},
});

std::optional<std::string_view> SupportedValue(std::string_view name) {
  for (const auto& [known, value] : kSwitches) {
    if (known == name) return value;
  }
  return std::nullopt;
}

// Other engines hold these in 32 bits.
std::optional<int64_t> ParseCount(std::string_view text, int32_t least) {
  int32_t count = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), count);
  if (error != std::errc() || end != text.data() + text.size() || count < least) return std::nullopt;
  return count;
}

// "interval 7 days", in milliseconds.
std::optional<int64_t> ParseInterval(std::string_view text) {
  constexpr auto kUnits = std::to_array<std::pair<std::string_view, int64_t>>({{"millisecond", 1},
                                                                               {"second", 1000},
                                                                               {"minute", 60'000},
                                                                               {"hour", 3'600'000},
                                                                               {"day", 86'400'000},
                                                                               {"week", 604'800'000}});
  std::istringstream words(AsciiToLower(text));
  std::string number;
  std::string unit;
  words >> number;
  if (number == "interval") words >> number;
  words >> unit;
  if (unit.ends_with('s')) unit.pop_back();
  const std::optional<int64_t> count = ParseCount(number, 0);
  if (std::string more; !count || words >> more) return std::nullopt;
  for (const auto& [name, millis] : kUnits) {
    if (name == unit) return *count * millis;
  }
  return std::nullopt;
}

Status CheckNewProperty(const std::string& name, const std::string& value) {
  const auto expect = [&](bool valid, std::string_view what) {
    return valid ? Status::OK() : InvalidInput("the property {} must be {}, not {:?}", name, what, value);
  };
  if (name == kCheckpointInterval) return expect(ParseCount(value, 1).has_value(), "a positive whole number");
  if (name == kIndexedColumns) return expect(ParseCount(value, -1).has_value(), "a count of columns, or -1 for all");
  if (name == kRemoveRetention || name == kLogRetention) {
    return expect(ParseInterval(value).has_value(), "a time such as 'interval 7 days'");
  }
  if (name == kCodec || SupportedValue(name) || !AsciiToLower(name).starts_with("delta.")) return Status::OK();
  return Error(ErrorKind::kUnsupported, "the property {} is not supported", name);
}

}  // namespace

Settings ReadSettings(const Properties& properties) {
  Settings settings;
  for (const auto& [name, value] : properties) {
    if (name == kCheckpointInterval) {
      settings.checkpoint_interval = ParseCount(value, 1).value_or(settings.checkpoint_interval);
    } else if (name == kIndexedColumns) {
      settings.indexed_columns = ParseCount(value, -1).value_or(settings.indexed_columns);
    } else if (name == kRemoveRetention) {
      settings.remove_retention_ms = ParseInterval(value);
    }
  }
  return settings;
}

bool HasValue(const Properties& properties, const char* name, std::string_view value) {
  const auto found = properties.find(name);
  return found != properties.end() && AsciiEqualsCaseInsensitive(found->second, value);
}

Status CheckPropertiesWritable(const Properties& properties) {
  for (const auto& [name, value] : properties) {
    const std::optional<std::string_view> supported = SupportedValue(name);
    if (supported ? !AsciiEqualsCaseInsensitive(value, *supported) : name.starts_with("delta.constraints.")) {
      return Error(ErrorKind::kUnsupported, "writing with the property {}={} is not supported", name, value);
    }
  }
  return Status::OK();
}

Status CheckNewProperties(const Properties& properties, const Properties& before) {
  for (const auto& [name, value] : properties) {
    const auto old = before.find(name);
    if (old == before.end() || old->second != value) ARROW_RETURN_NOT_OK(CheckNewProperty(name, value));
  }
  return CheckPropertiesWritable(properties);
}

}  // namespace lechwe::delta
