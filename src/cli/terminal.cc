#include "cli/terminal.h"

#include <fmt/format.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <cerrno>
#include <csignal>
#include <system_error>
#include <utility>

#include "schema/exact.h"

namespace lechwe::cli {
namespace {

constexpr double kRedrawSeconds = 0.1;
constexpr size_t kBarWidth = 24;
constexpr std::string_view kEraseLine = "\r\x1B[K";

std::atomic<bool> interrupted{false};
std::atomic<bool> pipe_closed{false};
std::atomic<const std::function<void()>*> on_interrupt{nullptr};

void OnInterrupt(int /*signal*/) {
  interrupted = true;
  if (const auto* cancel = on_interrupt.load()) (*cancel)();
}

void Catch(int signal, bool once) {
  struct sigaction action{};
  action.sa_handler = OnInterrupt;
  action.sa_flags = static_cast<int>(SA_RESTART | (once ? SA_RESETHAND : 0));
  sigaction(signal, &action, nullptr);
}

// The bytes of the printable character with which `text` starts, or zero.
size_t PrintableLength(std::string_view text) {
  const auto first = static_cast<uint8_t>(text[0]);
  if (first < 0x80) return first >= ' ' && first != 0x7F ? 1 : 0;
  const std::string_view character = text.substr(0, std::countl_one(first));
  if (!IsUtf8(character)) return 0;
  const bool control = first == 0xC2 && static_cast<uint8_t>(character[1]) < 0xA0;  // U+0080 to U+009F
  return control ? 0 : character.size();
}

}  // namespace

std::string Printable(std::string_view text, std::string_view allowed) {
  std::string out;
  while (!text.empty()) {
    const size_t length = allowed.find(text[0]) != std::string_view::npos ? 1 : PrintableLength(text);
    if (length > 0) {
      out += text.substr(0, length);
    } else if (const size_t named = std::string_view("\n\r\t").find(text[0]); named != std::string_view::npos) {
      out += {'\\', "nrt"[named]};
    } else {
      out += fmt::format("\\x{:02X}", static_cast<uint8_t>(text[0]));
    }
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  return out;
}

std::string WithCommas(int64_t number) { return fmt::to_string(fmt::group_digits(number)); }

Status WriteFully(int descriptor, std::string_view bytes, std::string_view name) {
  while (!bytes.empty()) {
    const ssize_t count = write(descriptor, bytes.data(), bytes.size());
    const int code = errno;
    if (count >= 0) {
      bytes.remove_prefix(count);
    } else if (code == EAGAIN) {
      pollfd request{.fd = descriptor, .events = POLLOUT};
      poll(&request, 1, -1);
    } else if (code != EINTR) {
      if (code == EPIPE && descriptor != STDERR_FILENO) pipe_closed = true;
      return Error(ErrorKind::kIo, "cannot write {}: {}", name, std::generic_category().message(code));
    }
  }
  return Status::OK();
}

Status Print(std::string_view text) { return WriteFully(STDOUT_FILENO, text, "to standard output"); }

void PrintError(std::string_view message) {
  // DuckDB's messages can have several lines.
  std::ignore = WriteFully(STDERR_FILENO, "lechwe: " + Printable(message, "\n\t") + "\n", "to standard error");
}

void ReportOutputFailures() {
  std::ignore = std::signal(SIGPIPE, SIG_IGN);
  std::ignore = std::signal(SIGXFSZ, SIG_IGN);
}

bool PipeClosed() { return pipe_closed; }

bool ReaderHasGone() {
  pollfd request{.fd = STDOUT_FILENO};
  return poll(&request, 1, 0) > 0 && (request.revents & (POLLERR | POLLHUP)) != 0;
}

void CatchInterrupts() {
  Catch(SIGINT, /*once=*/true);
  Catch(SIGTERM, /*once=*/true);
}

InterruptScope::InterruptScope(std::function<void()> cancel, bool ctrl_c_only) : cancel_(std::move(cancel)) {
  sigaction(SIGINT, nullptr, &on_ctrl_c_);
  sigaction(SIGTERM, nullptr, &on_termination_);
  on_interrupt = &cancel_;
  if (ctrl_c_only) {
    Catch(SIGINT, /*once=*/false);
  } else {
    CatchInterrupts();
  }
}

InterruptScope::~InterruptScope() {
  sigaction(SIGINT, &on_ctrl_c_, nullptr);
  sigaction(SIGTERM, &on_termination_, nullptr);
  on_interrupt = nullptr;
  interrupted = false;
}

Status CheckInterrupt() { return interrupted ? Error(ErrorKind::kCancelled, "interrupted") : Status::OK(); }

std::string DescribeSeconds(double seconds) {
  return seconds < 1 ? fmt::format("{:.1f} ms", seconds * 1000) : fmt::format("{:.2f} s", seconds);
}

ProgressBar::ProgressBar() : enabled_(isatty(STDERR_FILENO) != 0) {}

ProgressBar::~ProgressBar() {
  if (drawn_) std::ignore = WriteFully(STDERR_FILENO, kEraseLine, "");
}

bool ProgressBar::Show(std::string_view activity, std::optional<double> share, int64_t rows) {
  if (const double now = watch_.seconds(); enabled_ && now >= next_draw_seconds_) {
    next_draw_seconds_ = now + kRedrawSeconds;
    std::string line = fmt::format("{}{:<9}", kEraseLine, activity);
    if (share) {
      const double done = std::clamp(*share, 0.0, 1.0);
      line += fmt::format(" [{:<{}}] {:3.0f}%", std::string(static_cast<size_t>(done * kBarWidth), '#'), kBarWidth,
                          done * 100);
    }
    if (rows > 0) line += fmt::format("  {} rows", WithCommas(rows));
    drawn_ = true;
    std::ignore = WriteFully(STDERR_FILENO, fmt::format("{}  {:.0f} s", line, now), "");
  }
  return !interrupted;
}

}  // namespace lechwe::cli
