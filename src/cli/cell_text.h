// Spells cells; those of stored types, in the forms that src/input reads back. Each Append adds to `out`.
#pragma once

#include <arrow/type_fwd.h>

#include <cstdint>
#include <string>
#include <string_view>

namespace lechwe::cli {

// With no quotes around it. A nested value is JSON. The cell must not be NULL.
void AppendText(const arrow::Array& values, int64_t row, std::string& out);

void AppendJson(const arrow::Array& values, int64_t row, std::string& out);
void AppendJsonString(std::string_view text, std::string& out);

inline std::string JsonString(std::string_view text) {
  std::string out;
  AppendJsonString(text, out);
  return out;
}

}  // namespace lechwe::cli
