// Each format in each mode, as the parameter of a test.
#pragma once

#include <gtest/gtest.h>

#include <array>
#include <ostream>
#include <string>

#include "lechwe/options.h"

namespace lechwe::test {

struct TableKind {
  CreateOptions Of(CreateOptions options) const {
    options.format = format;
    options.mode = mode;
    return options;
  }
  bool is_delta() const { return format == TableFormat::kDelta; }

  friend void PrintTo(const TableKind& kind, std::ostream* out) { *out << kind.name; }

  const char* name;
  TableFormat format;
  Mode mode;
};

inline constexpr TableKind kDeltaMor{"DeltaMor", TableFormat::kDelta, Mode::kMergeOnRead};
inline constexpr TableKind kDeltaCow{"DeltaCow", TableFormat::kDelta, Mode::kCopyOnWrite};
inline constexpr TableKind kHudiMor{"HudiMor", TableFormat::kHudi, Mode::kMergeOnRead};
inline constexpr TableKind kHudiCow{"HudiCow", TableFormat::kHudi, Mode::kCopyOnWrite};
inline constexpr std::array kTableKinds{kDeltaMor, kDeltaCow, kHudiMor, kHudiCow};

inline std::string NameOfKind(const testing::TestParamInfo<TableKind>& info) { return info.param.name; }

}  // namespace lechwe::test
