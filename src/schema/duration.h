#pragma once

#include <chrono>
#include <optional>
#include <string_view>

namespace lechwe {

// A whole number and a unit, in any case: "500ms", "5s", "10m", "12h", "7d", "2w", "7 days", or Delta's
// "interval 7 days". At most 200 years, so that a clock can add it.
std::optional<std::chrono::milliseconds> ParseDuration(std::string_view text);

}  // namespace lechwe
