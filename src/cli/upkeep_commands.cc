#include <fmt/format.h>

#include <algorithm>

#include "cli/cell_text.h"
#include "cli/commands.h"
#include "cli/terminal.h"
#include "cli/values.h"
#include "lechwe/table.h"

namespace lechwe::cli {
namespace {

Result<CompactReport> CompactWithProgress(Table& table, CompactOptions options) {
  ProgressBar bar;
  options.on_progress = [&](int64_t copied, int64_t total) {
    return bar.Show("copying", static_cast<double>(copied) / static_cast<double>(std::max<int64_t>(total, 1)), copied);
  };
  return table.Compact(options);
}

std::string AsJson(const CompactReport& report, double seconds) {
  return fmt::format(R"({{"files_removed":{},"files_added":{},"rows_copied":{},"dead_rows_dropped":{},)"
                     R"("bytes_written":{},"version":{},"seconds":{:.6f}}})"
                     "\n",
                     report.files_removed, report.files_added, report.rows_copied, report.dead_rows_dropped,
                     report.bytes_written, report.version, seconds);
}

std::string AsText(const CompactReport& report, double seconds) {
  const std::string work =
      report.files_removed == 0
          ? "no file needs rewriting"
          : fmt::format("files {} -> {} ({:.1f} MB), rows copied {}, dead rows dropped {}", report.files_removed,
                        report.files_added, static_cast<double>(report.bytes_written) / 1e6, report.rows_copied,
                        report.dead_rows_dropped);
  return fmt::format("{}; version {}, {}\n", work, report.version, DescribeSeconds(seconds));
}

int64_t ProblemsLeft(const CheckReport& report) {
  return std::ranges::count(report.problems, false, &CheckReport::Problem::repaired);
}

std::string AsJson(const CheckReport& report, double seconds) {
  std::string problems;
  for (const auto& problem : report.problems) {
    problems += fmt::format(R"({}{{"message":{},"repaired":{}}})", problems.empty() ? "" : ",",
                            JsonString(problem.message), problem.repaired);
  }
  return fmt::format(R"({{"ok":{},"version":{},"files":{},"rows":{},"problems":[{}],"seconds":{:.6f}}})"
                     "\n",
                     ProblemsLeft(report) == 0, report.version, report.files, report.rows, problems, seconds);
}

std::string AsText(const CheckReport& report, double seconds) {
  std::string text;
  for (const auto& problem : report.problems) {
    text += fmt::format("{}: {}\n", problem.repaired ? "repaired" : "problem", Printable(problem.message));
  }
  return fmt::format("{}{}: files {}, rows {}; version {}, {}\n", text, ProblemsLeft(report) == 0 ? "sound" : "damaged",
                     report.files, report.rows, report.version, DescribeSeconds(seconds));
}

std::string AsJson(const BackupReport& report, double seconds) {
  return fmt::format(R"({{"version":{},"files":{},"bytes":{},"seconds":{:.6f}}})"
                     "\n",
                     report.version, report.files, report.bytes, seconds);
}

std::string AsText(const BackupReport& report, double seconds) {
  return fmt::format("copied: files {} ({:.1f} MB); version {}, {}\n", report.files,
                     static_cast<double>(report.bytes) / 1e6, report.version, DescribeSeconds(seconds));
}

template <typename Report>
Status PrintReport(const Report& report, const Arguments& arguments, const Stopwatch& watch) {
  return Print(arguments.json ? AsJson(report, watch.seconds()) : AsText(report, watch.seconds()));
}

Status PrintVersion(std::string_view done, int64_t version, const Arguments& arguments, const Stopwatch& watch) {
  if (!arguments.json)
    return Print(fmt::format("{}; version {}, {}\n", done, version, DescribeSeconds(watch.seconds())));
  return Print(fmt::format(R"({{"version":{},"seconds":{:.6f}}})", version, watch.seconds()) + "\n");
}

}  // namespace

Status Alter(const Arguments& arguments) {
  const Stopwatch watch;
  ARROW_ASSIGN_OR_RAISE(const auto table, Table::Open(arguments.table));
  ARROW_ASSIGN_OR_RAISE(const TableInfo info, table->Info());
  Alteration change = arguments.alteration;
  ARROW_RETURN_NOT_OK(UnescapeBounds(*info.schema, info.range_by, change.add_ranges));
  ARROW_RETURN_NOT_OK(UnescapeBounds(*info.schema, info.range_by, change.drop_ranges));
  ARROW_ASSIGN_OR_RAISE(const int64_t version, table->Alter(change));
  return PrintVersion("altered", version, arguments, watch);
}

Status Flush(const Arguments& arguments) {
  const Stopwatch watch;
  ARROW_ASSIGN_OR_RAISE(const auto table, Table::Open(arguments.table));
  ARROW_ASSIGN_OR_RAISE(const int64_t version, table->Flush());
  return PrintVersion("flushed", version, arguments, watch);
}

Status Compact(const Arguments& arguments) {
  CatchInterrupts();
  const Stopwatch watch;
  ARROW_ASSIGN_OR_RAISE(const auto table, Table::Open(arguments.table));
  const Result<CompactReport> report = CompactWithProgress(*table, arguments.compact);
  if (Is(report.status(), ErrorKind::kCancelled)) return Error(ErrorKind::kCancelled, "interrupted; no row changed");
  ARROW_RETURN_NOT_OK(report.status());
  return PrintReport(*report, arguments, watch);
}

// Ctrl-C simply kills it: a repair replaces each file whole, so there is nothing to clean up.
Status Check(const Arguments& arguments) {
  const Stopwatch watch;
  ARROW_ASSIGN_OR_RAISE(const auto table, Table::Open(arguments.table));
  ARROW_ASSIGN_OR_RAISE(const CheckReport report, table->Check(arguments.check));
  Status printed = PrintReport(report, arguments, watch);
  const int64_t left = ProblemsLeft(report);
  if (left == 0) return printed;
  return Corrupt("{} has {} problem{}{}", arguments.table, left, left == 1 ? "" : "s",
                 arguments.check.repair ? " that cannot be repaired" : "; --repair rebuilds what can be rebuilt");
}

// Ctrl-C simply kills it: a part of a copy does not open as a table.
Status Backup(const Arguments& arguments) {
  const Stopwatch watch;
  ARROW_ASSIGN_OR_RAISE(const auto table, Table::Open(arguments.table));
  ARROW_ASSIGN_OR_RAISE(const BackupReport report, table->Backup(arguments.target));
  return PrintReport(report, arguments, watch);
}

}  // namespace lechwe::cli
