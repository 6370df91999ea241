// Java's properties files, which are ISO 8859-1 with escapes. Names and values are UTF-8 here.
#pragma once

#include <string>
#include <string_view>

#include "schema/definition.h"

namespace lechwe::hudi {

Properties ParseJavaProperties(std::string_view text);
std::string WriteJavaProperties(const Properties& properties);

}  // namespace lechwe::hudi
