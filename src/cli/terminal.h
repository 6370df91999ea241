// The process's dealings with its user: standard output and error, signals and the progress bar.
#pragma once

#include <chrono>
#include <csignal>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "base/error.h"

namespace lechwe::cli {

// Escapes control characters, other than those in `allowed`, and invalid UTF-8, so that text cannot drive a terminal.
std::string Printable(std::string_view text, std::string_view allowed = "");

std::string WithCommas(int64_t number);

// `name` is for the error.
Status WriteFully(int descriptor, std::string_view bytes, std::string_view name);
Status Print(std::string_view text);
void PrintError(std::string_view message);

// Makes a closed pipe or a limit on file size fail the write that meets it, instead of killing the process.
void ReportOutputFailures();
// True once a write has found that the reader of its pipe has gone.
bool PipeClosed();
// Whether standard output is a pipe that nothing reads any more, found without writing to it.
bool ReaderHasGone();

// From here on, a first Ctrl-C or SIGTERM only asks for a stop, so that the command can clean up. A second one kills.
void CatchInterrupts();
// kCancelled once a stop has been asked for.
Status CheckInterrupt();

// While it lives, a request for a stop also calls `cancel`, from the signal handler. Its end forgets the request. With
// `ctrl_c_only`, no number of Ctrl-Cs kills, and SIGTERM does at once.
class InterruptScope {
 public:
  InterruptScope(std::function<void()> cancel, bool ctrl_c_only);
  InterruptScope(const InterruptScope&) = delete;
  InterruptScope& operator=(const InterruptScope&) = delete;
  ~InterruptScope();

 private:
  std::function<void()> cancel_;
  struct sigaction on_ctrl_c_{};
  struct sigaction on_termination_{};
};

class Stopwatch {
 public:
  double seconds() const { return std::chrono::duration<double>(Clock::now() - start_).count(); }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

// "12.3 ms" or "4.56 s".
std::string DescribeSeconds(double seconds);

// Draws on standard error, if that is a terminal and the work lasts, and leaves nothing behind.
class ProgressBar {
 public:
  ProgressBar();
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar();

  // Cheap enough to call for each batch. False once a stop has been asked for.
  bool Show(std::string_view activity, std::optional<double> share, int64_t rows);

 private:
  bool enabled_;
  bool drawn_ = false;
  Stopwatch watch_;
  double next_draw_seconds_ = 0.5;  // Quick work shows no bar.
};

}  // namespace lechwe::cli
