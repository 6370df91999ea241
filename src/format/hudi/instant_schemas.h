// The Avro schemas of what Lechwe writes on the timeline. Hudi resolves them against its own by the names of records
// and fields, so each has only the fields that Lechwe fills and those that have no default there.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>

#include "format/hudi/instant_content.h"

namespace lechwe::hudi {

struct InstantSchemas {
  std::string commit;
  std::string replace_commit;
  std::string replace_request;
  std::string compaction_plan;
  std::string clean_plan;
  std::string clean;
  std::string savepoint;
  std::string archived_entry;
};

const InstantSchemas& Schemas();

// A value of the first schema, or of the second if it `replaces`.
nlohmann::json CommitToJson(const CommitMetadata& commit, bool replaces);

// The record in a container file. Damage is ErrorKind::kCorrupt.
Result<nlohmann::json> ReadAvroRecord(std::string_view file);

}  // namespace lechwe::hudi
