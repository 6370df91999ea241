#include "schema/duration.h"

#include <array>
#include <charconv>
#include <cstdint>
#include <string>

#include "schema/exact.h"
#include "schema/names.h"

namespace lechwe {

std::optional<std::chrono::milliseconds> ParseDuration(std::string_view text) {
  using namespace std::chrono;  // NOLINT(google-build-using-namespace)
  struct Unit {
    std::string_view symbol;
    std::string_view plural;
    milliseconds length;
  };
  constexpr auto kUnits = std::to_array<Unit>({{"ms", "milliseconds", 1ms},
                                               {"s", "seconds", 1s},
                                               {"m", "minutes", 1min},
                                               {"h", "hours", 1h},
                                               {"d", "days", days(1)},
                                               {"w", "weeks", weeks(1)}});
  constexpr std::string_view kInterval = "interval ";
  const std::string folded = FoldCase(TrimSpaces(text));
  text = folded;
  if (text.starts_with(kInterval)) text = TrimSpaces(text.substr(kInterval.size()));
  int64_t count = -1;
  const char* const end = text.data() + text.size();
  const std::string_view name = TrimSpaces({std::from_chars(text.data(), end, count).ptr, end});
  for (const auto& [symbol, plural, length] : kUnits) {
    const bool named = name == symbol || name == plural || name == plural.substr(0, plural.size() - 1);
    if (named && count >= 0 && count <= years(200) / length) return count * length;
  }
  return std::nullopt;
}

}  // namespace lechwe
