// lechwe._native. python/lechwe/_native.pyi gives its types, and the modules beside that make the public API of it.
//
// The engine is never called with the GIL held: it may wait for a writer, and a writer may wait for the GIL.
#include <arrow/record_batch.h>
#include <arrow/table.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "capsules.h"
#include "cell.h"
#include "expr/schema_text.h"
#include "layout.h"
#include "lechwe/table.h"
#include "point_read.h"
#include "point_write.h"
#include "schema/definition.h"
#include "schema/types.h"
#include "source.h"

namespace lechwe::python {
namespace {

using Names = std::vector<std::string>;
using Reader = std::shared_ptr<arrow::RecordBatchReader>;

// Rows in memory, which can be read any number of times.
struct Batches {
  Reader Open() const { return std::make_shared<arrow::TableBatchReader>(table); }

  std::shared_ptr<arrow::Table> table;
};

// Rows that can be read once, by one thread.
class Cursor {
 public:
  explicit Cursor(Reader reader) : reader_(std::move(reader)), schema_(reader_->schema()) {}

  const arrow::Schema& schema() const { return *schema_; }

  Reader Take() {
    if (!reader_) Raise(InvalidInput("these rows have been read already"));
    return std::move(reader_);
  }

  std::optional<Batches> ReadBatch() {
    Reader reader = Take();
    const auto batch = OrRaise(WithoutGil([&] { return reader->Next(); }));
    if (!batch) return std::nullopt;
    reader_ = std::move(reader);
    return Batches{OrRaise(arrow::Table::FromRecordBatches(schema_, {batch}))};
  }

  Batches ReadAll() {
    Reader taken = Take();
    Interruption interruption;
    return {interruption.Finish(WithoutGil([&]() -> Result<std::shared_ptr<arrow::Table>> {
      const Reader reader = std::move(taken);
      arrow::RecordBatchVector batches;
      while (interruption.KeepGoing()) {
        ARROW_ASSIGN_OR_RAISE(auto batch, reader->Next());
        if (!batch) break;
        batches.push_back(std::move(batch));
      }
      return arrow::Table::FromRecordBatches(schema_, batches);
    }))};
  }

 private:
  Reader reader_;
  std::shared_ptr<arrow::Schema> schema_;
};

std::string PathOf(const nb::bytes& location) {
  std::string path(location.c_str(), location.size());
  if (path.find('\0') != std::string::npos) Raise(InvalidInput("a location cannot hold a NUL character"));
  return path;
}

nb::object TextWithPaths(const std::string& text) {
  return Own(PyUnicode_DecodeFSDefaultAndSize(text.data(), std::ssize(text)));
}

// Destroying a table waits for its compaction, and whichever call or collection drops the last pointer does that.
std::shared_ptr<Table> DestroyedWithoutGil(std::shared_ptr<Table> table) {
  Table* const address = table.get();
  return {address, [table = std::move(table)](Table*) mutable {
            std::optional<GilReleased> released;
            if (PyGILState_Check() != 0) released.emplace();
            table.reset();
          }};
}

WriteOptions OptionsOf(bool replace, std::optional<std::string> writer, int64_t batch, bool commit,
                       Interruption& interruption) {
  WriteOptions options{.replace = replace, .commit = commit};
  if (writer) options.mark = WriterMark{.writer = *std::move(writer), .batch = batch};
  options.on_progress = [&interruption](const WriteProgress&) { return interruption.KeepGoing(); };
  return options;
}

nb::tuple TupleOf(const WriteReport& report) {
  return nb::make_tuple(report.inserted, report.updated, report.deleted, report.stale, report.missing,
                        report.already_applied, report.version);
}

// The GIL guards the members. A call works on its own copy of each pointer, since another thread may close the table.
class Handle {
 public:
  explicit Handle(const nb::bytes& location) {
    table_ = DestroyedWithoutGil(OrRaise(WithoutGil([path = PathOf(location)] { return Table::Open(path); })));
  }

  Handle(const nb::bytes& location, nb::handle schema, Names key, std::string order_by, Properties properties,
         Names partition_by, int64_t buckets, Names bucket_by, std::string range_by,
         const std::optional<nb::list>& ranges) {
    std::shared_ptr<arrow::Schema> columns;
    if (nb::isinstance<nb::str>(schema)) {
      columns = OrRaise(WithoutGil([text = nb::cast<std::string>(schema)] { return ParseSchema(text); }));
    } else {
      columns = OrRaise(ImportSchema(schema));
    }
    CreateOptions options{.key = std::move(key),
                          .order_by = std::move(order_by),
                          .properties = std::move(properties),
                          .partition_by = std::move(partition_by),
                          .buckets = buckets,
                          .bucket_by = std::move(bucket_by),
                          .range_by = std::move(range_by)};
    if (ranges) {
      // An object becomes a bound by the stored type of its column.
      const auto table = OrRaise(DefineNewTable(*columns, options));
      const arrow::Field& column = *table->schema->field(table->tablets.range_by.value_or(table->key.front()));
      options.range_by = column.name();
      options.ranges = ReadRanges(*ranges, column);
    }
    table_ = DestroyedWithoutGil(
        OrRaise(WithoutGil([&, path = PathOf(location)] { return Table::Create(path, columns, options); })));
  }

  void Close() { table_.reset(); }

  nb::object Get(nb::handle key) {
    const auto table = Opened();
    const arrow::FieldVector& columns = KeyColumns();
    Value single;
    std::vector<Value> several;
    std::span<const Value> values(&single, 1);
    if (columns.size() == 1 && !PyTuple_Check(key.ptr())) {
      single = KeyValue(key, *columns[0]);
    } else {
      several = KeyValues(key, /*whole=*/true);
      values = several;
    }
    const auto row = OrRaise(WithoutGil([&] { return table->Get(values); }));
    if (!row) return nb::none();
    auto maker = row_maker_;
    if (!maker || !maker->Serves(*row)) row_maker_ = maker = std::make_shared<RowMaker>(row->schema);
    return maker->Make(*row);
  }

  Batches GetMany(nb::handle items, bool resident) {
    const auto table = Opened();
    Interruption interruption;
    auto source = SourceOf(items, resident, KeyColumns(), interruption);
    return {interruption.Finish(WithoutGil([&] { return table->GetMany(std::move(source)); }))};
  }

  nb::tuple Write(WriteKind kind, nb::handle items, bool resident, bool replace, std::string op_column,
                  std::optional<std::string> writer, int64_t batch, bool commit) {
    const auto table = Opened();
    Interruption interruption;
    arrow::FieldVector fields = Schema()->fields();
    if (!op_column.empty()) fields.push_back(arrow::field(op_column, arrow::utf8()));
    auto source = SourceOf(items, resident, std::move(fields), interruption);
    WriteOptions options = OptionsOf(replace, std::move(writer), batch, commit, interruption);
    options.op_column = std::move(op_column);
    return TupleOf(interruption.Finish(WithoutGil([&] { return table->Write(kind, std::move(source), options); })));
  }

  // None, with nothing written, if the dict must take the way of Write.
  nb::object WriteRow(WriteKind kind, const nb::dict& dict, bool replace, std::optional<std::string> writer,
                      int64_t batch) {
    const auto table = Opened();
    auto reader = row_reader_;
    // This call waits for no writer, so the GIL can be kept.
    if (auto schema = table->schema(); !reader || !reader->Serves(schema))
      row_reader_ = reader = std::make_shared<RowReader>(std::move(schema));
    const std::optional<Row> row = reader->Read(dict);
    if (!row) return nb::none();
    Interruption interruption;
    const WriteOptions options = OptionsOf(replace, std::move(writer), batch, false, interruption);
    Result<WriteReport> report = WithoutGil([&] { return table->Write(kind, *row, options); });
    if (Is(report.status(), ErrorKind::kInvalidInput)) return nb::none();  // To be judged as any other input is.
    return TupleOf(interruption.Finish(std::move(report)));
  }

  Cursor Scan(std::vector<std::string> columns, std::string where, std::optional<int64_t> limit, nb::handle from,
              nb::handle to) {
    const auto table = Opened();
    ScanOptions options{.columns = std::move(columns), .where = std::move(where), .limit = limit};
    if (!from.is_none() || !to.is_none()) {
      const auto bound = [&](nb::handle key) { return key.is_none() ? std::vector<Value>() : KeyValues(key, false); };
      options.keys = KeyRange{.from = bound(from), .to = bound(to)};
    }
    return Cursor(OrRaise(WithoutGil([&] { return table->Scan(options); })));
  }

  int64_t Flush() const {
    return OrRaise(WithoutGil([table = Opened()] { return table->Flush(); }));
  }

  int64_t Alter(Properties set, Names unset, const nb::list& add_ranges, const nb::list& drop_ranges) {
    const TableInfo info = Info();
    Alteration change{.set = std::move(set), .unset = std::move(unset)};
    if (add_ranges.size() + drop_ranges.size() > 0) {
      // A table without ranges is left to say so itself.
      const auto column = info.range_by.empty() ? KeyColumns().front() : info.schema->GetFieldByName(info.range_by);
      change.add_ranges = ReadRanges(add_ranges, *column);
      change.drop_ranges = ReadRanges(drop_ranges, *column);
    }
    return OrRaise(WithoutGil([&, table = Opened()] { return table->Alter(change); }));
  }

  nb::tuple Compact(bool purge_tombstones, Names cluster_by, bool z_order) const {
    const auto table = Opened();
    Interruption interruption;
    const CompactOptions options{.purge_tombstones = purge_tombstones,
                                 .cluster_by = std::move(cluster_by),
                                 .z_order = z_order,
                                 .on_progress = [&](int64_t, int64_t) { return interruption.KeepGoing(); }};
    const auto report = interruption.Finish(WithoutGil([&] { return table->Compact(options); }));
    return nb::make_tuple(report.files_removed, report.files_added, report.rows_copied, report.dead_rows_dropped,
                          report.bytes_written, report.version);
  }

  nb::tuple Check(bool repair) const {
    const auto report = OrRaise(WithoutGil([&, table = Opened()] { return table->Check({.repair = repair}); }));
    nb::list problems;
    for (const auto& problem : report.problems) {
      problems.append(nb::make_tuple(TextWithPaths(problem.message), problem.repaired));
    }
    return nb::make_tuple(report.version, report.files, report.rows, problems);
  }

  nb::tuple Backup(const nb::bytes& target) const {
    const auto report = OrRaise(WithoutGil([table = Opened(), path = PathOf(target)] { return table->Backup(path); }));
    return nb::make_tuple(report.version, report.files, report.bytes);
  }

  TableInfo Info() const {
    return OrRaise(WithoutGil([table = Opened()] { return table->Info(); }));
  }

  std::shared_ptr<arrow::Schema> Schema() const {
    return WithoutGil([table = Opened()] { return table->schema(); });
  }

  // A table's key never changes, so this is set once.
  const arrow::FieldVector& KeyColumns() {
    if (!key_columns_.empty()) return key_columns_;
    const TableInfo info = Info();
    if (info.key.empty()) Raise(InvalidInput("table {} has no key", info.location));
    arrow::FieldVector columns;
    for (const auto& name : info.key) columns.push_back(info.schema->field(OrRaise(FindColumn(*info.schema, name))));
    if (key_columns_.empty()) key_columns_ = std::move(columns);  // Unless another thread got here first.
    return key_columns_;
  }

 private:
  std::shared_ptr<Table> Opened() const {
    if (!table_) Raise(InvalidInput("the table is closed"));
    return table_;
  }

  std::vector<Value> KeyValues(nb::handle key, bool whole) {
    const arrow::FieldVector& columns = KeyColumns();
    const nb::tuple parts = PyTuple_Check(key.ptr()) || PyList_Check(key.ptr()) ? nb::tuple(key) : nb::make_tuple(key);
    if (whole ? parts.size() != columns.size() : parts.size() > columns.size()) {
      std::string names;
      for (const auto& column : columns) names += (names.empty() ? "" : ", ") + column->name();
      Raise(
          InvalidInput("the key is ({}); give one value for each of its columns, not {} in all", names, parts.size()));
    }
    std::vector<Value> values;
    values.reserve(parts.size());
    for (const nb::handle part : parts) values.push_back(KeyValue(part, *columns[values.size()]));
    return values;
  }

  std::shared_ptr<Table> table_;
  arrow::FieldVector key_columns_;
  std::shared_ptr<const RowMaker> row_maker_;
  std::shared_ptr<RowReader> row_reader_;
};

nb::dict DescribeTable(const Handle& handle) {
  using namespace nb::literals;
  const TableInfo info = handle.Info();
  nb::dict columns;
  for (const auto& field : info.schema->fields()) {
    columns[field->name().c_str()] = TypeName(*field->type()) + (field->nullable() ? "" : " not null");
  }
  const auto or_none = [](const std::string& text) { return text.empty() ? nb::none() : TextWithPaths(text); };
  return nb::cast<nb::dict>(nb::handle(reinterpret_cast<PyObject*>(&PyDict_Type))(
      "location"_a = TextWithPaths(info.location), "id"_a = info.id, "format"_a = info.format,
      "version"_a = info.version, "columns"_a = columns, "key"_a = info.key, "order_by"_a = or_none(info.order_by),
      "properties"_a = info.properties, "writers"_a = info.writers, "rows"_a = info.rows,
      "dead_rows"_a = info.dead_rows, "files"_a = info.files, "bytes"_a = info.bytes,
      "files_to_compact"_a = info.files_to_compact, "compaction_error"_a = or_none(info.compaction_error),
      "partition_by"_a = info.partition_by, "partitions"_a = info.partitions, "buckets"_a = info.buckets,
      "bucket_by"_a = info.bucket_by, "range_by"_a = or_none(info.range_by), "ranges"_a = MakeRanges(info),
      "write_ahead_log"_a = info.write_ahead_log, "unflushed_rows"_a = info.unflushed_rows,
      "flush_error"_a = or_none(info.flush_error)));
}

void Define(nb::module_& module) {
  using namespace nb::literals;
  nb::set_leak_warnings(false);  // A table that is still open at exit is no fault.
  AwaitDaemonThreadsAtExit();
  PrepareCells();
  PreparePointReads();
  module.attr("__version__") = LECHWE_VERSION;

  nb::enum_<WriteKind>(module, "WriteKind")
      .value("INSERT", WriteKind::kInsert)
      .value("UPDATE", WriteKind::kUpdate)
      .value("UPSERT", WriteKind::kUpsert)
      .value("DELETE", WriteKind::kDelete);

  nb::class_<Batches>(module, "Batches")
      .def("open", [](const Batches& batches) { return Cursor(batches.Open()); })
      .def(
          "__arrow_c_stream__", [](const Batches& batches, nb::handle) { return ExportStream(batches.Open()); },
          "requested_schema"_a = nb::none());

  nb::class_<Cursor>(module, "Cursor")
      .def("read_batch", &Cursor::ReadBatch)
      .def("read_all", &Cursor::ReadAll)
      .def("export_schema", [](const Cursor& cursor) { return ExportSchema(cursor.schema()); })
      .def("export_stream", [](Cursor& cursor) { return ExportStream(cursor.Take()); });

  nb::class_<Handle>(module, "Handle")
      .def(nb::init<const nb::bytes&>())
      .def(nb::init<const nb::bytes&, nb::handle, Names, std::string, Properties, Names, int64_t, Names, std::string,
                    const std::optional<nb::list>&>(),
           "location"_a, "schema"_a, "key"_a, "order_by"_a, "properties"_a, "partition_by"_a, "buckets"_a,
           "bucket_by"_a, "range_by"_a, "ranges"_a.none())
      .def("get", &Handle::Get, nb::arg().none(),
           "The row with this key as a dict, or None. A key of several columns is a tuple.")
      .def("close", &Handle::Close, "Lets go of the table. Scans that have begun can still be read.")
      .def("__arrow_c_schema__", [](const Handle& handle) { return ExportSchema(*handle.Schema()); })
      .def("_get_many", &Handle::GetMany)
      .def("_write", &Handle::Write, "kind"_a, "items"_a, "resident"_a, "replace"_a, "op_column"_a, "writer"_a.none(),
           "batch"_a, "commit"_a)
      .def("_write_row", &Handle::WriteRow, "kind"_a, "row"_a, "replace"_a, "writer"_a.none(), "batch"_a)
      .def("_scan", &Handle::Scan, "columns"_a, "where"_a, "limit"_a.none(), "from_key"_a.none(), "to_key"_a.none())
      .def("flush", &Handle::Flush, "Commits the rows that wait in the write-ahead log, and gives their version.")
      .def("_alter", &Handle::Alter)
      .def("_compact", &Handle::Compact)
      .def("_check", &Handle::Check)
      .def("_backup", &Handle::Backup)
      .def("_info", &DescribeTable)
      .def("_version", [](const Handle& handle) { return handle.Info().version; })
      .def("_key", [](Handle& handle) { return arrow::Schema(handle.KeyColumns()).field_names(); });

  module.def("set_memory_budget", &SetMemoryBudget, nb::call_guard<GilReleased>());
  module.def("memory_budget", &MemoryBudget);
}

}  // namespace
}  // namespace lechwe::python

NB_MODULE(_native, module) { lechwe::python::Define(module); }
