// Each format in each mode, as the parameter of a test.
#pragma once

#include <gtest/gtest.h>

#include <array>
#include <ostream>
#include <string>

#include "lechwe/options.h"

namespace lechwe::test {

struct TableKind {
  // A Hudi table goes without Delta's properties.
  CreateOptions Of(CreateOptions options) const {
    options.format = format;
    if (!options.properties.contains("delta.enableDeletionVectors")) options.mode = options.mode.value_or(mode);
    if (is_delta()) return options;
    std::erase_if(options.properties, [](const auto& property) { return property.first.starts_with("delta."); });
    if (hudi_version != nullptr) options.properties.emplace("hoodie.table.version", hudi_version);
    return options;
  }
  bool is_delta() const { return format == TableFormat::kDelta; }

  friend void PrintTo(const TableKind& kind, std::ostream* out) { *out << kind.name; }

  const char* name;
  TableFormat format;
  Mode mode;
  const char* hudi_version = nullptr;
};

inline constexpr TableKind kDeltaMor{"DeltaMor", TableFormat::kDelta, Mode::kMergeOnRead};
inline constexpr TableKind kDeltaCow{"DeltaCow", TableFormat::kDelta, Mode::kCopyOnWrite};
inline constexpr TableKind kHudiMor{"HudiMor", TableFormat::kHudi, Mode::kMergeOnRead};
inline constexpr TableKind kHudiCow{"HudiCow", TableFormat::kHudi, Mode::kCopyOnWrite};
inline constexpr TableKind kHudi9Mor{"Hudi9Mor", TableFormat::kHudi, Mode::kMergeOnRead, "9"};
inline constexpr TableKind kHudi9Cow{"Hudi9Cow", TableFormat::kHudi, Mode::kCopyOnWrite, "9"};
inline constexpr std::array kTableKinds{kDeltaMor, kDeltaCow, kHudiMor, kHudiCow};

// Delta's modes differ only in the last step before a commit, and Hudi's in every file.
inline auto DeltaAndHudi() { return testing::Values(kDeltaMor, kHudiMor, kHudiCow); }

inline std::string NameOfKind(const testing::TestParamInfo<TableKind>& info) { return info.param.name; }

}  // namespace lechwe::test
