#include "cli/line_editor.h"

#include <dlfcn.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <clocale>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <tuple>
#include <utility>

#include "cli/terminal.h"
#include "schema/names.h"

namespace lechwe::cli {
namespace {

constexpr int kHistoryEntries = 2000;
constexpr size_t kListedWords = 40;

::History* LoadHistory(const std::string& file) {
  ::History* const entries = history_init();
  HistEvent event;
  history(entries, &event, H_SETSIZE, kHistoryEntries);
  history(entries, &event, H_SETUNIQUE, 1);
  if (!file.empty()) history(entries, &event, H_LOAD, file.c_str());
  return entries;
}

// Our ncurses knows only one folder of terminals' descriptions. This adds the usual ones, and the one that the packages
// carry beside their libraries.
void FindTerminalDescriptions() {
  Dl_info library{};
  if (dladdr(reinterpret_cast<void*>(&el_init), &library) == 0) return;
  const std::string carried = std::filesystem::path(library.dli_fname).replace_filename("terminfo");
  const std::string folders = "/etc/terminfo:/lib/terminfo:/usr/share/terminfo:" + carried;
  setenv("TERMINFO_DIRS", folders.c_str(), /*replace=*/0);  // NOLINT(concurrency-mt-unsafe): no statement has run yet.
}

bool MoreIsWaiting() {
  pollfd request{.fd = STDIN_FILENO, .events = POLLIN};
  return poll(&request, 1, 0) > 0;
}

bool ContinuesCharacter(char byte) { return (static_cast<uint8_t>(byte) & 0xC0) == 0x80; }

std::string CommonStart(const std::vector<std::string>& words) {
  std::string common = FoldCase(words[0]);
  for (const std::string& word : words) common.erase(std::ranges::mismatch(common, FoldCase(word)).in1, common.end());
  size_t length = std::min(common.size(), words[0].size());
  while (length > 0 && ContinuesCharacter(words[0][length])) --length;
  return words[0].substr(0, length);
}

void Show(std::string_view text) { std::ignore = WriteFully(STDERR_FILENO, text, ""); }

}  // namespace

LineEditor::LineEditor(std::string history_file, std::function<Completions(const std::string&)> complete)
    : history_file_(std::move(history_file)), complete_(std::move(complete)) {
  // SQL is UTF-8 whatever the locale, and libedit would drop the bytes that the locale cannot decode.
  std::ignore = std::setlocale(LC_CTYPE, "C.UTF-8");  // NOLINT(concurrency-mt-unsafe): no statement has run yet.
  std::ignore = std::signal(SIGINT, SIG_IGN);         // libedit passes it on, after it has ended the read.
  history_ = LoadHistory(history_file_);
  FindTerminalDescriptions();
  editor_ = el_init("lechwe", stdin, stderr, stderr);
  el_set(editor_, EL_CLIENTDATA, this);
  el_set(editor_, EL_PROMPT, +[](EditLine* editor) { return Of(editor).prompt_.data(); });
  el_set(editor_, EL_EDITOR, "emacs");
  el_set(editor_, EL_SIGNAL, 1);
  el_set(editor_, EL_HIST, history, history_);
  el_set(editor_, EL_ADDFN, "complete", "Complete the word", +[](EditLine* editor, int) { return Of(editor).OnTab(); });
  el_set(editor_, EL_BIND, "^I", "complete", nullptr);
  el_set(editor_, EL_BIND, "^R", "em-inc-search-prev", nullptr);
  el_set(editor_, EL_BIND, "^W", "ed-delete-prev-word", nullptr);
  el_set(editor_, EL_BIND, "\\e[3~", "ed-delete-next-char", nullptr);
  el_source(editor_, nullptr);  // The user's ~/.editrc.
}

LineEditor::~LineEditor() {
  el_end(editor_);
  history_end(history_);
}

LineEditor& LineEditor::Of(EditLine* editor) {
  void* self = nullptr;
  el_get(editor, EL_CLIENTDATA, &self);
  return *static_cast<LineEditor*>(self);
}

LineEditor::Outcome LineEditor::Read(std::string prompt, std::string& line) {
  prompt_ = std::move(prompt);
  int bytes = 0;
  el_set(editor_, EL_PREP_TERM, 1);  // Before the prompt shows, or a quick Ctrl-D after it would be lost.
  if (const char* text = el_gets(editor_, &bytes)) {
    line = text;
    return Outcome::kLine;
  }
  const bool cancelled = bytes < 0 && errno == EINTR;
  Show(cancelled ? "^C\n" : "\n");
  return cancelled ? Outcome::kCancelled : Outcome::kEnd;
}

void LineEditor::Remember(const std::string& entry) {
  HistEvent event;
  history(history_, &event, H_ENTER, entry.c_str());
  if (history_file_.empty()) return;
  struct stat file{};
  // libedit creates it private, but it may have been there.
  if (stat(history_file_.c_str(), &file) == 0 && S_ISREG(file.st_mode)) chmod(history_file_.c_str(), S_IRUSR | S_IWUSR);
  ::History* const saved = LoadHistory(history_file_);
  history(saved, &event, H_ENTER, entry.c_str());
  history(saved, &event, H_SAVE, history_file_.c_str());
  history_end(saved);
}

unsigned char LineEditor::OnTab() {
  const LineInfo& line = *el_line(editor_);
  const std::string before(line.buffer, line.cursor);
  // Indentation, or a tab within pasted text.
  if (before.find_first_not_of(" \t") == std::string::npos || MoreIsWaiting()) {
    el_insertstr(editor_, "\t");
    return CC_REFRESH;
  }

  const Completions completions = complete_(before);
  if (completions.words.empty()) return CC_REFRESH_BEEP;
  const std::string typed = before.substr(completions.start);
  const std::string common = CommonStart(completions.words);
  if (completions.words.size() == 1 || common.size() > typed.size()) {
    el_deletestr(editor_, static_cast<int>(std::ssize(typed) - std::ranges::count_if(typed, ContinuesCharacter)));
    el_insertstr(editor_, common.c_str());
    return CC_REFRESH;
  }
  std::string list = "\n";
  for (size_t i = 0; i < std::min(completions.words.size(), kListedWords); ++i) {
    list += Printable(completions.words[i]) + "  ";
  }
  Show(list + (completions.words.size() > kListedWords ? "...\n" : "\n"));
  return CC_REDISPLAY;
}

}  // namespace lechwe::cli
