#include "wal/transcoder.h"

#include <arrow/array/array_base.h>
#include <arrow/type.h>
#include <arrow/util/key_value_metadata.h>

#include <array>

#include "base/bytes.h"
#include "schema/conform.h"
#include "schema/physical.h"
#include "wal/memtable.h"
#include "wal/row_codec.h"

namespace lechwe {

namespace {

std::string DescribeRoles(const TableDefinition& table) {
  std::string roles;
  for (const int column : table.key) roles += FileSchema(table).field(column)->name() + ",";
  return roles + ";" + (table.order ? FileSchema(table).field(*table.order)->name() : "");
}

}  // namespace

std::shared_ptr<arrow::Schema> LogSchema(const TableDefinition& table) {
  return arrow::schema(FileSchema(table).fields(), arrow::key_value_metadata({"roles"}, {DescribeRoles(table)}));
}

Transcoder::Transcoder(const arrow::Schema& logged, const TableDefinition& table)
    : from_(logged.fields()), to_(FileSchema(table).fields()), needed_(!logged.Equals(FileSchema(table))) {
  if (!logged.metadata() || logged.metadata()->Get("roles").ValueOr("") != DescribeRoles(table)) {
    needed_ = true;
    possible_ = Error(ErrorKind::kUnsupported, "another engine has changed the table's key or order column; undo that");
    return;
  }
  for (int column = 0; needed_ && column < std::ssize(to_); ++column) {
    const int source = sources_.emplace_back(logged.GetFieldIndex(to_[column]->name()));
    const bool encoded = column == table.order || std::ranges::count(table.key, column) > 0;
    if (source < 0 ? !to_[column]->nullable() : encoded && !from_[source]->type()->Equals(*to_[column]->type())) {
      possible_ = Error(ErrorKind::kUnsupported,
                        "its rows do not fit column '{}', which another engine has added or changed; undo that",
                        table.schema->field(column)->name());
    }
  }
}

Status Transcoder::Convert(std::string_view payload, Bytes& out) const {
  ARROW_RETURN_NOT_OK(possible_);
  out.clear();
  Bytes row;
  const auto convert = [&](LogEntry entry) {
    if (entry.kind == LogEntry::Kind::kRow) {
      ARROW_RETURN_NOT_OK(ConvertRow(entry.row, row));
      entry.row = BytesOf(row);
    }
    AppendEntry(out, entry);
    return Status::OK();
  };
  return ParsePayload(payload, convert, [&](const WriterMark& mark) { AppendMark(out, mark); });
}

Status Transcoder::ConvertRow(std::string_view row, Bytes& out) const {
  std::vector<std::string_view> cells(from_.size());
  for (std::string_view& cell : cells) cell = TakeCell(row);
  out.clear();
  for (size_t column = 0; column < to_.size(); ++column) {
    const int source = sources_[column];
    if (source < 0 || IsNull(cells[source])) {
      if (!to_[column]->nullable())
        return InvalidInput("it holds NULL in column '{}', which another engine has made NOT NULL",
                            to_[column]->name());
      AppendCell(out, Value(), *to_[column]->type());
    } else if (from_[source]->type()->Equals(*to_[column]->type())) {
      Append(out, cells[source]);
    } else {
      std::string padded(cells[source]);
      padded.append(kBitPackedSlack, '\0');
      ARROW_ASSIGN_OR_RAISE(const arrow::ArrayVector old,
                            DecodeRows(std::array{std::string_view(padded)}, {from_[source]}));
      ARROW_ASSIGN_OR_RAISE(const auto converted, ConformColumn(old[0], *to_[column], {}));
      AppendCell(out, *converted, 0);
    }
  }
  return Status::OK();
}

}  // namespace lechwe
