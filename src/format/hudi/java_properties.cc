#include "format/hudi/java_properties.h"

#include <arrow/util/utf8.h>
#include <fmt/format.h>

#include <charconv>
#include <iterator>

namespace lechwe::hudi {
namespace {

constexpr std::string_view kBlanks = " \t\f";
constexpr std::string_view kControls = "\t\n\r\f";
constexpr std::string_view kControlLetters = "tnrf";

void Skip(std::string_view& text, std::string_view characters) {
  text.remove_prefix(std::min(text.find_first_not_of(characters), text.size()));
}

// Takes text up to the first of `ends` that is not escaped.
std::string TakeText(std::string_view& text, std::string_view ends) {
  std::u16string units;
  while (!text.empty() && ends.find(text.front()) == std::string_view::npos) {
    const bool escaped = text.front() == '\\';
    if (escaped) text.remove_prefix(1);
    if (text.empty()) break;
    const char next = text.front();
    text.remove_prefix(1);
    uint16_t unit = static_cast<unsigned char>(next);
    if (escaped && (next == '\r' || next == '\n')) {  // The line goes on.
      if (next == '\r' && text.starts_with('\n')) text.remove_prefix(1);
      Skip(text, kBlanks);
      continue;
    }
    if (escaped && next == 'u' && text.size() >= 4) {
      std::from_chars(text.data(), text.data() + 4, unit, 16);
      text.remove_prefix(4);
    } else if (const size_t control = kControlLetters.find(next); escaped && control != std::string_view::npos) {
      unit = static_cast<unsigned char>(kControls[control]);
    }
    units += static_cast<char16_t>(unit);
  }
  return arrow::util::UTF16StringToUTF8(units).ValueOr("?");
}

void AppendText(std::string_view text, std::string& out) {
  for (const char16_t unit : arrow::util::UTF8StringToUTF16(text).ValueOr(u"?")) {
    if (unit < ' ' || unit > '~') {
      fmt::format_to(std::back_inserter(out), "\\u{:04X}", static_cast<unsigned>(unit));
      continue;
    }
    const auto character = static_cast<char>(unit);
    if (std::string_view("\\:=#! ").find(character) != std::string_view::npos) out += '\\';
    out += character;
  }
}

}  // namespace

Properties ParseJavaProperties(std::string_view text) {
  Properties properties;
  for (Skip(text, " \t\f\r\n"); !text.empty(); Skip(text, " \t\f\r\n")) {
    if (text.starts_with('#') || text.starts_with('!')) {
      text.remove_prefix(std::min(text.find_first_of("\r\n"), text.size()));
      continue;
    }
    const std::string name = TakeText(text, "=: \t\f\r\n");
    Skip(text, kBlanks);
    if (text.starts_with('=') || text.starts_with(':')) text.remove_prefix(1);
    Skip(text, kBlanks);
    properties[name] = TakeText(text, "\r\n");
  }
  return properties;
}

std::string WriteJavaProperties(const Properties& properties) {
  std::string text;
  for (const auto& [name, value] : properties) {
    AppendText(name, text);
    text += '=';
    AppendText(value, text);
    text += '\n';
  }
  return text;
}

}  // namespace lechwe::hudi
