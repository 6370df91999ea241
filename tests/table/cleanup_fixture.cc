#include "table/cleanup_fixture.h"

#include "table/read/scan.h"

namespace lechwe {

Result<Lines> CleanupFixture::RowsAt(const std::string& location, int64_t version) {
  const auto state = Must(TableState::Open(Must(OpenStorage(location))));
  ARROW_ASSIGN_OR_RAISE(const auto snapshot, state->format().LoadVersion(lechwe::Version{version}));
  ARROW_ASSIGN_OR_RAISE(const Tombstones tombstones, state->TombstonesOf(*snapshot));
  for (const auto& run : tombstones) ARROW_RETURN_NOT_OK(run->Get());
  ARROW_ASSIGN_OR_RAISE(const auto scan, ScanRows(state->Adopt(snapshot), {}));
  ARROW_ASSIGN_OR_RAISE(const auto rows, scan->ToTable());
  return Sorted(LinesOf(*rows));
}

}  // namespace lechwe
