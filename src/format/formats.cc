#include "format/formats.h"

#include <utility>

#include "format/delta/delta.h"

namespace lechwe {

std::unique_ptr<Format> MakeFormat(TableFormat /*format*/, std::shared_ptr<Storage> storage) {
  return delta::MakeFormat(std::move(storage));
}

Result<std::optional<TableFormat>> FindFormat(Storage& /*storage*/) { return std::nullopt; }

}  // namespace lechwe
