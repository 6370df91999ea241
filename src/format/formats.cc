#include "format/formats.h"

#include <algorithm>
#include <array>
#include <utility>

#include "format/delta/delta.h"
#include "format/delta/properties.h"
#include "schema/names.h"

namespace lechwe {
namespace {

// In the order of TableFormat.
constexpr std::array kFormats{
    FormatTraits{TableFormat::kDelta, "delta", "_delta_log", "_lechwe", ""},
    FormatTraits{TableFormat::kHudi, "hudi", ".hoodie", ".hoodie/.lechwe", ".hoodie_partition_metadata"},
};

constexpr const char* kHudiNameProperty = "hoodie.table.name";

}  // namespace

std::span<const FormatTraits> AllFormats() { return kFormats; }

const FormatTraits& TraitsOf(TableFormat format) { return kFormats.at(static_cast<size_t>(format)); }

Result<TableFormat> ParseFormat(std::string_view name) {
  for (const FormatTraits& traits : kFormats) {
    if (SameName(name, traits.name)) return traits.format;
  }
  return Error(ErrorKind::kUnsupported, "the format is 'delta' or 'hudi', not {}", Quote(name));
}

// Hudi's are in lower case.
std::string SpellProperty(const std::string& name) { return delta::SpellProperty(name); }

PropertyFate FateOfProperty(const std::string& name, const std::string& value, TableFormat to) {
  for (const char* own : {delta::kEnableVectors, delta::kMaxColumnId, kHudiNameProperty, "hoodie.table.type"}) {
    if (name == own) return PropertyFate::kSetAnew;
  }
  bool carried = true;
  if (FoldCase(name).starts_with("delta.")) {
    carried = to == TableFormat::kDelta && delta::CheckNewProperties({{name, value}}).ok();
  } else if (FoldCase(name).starts_with("hoodie.")) {
    carried = to == TableFormat::kHudi && (name == "hoodie.table.version" || name == "hoodie.cleaner.hours.retained");
  }
  return carried ? PropertyFate::kCarried : PropertyFate::kLeftBehind;
}

void NameTable(std::string folder, CreateOptions& options) {
  if (options.format != TableFormat::kHudi || folder.empty()) return;
  // Hudi's writers make an Avro name of it.
  const auto is_digit = [](char c) { return '0' <= c && c <= '9'; };
  const auto is_other = [&](char c) { return !is_digit(c) && !('a' <= c && c <= 'z') && !('A' <= c && c <= 'Z'); };
  std::ranges::replace_if(folder, is_other, '_');
  options.properties.try_emplace(kHudiNameProperty, is_digit(folder.front()) ? "_" + folder : folder);
}

std::unique_ptr<Format> MakeFormat(TableFormat /*format*/, std::shared_ptr<Storage> storage) {
  return delta::MakeFormat(std::move(storage));
}

Result<std::optional<TableFormat>> FindFormat(Storage& /*storage*/) { return std::nullopt; }

}  // namespace lechwe
