#include "format/delta/properties.h"

#include <arrow/util/string.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <sstream>
#include <utility>

#include "format/delta/protocol.h"
#include "schema/field_names.h"
#include "schema/row_rules.h"
#include "schema/settings.h"

namespace lechwe::delta {
namespace {

using arrow::internal::AsciiEqualsCaseInsensitive;
using arrow::internal::AsciiToLower;

constexpr const char* kCheckpointInterval = "delta.checkpointInterval";
constexpr const char* kIndexedColumns = "delta.dataSkippingNumIndexedCols";
constexpr const char* kRemoveRetention = "delta.deletedFileRetentionDuration";
constexpr const char* kLogRetention = "delta.logRetentionDuration";
constexpr const char* kEnableLogCleanup = "delta.enableExpiredLogCleanup";

constexpr const char* kCheckpointPolicy = "delta.checkpointPolicy";
constexpr const char* kEnableCommitTimes = "delta.enableInCommitTimestamps";
constexpr const char* kStatisticsAsStruct = "delta.checkpoint.writeStatsAsStruct";
constexpr const char* kStatisticsAsText = "delta.checkpoint.writeStatsAsJson";
constexpr std::string_view kIcebergPrefix = "delta.enableIcebergCompatV";

struct Switch {
  const char* property;
  const char* feature = nullptr;  // That it needs when it is on.
  std::string_view on = "true";
  std::string_view off = "false";
};
constexpr auto kSwitches = std::to_array<Switch>({
    {kEnableVectors, kVectorsFeature},
    {kAppendOnly, kAppendOnlyFeature},
    {kEnableChangeFeed, kChangeFeedFeature},
    {kEnableCommitTimes, kCommitTimeFeature},
    {kEnableTypeWidening, kTypeWideningFeature},
    {kCheckpointPolicy, kV2CheckpointFeature, "v2", "classic"},
    {kStatisticsAsStruct},
    {kStatisticsAsText},
    {kEnableLogCleanup},
});

// Null if it is not one.
const Switch* AsSwitch(std::string_view name) {
  const auto* found = std::ranges::find_if(kSwitches, [&](const Switch& known) { return known.property == name; });
  return found == kSwitches.end() ? nullptr : found;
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
  if (name == kMaxColumnId) return expect(ParseCount(value, 0).has_value(), "a whole number");
  const auto is = [&](std::string_view word) { return AsciiEqualsCaseInsensitive(value, word); };
  if (name == kColumnMappingMode) return expect(is("none") || is("name") || is("id"), "none, name or id");
  if (const Switch* known = AsSwitch(name)) {
    return expect(is(known->on) || is(known->off), fmt::format("{} or {}", known->on, known->off));
  }
  const bool turns_off = is("false") && (name == kEnableRowTracking || name.starts_with(kIcebergPrefix));
  if (name == kDefaultCodecProperty || turns_off || IsCheckProperty(name) || !AsciiToLower(name).starts_with("delta."))
    return Status::OK();
  return Error(ErrorKind::kUnsupported, "the property {} is not supported", name);
}

}  // namespace

std::string SpellProperty(const std::string& name) {
  std::vector<std::string_view> known = LechweProperties();
  known.insert(known.end(), {kCheckpointInterval, kIndexedColumns, kRemoveRetention, kLogRetention, kMaxColumnId,
                             kColumnMappingMode, kEnableRowTracking});
  for (const Switch& other : kSwitches) known.emplace_back(other.property);
  const auto found =
      std::ranges::find_if(known, [&](std::string_view other) { return AsciiEqualsCaseInsensitive(name, other); });
  return found == known.end() ? name : std::string(*found);
}

Settings ReadSettings(const Protocol& protocol, const Properties& properties) {
  const auto on = [&](const char* name) {
    const Switch& known = *AsSwitch(name);
    return HasValue(properties, name, known.on) && (known.feature == nullptr || Supports(protocol, known.feature));
  };
  Settings settings{
      .vectors = on(kEnableVectors),
      .append_only = HasValue(properties, kAppendOnly, "true"),
      .change_feed = on(kEnableChangeFeed),
      .in_commit_timestamps = on(kEnableCommitTimes),
      .row_ids = Supports(protocol, kRowTrackingFeature) && !HasValue(properties, "delta.rowTrackingSuspended", "true"),
      .v2_checkpoints = on(kCheckpointPolicy),
      .statistics_as_struct = on(kStatisticsAsStruct),
      .statistics_as_text = !on(kStatisticsAsStruct) || !HasValue(properties, kStatisticsAsText, "false")};
  for (const auto& [name, value] : properties) {
    if (name == kCheckpointInterval) {
      settings.checkpoint_interval = ParseCount(value, 1).value_or(settings.checkpoint_interval);
    } else if (name == kIndexedColumns) {
      settings.indexed_columns = ParseCount(value, -1).value_or(settings.indexed_columns);
    } else if (name == kRemoveRetention) {
      settings.remove_retention_ms = ParseInterval(value);
    } else if (name == kLogRetention) {
      settings.log_retention_ms = ParseInterval(value);
    }
  }
  if (properties.contains(kEnableLogCleanup) && !on(kEnableLogCleanup)) settings.log_retention_ms.reset();
  return settings;
}

StringList FeaturesTurnedOn(const Properties& properties) {
  StringList features;
  for (const Switch& known : kSwitches) {
    if (known.feature != nullptr && HasValue(properties, known.property, known.on))
      features.emplace_back(known.feature);
  }
  return features;
}

int64_t MaxColumnId(const Properties& properties) {
  const auto found = properties.find(kMaxColumnId);
  return found == properties.end() ? 0 : ParseCount(found->second, 0).value_or(0);
}

bool HasValue(const Properties& properties, const char* name, std::string_view value) {
  const auto found = properties.find(name);
  return found != properties.end() && AsciiEqualsCaseInsensitive(found->second, value);
}

Status CheckPropertiesWritable(const Properties& properties) {
  for (const auto& [name, value] : properties) {
    const bool iceberg = name.starts_with(kIcebergPrefix) && !AsciiEqualsCaseInsensitive(value, "false");
    if (iceberg) {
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
