// Which tables Lechwe may read and write (PROTOCOL.md, "Table Features"). It goes by what a table uses, since a
// protocol version or a listed feature often only allows something.
#pragma once

#include <string_view>

#include "base/error.h"
#include "format/delta/actions.h"
#include "format/delta/schema_json.h"
#include "schema/definition.h"

namespace lechwe::delta {

inline constexpr const char* kAppendOnlyFeature = "appendOnly";
inline constexpr const char* kChangeFeedFeature = "changeDataFeed";
inline constexpr const char* kColumnMappingFeature = "columnMapping";
inline constexpr const char* kCommitTimeFeature = "inCommitTimestamp";
inline constexpr const char* kGeneratedFeature = "generatedColumns";
inline constexpr const char* kRowTrackingFeature = "rowTracking";
inline constexpr const char* kTypeWideningFeature = "typeWidening";
inline constexpr const char* kV2CheckpointFeature = "v2Checkpoint";
inline constexpr const char* kVectorsFeature = "deletionVectors";

// By its list of features, or by its version if it is too old for a list.
bool Supports(const Protocol& protocol, std::string_view feature);

// Those that a table with these properties and columns needs.
StringList FeaturesUsed(const Properties& properties, const ParsedSchema& schema);

// The lowest protocol that supports these too.
Protocol WithFeatures(Protocol protocol, StringList features);

Status CheckReadable(const Protocol& protocol, const Metadata& metadata);

// The property counts only if the protocol allows it.
Result<ColumnMapping> MappingOf(const Protocol& protocol, const Properties& properties);

Status CheckWritable(const Protocol& protocol, const Properties& properties, const ParsedSchema& schema);

}  // namespace lechwe::delta
