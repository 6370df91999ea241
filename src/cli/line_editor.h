// Reads lines from a terminal, with editing, history and completion.
#pragma once

#include <histedit.h>

#include <cstdint>
#include <functional>
#include <string>

#include "lechwe/connection.h"

namespace lechwe::cli {

// Draws on standard error, so that standard output may be a file.
class LineEditor {
 public:
  enum class Outcome : uint8_t { kLine, kCancelled, kEnd };

  // `complete` takes the line up to the cursor. History is not kept if `history_file` is empty.
  LineEditor(std::string history_file, std::function<Completions(const std::string&)> complete);
  LineEditor(const LineEditor&) = delete;
  LineEditor& operator=(const LineEditor&) = delete;
  ~LineEditor();

  // The line ends with a newline.
  Outcome Read(std::string prompt, std::string& line);

  // Saves at once, and keeps what other shells have saved meanwhile.
  void Remember(const std::string& entry);

 private:
  static LineEditor& Of(EditLine* editor);
  unsigned char OnTab();

  std::string history_file_;
  std::function<Completions(const std::string&)> complete_;
  std::string prompt_;
  ::History* history_;
  EditLine* editor_;
};

}  // namespace lechwe::cli
