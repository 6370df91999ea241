// A table's columns as its format stores them. Data files, statistics and caches go by these, and users never see them.
#pragma once

#include <arrow/type_fwd.h>

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "schema/definition.h"

namespace lechwe {

// In the metadata of a physical field: its Parquet field id, and a mark on the `value` field of a variant.
inline constexpr const char* kFieldIdKey = "PARQUET:field_id";
inline constexpr const char* kVariantKey = "lechwe.variant";
// Also a random id, if it was added without a mapping. That tells it from any earlier field of its name.
inline constexpr const char* kBirthKey = "lechwe.birth";

// With a mapping, a field has a physical name and an id that outlast a rename, and that no other field ever gets.
enum class ColumnMapping : uint8_t { kNone, kByName, kById };

struct PhysicalSchema {
  // The table's fields, nested ones too, in the same order but under the names that data files give them.
  std::shared_ptr<arrow::Schema> schema;
  ColumnMapping mapping = ColumnMapping::kNone;
  std::string text;  // In the format's own notation, with all that the schema above leaves out.
  // By column: an SQL expression for the value of a new row that is given none.
  std::map<int, std::string> defaults;
  // By column, for text that the format cannot always spell in a key or a path. Gives the cause, or nothing.
  std::map<int, std::function<std::string(std::string_view)>> vetoes;
};

inline const arrow::Schema& FileSchema(const TableDefinition& table) {
  return table.physical ? *table.physical->schema : *table.schema;
}

// A nested type of the same kind, with other fields. Those of a map are one: the struct of its entries.
std::shared_ptr<arrow::DataType> WithFields(const arrow::DataType& type, arrow::FieldVector fields);

// For rows from a version that may lack any field of a struct: none of those is NOT NULL.
TableDefinition WithOptionalFields(const TableDefinition& table);

// What a change data file holds: the table's columns, which may all be NULL as their fields may, and then this one, of
// strings. WriteSegment takes the result.
inline constexpr const char* kChangeTypeColumn = "_change_type";
TableDefinition WithChangeType(const TableDefinition& table);

}  // namespace lechwe
