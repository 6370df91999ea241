#include <fmt/format.h>

#include "cli/commands.h"
#include "cli/report.h"
#include "lechwe/table.h"

namespace lechwe::cli {

Status Adopt(const Arguments& arguments) {
  const Stopwatch watch;
  const AdoptOptions& options = arguments.adopt;
  ARROW_ASSIGN_OR_RAISE(const AdoptReport report, Table::Adopt(arguments.table, options));
  std::string text;
  for (const std::string& change : report.changes) text += Printable(change) + "\n";
  for (const std::string& example : report.examples) text += "duplicate: " + Printable(example) + "\n";
  text +=
      fmt::format("{}: files {}, rows {}, duplicate keys {}", options.dry_run ? "dry run, nothing changed" : "adopted",
                  report.files, report.rows, report.duplicate_keys);
  if (report.duplicate_rows > 0) {
    text += fmt::format(" with {} extra rows{}", report.duplicate_rows,
                        options.remove_duplicates ? "" : ", which --remove-duplicates removes");
  }
  return PrintReport(
      arguments, watch, text,
      fmt::format(
          R"("dry_run":{},"changes":[{}],"files":{},"rows":{},"duplicate_keys":{},"duplicate_rows":{},"examples":[{}],)",
          options.dry_run, Join(report.changes, JsonString), report.files, report.rows, report.duplicate_keys,
          report.duplicate_rows, Join(report.examples, JsonString)),
      report.version);
}

}  // namespace lechwe::cli
