// The command line's grammar and help. Only this file and option_kinds.h know CLI11.
#include <CLI/CLI.hpp>
#include <exception>
#include <functional>
#include <limits>
#include <string>
#include <vector>

#include "base/limits.h"
#include "cli/commands.h"
#include "cli/option_kinds.h"
#include "cli/terminal.h"
#include "lechwe/table.h"

namespace lechwe::cli {
namespace {

enum ExitCode : uint8_t { kSuccess, kFailure, kWrongUsage };

constexpr int64_t kMinMemoryMb = 16;
constexpr int64_t kMaxMemoryMb = 1 << 30;
constexpr int64_t kDemoRows = 5'000'000;
constexpr int64_t kMinDemoRows = 10;
constexpr int64_t kMaxDemoRows = 2'000'000'000;

class CommandLine {
 public:
  CommandLine() {
    app_.set_version_flag("--version", "lechwe " LECHWE_VERSION);
    app_.require_subcommand(0, 1);
    app_.get_formatter()->enable_footer_formatting(false);
    app_.get_formatter()->column_width(34);
    app_.footer(
        "Examples:\n"
        "  lechwe demo\n"
        "  lechwe upsert lake/orders orders.csv --key id --order-by updated_at\n"
        "  lechwe get lake/orders 42\n"
        "  lechwe scan lake/orders --where 'amount > 100' -o large.parquet\n\n"
        "'lechwe COMMAND --help' gives a command's options. Exit codes: 0 success, 1 failure, 2 wrong usage.");
    AddMemory(app_);
    AddCreate();
    AddWrite("upsert", WriteKind::kUpsert, "Insert new keys and update the others",
             "  lechwe upsert lake/orders orders.parquet --key id --order-by updated_at\n"
             "  lechwe upsert lake/orders changes.jsonl --op-column op --writer nightly --batch 17\n"
             "  echo '{\"id\": 42, \"status\": \"paid\"}' | lechwe upsert lake/orders -");
    AddWrite("insert", WriteKind::kInsert, "Add rows; fail if a key exists",
             "  lechwe insert lake/orders january.csv february.csv.gz --key id");
    AddWrite("update", WriteKind::kUpdate, "Change rows; fail if a key is missing",
             "  lechwe update lake/orders prices.csv");
    AddWrite("delete", WriteKind::kDelete, "Delete the keys that files list",
             "  printf 'id\\n42\\n' | lechwe delete lake/orders -");
    AddGet();
    AddScan();
    AddInfo();
    AddAlter();
    AddFlush();
    AddCompact();
    AddCheck();
    AddBackup();
    AddDemo();
    for (CLI::App* command : app_.get_subcommands({})) {
      AddMemory(*command);
      for (CLI::Option* option : command->get_options()) {
        option->transform(Unshield);
        if (!option->get_needs().empty() || !option->get_excludes().empty()) {
          option->option_text(option->get_expected_min() == 0 ? " " : option->get_type_name());  // Keeps help short.
        }
      }
    }
  }

  ExitCode Run(const std::vector<std::string>& words) {
    try {
      if (!words.empty() && !words[0].starts_with('-') && app_.get_subcommand_no_throw(words[0]) == nullptr) {
        throw CLI::ValidationError("there is no command '" + words[0] + "'");
      }
      app_.parse(Shield(words));
      if (!action_) throw CLI::RequiredError("a command");
    } catch (const CLI::CallForHelp&) {
      return Finish(Print(app_.help()));
    } catch (const CLI::CallForVersion& version) {
      return Finish(Print(std::string(version.what()) + "\n"));
    } catch (const CLI::ParseError& error) {
      const auto chosen = app_.get_subcommands();
      PrintError(std::string(error.what()) + "\nSee 'lechwe " + (chosen.empty() ? "" : chosen[0]->get_name() + " ") +
                 "--help'.");
      return kWrongUsage;
    }
    return Finish(action_());
  }

 private:
  static ExitCode Finish(const Status& status) {
    if (status.ok() || (PipeClosed() && !Is(status, ErrorKind::kCorrupt))) return kSuccess;
    PrintError(status.message());
    return kFailure;
  }

  static void AddMemory(CLI::App& command) {
    AddNumber(command, "--memory", "The memory budget; 1024 by default", kMinMemoryMb, kMaxMemoryMb,
              [](int64_t megabytes) { SetMemoryBudget(megabytes << 20); })
        ->type_name("MB");
  }

  CLI::App& AddCommand(const std::string& name, const std::string& summary, const std::string& examples,
                       const std::function<Status()>& action) {
    CLI::App& command = *app_.add_subcommand(name, summary);
    command.footer("Examples:\n" + examples);
    command.callback([this, action] { action_ = action; });
    if (name != "demo") AddText(command, "TABLE", arguments_.table, "", "The table's folder")->required();
    return command;
  }

  void AddJsonReport(CLI::App& command) { command.add_flag("--json", arguments_.json, "Print the report as JSON"); }

  void AddInputFormat(CLI::App& command) {
    AddChoice<FileFormat>(command, "--input-format", "By default the extension tells, or else the first bytes",
                          {{"csv", FileFormat::kCsv},
                           {"jsonl", FileFormat::kJsonLines},
                           {"parquet", FileFormat::kParquet},
                           {"arrow", FileFormat::kArrow}},
                          arguments_.input_format);
  }

  // Gives --key.
  CLI::Option* AddNewTable(CLI::App& command, const std::string& key_help) {
    NewTable& table = arguments_.new_table;
    auto* key = AddColumns(command, "--key", table.options.key, key_help);
    auto* schema = AddText(command, "--schema", table.schema, "SQL", "Such as 'id bigint, name string not null'");
    schema->needs(key);
    AddText(command, "--like", table.like, "FILE", "Take the columns from this file")->excludes(schema)->needs(key);
    AddText(command, "--order-by", table.options.order_by, "COL", "Of two writes to a key, the greater value here wins")
        ->needs(key);
    CreateOptions& options = table.options;
    AddColumns(command, "--partition-by", options.partition_by, "A folder for each value of these columns")->needs(key);
    AddNumber(command, "--buckets", "Spread the rows over this many tablets, by a hash of the key", 1, kMaxBuckets,
              [&options](int64_t count) { options.buckets = count; })
        ->needs(key);
    AddColumns(command, "--bucket-by", options.bucket_by, "The key columns to hash; all by default")->needs(key);
    AddRanges(command, "--range", options.ranges, "A tablet for the keys from FROM and below TO; '' is open")
        ->needs(key);
    AddText(command, "--range-by", options.range_by, "COL", "The key column of the ranges; the first by default")
        ->needs(key);
    AddSettings(command, options.properties)->needs(key);
    AddFixed(command, "--format", "delta", "The table format: Delta Lake");
    AddFixed(command, "--mode", "mor", "How rows change: merge-on-read");
    return key;
  }

  void AddOutput(CLI::App& command) {
    Destination& output = arguments_.output;
    auto* format = AddChoice<OutputFormat>(
        command, "--output", "By default a table on a terminal, and CSV in a pipe",
        {{"csv", OutputFormat::kCsv}, {"jsonl", OutputFormat::kJsonLines}, {"table", OutputFormat::kTable}},
        output.format);
    command
        .add_flag_callback(
            "--json", [&output] { output.format = OutputFormat::kJsonLines; }, "The same as --output jsonl")
        ->excludes(format);
    // CLI11 runs these in the order in which they were added, so the format is known by now.
    const auto to_file = [&output](const std::string& path) {
      if (path == "-") return;
      output.path = path;
      const std::optional<OutputFormat> named = OutputFormatOfName(path);
      if (named && output.format && named != output.format) {
        throw CLI::ValidationError("-o", "the extension of '" + path + "' disagrees with --output");
      }
      if (named) output.format = named;
      if (!output.format) {
        throw CLI::ValidationError("-o", "end the name in .csv, .tsv, .jsonl, .parquet or .arrow, or add --output");
      }
    };
    command.add_option_function<std::string>("-o", to_file, "Write a .csv, .tsv, .jsonl, .parquet or .arrow file")
        ->check(NotEmpty)
        ->type_name("FILE");
  }

  void AddCreate() {
    CLI::App& command = AddCommand(
        "create", "Make an empty table",
        "  lechwe create lake/orders --schema 'id bigint, ts timestamptz, amount "
        "decimal(10,2)' --key id --order-by ts\n"
        "  lechwe create lake/items --like items.parquet --key order_id,line --partition-by region\n"
        "  lechwe create lake/events --like events.csv --key day,id --range '' 2025-01-01 --range 2025-01-01 ''",
        [this] { return Create(arguments_); });
    AddNewTable(command, "The primary key")->required();
    AddInputFormat(command);
    AddJsonReport(command);
    command.parse_complete_callback([this] {
      if (arguments_.new_table.schema.empty() && arguments_.new_table.like.empty()) {
        throw CLI::RequiredError("--schema or --like");
      }
    });
  }

  void AddWrite(const std::string& name, WriteKind kind, const std::string& summary, const std::string& examples) {
    CLI::App& command = AddCommand(name, summary, examples, [this, kind] { return Write(kind, arguments_); });
    command.add_option("FILE", arguments_.files, "Parquet, CSV, JSON Lines or Arrow; - is standard input")
        ->required()
        ->type_name("");
    if (kind == WriteKind::kUpsert || kind == WriteKind::kInsert) {
      AddNewTable(command, "Create the table with this primary key, if it is missing");
    }
    WriteOptions& write = arguments_.write;
    if (kind != WriteKind::kDelete) {
      command.add_flag("--replace", write.replace, "Make absent columns NULL instead of keeping them");
      AddText(command, "--op-column", write.op_column, "COL", "In this column, d or delete marks a delete");
    }
    auto* writer = AddText(command, "--writer", writer_, "ID", "With --batch, makes the write safe to send twice");
    auto* batch = AddNumber(
        command, "--batch", "Skipped unless above the writer's last one", 0, std::numeric_limits<int64_t>::max(),
        [this, &write](int64_t number) { write.mark = WriterMark{.writer = writer_, .batch = number}; });
    writer->needs(batch);
    batch->needs(writer);
    AddInputFormat(command);
    AddJsonReport(command);
  }

  void AddGet() {
    CLI::App& command = AddCommand("get", "Print the row of a key; exit 1 if there is none",
                                   "  lechwe get lake/orders 42\n"
                                   "  lechwe get lake/stock eu -7 --output jsonl\n"
                                   "  lechwe get lake/flags -- --verbose",
                                   [this] { return Get(arguments_); });
    command.add_option("VALUE", arguments_.key, "One for each key column")->required()->type_name("");
    AddOutput(command);
  }

  void AddScan() {
    CLI::App& command =
        AddCommand("scan", "Print or export rows",
                   "  lechwe scan lake/orders --columns id,amount --where \"status = 'paid'\" --limit 10\n"
                   "  lechwe scan lake/stock --from-key eu --from-key 100 --to-key eu --to-key 200\n"
                   "  lechwe scan lake/orders -o orders.parquet",
                   [this] { return Scan(arguments_); });
    ScanOptions& scan = arguments_.scan;
    AddColumns(command, "--columns", scan.columns, "All by default");
    AddText(command, "--where", scan.where, "SQL", "A condition, in DuckDB's SQL");
    AddNumber(command, "--limit", "At most this many rows", 0, std::numeric_limits<int64_t>::max(),
              [&scan](int64_t rows) { scan.limit = rows; });
    AddRepeated(command, "--from-key", arguments_.from_key, "VALUE",
                "Go in key order, from this key; repeat it for each key column");
    AddRepeated(command, "--to-key", arguments_.to_key, "VALUE", "Go in key order, up to but without this key");
    AddOutput(command);
  }

  void AddInfo() {
    AddJsonReport(AddCommand("info", "Describe a table", "  lechwe info lake/orders --json",
                             [this] { return Info(arguments_); }));
  }

  void AddAlter() {
    CLI::App& command =
        AddCommand("alter", "Change a table's properties and ranges",
                   "  lechwe alter lake/orders --set lechwe.tombstoneRetention=7d\n"
                   "  lechwe alter lake/events --drop-range '' 2025-01-01 --add-range 2026-01-01 2027-01-01",
                   [this] { return Alter(arguments_); });
    Alteration& change = arguments_.alteration;
    AddSettings(command, change.set);
    AddRepeated(command, "--unset", change.unset, "NAME", "Remove a table property");
    AddRanges(command, "--add-range", change.add_ranges, "Take the keys from FROM and below TO; '' is open");
    AddRanges(command, "--drop-range", change.drop_ranges, "Drop a range, and delete its rows");
    AddJsonReport(command);
    command.parse_complete_callback([&change] {
      if (change.set.empty() && change.unset.empty() && change.add_ranges.empty() && change.drop_ranges.empty()) {
        throw CLI::RequiredError("--set, --unset, --add-range or --drop-range");
      }
    });
  }

  void AddFlush() {
    AddJsonReport(AddCommand("flush", "Commit the rows in the write-ahead log, so that other engines see them",
                             "  lechwe flush lake/orders", [this] { return Flush(arguments_); }));
  }

  void AddCompact() {
    CLI::App& command =
        AddCommand("compact", "Merge small files and drop dead rows, while writers go on",
                   "  lechwe compact lake/orders\n  lechwe compact lake/orders --cluster-by customer,day --z-order",
                   [this] { return Compact(arguments_); });
    command.add_flag("--purge-tombstones", arguments_.compact.purge_tombstones,
                     "Forget every delete: an older event can then bring its row back");
    auto* cluster_by = AddColumns(command, "--cluster-by", arguments_.compact.cluster_by,
                                  "Order the rows by these columns, so that filters on them skip files");
    command.add_flag("--z-order", arguments_.compact.z_order, "Interleave them, to serve a filter on any one")
        ->needs(cluster_by);
    AddJsonReport(command);
  }

  void AddCheck() {
    CLI::App& command = AddCommand("check", "Verify a table's files, index and keys; exit 1 if a problem remains",
                                   "  lechwe check lake/orders\n  lechwe check lake/orders --repair --json",
                                   [this] { return Check(arguments_); });
    command.add_flag("--repair", arguments_.check.repair, "Rebuild what can be rebuilt");
    AddJsonReport(command);
  }

  void AddBackup() {
    CLI::App& command = AddCommand("backup", "Copy a table, with every write so far, while writers go on",
                                   "  lechwe backup lake/orders backups/orders", [this] { return Backup(arguments_); });
    AddText(command, "TARGET", arguments_.target, "", "A folder that is empty or does not exist")->required();
    AddJsonReport(command);
  }

  void AddDemo() {
    CLI::App& command = AddCommand("demo", "Load, change and read back generated orders, with timings",
                                   "  lechwe demo\n  lechwe demo lake/orders --rows 10000000",
                                   [this] { return Demo(arguments_.table, demo_rows_); });
    AddText(command, "FOLDER", arguments_.table, "", "Keep the table here, instead of in a temporary folder");
    AddNumber(command, "--rows", "5000000 by default", kMinDemoRows, kMaxDemoRows,
              [this](int64_t rows) { demo_rows_ = rows; });
  }

  CLI::App app_{"Keeps a table up to date by primary key, in files that are a plain Delta Lake table.", "lechwe"};
  Arguments arguments_;
  std::string writer_;
  int64_t demo_rows_ = kDemoRows;
  std::function<Status()> action_;
};

}  // namespace
}  // namespace lechwe::cli

int main(int argc, char** argv) try {
  lechwe::cli::ReportOutputFailures();
  return lechwe::cli::CommandLine().Run({argv + 1, argv + argc});
} catch (const std::exception& error) {
  lechwe::cli::PrintError(error.what());
  return lechwe::cli::kFailure;
}
