// What the mapping of schemas and the codecs of rows agree on. Private to this folder.
#pragma once

#include <cstdint>

#include "avro/schema.h"

namespace lechwe::avro {

// A type without the union that lets it be NULL.
struct Optional {
  const Schema* value = nullptr;  // Null for a union of several other types, which has no stored type.
  int branches = 0;               // Zero if there is no union.
  int null_branch = -1;
};
Optional Unwrap(const Schema& schema);

// Of a long that is a timestamp: how many microseconds its unit has. Otherwise zero.
int64_t MicrosecondsPerUnit(const Schema& schema);

}  // namespace lechwe::avro
