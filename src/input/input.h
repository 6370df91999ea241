// Files, or standard input, as the rows of one write. No reader rounds or alters a value, or skips a row.
#pragma once

#include <arrow/type_fwd.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/error.h"
#include "lechwe/row_source.h"

namespace lechwe {

enum class FileFormat : uint8_t { kCsv, kJsonLines, kParquet, kArrow };

// Empty unless the name ends in a known extension, in any case.
std::optional<FileFormat> FormatOfName(const std::string& path);

struct InputOptions {
  std::optional<FileFormat> format;           // By default each file's extension tells, or else its first bytes.
  int64_t memory_bytes = int64_t{256} << 20;  // For reading ahead.
  // Optional. Called often on the reading thread, also while it waits for a pipe, with the share of the input that
  // has been read, if that is known. Returning false cancels the read.
  std::function<bool(std::optional<double> share)> on_progress;
};

struct InputPart;

class Input {
 public:
  // "-" is standard input. A name that ends in .gz or .zst is decompressed. Checks only that the files exist.
  static Result<Input> Open(const std::vector<std::string>& paths, const InputOptions& options);

  // Columns that hold every value of the input exactly. It reads all of a CSV or JSON file, and makes the input
  // rereadable. A `key` column gets no type in which two spellings would be one key.
  Result<std::shared_ptr<arrow::Schema>> InferSchema(const std::vector<std::string>& key) const;

  // The same, but from only the start of each CSV file. After it a Read notes what it meets, so that InferSchema can
  // check the guess without reading anything again.
  Result<std::shared_ptr<arrow::Schema>> GuessSchema(const std::vector<std::string>& key) const;

  // The columns of a table, with those columns and nested fields of the CSV and JSON files that it lacks, as inferred.
  // It makes the input rereadable.
  Result<std::shared_ptr<arrow::Schema>> ExtendSchema(const arrow::Schema& known) const;

  // Copies any pipe to a temporary file, so that Read may be called again.
  Status MakeRereadable() const;

  // Streams the files in order. Text takes its type from the column of that name in `columns`; a value that does not
  // fit stays text, for Conform to report.
  std::unique_ptr<RowSource> Read(std::shared_ptr<arrow::Schema> columns) const;

 private:
  Result<std::shared_ptr<arrow::Schema>> Infer(const std::vector<std::string>& key, bool guess) const;

  std::vector<std::shared_ptr<InputPart>> parts_;
};

}  // namespace lechwe
