#include "input/input.h"

#include <arrow/type.h>

#include <algorithm>
#include <utility>

#include "input/columnar.h"
#include "input/csv.h"
#include "input/input_file.h"
#include "input/json.h"
#include "input/shape.h"

namespace lechwe {

struct InputPart {
  std::shared_ptr<InputFile> file;
  std::optional<Shape> shape;  // Of all its rows, once that is known.
  bool guessed = false;
};

namespace {

Result<std::unique_ptr<RowSource>> ReadPart(InputPart& part, const std::shared_ptr<arrow::Schema>& columns) {
  InputFile& file = *part.file;
  ARROW_ASSIGN_OR_RAISE(const FileFormat format, file.Format());
  if (format == FileFormat::kCsv) return ReadCsv(file, columns, part.guessed && !part.shape ? &part.shape : nullptr);
  if (format == FileFormat::kJsonLines) return ReadJsonLines(file, columns);
  return OpenColumnar(file, format);
}

Result<Shape> ShapeOfColumnar(InputFile& file, FileFormat format) {
  ARROW_ASSIGN_OR_RAISE(const auto source, OpenColumnar(file, format));
  Shape shape;
  shape.BeginObject();
  for (const auto& field : source->schema()->fields()) {
    const Result<Shape*> column = shape.Field(field->name());
    ARROW_RETURN_NOT_OK(At(file.name(), column.status()));
    (*column)->Declare(field);
  }
  return shape;
}

Result<Shape> ShapeOf(InputPart& part, bool guess) {
  if (part.shape) return *part.shape;
  InputFile& file = *part.file;
  ARROW_ASSIGN_OR_RAISE(const FileFormat format, file.Format());
  part.guessed = guess && format == FileFormat::kCsv;
  const arrow::Schema none(arrow::FieldVector{});
  ARROW_ASSIGN_OR_RAISE(Shape shape, format == FileFormat::kCsv         ? ShapeOfCsv(file, none, guess)
                                     : format == FileFormat::kJsonLines ? ShapeOfJsonLines(file, none)
                                                                        : ShapeOfColumnar(file, format));
  if (!part.guessed) part.shape = shape;
  return shape;
}

// Keeps one file open at a time.
class FileSequence final : public RowSource {
 public:
  FileSequence(std::vector<std::shared_ptr<InputPart>> parts, std::shared_ptr<arrow::Schema> columns)
      : parts_(std::move(parts)), columns_(std::move(columns)) {}

  Result<std::optional<InputBatch>> Next() override {
    for (; current_ < parts_.size(); ++current_) {
      if (!source_) {
        ARROW_ASSIGN_OR_RAISE(source_, ReadPart(*parts_[current_], columns_));
      }
      ARROW_ASSIGN_OR_RAISE(auto batch, source_->Next());
      if (batch) return batch;
      source_.reset();
    }
    return std::nullopt;
  }

 private:
  std::vector<std::shared_ptr<InputPart>> parts_;
  std::shared_ptr<arrow::Schema> columns_;
  size_t current_ = 0;
  std::unique_ptr<RowSource> source_;
};

}  // namespace

Result<Input> Input::Open(const std::vector<std::string>& paths, const InputOptions& options) {
  if (std::ranges::count(paths, "-") > 1) return InvalidInput("standard input (-) can be read only once");
  Input input;
  for (size_t i = 0; i < paths.size(); ++i) {
    InputOptions of_file = options;
    of_file.on_progress = [report = options.on_progress, before = static_cast<double>(i),
                           count = static_cast<double>(paths.size())](std::optional<double> share) {
      return !report || report(share ? std::optional((before + *share) / count) : std::nullopt);
    };
    ARROW_ASSIGN_OR_RAISE(auto file, InputFile::Find(paths[i], std::move(of_file)));
    input.parts_.push_back(std::make_shared<InputPart>(InputPart{.file = std::move(file)}));
  }
  return input;
}

Result<std::shared_ptr<arrow::Schema>> Input::InferSchema(const std::vector<std::string>& key) const {
  return Infer(key, /*guess=*/false);
}

Result<std::shared_ptr<arrow::Schema>> Input::GuessSchema(const std::vector<std::string>& key) const {
  return Infer(key, /*guess=*/true);
}

Result<std::shared_ptr<arrow::Schema>> Input::Infer(const std::vector<std::string>& key, bool guess) const {
  ARROW_RETURN_NOT_OK(MakeRereadable());
  Shape all;
  for (const auto& part : parts_) {
    ARROW_ASSIGN_OR_RAISE(const Shape shape, ShapeOf(*part, guess));
    ARROW_RETURN_NOT_OK(At(part->file->name(), all.Merge(shape)));
  }
  arrow::FieldVector fields = all.Fields(key);
  if (fields.empty()) return InvalidInput("the input has no columns from which to make a table");
  return arrow::schema(std::move(fields));
}

Result<std::shared_ptr<arrow::Schema>> Input::ExtendSchema(const arrow::Schema& known) const {
  ARROW_RETURN_NOT_OK(MakeRereadable());
  Shape all;
  all.Expect(arrow::struct_(known.fields()));
  for (const auto& part : parts_) {
    InputFile& file = *part->file;
    ARROW_ASSIGN_OR_RAISE(const FileFormat format, file.Format());
    if (format != FileFormat::kCsv && format != FileFormat::kJsonLines) continue;  // The others bring their types.
    ARROW_ASSIGN_OR_RAISE(const Shape shape, format == FileFormat::kCsv ? ShapeOfCsv(file, known, /*sample=*/false)
                                                                        : ShapeOfJsonLines(file, known));
    ARROW_RETURN_NOT_OK(At(file.name(), all.Merge(shape)));
  }
  return arrow::schema(all.Fields());
}

Status Input::MakeRereadable() const {
  for (const auto& part : parts_) ARROW_RETURN_NOT_OK(part->file->MakeRereadable());
  return Status::OK();
}

std::unique_ptr<RowSource> Input::Read(std::shared_ptr<arrow::Schema> columns) const {
  return std::make_unique<FileSequence>(parts_, std::move(columns));
}

}  // namespace lechwe
