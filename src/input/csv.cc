#include "input/csv.h"

#include <arrow/array/array_binary.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>
#include <arrow/util/string.h>

#include <algorithm>
#include <array>
#include <utility>

#include "base/limits.h"
#include "base/parallel.h"
#include "input/csv_parser.h"
#include "input/json.h"
#include "input/text_blocks.h"
#include "schema/definition.h"

namespace lechwe {
namespace {

constexpr size_t kNone = std::string_view::npos;
constexpr std::string_view kDelimiters = "\t;,|";  // The header's commonest one serves, and the earlier wins a tie.

// As in DuckDB, a quote opens a value only at its start, or after one space there. Were the two to disagree, a block
// would end inside quotes, which DuckDB refuses.
bool OpensValue(std::string_view text, size_t quote, std::string_view delimiters) {
  if (quote > 0 && text[quote - 1] == ' ') --quote;
  return quote == 0 || text[quote - 1] == '\n' || text[quote - 1] == '\r' || delimiters.find(text[quote - 1]) != kNone;
}

// Calls visit(offset, part) on each stretch of `text` that lies outside quotes, until it returns false.
template <typename Visit>
void ForEachUnquoted(std::string_view text, std::string_view delimiters, const Visit& visit) {
  for (size_t start = 0; start < text.size();) {
    size_t quote = text.find('"', start);
    const bool doubled = quote == start;
    while (!doubled && quote != kNone && !OpensValue(text, quote, delimiters)) quote = text.find('"', quote + 1);
    if (!visit(start, text.substr(start, quote - start)) || quote == kNone) return;
    const size_t close = text.find('"', quote + 1);
    if (close == kNone) return;
    start = close + 1;
  }
}

size_t WholeRecords(std::string_view text, const CsvDialect& dialect) {
  size_t whole = 0;
  ForEachUnquoted(text, {&dialect.delimiter, 1}, [&](size_t offset, std::string_view part) {
    if (const size_t end = part.rfind(dialect.line_break.back()); end != kNone) whole = offset + end + 1;
    return true;
  });
  return whole;
}

// Where the first record with more values than the header starts.
size_t FindLongRecord(std::string_view text, const CsvDialect& dialect) {
  size_t start = 0;
  size_t values = 1;
  ForEachUnquoted(text, {&dialect.delimiter, 1}, [&](size_t offset, std::string_view part) {
    for (size_t i = 0; i < part.size() && values <= dialect.columns; ++i) {
      if (part[i] == dialect.delimiter) ++values;
      if (part[i] == '\n' || part[i] == '\r') {
        start = offset + i + 1;
        values = 1;
      }
    }
    return values <= dialect.columns;
  });
  return start;
}

// Refuses the two things that DuckDB lets pass: it reads "a" "b" as a b, and it drops extra values that are empty,
// which hides an unquoted delimiter in a row whose last value is NULL.
Result<arrow::ArrayVector> ParseStrictly(const CsvDialect& dialect, TextBlock& block) {
  ARROW_ASSIGN_OR_RAISE(arrow::ArrayVector cells, ParseCsv(dialect, block));
  const std::string_view text = block.text;
  size_t delimiters = 0;
  size_t reopened = kNone;
  ForEachUnquoted(text, {&dialect.delimiter, 1}, [&](size_t offset, std::string_view part) {
    // Summed in 32 bits, which hold any block's count, since that is vectorized better than std::count.
    uint32_t count = 0;
    for (const char c : part) count += c == dialect.delimiter ? 1 : 0;
    delimiters += count;
    if (offset > 0 && part.starts_with(' ') && text[text.find_first_not_of(' ', offset)] == '"') reopened = offset;
    return reopened == kNone;
  });
  if (reopened != kNone) {
    block.error_offset = reopened;
    return InvalidInput("{}", kTextAfterQuote);
  }
  if (delimiters == cells[0]->length() * (dialect.columns - 1)) return cells;
  block.error_offset = FindLongRecord(text, dialect);
  return InvalidInput(kTooManyValues, dialect.columns);
}

// Drops one space after each delimiter.
std::string WithoutSpacing(std::string_view text, char delimiter) {
  std::string tight;
  size_t copied = 0;
  ForEachUnquoted(text, {&delimiter, 1}, [&](size_t offset, std::string_view part) {
    for (size_t i = 1; i < part.size(); ++i) {
      if (part[i] != ' ' || part[i - 1] != delimiter) continue;
      tight += text.substr(copied, offset + i - copied);
      copied = offset + i + 1;
    }
    return true;
  });
  tight += text.substr(copied);
  return tight;
}

Result<arrow::ArrayVector> ParseRecords(const CsvDialect& dialect, TextBlock& block) {
  if (!dialect.spaced) return ParseStrictly(dialect, block);
  const std::string text = WithoutSpacing(block.text, dialect.delimiter);
  TextBlock tight{.text = text};
  auto cells = ParseStrictly(dialect, tight);
  const char line_break = dialect.line_break.back();
  for (auto lines = std::ranges::count(tight.text.substr(0, tight.error_offset), line_break); lines > 0; --lines) {
    block.error_offset = block.text.find(line_break, block.error_offset) + 1;
  }
  return cells;
}

struct Header {
  CsvDialect dialect;
  std::string text;  // With its line break, if it has one.
};

Header FindHeader(std::string_view head) {
  size_t end = head.size();
  std::array<size_t, kDelimiters.size()> counts{};
  ForEachUnquoted(head, kDelimiters, [&](size_t offset, std::string_view part) {
    const size_t line_end = part.find_first_of("\r\n");
    for (size_t i = 0; i < counts.size(); ++i)
      counts[i] += std::ranges::count(part.substr(0, line_end), kDelimiters[i]);
    if (line_end != kNone) end = offset + line_end;
    return line_end == kNone;
  });
  Header header;
  const auto* commonest = std::ranges::max_element(counts);
  if (*commonest > 0) header.dialect.delimiter = kDelimiters[commonest - counts.data()];
  header.dialect.columns = *commonest + 1;
  if (head.substr(end).starts_with('\r')) header.dialect.line_break = head.substr(end, 2) == "\r\n" ? "\r\n" : "\r";
  header.text = std::string(head.substr(0, end)) + header.dialect.line_break;
  const size_t spaces = header.text.size() - WithoutSpacing(header.text, header.dialect.delimiter).size();
  header.dialect.spaced = spaces > 0 && spaces + 1 == header.dialect.columns;
  return header;
}

// Spaces around a name are dropped, unless `columns` has it so.
Result<arrow::FieldVector> ParseHeader(const Header& header, const arrow::Schema& columns) {
  if (header.dialect.columns > kMaxColumns) return InvalidInput("it has more than {} columns", kMaxColumns);
  if (WholeRecords(header.text, header.dialect) != header.text.size()) return InvalidInput("a quote is never closed");
  TextBlock block{.text = header.text};
  ARROW_ASSIGN_OR_RAISE(const arrow::ArrayVector cells, ParseCsv(header.dialect, block));
  arrow::FieldVector fields;
  for (const auto& cell : cells) {
    if (cell->length() != 1) return InvalidInput("its quotes do not enclose whole names");
    std::string name = static_cast<const arrow::StringArray&>(*cell).GetString(0);
    if (columns.GetFieldIndex(name) < 0) name = arrow::internal::TrimString(std::move(name));
    if (name.empty()) return InvalidInput("column {} has no name", fields.size() + 1);
    fields.push_back(arrow::field(std::move(name), arrow::utf8()));
  }
  return fields;
}

struct CsvFile {
  std::unique_ptr<TextBlocks> blocks;  // After the header.
  CsvDialect dialect;
  std::shared_ptr<arrow::Schema> schema;
};

Result<CsvFile> OpenCsv(InputFile& file, const arrow::Schema& columns) {
  ARROW_ASSIGN_OR_RAISE(auto blocks, TextBlocks::Open(file));
  const size_t start = blocks->head().find_first_not_of("\r\n");
  if (start == kNone) return InvalidInput("{}: is empty, without even a header line", file.name());
  const Header header = FindHeader(blocks->head().substr(start));
  Result<arrow::FieldVector> fields = ParseHeader(header, columns);
  ARROW_RETURN_NOT_OK(At(file.name() + ", header", fields.status()));
  blocks->SetRecords(header.dialect.line_break.back(),
                     [dialect = header.dialect](std::string_view text) { return WholeRecords(text, dialect); });
  blocks->SkipHead(start + header.text.size());
  return CsvFile{.blocks = std::move(blocks), .dialect = header.dialect, .schema = arrow::schema(*std::move(fields))};
}

// Gathers the shape of a file from blocks that are parsed at the same time.
class CsvSurvey {
 public:
  static Result<CsvSurvey> Start(const CsvFile& file,
                                 const arrow::Schema& known = arrow::Schema(arrow::FieldVector{})) {
    CsvSurvey survey;
    Shape header;
    header.BeginObject();
    for (const auto& field : file.schema->fields()) {
      const Result<Shape*> shape = header.Field(field->name());
      ARROW_RETURN_NOT_OK(At(file.blocks->name() + ", header", shape.status()));
      const Result<int> column = FindColumn(known, field->name());
      if (column.ok()) (*shape)->Expect(known.field(*column)->type());
      survey.known_.push_back(column.ok());
      survey.settled_ = survey.settled_ && (*shape)->is_settled();
    }
    survey.slots_.assign(Cores(), header);
    return survey;
  }

  bool is_settled() const { return settled_; }

  void See(const TextBlock& block, const arrow::ArrayVector& cells) {
    for (size_t i = 0; i < cells.size(); ++i) {
      Shape& column = slots_[block.slot].child(i);
      const auto& texts = static_cast<const arrow::StringArray&>(*cells[i]);
      if (!known_[i]) {
        column.SeeCells(texts);
      } else if (!column.is_settled()) {
        ObserveCells(texts, column);
      }
    }
  }

  Result<Shape> Finish() const {
    Shape all;
    for (const Shape& shape : slots_) ARROW_RETURN_NOT_OK(all.Merge(shape));
    return all;
  }

 private:
  std::vector<Shape> slots_;
  std::vector<bool> known_;  // For each column.
  bool settled_ = true;      // Whether the rows can add nothing to the header.
};

class CsvSource final : public TextSource {
 public:
  CsvSource(CsvFile file, std::shared_ptr<arrow::Schema> columns, CsvSurvey survey, std::optional<Shape>* shape)
      : TextSource(std::move(file.blocks), std::move(columns)),
        dialect_(std::move(file.dialect)),
        schema_(std::move(file.schema)),
        survey_(std::move(survey)),
        shape_(shape) {}

  Result<std::optional<InputBatch>> Next() override {
    ARROW_ASSIGN_OR_RAISE(auto batch, TextSource::Next());
    if (!batch && shape_ != nullptr) {
      ARROW_ASSIGN_OR_RAISE(*shape_, survey_.Finish());
    }
    return batch;
  }

 private:
  Result<InputBatch> Parse(TextBlock& block) override {
    ARROW_ASSIGN_OR_RAISE(arrow::ArrayVector cells, ParseRecords(dialect_, block));
    if (shape_ != nullptr) survey_.See(block, cells);
    const int64_t rows = cells[0]->length();
    return InputBatch{.rows = arrow::RecordBatch::Make(schema_, rows, std::move(cells))};
  }

  Result<std::shared_ptr<arrow::Array>> Decode(std::shared_ptr<arrow::Array> text, const arrow::Field& field,
                                               const Origin& origin) const override {
    if (field.type()->id() != arrow::Type::BINARY && field.type()->num_fields() == 0) return text;
    return DecodeCells(static_cast<const arrow::StringArray&>(*text), field, origin);
  }

  CsvDialect dialect_;
  std::shared_ptr<arrow::Schema> schema_;
  CsvSurvey survey_;
  std::optional<Shape>* shape_;
};

}  // namespace

Result<std::unique_ptr<RowSource>> ReadCsv(InputFile& file, std::shared_ptr<arrow::Schema> columns,
                                           std::optional<Shape>* shape) {
  ARROW_ASSIGN_OR_RAISE(CsvFile csv, OpenCsv(file, *columns));
  // Checked here so that a lone line of data cannot pass for a header without rows.
  for (const auto& field : csv.schema->fields()) {
    ARROW_RETURN_NOT_OK(At(file.name() + ", header", FindColumn(*columns, field->name()).status()));
  }
  ARROW_ASSIGN_OR_RAISE(CsvSurvey survey, CsvSurvey::Start(csv));
  return std::make_unique<CsvSource>(std::move(csv), std::move(columns), std::move(survey), shape);
}

Result<Shape> ShapeOfCsv(InputFile& file, const arrow::Schema& known, bool sample) {
  ARROW_ASSIGN_OR_RAISE(const CsvFile csv, OpenCsv(file, known));
  ARROW_ASSIGN_OR_RAISE(CsvSurvey survey, CsvSurvey::Start(csv, known));
  if (survey.is_settled()) return survey.Finish();
  while (true) {
    ARROW_ASSIGN_OR_RAISE(const size_t blocks, csv.blocks->ParseRound([&](TextBlock& block) {
      ARROW_ASSIGN_OR_RAISE(const arrow::ArrayVector cells, ParseRecords(csv.dialect, block));
      survey.See(block, cells);
      return Status::OK();
    }));
    if (blocks == 0 || sample) return survey.Finish();
  }
}

}  // namespace lechwe
