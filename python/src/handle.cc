#include "handle.h"

#include <arrow/record_batch.h>
#include <arrow/type.h>

#include <optional>
#include <utility>

#include "schema/definition.h"

namespace lechwe::python {
namespace {

// Destroying a table waits for its compaction, and whichever call or collection drops the last pointer does that.
std::shared_ptr<Table> DestroyedWithoutGil(std::shared_ptr<Table> table) {
  Table* const address = table.get();
  return {address, [table = std::move(table)](Table*) mutable {
            std::optional<GilReleased> released;
            if (PyGILState_Check() != 0) released.emplace();
            table.reset();
          }};
}

}  // namespace

Handle::Handle(std::shared_ptr<Table> table) : table_(DestroyedWithoutGil(std::move(table))) {}

void Handle::Close() {
  *closed_ = true;
  table_.reset();
}

std::shared_ptr<Table> Handle::Opened() const {
  if (!table_) Raise(InvalidInput("the table is closed"));
  return table_;
}

TableInfo Handle::Info() const {
  return Run([](const Table& table) { return table.Info(); });
}

std::shared_ptr<arrow::Schema> Handle::KnownSchema() const {
  return WithoutGil([table = Opened()] { return table->schema(); });
}

// Not through Info, which may read files to plan a compaction.
std::shared_ptr<arrow::Schema> Handle::NewestSchema() const {
  return Run([](const Table& table) -> Result<std::shared_ptr<arrow::Schema>> {
    ARROW_RETURN_NOT_OK(table.Scan({.limit = 0}).status());
    return table.schema();
  });
}

std::shared_ptr<const arrow::FieldVector> Handle::ReadKeyColumns() {
  if (key_columns_ && NewestSchema() == key_schema_) return key_columns_;
  const TableInfo info = Info();
  if (info.key.empty()) Raise(InvalidInput("table {} has no key", info.location));
  auto columns = std::make_shared<arrow::FieldVector>();
  for (const auto& name : info.key) columns->push_back(info.schema->field(OrRaise(FindColumn(*info.schema, name))));
  key_schema_ = info.schema;
  return key_columns_ = std::move(columns);
}

nb::object Handle::DictOf(const Row& row) {
  auto maker = row_maker_;
  if (!maker || !maker->Serves(row)) row_maker_ = maker = std::make_shared<RowMaker>(row.schema);
  return maker->Make(row);
}

std::optional<Row> Handle::RowOf(const nb::dict& dict) {
  auto reader = row_reader_;
  // This call waits for no writer, so the GIL can be kept.
  if (auto schema = Opened()->schema(); !reader || !reader->Serves(schema))
    row_reader_ = reader = std::make_shared<RowReader>(std::move(schema));
  return reader->Read(dict);
}

std::string PathOf(const nb::bytes& location) {
  std::string path(location.c_str(), location.size());
  if (path.find('\0') != std::string::npos) Raise(InvalidInput("a location cannot hold a NUL character"));
  return path;
}

nb::object TextWithPaths(const std::string& text) {
  return Own(PyUnicode_DecodeFSDefaultAndSize(text.data(), std::ssize(text)));
}

nb::list TextsWithPaths(const std::vector<std::string>& texts) {
  nb::list list;
  for (const std::string& text : texts) list.append(TextWithPaths(text));
  return list;
}

}  // namespace lechwe::python
