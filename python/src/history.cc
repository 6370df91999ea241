// A table's past: reading it, naming it, going back to it and giving it up.
#include <utility>

#include "cursor.h"
#include "handle.h"
#include "schema/duration.h"
#include "schema/names.h"
#include "source.h"

namespace lechwe::python {
namespace {

nb::list History(const Handle& handle, std::optional<int64_t> limit) {
  nb::list entries;
  for (const HistoryEntry& entry : handle.Run([&](const Table& table) { return table.History(limit); })) {
    entries.append(nb::make_tuple(entry.version, entry.unix_millis, entry.operation, entry.engine, entry.parameters,
                                  entry.metrics, entry.tags));
  }
  return entries;
}

Cursor Changes(const Handle& handle, const std::string& from, const std::optional<std::string>& to, bool follow) {
  ChangesOptions options{.from = OrRaise(ParseMoment(from))};
  if (to) options.to = OrRaise(ParseMoment(*to));
  if (follow) options.follow = [closed = handle.closed()] { return !*closed && !SignalRaised(); };
  return Cursor(handle.Run([&](const Table& table) { return table.Changes(options); }));
}

int64_t Tag(const Handle& handle, const std::string& name, std::optional<int64_t> version) {
  return handle.Run([&](Table& table) { return table.Tag(name, version); });
}

void DeleteTag(const Handle& handle, const std::string& name) {
  handle.Run([&](Table& table) { return table.DeleteTag(name); });
}

nb::tuple Restore(const Handle& handle, int64_t version) {
  const RestoreReport report = handle.Run([&](Table& table) { return table.Restore(version); });
  return nb::make_tuple(report.files_restored, report.files_removed, report.rows, report.version);
}

nb::tuple Vacuum(const Handle& handle, const std::optional<std::string>& retain, bool dry_run, bool force) {
  const VacuumOptions options{
      .retain = retain ? ParseDuration(*retain) : std::nullopt, .dry_run = dry_run, .force = force};
  if (retain && !options.retain) {
    Raise(InvalidInput("retain must be a length of time, such as '7d' or '12h', not {}", Quote(*retain)));
  }
  const VacuumReport report = handle.Run([&](Table& table) { return table.Vacuum(options); });
  return nb::make_tuple(TextsWithPaths(report.removed), report.bytes, report.oldest_version);
}

nb::tuple Erase(Handle& handle, nb::handle items, bool resident) {
  const auto table = handle.Opened();
  Interruption interruption;
  auto source = SourceOf(items, resident, *handle.KeyColumns(), OtherColumns::kIgnore, interruption);
  const EraseReport report = interruption.Run([&] { return table->Erase(std::move(source)); });
  return nb::make_tuple(report.rows, report.files_rewritten, report.files_removed, report.version);
}

}  // namespace

void DefineHistory(nb::class_<Handle>& handle) {
  using namespace nb::literals;
  handle.def("_history", &History, "limit"_a.none());
  handle.def("_changes", &Changes, "start"_a, "end"_a.none(), "follow"_a);
  handle.def("_tag", &Tag, "name"_a, "version"_a.none());
  handle.def("_delete_tag", &DeleteTag);
  handle.def("_restore", &Restore);
  handle.def("_vacuum", &Vacuum, "retain"_a.none(), "dry_run"_a, "force"_a);
  handle.def("_erase", &Erase);
}

}  // namespace lechwe::python
