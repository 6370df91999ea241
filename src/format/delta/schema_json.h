// A schema as the metaData action holds it (PROTOCOL.md, "Schema Serialization Format").
#pragma once

#include <arrow/type_fwd.h>

#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "schema/physical.h"
#include "schema/row_rules.h"

namespace lechwe::delta {

// Keys in the metadata of a field.
inline constexpr const char* kPhysicalNameKey = "delta.columnMapping.physicalName";
inline constexpr const char* kColumnIdKey = "delta.columnMapping.id";
inline constexpr const char* kDefaultKey = "CURRENT_DEFAULT";
inline constexpr const char* kGenerationKey = "delta.generationExpression";
inline constexpr const char* kInvariantKey = "delta.invariants";
inline constexpr const char* kTypeChangesKey = "delta.typeChanges";

// A key in the metadata of a column, at any depth, or else one of these types that it has. The rules that were
// understood are left out.
inline constexpr const char* kVoid = "void";
inline constexpr const char* kVariant = "variant";
struct ColumnNote {
  std::string column;
  std::string key;
};

struct ParsedSchema {
  std::shared_ptr<arrow::Schema> schema;  // Of stored types.
  PhysicalSchema physical;
  std::vector<ColumnNote> notes;
  RuleTexts rules;  // Without the checks, which are properties.
};

// A variant is a struct of its two binary parts, and void is Arrow's null.
Result<ParsedSchema> ParseSchema(std::string_view json, ColumnMapping mapping);

// Takes stored types, and for some columns the keys and values of their metadata.
Result<std::string> WriteSchema(const arrow::Schema& schema, const std::map<int, Properties>& metadata = {});

}  // namespace lechwe::delta
