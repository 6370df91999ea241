// Which tables Lechwe may read and write (PROTOCOL.md, "Table Features"). It goes by what a table uses, since a
// protocol version or a listed feature often only allows something.
#pragma once

#include "base/error.h"
#include "format/delta/actions.h"
#include "format/delta/schema_json.h"
#include "schema/definition.h"

namespace lechwe::delta {

Protocol NewProtocol(const arrow::Schema& schema);

Status CheckReadable(const Protocol& protocol, const Metadata& metadata);

// The property counts only if the protocol allows it.
Result<ColumnMapping> MappingOf(const Protocol& protocol, const Properties& properties);

Status CheckWritable(const Protocol& protocol, const Properties& properties, const std::vector<ColumnNote>& notes);

}  // namespace lechwe::delta
