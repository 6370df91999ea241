#include "layout.h"

#include <arrow/type.h>

#include "point_read.h"
#include "schema/definition.h"

namespace lechwe::python {

std::vector<TabletRange> ReadRanges(const nb::list& ranges, const arrow::Field& column) {
  const auto bound = [&](const nb::object& value) { return value.is_none() ? Value() : KeyValue(value, column); };
  std::vector<TabletRange> read;
  for (const nb::handle pair : ranges) read.push_back({bound(pair[0]), bound(pair[1])});
  return read;
}

nb::list MakeRanges(const TableInfo& info) {
  nb::list ranges;
  if (info.ranges.empty()) return ranges;
  const auto column = info.schema->field(OrRaise(FindColumn(*info.schema, info.range_by)));
  for (const auto& [from, to] : info.ranges) {
    ranges.append(nb::make_tuple(ObjectOf(from, *column), ObjectOf(to, *column)));
  }
  return ranges;
}

}  // namespace lechwe::python
