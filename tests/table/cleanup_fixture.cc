#include "table/cleanup_fixture.h"

#include <regex>

#include "format/hudi/record.h"
#include "table/read/scan.h"

namespace lechwe {

void CleanupFixture::Age(std::chrono::milliseconds by) {
  table_.reset();
  static const std::regex kTime(R"re("(timestamp|createdTime|lastUpdated)":(\d+))re");
  for (const std::string& path : Files()) {
    const auto modified = std::filesystem::last_write_time(path);
    if (path.ends_with(".json")) {
      std::string rest = Contents(path);
      std::ofstream out(path);
      for (std::smatch time; std::regex_search(rest, time, kTime); rest = time.suffix())
        out << time.prefix() << '"' << time[1] << "\":" << std::stoll(time[2]) - by.count();
      out << rest;
    } else if (const auto version = hudi::VersionOfRecord(std::filesystem::path(path).filename().string())) {
      hudi::Record record = *Must(hudi::ReadRecord(*storage_, *version));
      record.millis -= by.count();
      record.state.vacuumed_millis -= by.count();
      std::ofstream(path, std::ios::binary) << hudi::EncodeRecord(record);
    }
    std::filesystem::last_write_time(path, modified - by);
  }
  Reopen();
}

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
